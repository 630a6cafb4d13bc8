"""The pretrained models, as they ship. The tests on audio download their encoder."""

import json
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
import yaml
from support import ROOT, write_audio

import avdd
from avdd.audio.augmentation.channel_simulation import add_noise
from avdd.audio.base import AudioSignal, UnusableAudioError
from avdd.audio.decode import load_audio
from avdd.audio.recording import Recording
from avdd.core.sources import FileSource
from avdd.experiment.studies.recording_conditions import CONDITIONS
from avdd.features import encoder
from avdd.inference.predictor import load_severity_predictor
from avdd.models.pretrained import (
    SCREENING_MODEL,
    SEVERITY_MODEL,
    SEVERITY_TARGETS,
    resolve_model_path,
)


@pytest.fixture(scope="module")
def predictor(data_directory):
    pytest.importorskip("safetensors", reason="the clinical extra is not installed")
    return load_severity_predictor()


@pytest.fixture(scope="module")
def session(data_directory):
    """The clinicians' mean severity is 73.8."""
    return load_audio(
        FileSource(str(data_directory / "corpora/pvqd/Audio Files/BL02 ENSS.flac")), 0
    )


def predict_severity(predictor, signal):
    return predictor.estimate(Recording(signal))["cape_v_severity"]


def test_the_model_has_the_documented_settings_and_no_opensmile_feature():
    model = avdd.load_model(SEVERITY_MODEL)
    recipe = yaml.safe_load((ROOT / "docs/severity.yaml").read_text())
    (spec,) = model.feature_sets
    assert (spec.name, spec.options.model) == ("encoder", recipe["encoder"]["model"])
    assert spec.options.revision == recipe["encoder"]["revision"]
    assert list(spec.options.layers) == recipe["encoder"]["layers"]
    assert tuple(model.regressors) == tuple(recipe["targets"]) == SEVERITY_TARGETS
    assert "Walden" in model.card["credit"]


@pytest.mark.parametrize("name", [SEVERITY_MODEL, SCREENING_MODEL])
def test_the_model_names_no_speaker_and_no_path(name):
    with zipfile.ZipFile(resolve_model_path(name)) as archive:
        text = json.dumps([json.loads(archive.read("model.json")), archive.namelist()])
    assert not re.search(r'(BL|LA|NYU|PT|SJ)\d|ENSS|"/', text)


def test_a_misspelled_name_or_a_missing_extra_is_explained(monkeypatch):
    with pytest.raises(avdd.AvddError, match="Did you mean 'pretrained:severity'"):
        avdd.load_model("pretrained:severty")
    monkeypatch.setattr(encoder, "find_spec", lambda name: None)
    with pytest.raises(avdd.AvddError, match="pip install"):
        avdd.predict(SEVERITY_MODEL, [])


def test_a_session_equals_its_sentences_and_survives_the_recorder(predictor, session):
    severity = predict_severity(predictor, session)
    assert severity.low < 73.8 < severity.high < severity.low + 50
    variants = [CONDITIONS[name].apply(session) for name in ("pauses", "gain_down", "aac")]
    for signal in (Recording(session).get_task("phrase").signal, *variants):
        assert predict_severity(predictor, signal).value == pytest.approx(severity.value, abs=3)


def test_another_clinics_phrases_are_graded_and_edema_scores_higher(predictor, data_directory):
    directory = data_directory / "corpora/svd"
    overview = pd.read_csv(directory / "overview.csv")
    medians = []
    for mask in (overview.AufnahmeTyp == "n", overview.Pathologien == "Reinke Ödem"):
        paths = [directory / f"{n}/sentences/{n}-phrase.flac" for n in overview.AufnahmeID[mask]]
        signals = [load_audio(FileSource(str(p)), 0) for p in [p for p in paths if p.exists()][:12]]
        medians.append(np.median([predict_severity(predictor, x).value for x in signals]))
    assert medians[0] < 25
    assert medians[1] > medians[0] + 5


def test_noise_and_clipping_are_declined(predictor, session, rng):
    samples, rate = session
    with pytest.raises(UnusableAudioError, match="too noisy"):
        predictor.estimate(Recording(AudioSignal(add_noise(samples, rate, rng, 10), rate)))
    with pytest.raises(UnusableAudioError, match="clipped"):
        predictor.estimate(
            Recording(AudioSignal(np.clip(samples / samples.std(), -0.9, 0.9), rate))
        )


def test_each_unusable_file_gets_a_reason(predictor, data_directory, tmp_path):
    files = {
        "silent": write_audio(tmp_path / "silence.wav", np.zeros(32000)),
        "task not found": data_directory / "corpora/svd/1071/vowels/1071-a_n.flac",
        "unfamiliar": data_directory / "corpora/non-voice/crying_baby_1-211527-B-20.flac",
        "too long": write_audio(tmp_path / "long.flac", np.zeros(8000 * 901, np.int16), 8000),
    }
    table = avdd.predict(SEVERITY_MODEL, files.values())
    assert table.prediction.isna().all()
    assert [reason.partition(":")[0] for reason in table.reason] == list(files)
    assert not table.reason.str.contains("calibrate").any()


@pytest.mark.parametrize("operating_point", [None, "confirming"])
def test_screening_is_a_threshold_on_severity(predictor, data_directory, operating_point):
    files = sorted(data_directory.glob("corpora/svd/*/sentences/*"))[::150]
    files.append(data_directory / "corpora/pvqd/Audio Files/BL02 ENSS.flac")
    severities = np.array([predictor.estimate(file)["cape_v_severity"].value for file in files])
    model = avdd.load_model(SCREENING_MODEL)
    link = predictor.model.regressors["cape_v_severity"].link
    is_positive = severities > link.invert(model.get_threshold(operating_point))
    table = avdd.predict(model, files, operating_point=operating_point, input_validation=False)
    assert 0 < is_positive.sum() < len(files)
    assert table.decision.tolist() == np.where(is_positive, "pathological", "healthy").tolist()
    assert link.invert(model.threshold) == pytest.approx(model.card["severity_threshold"])


def test_screening_declines_noise_as_severity_does(predictor, session, rng, tmp_path):
    path = write_audio(tmp_path / "noisy.wav", add_noise(*session, rng, 10) / 2)
    [(_, decision, _, reason)] = avdd.predict(SCREENING_MODEL, path).to_numpy()
    assert (decision, reason.partition(":")[0]) == ("no_decision", "too noisy")


def test_screening_takes_no_site_calibration(tmp_path):
    with pytest.raises(avdd.AvddError, match="takes no calibration"):
        avdd.calibrate(SCREENING_MODEL, tmp_path)


@pytest.mark.parametrize("name", [SEVERITY_MODEL, SCREENING_MODEL])
def test_counting_is_mostly_declined(predictor, data_directory, name):
    files = sorted(data_directory.glob("corpora/coswara/*counting*"))[::8]
    assert avdd.predict(name, files).reason.str.startswith("isolated words").mean() >= 0.5
