"""`avdd.calibrate`: from a site's recordings to a model that is adapted to the site."""

import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from avdd.audio.base import AudioSignal, DeclineReason, UnusableAudioError
from avdd.core.constants import PATHOLOGICAL, TABLE_SUFFIXES
from avdd.core.errors import AvddError, raise_if_any
from avdd.core.io import PathLike
from avdd.inference.input_validation import check_content
from avdd.inference.prediction import expand_directories, extract_features, group_visits
from avdd.inference.scoring import RecordingFeatures, group_by_audio_type, load_input
from avdd.inference.site_adaptation import (
    MIN_CLASS_SPEAKER_COUNT,
    MIN_SPEAKER_COUNT,
    SiteRecordings,
    SiteSample,
    adapt_to_site,
)
from avdd.models.model import Model
from avdd.models.serialization import load_model, read_model_card, save_model


class _SiteFile(NamedTuple):
    path: str
    load_signal: Callable[[], AudioSignal]
    # A combined model joins the files of one visit.
    visit: str
    speaker: str
    is_pathological: bool = False


class _SiteCase(NamedTuple):
    file: _SiteFile
    recordings: dict[str, list[RecordingFeatures]]


def calibrate(
    model: Model | PathLike,
    recordings: PathLike | Iterable[PathLike],
    output: PathLike | None = None,
    channel: int | None = None,
    encoder: str | None = None,
    trust: str | Collection[str] = (),
) -> Model:
    """Adapt a detector's threshold, probability and input validation to a site.

    Each unusable file is skipped with a UserWarning. `model` is never changed.

    Args:
        model: A detector, or the path of one.
        recordings: Audio files and directories, with one recording from each of about 20 healthy
            speakers of the site; or one recordings table with `path`, `speaker` and `label`.
        output: Where to write the new model. Only an earlier calibrated model is replaced.
        channel: As for `predict`.
        encoder: As for `predict`.
        trust: As for `predict`.

    Returns:
        The new model. Its card's `site_calibration` has the sample size and the uncertainty.

    Raises:
        AvddError: If fewer than 10 speakers are usable, or `model` cannot be calibrated.
    """
    if output is not None:
        _check_output(Path(output), None if isinstance(model, Model) else Path(model))
    model = model if isinstance(model, Model) else load_model(model, trust)
    _check_model(model)
    channel = model.channel if channel is None else channel
    match paths := list(expand_directories(recordings)):
        case [(path, "")] if Path(path).suffix.lower() in TABLE_SUFFIXES:
            files = _read_table(path, model, channel)
        case _:
            files = [
                _SiteFile(path, partial(load_input, path, channel), directory, path)
                for path, directory in paths
            ]

    skipped: list[tuple[str, UnusableAudioError]] = []
    cases = list(_iter_usable_cases(model, files, encoder, skipped))
    for path, error in skipped:
        warnings.warn(f"{path} is skipped: {error}", stacklevel=2)
    _check_speaker_counts(cases, [error for _, error in skipped])
    calibrated = adapt_to_site(model, _create_sample(model, cases))
    if output is not None:
        try:
            save_model(calibrated, output)
        except OSError as error:
            raise AvddError(f"{output} cannot be written: {error.strerror}.") from None
    return calibrated


def _check_output(output: Path, model_path: Path | None) -> None:
    if not output.exists():
        return
    try:
        is_replaceable = "site_calibration" in read_model_card(output)
    except AvddError:
        is_replaceable = False
    if not is_replaceable or (model_path and model_path.resolve() == output.resolve()):
        raise AvddError(
            f"{output} is the model to calibrate, or is not an earlier output of this command, so "
            "it is left unchanged. Name another file."
        )


def _check_model(model: Model) -> None:
    if model.regressors:
        raise AvddError("a regression model has no threshold to calibrate.")
    if model.format_version == 1:
        raise AvddError("a model of format 1 cannot be calibrated. Retrain it with this release.")
    if model.decline_reason:
        raise AvddError(f"this model cannot be calibrated ({model.decline_reason}).")
    if "site_calibration" in model.card:
        raise AvddError("this model is already calibrated for a site. Calibrate the original.")


def _read_table(path: str, model: Model, channel: int | None) -> list[_SiteFile]:
    from avdd.experiment.config.settings import CorpusSettings
    from avdd.experiment.corpora.base import read_corpus
    from avdd.experiment.datasets.inspection import load_row_recording

    if not Path(path).is_file():
        raise AvddError(f"There is no table at {path}.")
    manifest = read_corpus("site", CorpusSettings(kind="table", path=path))
    raise_if_any(manifest.problems)
    rows = manifest.recordings.assign(channel=-1 if channel is None else channel)
    if (has_model_type := rows.audio_type.isin(model.audio_type_models)).any():
        rows = rows[has_model_type]
    return [
        _SiteFile(
            str(row.path),
            lambda row=row: load_row_recording(row).signal,
            str(row.visit),
            str(row.speaker),
            row.label == PATHOLOGICAL,
        )
        for row in rows.itertuples()
    ]


def _iter_usable_cases(
    model: Model,
    files: Sequence[_SiteFile],
    encoder: str | None,
    skipped: list[tuple[str, UnusableAudioError]],
) -> Iterator[_SiteCase]:
    """Yield the usable cases among `files`, and append each other file to `skipped`."""
    results = extract_features(model, [file.load_signal for file in files], encoder)
    for file, result in zip(files, results, strict=True):
        if isinstance(result, UnusableAudioError):
            skipped.append((file.path, result))
    seen_descriptors = set()
    for visit in group_visits(model, [file.visit for file in files], results):
        try:
            recordings = group_by_audio_type(model, visit.recordings)
            _check_recordings(model, recordings)
            descriptors = next(iter(visit.recordings[0].descriptors.values())).tobytes()
            if descriptors in seen_descriptors:
                raise UnusableAudioError(
                    DeclineReason.DUPLICATE, "an earlier file has the same audio"
                )
        except UnusableAudioError as error:
            skipped += [(files[index].path, error) for index in visit.file_indices]
        else:
            seen_descriptors.add(descriptors)
            yield _SiteCase(files[visit.file_indices[0]], recordings)


def _check_recordings(model: Model, recordings: dict[str, list[RecordingFeatures]]) -> None:
    for audio_type, takes in recordings.items():
        submodel = model.audio_type_models[audio_type]
        if submodel.validator:
            for take in takes:
                check_content(take.descriptors[submodel.band_rate], submodel.validator, audio_type)


def _check_speaker_counts(cases: Sequence[_SiteCase], errors: Sequence[UnusableAudioError]) -> None:
    speaker_count = len({case.file.speaker for case in cases})
    healthy_count = len({case.file.speaker for case in cases if not case.file.is_pathological})
    if speaker_count >= MIN_SPEAKER_COUNT and healthy_count >= MIN_CLASS_SPEAKER_COUNT:
        return
    reasons = Counter(error.reason for error in errors).most_common()
    skipped = f" Skipped: {', '.join(f'{n} {reason}' for reason, n in reasons)}." * bool(reasons)
    raise AvddError(
        f"calibration needs usable recordings of at least {MIN_SPEAKER_COUNT} speakers, "
        f"{MIN_CLASS_SPEAKER_COUNT} of them healthy, and has {speaker_count} and {healthy_count}. "
        f"About 20 healthy speakers are recommended.{skipped}"
    )


def _create_sample(model: Model, cases: Sequence[_SiteCase]) -> SiteSample:
    recordings = {}
    for audio_type, submodel in model.audio_type_models.items():
        takes = [(i, take) for i, case in enumerate(cases) for take in case.recordings[audio_type]]
        recordings[audio_type] = SiteRecordings(
            np.array([take.get_row(model, audio_type) for _, take in takes]),
            np.array([take.descriptors[submodel.band_rate] for _, take in takes]),
            np.array([take.speech_seconds for _, take in takes]),
            np.array([index for index, _ in takes]),
        )
    return SiteSample(
        recordings,
        np.array([case.file.is_pathological for case in cases]),
        np.array([case.file.speaker for case in cases]),
    )
