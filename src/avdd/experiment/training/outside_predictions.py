"""Another system's test scores, checked against this run's recordings and folds."""

from pathlib import Path

import numpy as np

from avdd.core.errors import AvddError
from avdd.experiment.config.settings import SystemDefinition
from avdd.experiment.datasets.dataset import Dataset
from avdd.experiment.datasets.user_tables import (
    align_rows,
    format_recordings,
    parse_numbers,
    read_user_table,
    select_dataset_rows,
)


def read_outside_scores(dataset: Dataset, system: str, definition: SystemDefinition) -> np.ndarray:
    """Return shape (len(dataset.cases),): the scores of `definition`, less its threshold.

    Rows of recordings outside `dataset` are ignored.

    Raises:
        AvddError: If a recording has no row, several rows, no number, or another fold.
    """
    path, repeat = Path(str(definition.predictions)), dataset.repeat
    table = read_user_table(path, ["recording", "fold", "score"])
    table = select_dataset_rows(table, dataset.name)
    subject = f"system {system}: {path}, for {dataset.name} {dataset.audio_type}"
    if "gender" in table and "both" in set(table.gender):
        # As in predictions.parquet, the column names the model; otherwise it is the speaker's sex.
        has_own_model = dataset.gender in set(table.gender)
        table = table[table.gender == (dataset.gender if has_own_model else "both")]
    if "repeat" in table:
        table = table[table["repeat"].astype(str).str.removesuffix(".0") == str(repeat)]
        subject += f" in repeat {repeat}"
    elif repeat > 1:
        raise AvddError(f"system {system}: {path} needs a `repeat` column, counted from 1.")
    if "audio_type" in table:
        table = table[table.audio_type != "combined"]
    is_scored = (dataset.rows.case >= 0).to_numpy()
    recordings = dataset.rows.recording[is_scored]
    rows = align_rows(table, recordings.tolist(), f"{subject},")
    folds, scores = parse_numbers(rows[["fold", "score"]], f"{subject},").T
    if len(misplaced := recordings[folds != dataset.rows.fold[is_scored].to_numpy()]):
        raise AvddError(
            f"{subject}, has another fold than this run for "
            f"{format_recordings(sorted(misplaced))}. A paired comparison needs the same folds: "
            "results/tables/predictions.parquet lists them after a run of any other system."
        )
    row_scores = np.full(len(dataset.rows), np.nan)
    row_scores[is_scored] = scores - definition.threshold
    return dataset.aggregate_scores(row_scores)
