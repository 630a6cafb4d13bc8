import math

import pytest

from avdd.core.errors import AvddError
from avdd.experiment.config.settings import CorpusSettings
from avdd.experiment.corpora.base import read_corpus


def read_table(directory, text, targets):
    (directory / "table.csv").write_text(text)
    return read_corpus("x", CorpusSettings(kind="table", path=f"{directory}/table.csv"), targets)


def test_targets_and_raters_become_numeric_columns_and_labels_optional(tmp_path):
    text = "path;speaker;age;VHI-10;VHI-10 rater2\na.wav;a;30;12,5;11\nb.wav;b;40;n/a;\n"
    manifest = read_table(tmp_path, text, ["vhi_10", "age", "absent"])
    rows = manifest.recordings
    assert not manifest.problems
    assert rows.loc[0, ["vhi_10", "vhi_10_rater2", "age"]].tolist() == [12.5, 11, 30]
    assert math.isnan(rows.vhi_10[1]) and set(rows.label) == {""} and "absent" not in rows
    with pytest.raises(AvddError, match="'label'"):
        read_table(tmp_path, text, [])


def test_text_in_a_target_column_is_reported_with_its_row(tmp_path):
    manifest = read_table(tmp_path, "path,speaker,grade\na.wav,a,2\nb.wav,b,mild\n", ["grade"])
    assert "row 3: the grade 'mild' is not a number" in manifest.problems[0]


@pytest.mark.parametrize(
    ("other_cell", "expected"), [("12,5", 1.2), ("0,500", 1.2), ("12.5", 1200), ("1,234,567", 1200)]
)
def test_an_ambiguous_target_follows_its_column(tmp_path, other_cell, expected):
    text = f"path;speaker;dose\na.wav;a;1,200\nb.wav;b;{other_cell}\n"
    assert read_table(tmp_path, text, ["dose"]).recordings.dose[0] == expected


@pytest.mark.parametrize("cells", [["1,200"], ["1,200", "950"], ["1.200", "950"]])
def test_an_ambiguous_target_without_evidence_is_a_problem(tmp_path, cells):
    text = "path;speaker;dose\n" + "".join(f"{i}.wav;s{i};{c}\n" for i, c in enumerate(cells))
    [problem] = read_table(tmp_path, text, ["dose"]).problems
    assert f"row 2: the dose '{cells[0]}' could be 1200 or 1.2" in problem
