import shutil

import numpy as np
import pytest
from clinical_support import write_pvqd_workbooks
from hypothesis import given
from hypothesis import strategies as st

from avdd.core.errors import MissingCorpusError
from avdd.experiment.config.settings import CorpusSettings
from avdd.experiment.corpora.base import read_corpus

PARTICIPANTS = [
    ("BL01", "M", 46, None),
    ("SJ1001 ", "female", 20, "N"),
    ("LA1001", "f", 30, "Y "),
    ("PT052", "F", 15, "MTD"),
    ("PT099", "F", 15, "MTD"),
]


def write_corpus(root, participants=PARTICIPANTS, ratings=None, ending=" ENSS.wav"):
    write_pvqd_workbooks(root, participants, ratings)
    (root / "Audio Files").mkdir()
    for name, *_ in participants:
        (root / "Audio Files" / f"{name.strip().title()}{ending}").touch()


def read_sessions(path, targets=("cape_v_severity",)):
    rows = read_corpus("x", CorpusSettings(kind="pvqd", path=str(path)), targets).recordings
    return rows[rows.audio_type == "session"].set_index("recording")


def test_labels_sites_and_possibly_repeated_patients(tmp_path):
    write_corpus(tmp_path)
    assert read_sessions(tmp_path)[["speaker", "site", "label", "diagnosis"]].values.tolist() == [
        ["BL01", "BL", "", ""],
        ["LA1001", "LA", "pathological", ""],
        ["PT052", "PT", "pathological", "MTD"],
        ["PT052", "PT", "pathological", "MTD"],
        ["SJ1001", "SJ", "healthy", ""],
    ]
    assert "BL01" not in read_sessions(tmp_path, targets=()).index


@given(
    st.lists(st.integers(0, 100), min_size=8, max_size=8),
    st.booleans(),
    st.sampled_from([" ENSS.wav", "_enss.WAV", "ENSS.flac", "_E_NSS.wav", "._ENSS.wav"]),
)
def test_ratings_survive_the_misspelled_id(tmp_path_factory, ratings, has_three_raters, ending):
    if has_three_raters:
        ratings[3] = ratings[7] = None
    root = tmp_path_factory.mktemp("pvqd")
    write_corpus(root, PARTICIPANTS[1:2], {"ST1001 ": ratings}, ending)
    row = read_sessions(root).loc["SJ1001"]
    expected = np.array(ratings, float)
    assert row.cape_v_severity == pytest.approx(np.nanmean(expected))
    np.testing.assert_array_equal(row.filter(like="severity_rater").astype(float), expected[:4])


def test_the_archive_is_read_in_place(tmp_path):
    write_corpus(tmp_path / "download/PVQD")
    archive = shutil.make_archive(tmp_path / "9dz247gnyb", "zip", tmp_path / "download")
    assert read_sessions(archive).member["LA1001"] == "PVQD/Audio Files/La1001 ENSS.wav"


def test_a_missing_workbook_is_named(tmp_path):
    write_corpus(tmp_path)
    (tmp_path / "Ratings Spreadsheets/Ratings_both_scales.xlsx").unlink()
    with pytest.raises(MissingCorpusError, match=r"Ratings_both_scales\.xlsx.*mendeley"):
        read_sessions(tmp_path)


def test_real_corpus(data_directory):
    rows = read_sessions(data_directory / "corpora/pvqd")
    assert len(rows) == len(list((data_directory / "corpora/pvqd/Audio Files").iterdir()))
    assert rows[["cape_v_severity", "grbas_grade", "age"]].notna().all(axis=None)
    assert rows.cape_v_severity["BL01"] == 14.5
    assert set(rows.label[rows.site.isin(["PT", "NYU"])]) <= {"pathological", ""}
