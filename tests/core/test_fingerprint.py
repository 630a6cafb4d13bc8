import pandas as pd
import pytest

from avdd.core.fingerprint import (
    find_import_closure,
    find_imports,
    find_libraries,
    hash_code,
    hash_values,
)
from avdd.features.registry import FEATURE_SETS


def test_every_form_of_import_is_found_and_text_is_not(tmp_path):
    (tmp_path / "script.py").write_text(
        '"""from avdd.experiment.provenance.jobs import run_job"""\n'
        "import avdd.core.io, numpy\n"
        "from avdd.core import limits\n"
        "if TYPE_CHECKING:\n    from avdd.experiment.config.loading import Config\n"
        "def run():\n    try:\n        from avdd.experiment.config.keys import Shard\n"
        "    finally:\n        pass\n"
    )
    expected = {"avdd.core.io", "avdd.core", "avdd.core.limits", "avdd.experiment.config.keys"}
    assert set(find_imports(tmp_path / "script.py")) == expected


def test_the_closure_is_transitive_and_includes_packages():
    expected = {"avdd", "avdd.core", "avdd.core.errors", "avdd.core.installation"}
    assert find_import_closure(["avdd.core.installation"]) == expected


def test_every_modules_imports_agree_with_import_linters_graph():
    grimp = pytest.importorskip("grimp")
    graph = grimp.build_graph("avdd", exclude_type_checking_imports=True, cache_dir=None)
    for module in graph.modules:
        expected, previous = {module}, set()
        while expected != previous:
            previous = expected
            packages = {name.rpartition(".")[0] for name in previous} - {""}
            expected = previous.union(packages, *map(graph.find_upstream_modules, previous))
        assert find_import_closure([module]) == expected, module


def test_an_unknown_module_raises():
    with pytest.raises(ModuleNotFoundError, match=r"avdd\.moved"):
        hash_code("avdd.moved")


def test_a_change_in_the_middle_of_a_long_table_changes_its_hash():
    table = pd.DataFrame({"value": range(1000)})
    assert hash_values(table) != hash_values(table.replace(500, -1))


@pytest.mark.parametrize(
    ("feature_set", "libraries"),
    [
        ("compare", {"opensmile", "soxr"}),
        ("clinical", {"praat-parselmouth"}),
        ("encoder", {"torch", "transformers"}),
        ("validation", {"av"}),
    ],
)
def test_a_feature_sets_libraries_follow_from_its_imports(feature_set, libraries):
    closure = find_import_closure([FEATURE_SETS[feature_set].module_name, "avdd.features.base"])
    assert libraries <= {*find_libraries(closure)}
