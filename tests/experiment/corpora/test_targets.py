import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from avdd.core.errors import AvddError
from avdd.experiment.config.settings import CorpusSettings
from avdd.experiment.corpora.base import read_corpus
from avdd.experiment.corpora.targets import parse_target_value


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


@settings(max_examples=50, derandomize=True)
@given(st.floats(-1e9, 1e9).map(lambda value: round(value, 6)), st.sampled_from(".,"))
def test_target_values_round_trip(value, decimal_mark):
    assert parse_target_value(repr(value).replace(".", decimal_mark), "grade") == value
