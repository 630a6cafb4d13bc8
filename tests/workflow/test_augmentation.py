"""Multi-condition training and the robustness study, on small synthetic corpora."""

import numpy as np
import pandas as pd
import pytest
from support import (
    QUICK_CONFIG,
    get_clinic_config,
    read_result,
    run_workflow,
    synthesize_voice,
    write_audio,
    write_clinic_corpus,
)

import avdd
from avdd.audio.augmentation.channel_simulation import (
    apply_impulse_response,
    simulate_copy,
    synthesize_impulse_response,
)
from avdd.audio.base import AudioSignal
from avdd.experiment.config.keys import ExperimentKey, TaskKey
from avdd.experiment.datasets.loader import DatasetLoader

pytestmark = pytest.mark.xdist_group("augmentation")
CONFIG = QUICK_CONFIG | get_clinic_config() | {"augmentation": {"copies": 2}}
CONFIG |= {"systems": ["light"], "system_definitions": {"light": {"feature_sets": ["spectral"]}}}
CONFIG |= {"robustness": {"max_speakers": 10}}
MODEL_PATH = "results/models/clinic/recording/both/light/smote/final.model"


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    """Run on 20 speakers, add 10, and run again."""
    directory = tmp_path_factory.mktemp("augmentation")
    table = write_clinic_corpus(directory, 30)
    table.head(20).to_csv(directory / "clinic.csv", index=False)
    run_workflow(directory, CONFIG, "features")
    table.to_csv(directory / "clinic.csv", index=False)
    stdout = run_workflow(directory, CONFIG, "tables", "robustness", MODEL_PATH)
    (directory / "stdout.txt").write_text(stdout)
    return directory


def test_adding_ten_recordings_augments_those_ten_only(run_directory):
    stdout = (run_directory / "stdout.txt").read_text()
    assert "spectral: extracted 10 recordings, reused 20" in stdout
    assert "spectral (augmented): extracted 20 copies, reused 40" in stdout


def test_copies_are_trained_on_but_never_tested_or_counted(run_directory):
    folds = read_result(run_directory, "folds.csv").query("evaluation == 'test'")
    assert (folds.n_train + folds.n_test == 30).all()
    # SMOTE fills the gap between the classes, which the two copies triple.
    assert folds.query("balancing == 'smote'").rows_added.sum() == 3 * 2 * (20 - 10)
    assert len(read_result(run_directory, "predictions.parquet")) == 2 * 30
    model = avdd.load_model(run_directory / MODEL_PATH)
    assert model.card["augmented_copies"] == 2
    assert model.card["trained_on"]["healthy"]["recordings"] == 10
    submodel = model.audio_type_models["recording"]
    assert "room" in submodel.validator.detectors
    assert not list(run_directory.glob("results/features/**/validation.augmented.parquet"))
    assert submodel.subspace.components.shape == (454, 3)


def test_a_copy_has_the_speaker_and_fold_of_its_original_and_other_features(run_directory):
    task = TaskKey("clinic", "recording")
    stem = run_directory / "results/features/clinic/recording/spectral"
    loader = DatasetLoader(
        {task: run_directory / "results/cohorts/clinic/recording.parquet"},
        {(task, "spectral"): f"{stem}.parquet"},
        augmented_paths={(task, "spectral", None): f"{stem}.augmented.parquet"},
    )
    dataset = loader.load_dataset(ExperimentKey(*task, "both"), ["spectral"], copy_count=2)
    assert (dataset.rows.groupby("speaker").fold.nunique() == 1).all()
    assert (len(dataset.rows), len(dataset.cases)) == (90, 30)
    assert len(np.unique(dataset.get_feature_matrix("recording", dataset.rows), axis=0)) == 90


def test_the_robustness_study_scores_declined_recordings(run_directory):
    rows = read_result(run_directory, "robustness.csv").query("balancing == 'none'")
    rows = rows.set_index("condition")
    assert len(rows) == 13
    assert rows.flip_rate[["unchanged", "pauses", "gain_down", "gain_up"]].max() == 0
    assert rows.decline_rate["telephone"] >= 0.9
    assert rows.uar["telephone"] > 0.8
    declines = pd.read_csv(run_directory / "results/tables/declines.csv")
    assert declines.groupby("group").n.first().to_dict() == {"healthy": 10, "pathological": 20}


def test_another_channel_is_declined_until_the_model_is_calibrated(run_directory, tmp_path):
    room = synthesize_impulse_response(16000, np.random.default_rng(1))
    for index in range(24):
        samples = apply_impulse_response(synthesize_voice(100 + index).astype("f"), room)
        write_audio(tmp_path / f"{'new' if index % 3 == 0 else 'known'}/{index}.wav", samples / 4)
    avdd.calibrate(run_directory / MODEL_PATH, tmp_path / "known", output=tmp_path / "site.model")
    before, after = (
        (avdd.predict(path, tmp_path / "new").decision == "no_decision").sum()
        for path in (run_directory / MODEL_PATH, tmp_path / "site.model")
    )
    assert before >= 6
    assert after <= 1


def test_the_robust_system_sets_its_own_copies_and_scores_their_channels(tmp_path):
    pytest.importorskip("parselmouth")
    write_clinic_corpus(tmp_path, 15)
    model_path = "results/models/clinic/recording/both/robust/class_weight/final.model"
    config = get_clinic_config() | {"systems": ["robust"], "balancing": ["class_weight"]}
    run_workflow(tmp_path, QUICK_CONFIG | config, model_path)
    for index in range(16):
        voice = AudioSignal(synthesize_voice(100 + index, 3.0 * (index % 2)).astype("f"), 16000)
        write_audio(tmp_path / f"site/{index:02}.wav", simulate_copy(voice, 1, 1).samples)
    assert avdd.load_model(tmp_path / model_path).card["augmented_copies"] == 2
    decisions = avdd.predict(
        tmp_path / model_path, tmp_path / "site", input_validation=False
    ).decision
    # Guessing gets 14 of 16 right once in 500 runs.
    assert (decisions == ["healthy", "pathological"] * 8).sum() >= 14


def test_a_system_with_fewer_copies_moves_no_model(run_directory):
    """It comes last, since it replaces a file of `run_directory`."""
    single = {"feature_sets": ["spectral"], "augmentation": {"copies": 1}}
    definitions = CONFIG["system_definitions"] | {"single": single}
    config = CONFIG | {"systems": ["single"], "system_definitions": definitions}
    target = "results/features/clinic/recording/spectral.augmented.parquet"
    assert "Moved to" not in run_workflow(run_directory, config, target)
    assert len(pd.read_parquet(run_directory / target, columns=["recording"])) == 30
