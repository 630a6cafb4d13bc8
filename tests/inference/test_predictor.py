"""Predictors and the `predict` command, on the stored models."""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from clinical_support import synthesize_session
from support import ROOT, run_command, write_audio

import avdd
from avdd import cli
from avdd.audio.base import AudioSignal, DeclineReason, UnusableAudioError
from avdd.audio.recording import Recording, load_recording
from avdd.audio.segmentation import Segment
from avdd.inference.predictor import load_predictor
from avdd.models.linear import LinearScorer, Scaler
from avdd.models.serialization import save_model

STORED = ROOT / "tests/stored"
VOWEL_PATH = STORED / "synthetic002-1-vowel_a.flac"
PHRASE_PATH = STORED / "synthetic001-1-phrase.flac"
# A module that is None in sys.modules cannot be imported.
BLOCKED_IMPORTS_PROGRAM = """
import sys
sys.modules |= dict.fromkeys(["snakemake", "sklearn", "matplotlib", "imblearn", "avdd.experiment"])
from avdd.cli import main
main(sys.argv[1:])
"""


def test_a_paper_model_predicts_without_the_libraries_of_the_experiment(tmp_path):
    stored = avdd.load_model(STORED / "format2_detector.model")
    spec = replace(stored.feature_sets[0], name="compare", width=6373)
    features = avdd.extract_features([VOWEL_PATH, PHRASE_PATH], bandwidth_hz=8000).to_numpy()
    scorer = LinearScorer(Scaler.fit(features), np.full(spec.width, 1e-4), 0.0)
    submodel = replace(stored.audio_type_models["vowel_a"], scorer=scorer, healthy_mean=None)
    model = replace(stored, feature_sets=[spec], audio_type_models={"vowel_a": submodel})
    save_model(replace(model, card=stored.card | {"system": "paper"}), tmp_path / "paper.model")
    arguments = ["predict", tmp_path / "paper.model", VOWEL_PATH, "--output", tmp_path / "out.csv"]
    run_command([sys.executable, "-c", BLOCKED_IMPORTS_PROGRAM, *arguments])
    expected = model.calibration.compute_probability(scorer(features)[0])
    assert pd.read_csv(tmp_path / "out.csv").probability.item() == pytest.approx(expected)


def test_a_path_its_bytes_and_its_recording_get_one_prediction(capfd):
    predictor = load_predictor(STORED / "format2_detector.model")
    inputs = VOWEL_PATH, VOWEL_PATH.read_bytes(), load_recording(VOWEL_PATH)
    [prediction] = {predictor.classify(audio) for audio in inputs}
    assert prediction == ("pathological", pytest.approx(0.620198), None)
    assert predictor.classify(PHRASE_PATH).error.reason is DeclineReason.WRONG_TASK
    assert capfd.readouterr() == ("", "")


def test_a_regressor_declines_noise_that_only_the_uncut_recording_shows(rng):
    samples, intervals = synthesize_session()
    noisy = (samples + rng.normal(0, 0.025, len(samples))).astype("f")
    start, end = intervals["a"]
    vowel = Recording(AudioSignal(noisy, 16000)).cut(Segment(start + 0.2, end - 0.2))
    with pytest.raises(UnusableAudioError, match="too noisy"):
        load_predictor(STORED / "format2_regression.model").extract_task(vowel)


@pytest.mark.parametrize(
    ("name", "column"), [("detector", "probability"), ("regression", "prediction")]
)
def test_without_input_validation_a_declined_file_has_a_result_and_its_reason(
    tmp_path, name, column
):
    tone = write_audio(tmp_path / "tone.wav", 0.3 * np.sin(np.arange(16000) / 10))
    model_path = STORED / f"format2_{name}.model"
    files = [VOWEL_PATH, PHRASE_PATH, tone, tmp_path / "absent.wav"]
    arguments = [model_path, *files, "--no-input-validation", "--output", tmp_path / "out.csv"]
    cli.main(["predict", *map(str, arguments)])
    rows, validated = pd.read_csv(tmp_path / "out.csv"), avdd.predict(model_path, files)
    assert validated[column].notna().tolist() == [True, False, False, False]
    assert rows[column].notna().tolist() == [True, True, True, False]
    assert rows[column][0] == pytest.approx(validated[column][0])
    assert rows.reason.fillna("").tolist() == validated.reason.tolist()


@pytest.mark.parametrize("name", ["detector", "calibrated", "estimator"])
def test_predict_proba_gives_the_probability_of_predict(name):
    model = avdd.load_model(STORED / f"format2_{name}.model")
    features = avdd.extract_features(VOWEL_PATH, "egemaps", bandwidth_hz=8000)
    probability = avdd.predict(model, VOWEL_PATH).probability.item()
    assert model.classifier().predict_proba(features)[0] == pytest.approx(
        [1 - probability, probability]
    )


def test_a_classifier_without_a_calibration_of_its_own_has_no_predict_proba():
    fold_model = replace(avdd.load_model(STORED / "format2_detector.model"), calibration=None)
    combined_model = avdd.load_model(STORED / "format2_combined.model")
    assert not hasattr(fold_model.classifier(), "predict_proba")
    assert not hasattr(combined_model.classifier("phrase"), "predict_proba")
