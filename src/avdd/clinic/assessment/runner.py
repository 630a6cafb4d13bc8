"""The entry points of `avdd assess`: recordings in, tables and pages out."""

import os
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path

import pandas as pd

from avdd.clinic.assessment.assessor import Assessor
from avdd.clinic.assessment.definitions import ReferenceInterval
from avdd.clinic.assessment.history import History, compute_digests, group_by_speaker, list_visits
from avdd.clinic.assessment.inputs import VisitOptions, read_visits
from avdd.clinic.assessment.outputs import open_output_directory
from avdd.clinic.assessment.references import LANGUAGES, MIN_SPEAKER_COUNT, fit_intervals
from avdd.clinic.assessment.results import METHOD_VERSION, Cause, VisitResult
from avdd.clinic.assessment.tables import build_measures_table
from avdd.clinic.assessment.updates import plan_updates
from avdd.clinic.assessment.workers import assess_visits
from avdd.core.errors import AvddError, format_suggestion
from avdd.core.io import PathLike
from avdd.features.praat.pitch import PitchRange
from avdd.tables.rows import DateOrder
from avdd.tables.speakers import normalize_speaker_id


def assess(
    recordings: PathLike | Iterable[PathLike],
    output: PathLike | None = None,
    *,
    speaker: str | None = None,
    date: str | None = None,
    visit: str | None = None,
    sex: str | None = None,
    age: float | None = None,
    pitch_range: PitchRange | None = None,
    reference: PathLike | None = None,
    language: str = "en",
    severity: bool = True,
    channel: int | None = None,
    date_order: DateOrder | None = None,
    encoder: str | None = None,
) -> pd.DataFrame:
    """Measure voices, estimate their CAPE-V ratings, and compare each speaker's visits.

    Args:
        recordings: A recordings table; or audio files and directories, each file one speaker.
        output: The directory whose history gains these visits, and which holds measures.csv,
            changes.csv and one page per speaker. By default nothing is written.
        speaker: Makes the files one visit of this speaker.
        date: The date of the visit, such as 2026-03-02.
        visit: The name of the visit, such as `pre`.
        sex: `female` or `male`, for the reference intervals.
        age: In years. A child gets no flags.
        pitch_range: The pitch floor and ceiling in Hz. By default they are estimated.
        reference: The output directory of an assessment of the clinic's own healthy speakers.
        language: The language of the sentences, which selects the published cut-offs.
        severity: Whether to estimate the ratings.
        channel: The microphone's channel, from 0.
        date_order: `day_first` or `month_first`, for ambiguous dates.
        encoder: A directory with the severity model's encoder.

    Returns:
        This call's rows of measures.csv, one per task. A measure that is not valid is NaN, and
        `reason` says why.

    Raises:
        AvddError: If the `clinical` extra is missing, the table is invalid, none of the files
            exists, or a stored result or a user's file would be lost. An unusable recording
            raises nothing.
    """
    if language not in LANGUAGES:
        hint = format_suggestion(language, LANGUAGES)
        raise AvddError(f"there are no published cut-offs for the language '{language}'. {hint}")
    assessor = Assessor(severity, encoder, playback=output is not None)
    paths = [recordings] if isinstance(recordings, str | os.PathLike) else recordings
    options = VisitOptions(
        str(speaker or ""),
        str(date or ""),
        visit or "",
        sex or "",
        age,
        channel,
        pitch_range and (pitch_range[0], pitch_range[1]),
        date_order,
    )
    records = read_visits([os.fspath(path) for path in paths], options)
    intervals = () if reference is None else _fit_reference(Path(reference))
    for record in records:
        record.visit.language, record.visit.reference = language, intervals
        record.digests = compute_digests(record.paths)
    with open_output_directory(Path(output)) if output is not None else nullcontext() as directory:
        stored_records = directory.records if directory else {}
        updates = plan_updates(records, list(stored_records.values()), severity)
        if not any(update.record.digests for update in updates if update.is_requested):
            raise AvddError(f"{records[0].requests[0].file_name}: there is no such file.")
        speakers = {update.record.speaker for update in updates}
        if directory:
            directory.check_pages(speakers)
        pending = [update.record.requests for update in updates if not update.keeps_result]
        results = assess_visits(assessor, pending)
        for update in updates:
            if not update.keeps_result:
                update.record.visit.result = result = next(results)
                if (
                    not update.is_requested
                    and update.replaced
                    and _has_less(result, update.replaced.visit.result)
                ):
                    continue
            if directory:
                directory.store(update)
        results.close()
        if directory:
            directory.write_reports(speakers)
    histories = group_by_speaker(stored_records.values() or records)
    requested_keys = {record.key for record in records}
    return build_measures_table(
        (record.speaker, completed_visit)
        for name in dict.fromkeys(record.key[0] for record in records)
        for record, completed_visit in zip(
            histories[name], list_visits(histories[name]), strict=True
        )
        if record.key in requested_keys
    )


def remove_visits(output: Path, options: VisitOptions) -> int:
    """Delete a speaker's visits from the directory `output`, and return their number.

    Args:
        output: The output directory of `assess`.
        options: Its `speaker`, and the `date` or `visit` to remove; without either, all.
    """
    selected = options.create_visit()
    if not output.is_dir():
        raise AvddError(f"{output}: there is no such directory.")
    with open_output_directory(output) as directory:
        records = [
            record
            for (speaker, date, name), record in directory.records.items()
            if speaker == normalize_speaker_id(options.speaker)
            and (selected.date or date, selected.name.casefold() or name) == (date, name)
        ]
        if not records:
            description = f"visit {selected.label}".strip()
            raise AvddError(f"{output} has no {description} of the speaker '{options.speaker}'.")
        directory.check_pages([records[0].speaker])
        directory.remove(records)
        directory.write_reports([records[0].speaker])
    return len(records)


def _fit_reference(directory: Path) -> tuple[ReferenceInterval, ...]:
    """Return the intervals of the adults in the output `directory`, each at their first visit."""
    visits = []
    for records in group_by_speaker(History(directory).read_records()).values():
        visits += [
            visit
            for visit in list_visits(records)
            if visit.result.is_usable
            and visit.result.method_version == METHOD_VERSION
            and not visit.is_child
        ][:1]
    if not (intervals := fit_intervals(visits)):
        raise AvddError(
            f"{directory} has {len(visits)} adults who were measured by this version of avdd, and "
            f"a reference needs valid measures of {MIN_SPEAKER_COUNT}. Assess your healthy "
            "speakers with it as --output."
        )
    return intervals


def _has_less(result: VisitResult, stored: VisitResult) -> bool:
    """Return whether measuring a stored visit again failed, in the model or in its process."""
    return result.is_rated < stored.is_rated or result.has_cause(Cause.ANALYSIS_FAILED)
