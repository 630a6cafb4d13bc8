import shutil
import sys
import time

import numpy as np
import pandas as pd
import psutil
import pytest
import soxr
from clinical_support import run_praat_protocols, synthesize_session, synthesize_whisper
from support import ENVIRONMENT, run_command, write_audio

import avdd
from avdd.audio.decode import load_audio
from avdd.audio.segmentation import Segment
from avdd.clinic.assessment.definitions import COLUMN_DECIMALS
from avdd.core.concurrency import get_core_count
from avdd.core.sources import FileSource

pytest.importorskip("parselmouth")
SESSION, INTERVALS = synthesize_session(["a", "phrase"], severity=1)


def assess_samples(directory, samples, sample_rate, **options):
    write_audio(directory / "session.wav", samples, sample_rate)
    (directory / "visits.csv").write_text("path,speaker,audio_type\nsession.wav,s,session")
    return avdd.assess(directory / "visits.csv", severity=False, **options).set_index("audio_type")


@pytest.mark.skipif(not shutil.which("praat"), reason="the Praat program is not installed")
def test_measures_equal_those_of_the_praat_program(tmp_path):
    rows = assess_samples(
        tmp_path, soxr.resample(SESSION, 16000, 22050), 22050, pitch_range=(75, 600)
    )
    session = load_audio(FileSource(str(tmp_path / "session.wav")))
    paths = [
        write_audio(
            tmp_path / f"{row.Index}.wav", *Segment(row.start, row.end).extract_signal(session)
        )
        for row in rows.itertuples()
    ]
    expected_values = run_praat_protocols(*paths)
    assert {column for _, column in expected_values} >= {"avqi", "abi", "cpps_db", "hnr_db"}
    for (audio_type, column), expected in expected_values.items():
        if audio_type == "vowel_a" or not column.startswith(("unvoiced", "voice_break")):
            tolerance = 10 ** -COLUMN_DECIMALS[column]
            assert rows.loc[audio_type, column] == pytest.approx(expected, abs=tolerance), column


def test_bad_files_get_a_reason_and_do_not_stop_the_batch(tmp_path, rng):
    signals = {
        "good": SESSION,
        "silence": np.zeros(32000),
        "noise": rng.normal(0, 0.1, 32000),
        "tone": 0.3 * np.sin(np.arange(32000) * 0.3),
        "filtered noise": synthesize_whisper(),
        "vowel": synthesize_session(["a"])[0],
    }
    for name, samples in signals.items():
        write_audio(tmp_path / "audio" / f"{name}.wav", samples)
    (tmp_path / "audio/text.wav").write_text("not audio")
    run_command(["git", "init", "-q"], cwd=tmp_path)
    stdout = run_command(["avdd", "assess", "audio", "absent.wav", "--no-severity"], cwd=tmp_path)

    rows = pd.read_csv(tmp_path / "assessment/measures.csv", index_col=["speaker", "audio_type"])
    is_measured = rows.cpps_db.notna()
    assert set(rows.index[is_measured]) == {
        ("good", "vowel_a"),
        ("good", "phrase"),
        ("vowel", "vowel_a"),
    }
    assert (rows.reason.isna() == is_measured).all()
    assert "no connected speech" in rows.reason["vowel", "phrase"]
    assert "absent.wav: missing" in stdout
    assert len(list((tmp_path / "assessment").glob("*.html"))) == 8
    assert "assessment" not in run_command(["git", "status", "--porcelain"], cwd=tmp_path)


def test_tasks_in_two_files_give_indices_and_given_times_are_kept(tmp_path):
    write_audio(tmp_path / "a.wav", synthesize_session(["a"])[0])
    write_audio(tmp_path / "b.wav", synthesize_session(["phrase"])[0])
    table = "path,speaker,audio_type,start,end\na.wav,s,vowel_a,1,2.25\nb.wav,s,,,"
    (tmp_path / "visits.csv").write_text(table)
    rows = avdd.assess(tmp_path / "visits.csv", severity=False)
    assert rows.audio_type.tolist() == ["vowel_a", "phrase"]
    assert (rows.start[0], rows.end[0]) == (1, 2.25)
    assert rows.loc[1, ["avqi", "abi"]].notna().all()


def test_a_task_row_takes_precedence_over_its_session(tmp_path):
    write_audio(tmp_path / "a.wav", SESSION)
    table = "path,speaker,audio_type,start,end\na.wav,s,,,\na.wav,s,a,1,2"
    (tmp_path / "visits.csv").write_text(table)
    rows = avdd.assess(tmp_path / "visits.csv", severity=False)
    assert rows.audio_type.tolist() == ["phrase", "vowel_a"]


def test_the_command_needs_none_of_the_experiments_libraries(tmp_path):
    write_audio(tmp_path / "ann.wav", SESSION)
    script = (
        "import sys\n"
        "for name in ('snakemake', 'sklearn', 'matplotlib', 'pyarrow', 'opensmile'):\n"
        "    sys.modules[name] = None\n"
        "from avdd.cli import main\n"
        "main(['assess', 'ann.wav', '--no-severity'])"
    )
    run_command([sys.executable, "-c", script], cwd=tmp_path)
    assert pd.read_csv(tmp_path / "assessment/measures.csv").avqi.count() == 1


def test_the_missing_extra_is_explained(monkeypatch):
    monkeypatch.setitem(sys.modules, "parselmouth", None)
    with pytest.raises(avdd.AvddError, match=r"Python 3\.14.*\[clinical,encoder\]"):
        avdd.assess("ann.wav")


@pytest.mark.skipif(get_core_count() < 2, reason="one core starts no workers")
def test_a_killed_run_leaves_no_worker(tmp_path):
    for index in range(40):
        write_audio(tmp_path / f"audio/{index}.wav", SESSION[index : 3 * 16000])
    command = ["avdd", "assess", "audio", "--no-severity"]
    with psutil.Popen(command, cwd=tmp_path, env=ENVIRONMENT) as process:
        while not any(tmp_path.rglob("*.visit")):
            assert process.poll() is None
            time.sleep(0.05)
        children = process.children(recursive=True)
        process.kill()
    assert len(children) >= 2
    deadline = time.monotonic() + 20
    while any(map(is_alive, children)):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
