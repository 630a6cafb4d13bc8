import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

from support import ROOT


def normalize_name(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def test_every_imported_library_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    requirements = project["dependencies"] + extras["encoder"] + extras["clinical"] + extras["web"]
    modules = set()
    for path in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                modules.update(alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                modules.add(node.module.partition(".")[0])
    distributions = packages_distributions()
    declared = {*map(normalize_name, requirements)}
    # An extra that is not installed has no distribution to look up.
    undeclared = [
        module
        for module in sorted((modules - sys.stdlib_module_names - {"avdd"}) & distributions.keys())
        if not declared & {*map(normalize_name, distributions[module])}
    ]
    assert undeclared == []
