"""Scoring audio files with a trained model, through the code that training used."""

import os
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from avdd.audio.base import AudioSignal, UnusableAudioError
from avdd.core.concurrency import get_core_count, map_in_threads
from avdd.core.errors import AvddError, format_suggestion
from avdd.core.io import PathLike
from avdd.core.sources import find_recordings
from avdd.inference.regression import predict_files
from avdd.inference.scoring import (
    NO_DECISION,
    Prediction,
    RecordingFeatures,
    decline,
    extract_recording_features,
    load_input,
    load_model_extractors,
    predict_visit,
    select_tasks,
)
from avdd.models.model import Model
from avdd.models.serialization import load_model

# The features of each task in a file, or why the file is unusable.
type FileFeatures = list[RecordingFeatures] | UnusableAudioError

_RETRAINING_NOTICE = (
    "this model has format 1: it has no preprocessing and no channel validation, so pauses, gain "
    "and the room change its decisions. Retrain it with this release."
)


class Visit(NamedTuple):
    """The recordings that share one decision, and the indices of their files."""

    file_indices: list[int]
    recordings: list[RecordingFeatures]


def predict(
    model: Model | PathLike,
    recordings: PathLike | Iterable[PathLike],
    channel: int | None = None,
    encoder: str | None = None,
    operating_point: str | None = None,
    trust: str | Collection[str] = (),
) -> pd.DataFrame:
    """Classify recordings as healthy or pathological, or predict a regression model's target.

    A file that holds a whole session is cut to the model's task. A combined model decides once
    per visit: each session is one visit, so is each directory, and so are the other files together.

    Args:
        model: A model, the path of one, or "pretrained:severity".
        recordings: Audio files, and directories that are searched recursively.
        channel: The microphone's channel, from 0. The default is the model's.
        encoder: The directory of the model's encoder, if it was trained from one.
        operating_point: "screening", "confirming" or "equal_error". The default threshold
            weights both errors equally.
        trust: The modules whose code a model that is given by path may run.

    Returns:
        One row per file, in the order given: `file`, `decision`, `probability` and `reason`.
        For a regression model: `file`, `prediction`, `prediction_low` and `prediction_high` (the
        90% interval), and `reason`; the numbers are NaN if the file is declined.

    Raises:
        AvddError: If the model or its encoder cannot be loaded, or it lacks `operating_point`.
    """
    model = model if isinstance(model, Model) else load_model(model, trust)
    threshold = _get_threshold(model, operating_point)
    if model.format_version == 1:
        warnings.warn(_RETRAINING_NOTICE, stacklevel=2)
    files = list(expand_directories(recordings))
    paths = [path for path, _ in files]
    if model.regressors:
        return predict_files(model, paths, channel, encoder)
    if model.decline_reason:
        prediction = Prediction(NO_DECISION, reason=model.decline_reason)
        return _create_table(paths, [prediction] * len(paths))

    channel = model.channel if channel is None else channel
    results = extract_features(
        model, [partial(load_input, path, channel) for path in paths], encoder
    )
    predictions = {
        index: decline(result)
        for index, result in enumerate(results)
        if isinstance(result, UnusableAudioError)
    }
    for visit in group_visits(model, [directory for _, directory in files], results):
        prediction = predict_visit(model, visit.recordings, threshold)
        predictions |= dict.fromkeys(visit.file_indices, prediction)
    return _create_table(paths, [predictions[index] for index in range(len(paths))])


def group_visits(
    model: Model, visit_names: Sequence[str], results: Sequence[FileFeatures]
) -> list[Visit]:
    """Group the usable files among `results` into the cases that get one decision each.

    Each file is a case, except that a combined model joins the files of equal `visit_names`
    that are not whole sessions.
    """
    visits: dict[int | str, Visit] = {}
    for index, (name, result) in enumerate(zip(visit_names, results, strict=True)):
        if not isinstance(result, UnusableAudioError):
            is_complete = len(result) == len(model.audio_type_models)
            visit = visits.setdefault(index if is_complete else name, Visit([], []))
            visit.file_indices.append(index)
            visit.recordings.extend(result)
    return list(visits.values())


def expand_directories(paths: PathLike | Iterable[PathLike]) -> Iterator[tuple[str, str]]:
    """Yield each file of `paths` with the directory argument that it came from, or ""."""
    for path in map(str, [paths] if isinstance(paths, str | os.PathLike) else paths):
        if not Path(path).is_dir():
            yield path, ""
            continue
        yield from ((file, path) for file in find_recordings(Path(path)) or [path])


def extract_features(
    model: Model, loaders: Sequence[Callable[[], AudioSignal]], encoder: str | None
) -> list[FileFeatures]:
    """Return the features of the signal from each of `loaders`, or why it is unusable."""
    extractors = load_model_extractors(model, encoder)

    def try_extract(load_signal: Callable[[], AudioSignal]) -> FileFeatures:
        try:
            tasks = select_tasks(model, load_signal())
            return [extract_recording_features(model, extractors, task) for task in tasks]
        except UnusableAudioError as error:
            return error

    return list(map_in_threads(try_extract, loaders, get_core_count(), "Scoring"))


def _get_threshold(model: Model, operating_point: str | None) -> float | None:
    if operating_point is None:
        return None
    if model.regressors:
        raise AvddError("a regression model has no operating points.")
    if not model.operating_points:
        raise AvddError(
            "this model has no operating points. Use a final.model trained with this release."
        )
    if operating_point not in model.operating_points:
        suggestion = format_suggestion(operating_point, model.operating_points)
        raise AvddError(f"unknown operating point '{operating_point}'. {suggestion}")
    return model.operating_points[operating_point]


def _create_table(paths: Sequence[str], predictions: Sequence[Prediction]) -> pd.DataFrame:
    rows = [(path, *prediction) for path, prediction in zip(paths, predictions, strict=True)]
    return pd.DataFrame(rows, columns=["file", *Prediction._fields])
