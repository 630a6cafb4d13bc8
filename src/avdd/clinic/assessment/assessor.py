"""The long-lived object that `avdd assess` and the web application both call."""

import threading
from collections.abc import Sequence
from functools import cache

from avdd.audio.base import UnusableAudioError
from avdd.clinic.assessment.analysis import VisitAnalysis, analyze_visit, check_recording
from avdd.clinic.assessment.definitions import RATINGS, SILENCE
from avdd.clinic.assessment.results import Cause, RecordingRequest, Remark, VisitResult
from avdd.core.constants import PATHOLOGICAL
from avdd.core.errors import AvddError
from avdd.core.io import PathLike
from avdd.features.praat.backend import import_parselmouth
from avdd.inference.predictor import (
    NO_DECISION,
    RegressionPredictor,
    classify_features,
    load_severity_predictor,
)
from avdd.models.model import Detector
from avdd.models.pretrained import SCREENING_MODEL
from avdd.models.serialization import load_detector


class Assessor:
    """Measures visits. It loads the severity model once, on first use, and prints nothing.

    Args:
        severity: Whether to estimate the CAPE-V ratings.
        encoder: A directory with the severity model's encoder; by default it is found by name.
        playback: Whether each task gets its segment as MP3.

    Raises:
        AvddError: If the `clinical` extra is missing.
    """

    def __init__(
        self, severity: bool = True, encoder: str | None = None, playback: bool = False
    ) -> None:
        import_parselmouth()
        self.severity, self.encoder, self.playback = severity, encoder, playback
        self._predictor: RegressionPredictor | None = None
        self._load_failure = ""
        self._load_lock = threading.Lock()

    def load_models(self) -> None:
        """Load the severity model now. If that fails, each result gives the cause as a reason."""
        with self._load_lock:
            if not self.severity or self._predictor or self._load_failure:
                return
            try:
                self._predictor = load_severity_predictor(self.encoder)
            except AvddError as error:
                self._load_failure = str(error).rstrip(".")

    def assess_visit(self, requests: Sequence[RecordingRequest]) -> VisitResult:
        """Measure the recordings of one visit. Unusable audio gets a reason, and raises nothing."""
        return self.add_ratings(analyze_visit(requests, self.playback))

    def check_recording(
        self, request: RecordingRequest, silence: PathLike | bytes | None = None
    ) -> list[Remark]:
        """Return the faults that recording again could remove, without measuring the voice.

        Args:
            request: The recording to check.
            silence: The visit's recording of silence, for the SNR.
        """
        silence_requests = (
            [RecordingRequest(silence, SILENCE, channel=request.channel)] if silence else []
        )
        return check_recording(request, silence_requests)

    def add_ratings(self, analysis: VisitAnalysis) -> VisitResult:
        """Return the result of `analysis` with the ratings of its sentences. It is thread-safe."""
        if not self.severity:
            return analysis.result
        if analysis.phrases:
            self.load_models()
        analysis.result.is_rated = not self._load_failure
        for task, recording in analysis.phrases:
            if self._predictor is None:
                task.reasons.append(Remark(Cause.NO_SEVERITY, f"no severity: {self._load_failure}"))
                continue
            try:
                features = self._predictor.extract_task(recording)
                estimates, _ = self._predictor.estimate_features(features)
            except UnusableAudioError as error:
                task.reasons.append(Remark(Cause.NO_SEVERITY, f"no severity: {error}"))
                continue
            for name in RATINGS:
                value, low, high = estimates[f"cape_v_{name}"]
                task.add_values({name: value, f"{name}_low": low, f"{name}_high": high})
            # It shares the severity model's front end.
            decision = classify_features(_load_screening_model(), [features]).decision
            if decision != NO_DECISION:
                task.add_values({"screen_positive": decision == PATHOLOGICAL})
        return analysis.result


@cache
def _load_screening_model() -> Detector:
    return load_detector(SCREENING_MODEL)
