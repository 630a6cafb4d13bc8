"""A cohort: the recordings of one task, checked, and each in its fold."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from avdd.audio.duplicates import group_duplicates
from avdd.core.constants import LABELS
from avdd.core.errors import AvddError
from avdd.experiment.config.keys import GENDERS
from avdd.experiment.datasets.inspection import UNSELECTED_REASON
from avdd.experiment.datasets.partitions import get_speaker_folds
from avdd.experiment.datasets.published import read_published_lists

FOLD_COLUMNS = [f"fold_{gender}" for gender in GENDERS]
UNLISTED_REASON = "not in the published lists"


def build_cohort(
    recordings: pd.DataFrame,
    inspected: pd.DataFrame,
    partition: Mapping[str, int],
    published_folds: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Join metadata, audio measures and folds, and exclude duplicates.

    Args:
        recordings: The manifest's rows of one task.
        inspected: The table from `inspect_audio`.
        partition: Each speaker's fold.
        published_folds: The table from `read_published_lists`, which replaces `partition`.

    Returns:
        One row per selected recording, with `FOLD_COLUMNS`. Fold 0 is outside that gender's model.
    """
    measure_columns = [name for name in inspected.columns if name not in recordings.columns]
    rows = recordings.merge(inspected[["recording", *measure_columns]], validate="1:1")
    if published_folds is None:
        fold = get_speaker_folds(rows.speaker, partition)
        for gender in GENDERS:
            rows[f"fold_{gender}"] = fold * ((rows.gender == gender) | (gender == "both"))
    else:
        folds = published_folds[FOLD_COLUMNS].reindex(rows.recording, fill_value=0)
        rows[FOLD_COLUMNS] = folds.to_numpy()
        rows.loc[(rows.fold_both == 0) & (rows.reason == ""), "reason"] = UNLISTED_REASON
    # SMOTE and the solver depend on row order; sorting by content makes it independent of names.
    rows = rows.sort_values(["digest", "speaker", "recording"], ignore_index=True)
    is_selected = rows.reason != UNSELECTED_REASON
    _exclude_duplicates(rows)
    rows = rows[is_selected].reset_index(drop=True)
    return rows.drop(columns=["signature", "boundaries"], errors="ignore")


def add_repeat_folds(cohort: pd.DataFrame, partitions: Sequence[Mapping[str, int]]) -> pd.DataFrame:
    """Return `cohort` with `fold_repeat2`, `fold_repeat3`, ...: its folds in `partitions`."""
    columns = {
        f"fold_repeat{repeat}": get_speaker_folds(cohort.speaker, partition)
        for repeat, partition in enumerate(partitions, start=2)
    }
    return pd.concat([cohort, pd.DataFrame(columns, cohort.index)], axis="columns")


def _exclude_duplicates(rows: pd.DataFrame) -> None:
    """An unselected recording decides duplicates in its own corpus, but not in other members."""
    usable = rows[rows.reason.isin(["", UNSELECTED_REASON]) & (rows.spectral_hash != "")]
    group_ids = pd.Series(group_duplicates(usable.spectral_hash.tolist()), usable.index)
    for _, group in usable[group_ids.duplicated(keep=False)].groupby(group_ids):
        for _, member_rows in group.groupby("pool_member"):
            _mark_duplicate_group(rows, member_rows)
        selected = group[group.reason == ""]
        if selected.pool_member.nunique() > 1:
            _mark_duplicate_group(rows, selected)


def _mark_duplicate_group(rows: pd.DataFrame, group: pd.DataFrame) -> None:
    labelled = group[group.label != ""]
    first = (labelled if len(labelled) else group).iloc[0]
    if labelled.label.nunique() > 1:
        excluded_index, detail = group.index, "the same audio is filed under both labels"
    else:
        excluded_index = group.index[group.speaker != first.speaker]
        detail = f"the same audio as {first.recording}, of another speaker"
    rows.loc[excluded_index, ["reason", "detail"]] = ["duplicate", detail]


def check_exclusions(cohort: pd.DataFrame, name: str, max_excluded: float) -> None:
    """Raise AvddError, naming `name`, if `cohort` excludes over `max_excluded` of a class."""
    for label in (*LABELS, ""):
        class_rows = cohort[(cohort.label == label) & (cohort.reason != UNLISTED_REASON)]
        excluded = class_rows[class_rows.reason != ""]
        if len(excluded) > max_excluded * len(class_rows):
            counts = excluded.reason.value_counts()
            reasons = ", ".join(f"{count} {reason}" for reason, count in counts.items())
            raise AvddError(
                f"{name}: {len(excluded):,} of {len(class_rows):,} {label or 'unlabelled'} "
                f"recordings cannot be "
                f"used ({reasons}), such as {excluded.path.iloc[0]}. Results from the rest could "
                "be biased. `avdd check` lists them; to continue anyway, raise `max_excluded` "
                f"from {max_excluded:g}."
            )


def select_cohort(
    recordings: pd.DataFrame,
    inspected: pd.DataFrame,
    partition: Mapping[str, int],
    lists_directory: Path | None,
    max_excluded: float,
) -> pd.DataFrame:
    """Return the cohort from `build_cohort`, once it passes `check_exclusions`.

    With a `lists_directory`, the folds are those of the published lists in it.
    """
    dataset, kind, audio_type = recordings[["dataset", "kind", "audio_type"]].iloc[0]
    folds = read_published_lists(lists_directory, kind, audio_type) if lists_directory else None
    cohort = build_cohort(recordings, inspected, partition, folds)
    check_exclusions(cohort, f"{dataset} {audio_type}", max_excluded)
    return cohort
