"""The recordings that `select` and `exclude` keep, and the speakers of a pool's members."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from avdd.core.constants import HEALTHY, SESSION, SESSION_TASKS
from avdd.core.errors import AvddError, format_suggestion, raise_if_any
from avdd.core.formatting import format_count
from avdd.experiment.config.settings import Selection
from avdd.tables.speakers import get_similarity_key, normalize_speaker_id
from avdd.tables.spreadsheet import normalize_text

_AGE_TOLERANCE_YEARS = 1
_MAX_EXAMPLE_COUNT = 10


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
    """Return which of `recordings` of the corpus `name` an entry of `excluded` names.

    An entry is a speaker, a recording ID, or the file that a recording is a segment of. A session
    includes its tasks.

    Raises:
        AvddError: If an entry matches nothing, since a typo would keep that speaker in.
    """
    if not excluded:
        return pd.Series(False, recordings.index)
    entries = {normalize_speaker_id(entry): entry for entry in excluded}
    session_ids = _remove_id_suffix(recordings.recording, recordings.segment != "")
    file_ids = _remove_id_suffix(session_ids, recordings.start.notna() | recordings.end.notna())
    id_columns = [
        column.map(normalize_speaker_id)
        for column in (recordings.speaker, recordings.recording, session_ids, file_ids)
    ]
    known_ids = {identifier for column in id_columns for identifier in column.tolist()}
    raise_if_any(
        [
            f"config: corpora.{name}.exclude: the corpus has no speaker or recording '{entry}'."
            for key, entry in entries.items()
            if key not in known_ids
        ]
    )
    mask = pd.concat(id_columns, axis="columns").isin(list(entries)).any(axis="columns")
    # A task with its own row and times has another ID than its session.
    files = pd.MultiIndex.from_frame(recordings[["path", "member", "visit"]])
    excluded_sessions = files[(mask & (recordings.audio_type == SESSION)).to_numpy()]
    return mask | (recordings.audio_type.isin(SESSION_TASKS) & files.isin(excluded_sessions))


def _remove_id_suffix(identifiers: pd.Series, has_suffix: pd.Series) -> pd.Series:
    return identifiers.mask(has_suffix, identifiers.str.replace(r"#[^#]*$", "", regex=True))


def _find_first_visits(recordings: pd.DataFrame) -> pd.Series:
    """Order by date, with undated visits last, then by ID with 9 before 10."""
    visits = recordings.assign(
        date=recordings.date.mask(recordings.date == ""), id_length=recordings.visit.str.len()
    )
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
    is_match = diagnoses.map(normalized).isin([normalize_text(name) for name in requested])
    return recordings.visit.isin(recordings.visit[is_match.index[is_match]])


def check_disjoint_members(rows: pd.DataFrame, pool: str) -> None:
    """Raise AvddError if two members of `pool` select one speaker of the same corpus."""
    pairs = rows.loc[rows.is_selected, ["global_speaker", "pool_member"]].drop_duplicates()
    for speaker in pairs.global_speaker[pairs.global_speaker.duplicated()]:
        members = " and ".join(pairs.pool_member[pairs.global_speaker == speaker])
        raise AvddError(
            f"config: corpora.{pool}: the members {members} share speakers, such as "
            f"{speaker.partition(':')[2]}. Use one `select` on their corpus instead."
        )


def resolve_shared_ids(
    rows: pd.DataFrame, pool: str, similar_ids: str | None, notes: list[str]
) -> pd.DataFrame:
    """Return the `rows` of `pool`, in which an ID of several members has one meaning.

    With `similar_ids` set to `same_speaker`, such a speaker gets the ID, and so the fold, that the
    first of those members gives them.

    Raises:
        AvddError: If `similar_ids` is None, and sex and age do not tell two such speakers apart.
    """
    if similar_ids == "different_speakers":
        return rows
    selected = rows[rows.is_selected & (rows.kind != "demo")]
    names = selected.speaker.unique()
    keys = {name: get_similarity_key(name.partition(":")[2]) for name in names}
    selected = selected.assign(key=selected.speaker.map(keys))
    selected = selected[selected.groupby("key").pool_member.transform("nunique") > 1]
    if similar_ids is None:
        _check_distinct_speakers(selected, pool)
        return rows
    if merged_count := selected.key.nunique():
        speakers = format_count(merged_count, "speaker ID")
        notes.append(f"{pool}: {speakers} found in several members; each counts as one person")
    rows = rows.copy()
    columns = ["speaker", "global_speaker"]
    rows.loc[selected.index, columns] = selected.groupby("key")[columns].transform("first")
    return rows


def _list_ambiguous_speakers(rows: pd.DataFrame) -> str:
    """Return pairs of speakers with one `key` in two members, whom sex and age do not separate."""
    visits = rows[["key", "speaker", "pool_member", "gender", "age", "date"]].drop_duplicates()
    days = pd.to_datetime(visits.date).to_numpy("datetime64[D]") - np.datetime64("1970-01-01")
    visits = visits.assign(birth_year=days / np.timedelta64(1, "D") / 365.25 - visits.age)
    pairs = visits.merge(visits, on="key").query("pool_member_x < pool_member_y")
    has_two_sexes = (pairs.gender_x != pairs.gender_y) & pairs.gender_x.ne("")
    has_two_sexes &= pairs.gender_y.ne("")
    # An age may be as at enrolment, or as at the visit. A missing one tells no speakers apart.
    has_two_ages = (pairs.age_x - pairs.age_y).abs().gt(_AGE_TOLERANCE_YEARS)
    has_two_ages &= ~(pairs.birth_year_x - pairs.birth_year_y).abs().le(_AGE_TOLERANCE_YEARS)
    ambiguous = pairs.loc[~has_two_sexes & ~has_two_ages, ["speaker_x", "speaker_y"]]
    examples = sorted(set(ambiguous.speaker_x + " and " + ambiguous.speaker_y))
    if (hidden_count := len(examples) - _MAX_EXAMPLE_COUNT) > 0:
        examples[_MAX_EXAMPLE_COUNT:] = [f"and {hidden_count:,} more pairs"]
    return "; ".join(examples)


def check_held_out(training: pd.DataFrame, test: pd.DataFrame, similar_ids: str | None) -> None:
    """Raise AvddError if the selected recordings `test` may have a speaker of `training`.

    `similar_ids` is the setting of the test corpus.
    """
    training_name, test_name = training.dataset.iloc[0], test.dataset.iloc[0]
    if shared := set(training.global_speaker) & set(test.global_speaker):
        raise AvddError(
            f"config: test_datasets: {test_name} shares {format_count(len(shared), 'speaker')} "
            f"with {training_name}, such as {min(shared).partition(':')[2]}. Remove them from one "
            "of the two with `exclude` or `select`."
        )
    rows = pd.concat([training, test]).query("kind != 'demo'")
    keys = [get_similarity_key(name.partition(":")[2]) for name in rows.global_speaker.tolist()]
    rows = rows.assign(
        key=keys, pool_member=rows.dataset, speaker=rows.dataset + ":" + rows.speaker
    )
    if similar_ids != "different_speakers" and (examples := _list_ambiguous_speakers(rows)):
        raise AvddError(
            f"config: test_datasets: {test_name} may share speakers with {training_name}. These "
            f"have the same ID, and differ in neither sex nor age: {examples}. Remove them from "
            f"one of the two with `exclude` or, if each corpus has its own IDs, set "
            f"corpora.{test_name}.similar_ids to different_speakers."
        )


def _check_distinct_speakers(rows: pd.DataFrame, pool: str) -> None:
    if examples := _list_ambiguous_speakers(rows):
        raise AvddError(
            f"config: corpora.{pool}: these speakers of different members have the same ID, and "
            f"differ in neither sex nor age: {examples}. One person must not be in two "
            f"folds, so set corpora.{pool}.similar_ids to same_speaker if the members share their "
            "IDs, or to different_speakers if each has its own."
        )
