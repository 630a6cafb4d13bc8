from types import SimpleNamespace

import pytest
from clinical_support import synthesize_session
from support import write_audio

import avdd
from avdd.audio.base import UnusableAudioError
from avdd.clinic.assessment import ratings
from avdd.clinic.assessment.definitions import RATINGS
from avdd.models.regression import Estimate

pytest.importorskip("parselmouth")


@pytest.fixture
def session_path(tmp_path):
    return write_audio(tmp_path / "ann.wav", synthesize_session(["a", "phrase"])[0])


def test_ratings_of_the_sentences_reach_the_table_and_the_page(session_path, tmp_path, monkeypatch):
    def estimate_task(audio):
        seconds = audio.duration
        return {f"cape_v_{name}": Estimate(seconds, 1, 50 + i) for i, name in enumerate(RATINGS)}

    predictor = SimpleNamespace(estimate_task=estimate_task)
    monkeypatch.setattr(ratings, "load_severity_predictor", lambda _: predictor)
    _, phrase = avdd.assess(session_path, tmp_path).itertuples()
    assert phrase.severity == pytest.approx(phrase.end - phrase.start, abs=0.06)
    assert (phrase.severity_high, phrase.strain_high) == (50, 53)
    assert "90% interval: 1 to 50" in (tmp_path / "ann.html").read_text()


@pytest.mark.parametrize("is_installed", [True, False])
def test_measures_remain_when_there_is_no_rating(session_path, monkeypatch, is_installed):
    def decline(_):
        raise UnusableAudioError("noisy", "the cause")

    def load_predictor(_):
        if not is_installed:
            raise avdd.AvddError("the cause.")
        return SimpleNamespace(estimate_task=decline)

    monkeypatch.setattr(ratings, "load_severity_predictor", load_predictor)
    phrase = avdd.assess(session_path).iloc[1]
    assert phrase.reason.startswith("no severity: ")
    assert phrase.reason.endswith("the cause")
    assert phrase[["severity", "avqi"]].notna().tolist() == [False, True]
