"""Deciding what new visits add to a history or replace in it, before anything is measured."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from avdd.audio.base import UnusableAudioError
from avdd.audio.recording import load_recording
from avdd.clinic.assessment.history import (
    UNKNOWN_DIGEST,
    VisitRecord,
    compute_digests,
    group_by_speaker,
)
from avdd.clinic.assessment.ordering import find_unordered_pair
from avdd.clinic.assessment.results import METHOD_VERSION, FileResult
from avdd.core.errors import raise_if_any
from avdd.features.praat.backend import create_sound
from avdd.features.praat.cepstrum import compute_cpps
from avdd.features.praat.speech import remove_pauses
from avdd.tables.speakers import get_similarity_key

# measures.csv rounds CPPS to 0.01 dB, and a segment's bounds to 1 ms.
_CPPS_TOLERANCE_DB = 0.015
# The first method removed pauses of this length from sentences before it measured CPPS.
_FIRST_METHOD_PAUSE_SECONDS = 0.3


@dataclass
class Update:
    """A record to store.

    Attributes:
        replaced: The stored record that it takes the place of.
        keeps_result: Whether the result of `replaced` stands, so that nothing is measured.
        is_requested: False for a stored visit that is measured again by the current method.
    """

    record: VisitRecord
    replaced: VisitRecord | None = None
    keeps_result: bool = False
    is_requested: bool = True


def plan_updates(
    records: Sequence[VisitRecord], stored_records: Sequence[VisitRecord], severity: bool
) -> list[Update]:
    """Return an update for each of `records`, and for their speakers' outdated visits.

    Args:
        records: The new visits, with their digests.
        stored_records: The history.
        severity: Whether the new results will have ratings.

    Raises:
        AvddError: If a result would be lost, or a speaker or the order of visits is in doubt.
    """
    histories = group_by_speaker(stored_records)
    problems = list(_find_similar_speakers(records, stored_records))
    updates = []
    for speaker, new_records in group_by_speaker(records).items():
        unclaimed = {record.key: record for record in histories.get(speaker, [])}
        for stored in unclaimed.values():
            _identify_audio(stored, new_records)
        spelling = next(iter(unclaimed.values()), new_records[0]).speaker
        matches = [unclaimed.pop(record.key, None) for record in new_records]
        for record, match in zip(new_records, matches, strict=True):
            record.speaker = spelling
            if match is None and (match := _find_relabeled(record, list(unclaimed.values()))):
                del unclaimed[match.key]
            if problem := _find_loss(record, match, list(unclaimed.values())):
                problems.append(problem)
            updates.append(_merge(record, match, severity) if match else Update(record))
        for stored in unclaimed.values():
            if _can_measure_again(stored, severity):
                copy = replace(stored, visit=replace(stored.visit))
                updates.append(Update(copy, stored, is_requested=False))
        labeled = [record for record in (*new_records, *unclaimed.values()) if record.visit.label]
        if pair := find_unordered_pair(labeled):
            problems.append(
                f"the order of the visits '{pair[0].visit.label}' and '{pair[1].visit.label}' of "
                f"speaker {spelling} is not certain. Give each visit a date, or names such as "
                "'visit 1' and 'visit 2', or 'pre' and 'post'."
            )
    raise_if_any(problems)
    return updates


def _find_similar_speakers(
    records: Sequence[VisitRecord], stored_records: Sequence[VisitRecord]
) -> Iterator[str]:
    stored_ids = {record.key[0] for record in stored_records}
    speakers = {get_similarity_key(record.speaker): record.speaker for record in stored_records}
    for name in dict.fromkeys(
        record.speaker
        for record in records
        if record.visit.label and record.key[0] not in stored_ids
    ):
        if other := speakers.get(get_similarity_key(name)):
            yield (
                f"the speaker '{name}' and the stored '{other}' may be one person. Write the ID "
                "in one way, or make the two clearly different."
            )


def _find_relabeled(record: VisitRecord, candidates: Sequence[VisitRecord]) -> VisitRecord | None:
    """Return the stored visit that is `record` with a date or a name more or fewer."""
    for stored in candidates:
        labels = zip(stored.key, record.key, strict=True)
        is_compatible = all(old == new or not old or not new for old, new in labels)
        shares_audio = not {*stored.digests.values()}.isdisjoint(record.digests.values())
        is_placeholder = not stored.digests and not stored.visit.label
        is_missing = not record.digests and stored.paths == record.paths
        if is_compatible and (shares_audio or is_placeholder or is_missing):
            return stored
    return None


def _list_absent_paths(stored: VisitRecord, record: VisitRecord) -> list[str]:
    """Return the paths of `stored` whose audio `record` lacks."""
    return [
        path for path, digest in stored.digests.items() if digest not in record.digests.values()
    ]


def _find_loss(
    record: VisitRecord, match: VisitRecord | None, others: Sequence[VisitRecord]
) -> str:
    """Return the problem if storing `record` would lose a result or could mix up two people."""
    missing_paths = {*record.paths} - {*record.digests}
    lost_paths = (
        [*filter(lambda path: path not in missing_paths, _list_absent_paths(match, record))]
        if match
        else []
    )
    if not record.digests and (lost_paths or (others and not match and not record.visit.label)):
        return f"{record.requests[0].file_name}: there is no such file."
    if not record.visit.label and (lost_paths or (others and not match)):
        return (
            f"{record.requests[0].file_name}: the output directory already has other audio of the "
            f"speaker '{record.speaker}'. To add a visit, give --speaker and --date, or a date in "
            "the table. For another person, give another --speaker."
        )
    if lost_paths:
        return (
            f"the stored visit '{record.visit.label}' of speaker {record.speaker} was measured "
            f"from other audio: {lost_paths[0]}. To add a file to it, give all of its files. For "
            "a second visit on one day, give --visit. To replace it, first run with --remove."
        )
    return ""


def _merge(record: VisitRecord, stored: VisitRecord, severity: bool) -> Update:
    """Complete `record` with what only `stored` says of the visit."""
    visit, result = record.visit, stored.visit.result
    visit.date, visit.name = visit.date or stored.date, visit.name or stored.name
    visit.sex, record.time = visit.sex or stored.visit.sex, record.time or stored.time
    visit.age = stored.visit.age if visit.age is None else visit.age
    visit.annotations = visit.annotations or stored.visit.annotations
    record.earlier_names = record.earlier_names or stored.earlier_names
    record.stored_date = stored.stored_date
    is_current = (
        (record.requests, record.digests) == (stored.requests, stored.digests)
        and (result.method_version, result.is_rated) == (METHOD_VERSION, severity)
        and result.is_usable
    )
    if is_current or _list_absent_paths(stored, record):
        record.requests, record.digests, visit.result = stored.requests, stored.digests, result
        return Update(record, stored, keeps_result=True)
    return Update(record, stored)


def _can_measure_again(stored: VisitRecord, severity: bool) -> bool:
    result = stored.visit.result
    return (
        result.method_version < METHOD_VERSION
        and (severity or not result.is_rated)
        and bool(stored.digests)
        and compute_digests(stored.paths) == stored.digests
    )


def _identify_audio(stored: VisitRecord, new_records: Sequence[VisitRecord]) -> None:
    """Replace each UNKNOWN_DIGEST of `stored` with that of a file that gives its stored values."""
    if UNKNOWN_DIGEST not in stored.digests.values():
        return
    channel = new_records[0].requests[0].channel
    stored.requests = tuple(replace(request, channel=channel) for request in stored.requests)
    new_paths = [path for record in new_records for path in record.digests]
    for path, file in zip(stored.paths, stored.visit.result.files, strict=True):
        if stored.digests.get(path) != UNKNOWN_DIGEST:
            continue
        namesakes = [other for other in new_paths if Path(other).name == Path(path).name]
        for candidate in dict.fromkeys([path, *namesakes]):
            if _has_stored_values(candidate, file, channel):
                stored.digests[path] = compute_digests([candidate])[candidate]
                break


def _has_stored_values(path: str, file: FileResult, channel: int | None) -> bool:
    """Return whether the audio at `path` is that of `file`, and no later recording."""
    tasks = [(task, task.segment) for task in file.tasks if task.segment]
    tasks = [(task, segment) for task, segment in tasks if "cpps_db" in task.values]
    try:
        recording = load_recording(path, channel)
        for task, segment in tasks:
            part = recording.cut(segment)
            part.check_quality()
            sound = create_sound(*part.signal)
            if task.audio_type == "phrase":
                sound = remove_pauses(sound, _FIRST_METHOD_PAUSE_SECONDS)
            if abs(compute_cpps(sound) - task.values["cpps_db"]) > _CPPS_TOLERANCE_DB:
                return False
    except UnusableAudioError:
        return False
    return bool(tasks)
