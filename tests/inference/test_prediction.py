import shutil

import numpy as np
import pandas as pd
import pytest
import soxr
from support import (
    QUICK_CONFIG,
    ROOT,
    read_result,
    run_workflow,
    synthesize_voice,
    write_audio,
)

import avdd
from avdd import cli
from avdd.experiment.datasets.feature_store import read_features
from avdd.experiment.datasets.partitions import read_partition

STORED = ROOT / "tests/stored"


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("run_directory")
    settings = {"corpora": {"demo": {"speakers": 72}}, "systems": ["light"], "prevalence": 0.2}
    settings |= {"system_definitions": {"light": {"feature_sets": ["spectral"]}}}
    settings |= {"audio_types": ["vowel_a", "combined"], "balancing": ["class_weight"]}
    final_models = [
        get_model_path(directory, name).relative_to(directory) for name in settings["audio_types"]
    ]
    run_workflow(directory, QUICK_CONFIG | settings, "tables", *final_models)
    return directory


def get_model_path(directory, audio_type="vowel_a", stem="final"):
    return directory / f"results/models/demo/{audio_type}/both/light/class_weight/{stem}.model"


def get_recording_path(directory, name):
    return directory / f"results/synthetic/demo/{name}.flac"


def assert_same_decisions(decisions, expected):
    is_decided = decisions.to_numpy() != "no_decision"
    assert is_decided.mean() > 0.85
    assert decisions[is_decided].tolist() == expected[is_decided].tolist()


def test_a_folds_model_repeats_its_test_predictions(run_directory):
    test_rows = read_result(run_directory, "predictions.parquet").query(
        "fold == 1 and audio_type == 'vowel_a'"
    )
    path = get_model_path(run_directory, stem="fold1")
    predictions = avdd.predict(
        path, [get_recording_path(run_directory, name) for name in test_rows.recording]
    )
    assert_same_decisions(predictions.decision, test_rows.predicted)
    features = pd.read_parquet(run_directory / "results/features/demo/vowel_a/spectral.parquet")
    x = features.set_index("recording").loc[test_rows.recording]
    assert avdd.load_model(path).classifier().decision_function(x) == pytest.approx(test_rows.score)


def test_a_combined_model_decides_once_a_visit_whatever_the_names(run_directory, tmp_path):
    test_rows = read_result(run_directory, "predictions.parquet").query(
        "fold == 2 and audio_type == 'combined'"
    )
    for visit in test_rows.recording:
        (tmp_path / visit).mkdir()
        for audio_type, name in (("vowel_a", "phrase"), ("phrase", "vowel")):
            shutil.copy(
                get_recording_path(run_directory, f"{visit}-{audio_type}"),
                tmp_path / visit / f"{name}.flac",
            )
    path = get_model_path(run_directory, "combined", "fold2")
    predictions = avdd.predict(path, [tmp_path / visit for visit in test_rows.recording])
    assert_same_decisions(predictions.decision, np.repeat(test_rows.predicted, 2))
    assert avdd.predict(path, tmp_path).reason.str.startswith("not one visit").all()


def test_unusable_files_do_not_stop_the_others(run_directory, tmp_path, rng, monkeypatch):
    time = np.arange(24000) / 16000
    narrow = soxr.resample(synthesize_voice(), 16000, 8000)
    (tmp_path / "=broken.wav").write_text("not audio")
    reasons = {
        write_audio(tmp_path / "a.wav", np.zeros(16000)): "silent",
        write_audio(tmp_path / "b.wav", rng.normal(0, 0.1, 44100), 44100): "noise",
        write_audio(tmp_path / "c.wav", 0.3 * np.sin(2 * np.pi * 220 * time)): "pure tone",
        write_audio(tmp_path / "d.wav", synthesize_voice()[:2000]): "too short",
        write_audio(tmp_path / "e.wav", narrow, 8000): "too narrow in bandwidth",
        write_audio(
            tmp_path / "f.wav", soxr.resample(narrow, 8000, 48000), 48000
        ): "too narrow in bandwidth",
        write_audio(tmp_path / "g.wav", synthesize_voice(kind="phrase")): "wrong task",
        "=broken.wav": "unreadable",
        "gone.wav": "missing",
        write_audio(tmp_path / "severe.wav", synthesize_voice(1, 4.0)): "",
        write_audio(
            tmp_path / "clear.wav", soxr.resample(synthesize_voice(2, -0.5), 16000, 48000), 48000
        ): "",
    }
    (tmp_path / "out.csv").write_text("file,decision,probability,reason\n")
    monkeypatch.chdir(tmp_path)
    cli.main(["predict", *map(str, [get_model_path(run_directory), *reasons]), "-o", "out.csv"])
    rows = pd.read_csv(tmp_path / "out.csv")
    assert list(rows) == ["file", "decision", "probability", "reason"]
    assert rows.reason.fillna("").str.partition(":")[0].tolist() == list(reasons.values())
    assert rows.decision.tolist() == ["no_decision"] * 9 + ["pathological", "healthy"]
    assert rows.probability.isna().tolist() == [True] * 9 + [False] * 2
    assert rows.file[7] == "'=broken.wav"


def test_the_card_matches_the_tables_and_names_no_speaker(run_directory, capsys):
    cli.main(["card", str(get_model_path(run_directory))])
    assert "bandwidth_hz: 8000" in capsys.readouterr().out
    card = avdd.load_model(get_model_path(run_directory)).card
    summary = read_result(run_directory, "summary.csv").query(
        "evaluation == 'test' and audio_type == 'vowel_a'"
    )
    assert card["cross_validated"]["uar"] == pytest.approx(summary.uar.item(), abs=1e-4)
    assert card["trained_on"]["healthy"]["speakers"] == 24
    assert (card["caveat"], card["calibrated"]["prevalence"]) == ("synthetic voices", 0.2)
    for private in (b"synthetic0", run_directory.name.encode()):
        assert private not in get_model_path(run_directory).read_bytes()


def test_files_of_format_1_still_open():
    """Never write these files again: they stand for what users have stored."""
    stored = avdd.load_model(STORED / "format1.model")
    expected = pd.read_csv(STORED / "format1_scores.csv")
    scores = stored.classifier().decision_function(read_features(STORED / "format1.parquet").values)
    assert scores == pytest.approx(expected.score)
    with pytest.warns(UserWarning, match="Retrain"):
        predictions = avdd.predict(stored, STORED / "synthetic001-1-vowel_a.flac")
    assert predictions.probability.item() == pytest.approx(expected.probability[0], abs=0.01)
    assert read_partition(STORED / "format1_partition.csv", 5) == {"007": 1, "7": 2, "=x": 5}


@pytest.mark.parametrize("audio_type", ["vowel_a", "combined"])
def test_each_session_is_cut_to_its_tasks(run_directory, tmp_path, audio_type):
    for index, severity in enumerate([-0.5, 3.0]):
        tasks = [synthesize_voice(index, severity, kind) for kind in ("phrase", "vowel")]
        write_audio(tmp_path / f"{index}.wav", np.hstack([np.pad(task, 8000) for task in tasks]))
    predictions = avdd.predict(get_model_path(run_directory, audio_type), tmp_path)
    assert predictions.decision.tolist() == ["healthy", "pathological"]
