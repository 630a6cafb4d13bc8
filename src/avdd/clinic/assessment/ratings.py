"""The CAPE-V ratings that the pretrained model estimates from a visit's sentences."""

import sys
from collections.abc import Callable

from avdd.audio.base import UnusableAudioError
from avdd.audio.recording import Recording
from avdd.clinic.assessment.definitions import RATINGS
from avdd.clinic.assessment.records import TaskResult
from avdd.core.errors import AvddError
from avdd.inference.predictor import load_severity_predictor

type Rater = Callable[[TaskResult], None]


def load_rater(encoder: str | None = None) -> Rater:
    """Return a function that adds the ratings, or the reason for none, to a measured `phrase`.

    Args:
        encoder: A directory with the model's encoder; by default it is found by name.
    """
    try:
        predictor = load_severity_predictor(encoder)
    except AvddError as error:
        reason = f"no severity: {str(error).rstrip('.')}"
        print(f"avdd: {reason}.", file=sys.stderr)
        return lambda task: task.reasons.append(reason)

    def add_ratings(task: TaskResult) -> None:
        assert task.audio is not None
        try:
            estimates = predictor.estimate_task(Recording(task.audio))
        except UnusableAudioError as error:
            task.reasons.append(f"no severity: {error}")
            return
        for name in RATINGS:
            value, low, high = estimates[f"cape_v_{name}"]
            task.add_values({name: value, f"{name}_low": low, f"{name}_high": high})

    return add_ratings
