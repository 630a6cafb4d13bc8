"""The recordings of a corpus that its `select` and `exclude` settings keep."""

from collections.abc import Iterable, Sequence

import pandas as pd

from avdd.core.constants import HEALTHY
from avdd.core.errors import AvddError, format_suggestion, raise_if_any
from avdd.experiment.config.settings import Selection
from avdd.tables.speakers import normalize_speaker_id
from avdd.tables.spreadsheet import normalize_text


def get_selection_mask(recordings: pd.DataFrame, selection: Selection, name: str) -> pd.Series:
    """Return which of `recordings`, the whole corpus `name`, meet every criterion of `selection`.

    Raises:
        AvddError: If a criterion needs ages or a diagnosis that the corpus lacks.
    """
    location = f"config: corpora.{name}.select"
    mask = pd.Series(True, recordings.index)
    if selection.visits == "first":
        mask &= recordings.visit.isin(_find_first_visits(recordings))
    if selection.min_age is not None or selection.max_age is not None:
        if recordings.age.isna().all():
            raise AvddError(f"{location} has an age limit, but the corpus gives no ages.")
        if selection.min_age is not None:
            mask &= recordings.age >= selection.min_age
        if selection.max_age is not None:
            mask &= recordings.age // 1 <= selection.max_age
    is_control = recordings.label == HEALTHY
    if selection.diagnoses:
        mask &= is_control | _has_diagnosis(recordings, selection.diagnoses, location)
    if selection.exclude_diagnoses:
        mask &= is_control | ~_has_diagnosis(recordings, selection.exclude_diagnoses, location)
    return mask


def get_exclusion_mask(recordings: pd.DataFrame, excluded: Sequence[str], name: str) -> pd.Series:
    """Return which of `recordings` of the corpus `name` have a speaker or an ID in `excluded`.

    Raises:
        AvddError: If an entry matches nothing, since a typo would keep that speaker in.
    """
    if not excluded:
        return pd.Series(False, recordings.index)
    excluded_ids = {normalize_speaker_id(entry): entry for entry in excluded}
    speakers = recordings.speaker.map(normalize_speaker_id)
    recording_ids = recordings.recording.map(normalize_speaker_id)
    known_ids = {*speakers, *recording_ids}
    raise_if_any(
        [
            f"config: corpora.{name}.exclude: the corpus has no speaker or recording '{entry}'."
            for key, entry in excluded_ids.items()
            if key not in known_ids
        ]
    )
    return speakers.isin(list(excluded_ids)) | recording_ids.isin(list(excluded_ids))


def _find_first_visits(recordings: pd.DataFrame) -> pd.Series:
    """Order by date, with undated visits last, then by ID with 9 before 10."""
    visits = recordings[["speaker", "visit", "date"]].replace({"date": {"": None}})
    visits = visits.assign(id_length=visits.visit.str.len())
    return visits.sort_values(["date", "id_length", "visit"]).drop_duplicates("speaker").visit


def _has_diagnosis(recordings: pd.DataFrame, requested: Iterable[str], location: str) -> pd.Series:
    """Return whether each row's visit has any of the diagnoses `requested`."""
    diagnoses = recordings.diagnosis.str.split(";").explode().str.strip()
    normalized = {spelling: normalize_text(spelling) for spelling in diagnoses.unique() if spelling}
    raise_if_any(
        [
            f"{location}: the corpus has no diagnosis '{diagnosis}'. "
            + (format_suggestion(diagnosis, sorted(normalized)) if normalized else "It gives none.")
            for diagnosis in requested
            if normalize_text(diagnosis) not in normalized.values()
        ]
    )
    is_match = diagnoses.map(normalized).isin([normalize_text(each) for each in requested])
    return recordings.visit.isin(recordings.visit[is_match.index[is_match]])
