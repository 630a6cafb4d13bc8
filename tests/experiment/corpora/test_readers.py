import unicodedata
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import write_avfad_workbook

from avdd import AvddError
from avdd.core import limits
from avdd.experiment.config.settings import CorpusSettings
from avdd.experiment.corpora.base import read_corpus
from avdd.experiment.corpora.manifest import COLUMNS

OVERVIEW = (
    "AufnahmeID,AufnahmeTyp,AufnahmeDatum,Diagnose,SprecherID,Geburtsdatum,Geschlecht,Pathologien\n"
)


def read_manifest(kind, path, **settings):
    manifest = read_corpus("x", CorpusSettings(kind=kind, path=str(path), **settings))
    assert list(manifest.recordings) == COLUMNS
    return manifest


def create_files(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(b"audio")


@given(
    speakers=st.dictionaries(st.integers(1, 3000), st.integers(1, 9), min_size=1, max_size=5),
    layout=st.sampled_from(["{0}-a_n.wav", "data/{0}/vowels/{0}-a_n.nsp", "{0}-A_N.FLAC"]),
)
def test_svd_takes_the_speaker_from_the_overview(tmp_path_factory, speakers, layout):
    root = tmp_path_factory.mktemp("svd")
    lines = [f"{v},p,2000-01-01,,{s},1950-01-01,w,Laryngitis\n" for v, s in speakers.items()]
    (root / "overview.csv").write_text(OVERVIEW + "".join(lines))
    create_files(
        root, *(layout.format(visit) for visit in speakers), "1-a_n-egg.wav", "._1-a_n.wav"
    )
    rows = read_manifest("svd", root).recordings
    assert dict(zip(rows.recording, rows.speaker, strict=True)) == {
        f"{visit}-a_n": str(speaker) for visit, speaker in speakers.items()
    }
    assert set(rows.age.round()) == {50}


def test_svd_archives_are_read_in_place_and_merged(tmp_path, monkeypatch):
    # Extraction from here would put ../../7-phrase.nsp in tmp_path or below it.
    root = tmp_path / "corpora/svd"
    root.mkdir(parents=True)
    monkeypatch.chdir(root)
    for name in ("Laryngitis", "Reinke Ödem"):
        with zipfile.ZipFile(root / f"{name}.zip", "w") as archive:
            line = f"139,p,2000-01-01,,5,1950-01-01,m,{unicodedata.normalize('NFD', name)}\n"
            archive.writestr("overview.csv", OVERVIEW + line + "7,n,2000-01-01,,7,1980-01-01,w,\n")
            archive.writestr("139/vowels/139-i_n.nsp", "x")
            archive.writestr("../../7-phrase.nsp", "x")
    manifest = read_manifest("svd", root)
    first = manifest.recordings.iloc[0]
    assert list(manifest.recordings.audio_type) == ["vowel_i", "phrase"]
    assert first.diagnosis == "Laryngitis; Reinke Ödem"
    assert "swapped" in first.defect
    assert manifest.expected["vowel_i"] == 2
    assert not list(tmp_path.rglob("7-phrase.nsp"))


def test_the_svd_index_may_have_any_name(tmp_path):
    (tmp_path / "voice_data.csv").write_text(OVERVIEW + "1.0,n,01.02.98,,7.0,01.02.18,w,\n")
    (tmp_path / "scores.csv").write_text("file,score\n")
    create_files(tmp_path, "1-a_n.wav")
    [row] = read_manifest("svd", tmp_path).recordings.itertuples()
    assert (row.speaker, round(row.age)) == ("7", 80)


def test_an_archive_over_the_limit_or_truncated_is_refused(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("1-a_n.nsp", "x" * 100)
    monkeypatch.setattr(limits, "MAX_ARCHIVE_BYTES", 99)
    with pytest.raises(AvddError, match=r"a\.zip unpacks to over the limit"):
        read_manifest("svd", tmp_path)
    (tmp_path / "a.zip").write_bytes((tmp_path / "a.zip").read_bytes()[:-30])
    with pytest.raises(AvddError, match=r"a\.zip is not a complete zip"):
        read_manifest("svd", tmp_path)


@pytest.mark.parametrize("kind", ["svd", "voiced", "avfad", "folders"])
def test_an_empty_corpus_is_named(tmp_path, kind):
    with pytest.raises(AvddError, match=tmp_path.name):
        read_manifest(kind, tmp_path, pattern="{speaker}")


@given(
    age=st.integers(1, 99),
    sex=st.sampled_from("MF"),
    diagnosis=st.sampled_from(["healthy", " hyperkinetic dysphonia", "hyperkineti dysphonia"]),
)
def test_voiced_reads_the_header_comment(tmp_path, age, sex, diagnosis):
    comment = f"#<age>: {age}  <sex>: {sex} <diagnoses>: {diagnosis} <medications>: none\r\n"
    (tmp_path / "voice001.hea").write_text("voice001 1 8000 38080\n" + comment)
    row = read_manifest("voiced", tmp_path).recordings.iloc[0]
    assert (row.age, row.gender[0]) == (age, sex.lower())
    assert (row.label, row.diagnosis) in [
        ("healthy", ""),
        ("pathological", "hyperkinetic dysphonia"),
    ]
    assert (row.label == "healthy") == (diagnosis == "healthy")


@given(
    task=st.integers(1, 11), code=st.sampled_from([0, 1110, "1.1.1"]), is_upper_case=st.booleans()
)
def test_avfad_maps_task_numbers_and_codes(tmp_path_factory, task, code, is_upper_case):
    root = tmp_path_factory.mktemp("avfad")
    write_avfad_workbook(root / "AVFAD_01_00_00.xlsx", [("AAC", "F", code)])
    create_files(root, f"AAC/AAC{task:03}.{'WAV' if is_upper_case else 'wav'}")
    row = read_manifest("avfad", root).recordings.iloc[0]
    types = ["vowel_i", "vowel_a", "vowel_u", *["phrase"] * 6, "read_text", "free_speech"]
    assert (row.speaker, row.gender, row.audio_type) == ("AAC", "female", types[task - 1])
    assert (row.label == "healthy") == (code == 0)


def test_table_values_are_normalized(tmp_path):
    create_files(tmp_path, unicodedata.normalize("NFD", "Audio/José 1.WAV"), "long.wav")
    (tmp_path / "t.csv").write_text(
        "Datei;Speaker;Label;Sex;Age;Audio type;Date;Start;End\n"
        "audio\\José 1.wav; P01 ;Control;W;41,5;/a/;03.02.2020;;\n"
        "long.wav;p01;1;female;;Sentence;;0,5;1:02\n"
    )
    mappings = {"columns": {"path": "Datei"}, "values": {"label": {"1": "pathological"}}}
    manifest = read_manifest("table", tmp_path / "t.csv", **mappings)
    first, second = (row for _, row in manifest.recordings.iterrows())
    assert (first.recording, first.label, first.age) == ("Audio/José 1.WAV", "healthy", 41.5)
    assert (first.audio_type, first.date, first.gender) == ("vowel_a", "2020-02-03", "female")
    assert (second.recording, second.start, second.end) == ("long.wav#0.5-62", 0.5, 62)
    assert first.speaker == second.speaker
    assert first.visit != second.visit


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('"""Audio\\a.m4a"""', "Audio/a.m4a"),
        ("audio/A", "Audio/a.m4a"),
        ("Audio/b", "Audio/b"),
        ("C:\\Users\\anna\\Audio\\a.m4a", "Audio/a.m4a"),
        ("C:\\Other\\c.wav", "C:/Other/c.wav"),
    ],
)
def test_a_path_copied_from_a_file_manager_resolves_if_unambiguous(tmp_path, text, expected):
    create_files(tmp_path, "Audio/a.m4a", "Audio/a.txt", "Audio/b.wav", "Audio/b.mp3", "c.wav")
    (tmp_path / "t.csv").write_text(f"path,Patient ID,label\n{text},s,healthy\n")
    assert read_manifest("table", tmp_path / "t.csv").recordings.recording.tolist() == [expected]


def test_every_invalid_row_is_named(tmp_path):
    (tmp_path / "t.csv").write_text(
        "path,speaker,label,age\na,s,healty,1\n\nb,,healthy,1\nc,s,1,200\nd,s,n,1\nd,t,n,1\n"
    )
    problems = "\n".join(read_manifest("table", tmp_path / "t.csv").problems)
    for expected in ("row 2: unknown label 'healty'", "row 4: the speaker is empty"):
        assert expected in problems
    for expected in ("row 5: unknown label '1'", "row 5: the age", "row 7: it lists the same"):
        assert expected in problems


@given(
    speaker=st.text("abcé0189", min_size=1, max_size=6),
    pattern=st.sampled_from(["{speaker}_*", "{speaker}_{sex}", r"^(?P<speaker>[^_]+)_"]),
)
def test_folders_take_the_speaker_from_the_name(tmp_path_factory, speaker, pattern):
    root = tmp_path_factory.mktemp("folders")
    create_files(root, f"Healthy/2020/{speaker}_f.WAV", "Healthy/notes.txt")
    [row] = read_manifest("folders", root, pattern=pattern).recordings.itertuples()
    assert (row.speaker, row.label) == (speaker, "healthy")
    assert row.recording == f"Healthy/2020/{speaker}_f.WAV"


def test_folders_require_a_speaker_pattern(tmp_path):
    create_files(tmp_path, "healthy/a.wav", "unsure/b_1.wav")
    with pytest.raises(AvddError, match="must locate the speaker ID"):
        read_manifest("folders", tmp_path)
    problems = "\n".join(read_manifest("folders", tmp_path, pattern="{speaker}_*").problems)
    assert "a.wav does not match" in problems
    assert "unknown label 'unsure'" in problems


def test_ambiguous_cells_are_errors_and_unused_columns_are_named(tmp_path):
    (tmp_path / "t.csv").write_text(
        "path,speaker,label,date,Alter\na,s,healthy?,,\nb,n/a,n,,\nc,s,n,31.12.9999,\nd,s,Yes,,\n"
    )
    manifest = read_manifest(
        "table", tmp_path / "t.csv", values={"label": {"True": "pathological"}}
    )
    assert [problem.split("row ")[1][0] for problem in manifest.problems] == ["2", "3", "4"]
    assert manifest.recordings.label.tolist() == ["pathological"]
    assert manifest.hints[0].endswith("alter")
