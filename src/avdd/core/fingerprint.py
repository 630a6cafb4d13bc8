"""Digests of code and data, so that a stage reruns if and only if one of them changes."""

import ast
import hashlib
import json
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
# Packages whose distribution has another name. `packages_distributions()` takes about a second.
_DISTRIBUTION_NAMES = {
    "PIL": "pillow",
    "dateutil": "python-dateutil",
    "imblearn": "imbalanced-learn",
    "parselmouth": "praat-parselmouth",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}
# Parsing only the import statements is ten times as fast as parsing whole modules. The first two
# alternatives consume docstrings and type-checking blocks, whose imports do not run.
_IMPORT_STATEMENT = re.compile(
    r'''^[ ]*"""[\w`](?s:.*?)"""
    | ^if[ ]TYPE_CHECKING:\n(?:(?:[ ].*)?\n)+
    | ^[ ]*((?:from[ ][\w.]+[ ])?import[ ](?:\([^)]*\)|.+))''',
    re.MULTILINE | re.VERBOSE,
)


def hash_values(*values: object) -> str:
    """Return a 16-digit hash of JSON values, DataFrames and objects with a stable `repr`."""
    text = json.dumps(values, sort_keys=True, default=_encode_value)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _encode_value(value: Any) -> object:
    # The repr of a DataFrame is truncated.
    if hasattr(value, "iloc"):
        return [value[name].tolist() for name in value.columns]
    return repr(value)


@cache
def hash_code(*modules: str) -> str:
    """Return a hash of avdd `modules`, named in full, and of all that they import from avdd."""
    return hash_modules(find_import_closure(modules))


def hash_modules(modules: Iterable[str]) -> str:
    """Return a hash of the source of exactly these `modules`."""
    return hash_values([hash_file(_get_module_path(module)) for module in sorted(modules)])


@cache
def hash_file(path: Path) -> str:
    """Return the SHA-256 of a source file or template."""
    return hashlib.sha256(path.read_bytes()).hexdigest()


def hash_package_file(relative_path: str) -> str:
    """Return the SHA-256 of the data file at `relative_path` in the avdd package."""
    return hash_file(_PACKAGE_DIRECTORY / relative_path)


@cache
def hash_implementation(*modules: str) -> str:
    """Return a hash of the code and library versions that determine the results of `modules`.

    Both follow from the imports, so code that moves to another package stays in the hash.
    """
    closure = find_import_closure(modules)
    return hash_values(hash_modules(closure), hash_library_versions(*find_libraries(closure)))


def find_libraries(modules: Iterable[str]) -> list[str]:
    """Return the names of the distributions that the avdd `modules` import directly."""
    packages = {
        name.partition(".")[0]
        for module in modules
        for name in _find_imported_names(_get_module_path(module))
    }
    third_party = packages - sys.stdlib_module_names - {"avdd"}
    return sorted(_DISTRIBUTION_NAMES.get(package, package) for package in third_party)


def hash_library_versions(*names: str) -> str:
    """Return a hash of the versions of the distributions `names`, which need not be installed."""
    return hash_values([_find_version(name) for name in names])


@cache
def _find_version(distribution: str) -> str | None:
    try:
        return version(distribution)
    except PackageNotFoundError:
        return None


def find_import_closure(modules: Iterable[str]) -> set[str]:
    """Return `modules`, their packages, and every avdd module that those import.

    Raises:
        ModuleNotFoundError: If a name is not a module of avdd. A constant digest in its place
            would disable the reruns of its stage.
    """
    closure: set[str] = set()
    pending = list(modules)
    while pending:
        if (module := pending.pop()) and module not in closure:
            closure.add(module)
            pending += [module.rpartition(".")[0], *find_imports(_get_module_path(module))]
    return closure


@cache
def find_imports(path: Path) -> tuple[str, ...]:
    """Return the avdd modules that the Python file at `path` imports, in functions too."""
    return tuple(filter(_is_own_module, _find_imported_names(path)))


@cache
def _find_imported_names(path: Path) -> tuple[str, ...]:
    source = "\n".join(_IMPORT_STATEMENT.findall(path.read_text("utf-8")))
    return tuple(dict.fromkeys(_iter_imports(ast.parse(source).body)))


def _iter_imports(statements: Iterable[ast.stmt]) -> Iterator[str]:
    for statement in statements:
        match statement:
            case ast.Import(names=aliases):
                yield from (alias.name for alias in aliases)
            case ast.ImportFrom(module=str(module), names=aliases):
                yield module
                names = (f"{module}.{alias.name}" for alias in aliases)
                yield from filter(_find_module_path, names)


def _is_own_module(name: str) -> bool:
    return name.partition(".")[0] == "avdd"


@cache
def _find_module_path(module: str) -> Path | None:
    if not _is_own_module(module):
        return None
    base = _PACKAGE_DIRECTORY.joinpath(*module.split(".")[1:])
    candidates = (base / "__init__.py", base.with_suffix(".py"))
    return next(filter(Path.is_file, candidates), None)


def _get_module_path(module: str) -> Path:
    if (path := _find_module_path(module)) is None:
        raise ModuleNotFoundError(f"{module} is not a module of avdd", name=module)
    return path
