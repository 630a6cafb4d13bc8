import json
from types import SimpleNamespace

import numpy as np
import pytest
from clinical_support import encode_wav, synthesize_session

import avdd
from avdd.audio.base import DeclineReason, UnusableAudioError
from avdd.clinic.assessment import assessor
from avdd.clinic.assessment.assessor import Assessor
from avdd.clinic.assessment.definitions import RATINGS
from avdd.clinic.assessment.results import Cause, RecordingRequest, VisitResult
from avdd.inference.predictor import Prediction
from avdd.models.regression import Estimate

pytest.importorskip("parselmouth")
PHRASE = [RecordingRequest(encode_wav(synthesize_session(["phrase"])[0]), "phrase", name="ann")]


def estimate_duration(recording):
    return {
        f"cape_v_{name}": Estimate(recording.duration, 1, 50 + i) for i, name in enumerate(RATINGS)
    }, None


@pytest.mark.parametrize(
    ("decision", "expected"), [("pathological", True), ("healthy", False), ("no_decision", None)]
)
def test_the_screening_decision_is_stored(monkeypatch, decision, expected):
    predictor = SimpleNamespace(extract_task=lambda task: task, estimate_features=estimate_duration)
    monkeypatch.setattr(assessor, "load_severity_predictor", lambda _: predictor)
    monkeypatch.setattr(assessor, "classify_features", lambda *_: Prediction(decision))
    result = VisitResult.from_json(Assessor().assess_visit(PHRASE).to_json())
    assert result.is_screen_positive is expected


def test_the_model_is_loaded_once_and_rates_the_sentences(monkeypatch, capsys):
    predictors = [
        SimpleNamespace(extract_task=lambda task: task, estimate_features=estimate_duration)
    ]
    monkeypatch.setattr(assessor, "classify_features", lambda *_: Prediction())
    monkeypatch.setattr(assessor, "load_severity_predictor", lambda _: predictors.pop())
    instance = Assessor()
    for _ in range(2):
        (task,) = instance.assess_visit(PHRASE).tasks
        assert task.values["severity"] == pytest.approx(task.segment.end - task.segment.start)
        assert (task.values["severity_high"], task.values["strain_high"]) == (50, 53)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("is_installed", [True, False])
def test_measures_remain_when_there_is_no_rating(monkeypatch, is_installed):
    def decline(_):
        raise UnusableAudioError(DeclineReason.UNFAMILIAR, "the cause")

    def load_predictor(_):
        if not is_installed:
            raise avdd.AvddError("the cause.")
        return SimpleNamespace(extract_task=decline)

    monkeypatch.setattr(assessor, "load_severity_predictor", load_predictor)
    (task,) = Assessor().assess_visit(PHRASE).tasks
    assert task.reasons[-1].code == Cause.NO_SEVERITY
    assert task.reasons[-1].message.endswith("the cause")
    assert task.values.keys() & {"severity", "cpps_db"} == {"cpps_db"}


def test_a_result_survives_json_without_its_media():
    result = Assessor(severity=False, playback=True).assess_visit(PHRASE)
    assert result.files[0].spectrogram and result.tasks[0].playback
    assert len(result.to_json()) < 3000
    assert VisitResult.from_json(result.to_json()) == result


def test_a_result_of_a_later_release_is_refused():
    with pytest.raises(avdd.AvddError, match="later release"):
        VisitResult.from_json(json.dumps({"format_version": 99}))


def test_the_quick_check_names_each_fault(rng):
    vowel = synthesize_session(["a"])[0]
    sources = {
        Cause.CLIPPED: encode_wav(np.clip(8 * vowel, -1, 1)),
        Cause.TOO_NOISY: encode_wav(vowel + rng.normal(0, 0.03, len(vowel))),
        Cause.SILENT: encode_wav(0 * vowel),
        Cause.UNREADABLE: b"no audio",
    }
    check = Assessor(severity=False).check_recording
    assert check(PHRASE[0]) == []
    for expected, source in sources.items():
        assert expected in [remark.code for remark in check(RecordingRequest(source, "vowel_a"))]


def test_the_real_model_rates_a_severe_voice(data_directory, tmp_path):
    """The clinicians' mean severity is 73.8."""
    path = data_directory / "corpora/pvqd/Audio Files/BL02 ENSS.flac"
    (tmp_path / "visits.csv").write_text(
        f"path,speaker,audio_type,start,end\n{path},s,phrase,0.9,9.5"
    )
    (row,) = avdd.assess(tmp_path / "visits.csv", tmp_path).itertuples()
    assert 40 < row.severity_low < 73.8 < row.severity_high
    assert f"({row.severity_low:.0f} to " in (tmp_path / "s.html").read_text()
