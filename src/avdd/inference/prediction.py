"""Scoring audio files with a trained model, through the code that training used."""

import math
import warnings
from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import NamedTuple

import pandas as pd

from avdd.audio.base import DeclineReason, UnusableAudioError
from avdd.core.constants import DETECTION_COLUMNS, REGRESSION_COLUMNS, SESSION, SESSION_TASKS
from avdd.core.errors import AvddError
from avdd.core.io import PathLike
from avdd.inference.files import (
    VisitFile,
    expand_directories,
    find_visit_files,
    load_file,
    map_recordings,
)
from avdd.inference.predictor import (
    NO_DECISION,
    DetectionPredictor,
    Prediction,
    RecordingFeatures,
    RegressionPredictor,
    classify_features,
)
from avdd.models.model import Detector, Model, Regressor
from avdd.models.serialization import load_model

# The features of each task in a file, or why the file is unusable.
type FileFeatures = list[RecordingFeatures] | UnusableAudioError

_RETRAINING_NOTICE = (
    "this model has format 1: it has no preprocessing and no channel validation, so pauses, gain "
    "and the room change its decisions. Retrain it with this release."
)


class Case(NamedTuple):
    """The recordings that share one decision, and the indices of their files."""

    file_indices: list[int]
    recordings: list[RecordingFeatures]


def predict(
    model: Detector | Regressor | PathLike,
    recordings: PathLike | Iterable[PathLike],
    channel: int | None = None,
    encoder: str | None = None,
    operating_point: str | None = None,
    trust: str | Collection[str] = (),
    input_validation: bool = True,
) -> pd.DataFrame:
    """Classify recordings as healthy or pathological, or predict a regression model's target.

    A file that holds a whole session is cut to the model's task. A combined model decides once
    per visit: each session is one visit, so is each directory, and so are the other files together.
    A detector also takes one table, with `path` and `speaker`, and any `visit` and `audio_type`.

    Args:
        model: A model, the path of one, "pretrained:severity" or "pretrained:screening".
        recordings: Audio files, and directories that are searched recursively.
        channel: The microphone's channel, from 0. The default is the model's.
        encoder: The directory of the model's encoder, if it was trained from one.
        operating_point: "screening", "confirming" or "equal_error". The default threshold
            weights both errors equally.
        trust: The modules whose code a model that is given by path may run.
        input_validation: If False, a recording that the model would decline gets a result too,
            and `reason` still says why it would. A file that cannot be analyzed gets none.

    Returns:
        One row per file, in the order given: `file`, `decision`, `probability` and `reason`.
        For a regression model: `file`, `prediction`, `prediction_low` and `prediction_high` (the
        90% interval), and `reason`; the numbers are NaN if the file is declined.

    Raises:
        AvddError: If the model or its encoder cannot be loaded, or it lacks `operating_point`.
    """
    model = model if isinstance(model, Detector | Regressor) else load_model(model, trust)
    if not model.analyzes_speech:
        warnings.warn(_RETRAINING_NOTICE, stacklevel=2)
    channel = model.channel if channel is None else channel
    if isinstance(model, Detector):
        files = find_visit_files(recordings)
        model.get_threshold(operating_point)  # raises before the encoder is loaded
        if model.decline_reason:
            rows = [(file.path, NO_DECISION, math.nan, model.decline_reason) for file in files]
            return pd.DataFrame(rows, columns=DETECTION_COLUMNS)
        predictor = DetectionPredictor(model, encoder, input_validation)
        return _classify_files(predictor, files, channel, operating_point)
    if operating_point is not None:
        raise AvddError("a regression model has no operating points.")
    predictor = RegressionPredictor(model, encoder, input_validation)
    return _estimate_files(predictor, list(expand_directories(recordings)), channel)


def _classify_files(
    predictor: DetectionPredictor,
    files: Sequence[VisitFile],
    channel: int | None,
    operating_point: str | None,
) -> pd.DataFrame:
    model = predictor.model
    results = map_recordings(lambda file: _extract_file(predictor, file, channel), files)
    predictions = {
        index: Prediction(error=result)
        for index, result in enumerate(results)
        if isinstance(result, UnusableAudioError)
    }
    for case in group_cases(model, [file.visit for file in files], results):
        prediction = classify_features(
            model, case.recordings, operating_point, predictor.input_validation
        )
        predictions |= dict.fromkeys(case.file_indices, prediction)
    rows = [
        (files[index].path, decision, probability, str(error or ""))
        for index, (decision, probability, error) in sorted(predictions.items())
    ]
    return pd.DataFrame(rows, columns=DETECTION_COLUMNS)


def _extract_file(
    predictor: DetectionPredictor, file: VisitFile, channel: int | None
) -> list[RecordingFeatures]:
    """Return the features of each task in `file`, with any audio type that a table states."""
    audio_types = predictor.model.audio_type_models
    recording = load_file(file.path, channel, file.time_range)
    if len(audio_types) == 1 or not file.audio_type:
        return predictor.extract_features(recording)
    names = SESSION_TASKS if file.audio_type == SESSION else [file.audio_type]
    if not (names := [name for name in names if name in audio_types]):
        raise UnusableAudioError(
            DeclineReason.WRONG_TASK,
            "its audio_type is {audio_type}, and the model takes {audio_types}",
            audio_type=file.audio_type,
            audio_types=", ".join(audio_types),
        )
    tasks = {n: recording.get_task(n) if file.audio_type == SESSION else recording for n in names}
    return [predictor.extract_stated_task(task, name) for name, task in tasks.items()]


def _estimate_files(
    predictor: RegressionPredictor, files: Sequence[tuple[str, str]], channel: int | None
) -> pd.DataFrame:
    target = next(iter(predictor.model.regressors))

    def estimate_file(path: str) -> tuple[float, float, float, str]:
        [features] = predictor.extract_features(load_file(path, channel))
        estimates, error = predictor.estimate_features(features)
        return *estimates[target], str(error or "")

    paths = [path for path, _ in files]
    rows = [
        (path, math.nan, math.nan, math.nan, str(result))
        if isinstance(result, UnusableAudioError)
        else (path, *result)
        for path, result in zip(paths, map_recordings(estimate_file, paths), strict=True)
    ]
    return pd.DataFrame(rows, columns=REGRESSION_COLUMNS)


def group_cases(
    model: Model, visit_keys: Sequence[Hashable], results: Sequence[FileFeatures]
) -> list[Case]:
    """Group the usable files among `results` into the cases that get one decision each.

    Each file is a case, except that a combined model joins the files of equal `visit_keys`
    that are not whole sessions.
    """
    cases: dict[Hashable, Case] = {}
    for index, (key, result) in enumerate(zip(visit_keys, results, strict=True)):
        if not isinstance(result, UnusableAudioError):
            is_complete = len(result) == len(model.audio_type_models)
            case = cases.setdefault(index if is_complete else (key,), Case([], []))
            case.file_indices.append(index)
            case.recordings.extend(result)
    return list(cases.values())
