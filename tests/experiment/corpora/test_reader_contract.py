"""What every entry of CORPUS_READERS must do. A new reader needs a sample corpus here."""

import pandas as pd
import pytest
from clinical_support import write_pvqd_workbooks
from support import write_avfad_workbook

from avdd.core.constants import LABELS
from avdd.core.errors import MissingCorpusError
from avdd.core.sources import FileSource
from avdd.experiment.config.registry import CORPUS_READERS
from avdd.experiment.config.settings import CorpusSettings
from avdd.experiment.corpora.base import read_corpus
from avdd.experiment.corpora.manifest import COLUMNS, NUMERIC_COLUMNS
from avdd.experiment.corpora.readers.demo import write_demo_audio


def write_files(root, contents):
    for name, text in contents.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


# write_<kind>_corpus(root) writes a corpus with both labels, and returns any further settings.
# A reader opens no audio, so the audio files are empty.


def write_demo_corpus(root):
    write_demo_audio(CorpusSettings(kind="demo", speakers=2), root)
    return {"speakers": 2}


def write_svd_corpus(root):
    index = (
        "AufnahmeID,AufnahmeTyp,AufnahmeDatum,SprecherID,Geburtsdatum,Geschlecht,Pathologien\n"
        "1,n,2000-01-01,8,1950-01-01,w,\n2,p,2000-01-01,9,,m,Laryngitis\n"
    )
    write_files(root, {"overview.csv": index, "1-a_n.nsp": "", "2-phrase.nsp": ""})


def write_avfad_corpus(root):
    write_files(root, {"AAC/AAC002.wav": "", "BBD/BBD004.wav": ""})
    write_avfad_workbook(root / "AVFAD_01_00_00.xlsx", [("AAC", "F", 0), ("BBD", "M", 1110)])


def write_voiced_corpus(root):
    for index, diagnosis in enumerate(["healthy", "reflux laryngitis"]):
        header = f"#<age>: 40 <sex>: F <diagnoses>: {diagnosis} <medications>: none\n"
        write_files(root, {f"voice00{index}.hea": header})


def write_pvqd_corpus(root):
    write_files(root, {"Audio Files/BL01 ENSS.wav": "", "Audio Files/Sj30001_E_NSS.wav": ""})
    write_pvqd_workbooks(root, [("BL01", "M", 46, "Y"), ("Sj30001", "Female", 20, "N")])


def write_table_corpus(root):
    table = "path,speaker,label\na.wav,a,healthy\nb.wav,b,pathological\n"
    write_files(root, {"table.csv": table, "a.wav": "", "b.wav": ""})
    return {"path": str(root / "table.csv")}


def write_folders_corpus(root):
    write_files(root, {"healthy/a.wav": "", "pathological/b.wav": ""})
    return {"pattern": "{speaker}"}


@pytest.mark.parametrize("kind", CORPUS_READERS)
def test_reader_returns_a_valid_manifest(tmp_path, kind):
    write_corpus = globals().get(f"write_{kind}_corpus")
    assert write_corpus, f"add write_{kind}_corpus to this file"
    overrides = write_corpus(tmp_path) or {}
    settings = CorpusSettings(**{"kind": kind, "path": str(tmp_path), **overrides})
    paths_before = set(tmp_path.rglob("*"))
    manifest = read_corpus("x", settings)
    rows = manifest.recordings

    assert not manifest.problems
    assert list(rows)[: len(COLUMNS)] == COLUMNS
    assert rows.recording.is_unique
    assert rows.recording.is_monotonic_increasing
    assert (rows[NUMERIC_COLUMNS].dtypes == "float64").all()
    assert rows[COLUMNS].drop(columns=NUMERIC_COLUMNS).notna().all(axis=None)
    assert (rows[["recording", "speaker", "visit", "audio_type"]] != "").all(axis=None)
    assert set(rows.label) == set(LABELS)
    assert set(rows.gender) <= {"male", "female", ""}
    assert rows.date.str.fullmatch(r"(\d{4}-\d\d-\d\d)?").all()
    assert (rows.groupby("visit")[["speaker", "label"]].nunique() == 1).all(axis=None)
    for row in rows.itertuples():
        assert FileSource(row.path, row.member).get_signature() != "missing"
    pd.testing.assert_frame_equal(read_corpus("x", settings).recordings, rows)
    assert set(tmp_path.rglob("*")) == paths_before


# The demo's audio is generated later, by a rule.
@pytest.mark.parametrize("kind", [kind for kind in CORPUS_READERS if kind != "demo"])
def test_reader_names_a_missing_path(tmp_path, kind):
    with pytest.raises(MissingCorpusError, match=r"absent.*corpora\.x\.path"):
        read_corpus("x", CorpusSettings(kind=kind, path=str(tmp_path / "absent")))
