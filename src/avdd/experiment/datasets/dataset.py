"""The recordings and features behind one experiment."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from avdd.core.constants import LABELS, PATHOLOGICAL
from avdd.core.errors import InsufficientDataError
from avdd.experiment.config.keys import (
    COMBINED_WEIGHTS,
    SHARED_SPEAKERS_CAVEAT,
    SYNTHETIC_CAVEAT,
    Design,
    has_fixed_weights,
)
from avdd.experiment.datasets.feature_store import FeatureTable

type Mask = pd.Series | np.ndarray

# The `fold` of each value of a table's `split` column, under `Design.FIXED`.
SPLIT_FOLDS = {"test": 1, "validation": 2, "train": 3}


def get_design(rows: pd.DataFrame) -> Design:
    """Return the design of `rows` of a cohort, which has no `design` column under the default."""
    return Design(rows.design.iloc[0]) if "design" in rows and len(rows) else Design.FOLDS


def get_columns(rows: pd.DataFrame) -> dict[str, list[object]]:
    """Return the values of each column of `rows`, and under `design` those of `get_design`.

    Other columns than `design` may be absent because a run has fewer `repeats` or `targets`.
    """
    return {**{name: rows[name].tolist() for name in rows.columns}, "design": [get_design(rows)]}


@dataclass(frozen=True)
class Dataset:
    """The rows of one dataset, audio type and gender.

    A *case* is what gets one decision: a recording or, for `combined`, a whole visit. Under a
    fixed partition, only the test rows are cases.

    Attributes:
        rows: One row per recording, from `select_rows`, followed by any augmented copies.
        features: For each audio type, one table per feature set.
        validation_features: For each audio type, the table that input validators are fitted to.
        other_sex_rows: For a single-sex model, the rows of the opposite sex's model.
        repeat: The repeat of the cross-validation whose folds are in `rows.fold`.
    """

    name: str
    audio_type: str
    gender: str
    rows: pd.DataFrame
    features: Mapping[str, Sequence[FeatureTable]] = field(default_factory=dict)
    validation_features: Mapping[str, FeatureTable] = field(default_factory=dict)
    other_sex_rows: pd.DataFrame | None = None
    repeat: int = 1

    @cached_property
    def cases(self) -> pd.DataFrame:
        """One row per case, ordered by case index; a visit has its first row's measures."""
        cases = self.rows[self.rows.case >= 0].drop_duplicates("case").sort_values("case")
        cases = cases.reset_index(drop=True)
        return cases.assign(recording=cases.visit) if self.audio_type == "combined" else cases

    @cached_property
    def caveat(self) -> str:
        """The value of the `caveat` column in this dataset's results."""
        if (self.rows.kind == "demo").any():
            return SYNTHETIC_CAVEAT
        has_overlap = self.rows.drop_duplicates(["speaker", "fold"]).speaker.duplicated().any()
        return SHARED_SPEAKERS_CAVEAT if has_overlap else ""

    @property
    def preprocessing(self) -> str:
        """The `preprocessing` setting of the features; empty if avdd extracted none of them."""
        options = [table.spec.options for tables in self.features.values() for table in tables]
        if all(option.is_imported for option in options):
            return ""
        return "standard" if any(option.preprocessing for option in options) else "none"

    @property
    def key_columns(self) -> dict[str, str]:
        """The columns that identify this dataset in a result table."""
        return {"dataset": self.name, "audio_type": self.audio_type, "gender": self.gender}

    @property
    def learns_fusion(self) -> bool:
        """Whether a visit may lack audio types, whose weights are chosen in training."""
        return "learns_fusion" in self.rows

    @cached_property
    def audio_types(self) -> list[str]:
        """The audio types of the rows: one, unless `audio_type` is `combined`."""
        if self.learns_fusion:
            return self.rows.audio_type.unique().tolist()
        return list(COMBINED_WEIGHTS) if self.audio_type == "combined" else [self.audio_type]

    @property
    def design(self) -> Design:
        """How the test scores are obtained."""
        return get_design(self.rows)

    @property
    def test_folds(self) -> np.ndarray:
        """Shape (len(rows),): the `fold` of predictions.parquet, which identifies a row's model.

        Under leave-one-speaker-out it numbers the speakers, and `rows.fold` serves the studies.
        """
        if self.design is Design.LEAVE_ONE_SPEAKER_OUT:
            return pd.factorize(self.rows.speaker, sort=True)[0] + 1
        return self.rows.fold.to_numpy()

    def select_cases(self, mask: Mask) -> Dataset:
        """Return this dataset with cases of exactly the real rows under `mask`."""
        is_scored = mask & (self.rows.copy_index == 0)
        case = _number_cases(self.rows, is_scored, len(self.audio_types))
        return replace(self, rows=self.rows.assign(case=case))

    @property
    def folds(self) -> list[int]:
        """The folds that hold a case, in order."""
        return sorted(self.cases.fold.unique().tolist())

    @property
    def repeat_folds(self) -> np.ndarray:
        """Each case's fold in every repeat: shape (repeats, len(cases)). Use it on repeat 1."""
        return np.vstack([self.cases.fold, self.cases.filter(like="fold_repeat").to_numpy(int).T])

    def select_repeat(self, repeat: int) -> Dataset:
        """Return this dataset, as loaded, with the folds of `repeat`, counted from 1."""
        if repeat == self.repeat:
            return self
        column, other_sex_rows = f"fold_repeat{repeat}", self.other_sex_rows
        if other_sex_rows is not None:
            other_sex_rows = other_sex_rows.assign(fold=other_sex_rows[column])
        rows = self.rows.assign(fold=self.rows[column])
        return replace(self, rows=rows, other_sex_rows=other_sex_rows, repeat=repeat)

    def iter_audio_types(self, mask: Mask) -> Iterator[tuple[str, pd.DataFrame]]:
        """Yield each audio type with its rows under `mask`, of shape (len(rows),)."""
        for audio_type in self.audio_types:
            yield audio_type, self.rows[mask & (self.rows.audio_type == audio_type)]

    def check_classes(self, training_rows: pd.DataFrame) -> None:
        """Raise InsufficientDataError unless `training_rows` hold both labels."""
        for label in sorted(set(LABELS) - set(training_rows.label.unique())):
            raise InsufficientDataError(
                f"{self.name} {self.audio_type}, gender '{self.gender}': one fold holds "
                f"every usable {label} recording, so its training rows have none. Add speakers, "
                "spread them in the partition file, or take that gender out of `genders`."
            )

    def get_feature_matrix(self, audio_type: str, rows: pd.DataFrame) -> np.ndarray:
        """Return the features of `rows`, all of `audio_type`: (len(rows), sum of block widths)."""
        blocks = [table.get_values(rows.recording.tolist()) for table in self.features[audio_type]]
        return blocks[0] if len(blocks) == 1 else np.hstack(blocks)

    def get_block_widths(self, audio_type: str) -> list[int]:
        """Return the column count of each feature set of `audio_type`."""
        return [len(table.columns) for table in self.features[audio_type]]

    def aggregate_scores(
        self, row_scores: np.ndarray, fusion_weights: Mapping[str, float] | None = None
    ) -> np.ndarray:
        """Return shape (len(cases),) from `row_scores` of shape (len(rows),). NaN propagates.

        If `learns_fusion`, a score is the mean over the audio types that the visit has, under
        `fusion_weights` or else equal weights.
        """
        is_scored = self.rows.case.to_numpy() >= 0
        case, weights = (
            self.rows.case.to_numpy()[is_scored],
            self.rows.case_weight.to_numpy()[is_scored],
        )
        if self.learns_fusion:
            if fusion_weights:
                weights = weights * self.rows.audio_type[is_scored].map(fusion_weights).to_numpy()
            weights = weights / np.bincount(case, weights)[case]
        return np.bincount(case, row_scores[is_scored] * weights)


def select_rows(
    cohorts: Sequence[pd.DataFrame], gender: str, target: str | None = None
) -> pd.DataFrame:
    """Return the usable rows of the model for `gender`, from one cohort per audio type.

    They are those with a value of `target` or, without one, those with a label.
    The rows gain `fold`, `is_pathological`, `copy_index` (0 for a real recording), `case` (the
    case index, or -1 for a row that is only trained on) and `case_weight` (the row's weight in
    its case's score).
    """
    rows = pd.concat(cohorts) if len(cohorts) > 1 else cohorts[0]
    rows = rows[rows[target].notna() if target else rows.label != ""]
    rows = rows[(rows.reason == "") & (rows[f"fold_{gender}"] > 0)].reset_index(drop=True)
    rows = rows.assign(
        fold=rows[f"fold_{gender}"], is_pathological=rows.label == PATHOLOGICAL, copy_index=0
    )
    if len(cohorts) > 1 and not has_fixed_weights(c.audio_type.iloc[0] for c in cohorts):
        rows["learns_fusion"] = True
    is_scored = (rows.fold == SPLIT_FOLDS["test"]) | (get_design(rows) is not Design.FIXED)
    case = _number_cases(rows, is_scored, len(cohorts))
    if len(cohorts) == 1:
        return rows.assign(case=case, case_weight=1.0)
    # Published lists may put a speaker's phrases in other folds than the vowel, which comes first.
    fold = rows.groupby("speaker").fold.transform("first")
    type_weights = 1 if "learns_fusion" in rows else rows.audio_type.map(COMBINED_WEIGHTS)
    repetition_counts = rows.groupby(["visit", "audio_type"]).visit.transform("size")
    return rows.assign(
        fold=fold,
        case=case,
        case_weight=type_weights / repetition_counts,
    )


def _number_cases(rows: pd.DataFrame, is_scored: Mask, audio_type_count: int) -> np.ndarray:
    """Return each row's case index, or -1. Under fixed weights, a visit needs every audio type."""
    if "learns_fusion" in rows:
        return pd.factorize(rows.visit.where(is_scored))[0]
    if audio_type_count == 1:
        return np.where(is_scored, np.cumsum(is_scored) - 1, -1)
    is_complete = rows.groupby("visit").audio_type.transform("nunique") == audio_type_count
    return pd.factorize(rows.visit.where(is_complete & is_scored))[0]


def create_copy_rows(rows: pd.DataFrame, copy_count: int) -> pd.DataFrame:
    """Return `copy_count` rows for each of `rows`, ordered by copy and then as `rows`.

    A copy has its own `recording`, and a `copy_index` counted from 1. All other columns are its
    original's, so it has the same speaker and fold.
    """
    copies = [
        rows.assign(recording=rows.recording + f"#copy{index}", copy_index=index)
        for index in range(1, copy_count + 1)
    ]
    return pd.concat(copies, ignore_index=True)


def append_copy_rows(rows: pd.DataFrame, copy_count: int) -> pd.DataFrame:
    """Return `rows`, from `select_rows`, followed by their copies, which belong to no case."""
    copies = create_copy_rows(rows, copy_count).assign(case=-1)
    return pd.concat([rows, copies], ignore_index=True)
