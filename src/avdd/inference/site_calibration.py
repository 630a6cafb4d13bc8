"""`avdd.calibrate`: from a site's recordings to a model that is adapted to the site."""

import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from avdd.audio.base import DeclineReason, UnusableAudioError
from avdd.core.errors import AvddError
from avdd.core.io import PathLike
from avdd.inference.files import load_file, map_recordings
from avdd.inference.prediction import group_cases
from avdd.inference.predictor import (
    DetectionPredictor,
    RecordingFeatures,
    group_by_audio_type,
    stack_features,
)
from avdd.inference.site_adaptation import (
    MIN_CLASS_SPEAKER_COUNT,
    MIN_SPEAKER_COUNT,
    SiteRecordings,
    SiteSample,
    adapt_to_site,
)
from avdd.inference.site_files import SiteFile, find_site_files
from avdd.models.declining import find_content_decline
from avdd.models.model import Detector, Model, Regressor
from avdd.models.serialization import load_model, read_model_card, save_model


class _SiteCase(NamedTuple):
    file: SiteFile
    recordings: dict[str, list[RecordingFeatures]]


def calibrate(
    model: Detector | Regressor | PathLike,
    recordings: PathLike | Iterable[PathLike],
    output: PathLike | None = None,
    channel: int | None = None,
    encoder: str | None = None,
    trust: str | Collection[str] = (),
) -> Detector:
    """Adapt a detector's threshold, probability and input validation to a site.

    Each unusable file is skipped with a UserWarning. `model` is never changed.

    Args:
        model: A detector, or the path of one.
        recordings: Audio files and directories, with one recording from each of about 20 healthy
            speakers of the site, and any patients' in a directory named `pathological`; or one
            recordings table with `path`, `speaker` and `label`.
        output: Where to write the new model. Only an earlier calibrated model is replaced.
        channel: As for `predict`.
        encoder: As for `predict`.
        trust: As for `predict`.

    Returns:
        The new model. Its card's `site_calibration` has the sample size and the uncertainty.

    Raises:
        AvddError: If fewer than 10 speakers are usable, a label is ambiguous, or `model`
            cannot be calibrated.
    """
    if output is not None:
        _check_output(Path(output), None if isinstance(model, Model) else Path(model))
    model = model if isinstance(model, Detector | Regressor) else load_model(model, trust)
    if isinstance(model, Regressor):
        raise AvddError("a regression model has no threshold to calibrate.")
    _check_model(model)
    files = find_site_files(recordings, list(model.audio_type_models))
    predictor = DetectionPredictor(model, encoder)
    channel = model.channel if channel is None else channel
    skipped: list[tuple[str, UnusableAudioError]] = []
    cases = list(_iter_usable_cases(predictor, files, channel, skipped))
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


def _check_model(model: Detector) -> None:
    if not model.analyzes_speech:
        raise AvddError("a model of format 1 cannot be calibrated. Retrain it with this release.")
    if model.estimates_rating:
        raise AvddError("pretrained:screening takes no calibration: its threshold is a severity.")
    if model.decline_reason:
        raise AvddError(f"this model cannot be calibrated ({model.decline_reason}).")
    if model.fuses_named_types:
        raise AvddError("a combined model can be calibrated only if it fuses vowel_a and phrase.")
    if model.is_site_calibrated:
        raise AvddError("this model is already calibrated for a site. Calibrate the original.")


def _iter_usable_cases(
    predictor: DetectionPredictor,
    files: Sequence[SiteFile],
    channel: int | None,
    skipped: list[tuple[str, UnusableAudioError]],
) -> Iterator[_SiteCase]:
    """Yield the usable cases among `files`, and append each other file to `skipped`."""

    def extract_file(file: SiteFile) -> list[RecordingFeatures]:
        recording = load_file(file.path, channel, file.time_range)
        return predictor.extract_features(
            recording.get_task(file.session_task) if file.session_task else recording
        )

    model, results = predictor.model, map_recordings(extract_file, files)
    for file, result in zip(files, results, strict=True):
        if isinstance(result, UnusableAudioError):
            skipped.append((file.path, result))
    seen_descriptors = set()
    for visit in group_cases(model, [file.visit for file in files], results):
        try:
            recordings = group_by_audio_type(model, visit.recordings)
            _check_content(model, recordings)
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


def _check_content(model: Detector, recordings: dict[str, list[RecordingFeatures]]) -> None:
    for audio_type, repetitions in recordings.items():
        submodel = model.audio_type_models[audio_type]
        for descriptors in stack_features(model, audio_type, repetitions).descriptors:
            if error := find_content_decline(submodel, audio_type, descriptors):
                raise error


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


def _create_sample(model: Detector, cases: Sequence[_SiteCase]) -> SiteSample:
    recordings = {}
    for audio_type in model.audio_type_models:
        by_case = [case.recordings[audio_type] for case in cases]
        rows = stack_features(model, audio_type, list(chain(*by_case)))
        case_indices = np.repeat(np.arange(len(cases)), list(map(len, by_case)))
        recordings[audio_type] = SiteRecordings(*rows, case_indices)
    return SiteSample(
        recordings,
        np.array([case.file.is_pathological for case in cases]),
        np.array([case.file.speaker for case in cases]),
    )
