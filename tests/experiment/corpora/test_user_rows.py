import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from avdd.experiment.config.settings import CorpusSettings
from avdd.experiment.corpora.base import read_corpus
from avdd.tables.speakers import get_similarity_key


def read_columns(directory, settings=None, **columns):
    table = pd.DataFrame(columns)
    defaults = {"path": [f"{i}.wav" for i in table.index], "speaker": "s", "label": "healthy"}
    table = table.assign(**{name: value for name, value in defaults.items() if name not in table})
    table.to_csv(directory / "t.csv", index=False)
    path = str(directory / "t.csv")
    return read_corpus("x", CorpusSettings(kind="table", path=path, **settings or {}))


@pytest.mark.parametrize(
    "names",
    [("001", "1", "1.0"), ("P-001", "P 001", "P001", "p1"), ("1,234", "1234"), ("Zoë", "Zoe")],
)
def test_similar_ids_need_a_setting(tmp_path, names):
    [problem] = read_columns(tmp_path, speaker=names).problems
    assert all(repr(name) in problem for name in names)
    assert "corpora.x.similar_ids" in problem
    for meaning, expected in (("same_speaker", 1), ("different_speakers", len(names))):
        manifest = read_columns(tmp_path, {"similar_ids": meaning}, speaker=names)
        assert (manifest.problems, manifest.recordings.speaker.nunique()) == ([], expected)


def test_distinct_ids_are_not_similar(tmp_path):
    names = ["1-23", "12-3", "123", "10", "1", "100", "0", "A1", "1A", "B1", "राम", "रमा", "1.5"]
    manifest = read_columns(tmp_path, speaker=names)
    assert (manifest.problems, manifest.recordings.speaker.nunique()) == ([], len(names))


@given(st.integers(0, 10**6), st.integers(0, 10**6), st.integers(0, 8), st.sampled_from(" -_."))
def test_the_similarity_key_keeps_only_the_number(first, second, width, separator):
    keys = get_similarity_key(f"P{separator}{first:0{width}}"), get_similarity_key(f"p{second}")
    assert (keys[0] == keys[1]) == (first == second)


@pytest.mark.parametrize("name", ["NA", "nan", "NULL", "--", "1.23457E+11"])
def test_a_lost_id_is_no_speaker(tmp_path, name):
    [problem] = read_columns(tmp_path, speaker=["a", name]).problems
    assert "row 3" in problem
    assert name in problem


@pytest.mark.parametrize(
    "columns",
    [
        {"sex": ["f", "m"]},
        {"age": [18, 81]},
        {"age": [30, 38], "date": ["2020-01-01", "2021-01-01"]},
        {"age": [38, 30], "date": ["2012-01-01", "2020-01-01"]},
    ],
)
def test_contradictory_demographics_name_both_rows(tmp_path, columns):
    [problem] = read_columns(tmp_path, **columns).problems
    assert all(text in problem for text in ("speaker s is", "row 2", "row 3"))
    assert not read_columns(tmp_path, {"check_demographics": False}, **columns).problems


@pytest.mark.parametrize(
    "columns",
    [
        {"sex": ["f", ""], "age": [40, 46]},
        {"age": [20, 45], "date": ["1995-01-01", "2020-06-01"]},
        {"age": [20, 20], "date": ["1995-01-01", "2020-06-01"]},
    ],
)
def test_a_speaker_may_age(tmp_path, columns):
    assert not read_columns(tmp_path, **columns).problems


def test_ids_that_restart_per_label_are_reported_and_can_be_separated(tmp_path):
    columns = {"speaker": ["001", "002"] * 2, "label": ["control"] * 2 + ["patient"] * 2}
    [note] = read_columns(tmp_path, **columns).notes
    assert note.startswith("2 speaker IDs found under both labels")
    manifest = read_columns(tmp_path, {"ids_per_label": True}, **columns)
    assert (manifest.notes, manifest.recordings.speaker.nunique()) == ([], 4)


@pytest.mark.parametrize("field", ["start", "end"])
def test_a_blank_cut_is_refused_where_its_task_has_cuts(tmp_path, field):
    columns = {"audio_type": ["a", "a", "phrase"], "start": [1, 1, ""], "end": [2, 2, ""]}
    assert not read_columns(tmp_path, **columns).problems
    columns[field][1] = ""
    [problem] = read_columns(tmp_path, **columns).problems
    assert f"row 3: the {field} is empty" in problem


def test_a_cut_can_name_the_whole_file(tmp_path):
    manifest = read_columns(tmp_path, start=[1, 0, 3], end=[2, "end", "End"])
    assert manifest.recordings.recording.tolist() == ["0.wav#1-2", "1.wav", "2.wav#3-"]
    assert manifest.recordings.end.isna().tolist() == [False, True, True]


def test_a_recording_may_have_one_row_per_diagnosis(tmp_path):
    manifest = read_columns(tmp_path, path="a.wav", diagnosis=["reflux", "polyp", "", "polyp"])
    assert (manifest.problems, manifest.recordings.diagnosis.tolist()) == ([], ["polyp; reflux"])


def test_the_spellings_of_a_category_are_one_group(tmp_path):
    diagnoses = ["Reinke's edema;Polyp", "reinke\u2019s  EDEMA", "polyp"]
    rows = read_columns(tmp_path, diagnosis=diagnoses, site=["Köln", "KÖLN", "n/a"]).recordings
    assert rows.diagnosis.tolist() == ["Reinke's edema; Polyp", "Reinke's edema", "Polyp"]
    assert rows.site.tolist() == ["Köln", "Köln", ""]
