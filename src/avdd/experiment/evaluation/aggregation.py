"""The tidy tables: every fold, their means, the predictions, the regressions and the exclusions."""

import sys
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from avdd.core.constants import EXPERIMENT_COLUMNS, KEY_COLUMNS
from avdd.core.errors import AvddError
from avdd.core.io import read_csv, write_csv, write_parquet, write_text
from avdd.experiment.config.keys import SYNTHETIC_CAVEAT
from avdd.experiment.datasets.cohort import UNLISTED_REASON
from avdd.experiment.evaluation.metrics import average_over_folds

_SUMMARY_KEYS = [*KEY_COLUMNS, "evaluation"]


def concatenate_csv(input_paths: Sequence[str], output_path: str) -> None:
    """Concatenate CSV files with equal headers, byte for byte, under one header."""
    lines: list[str] = []
    for path in input_paths:
        with Path(path).open(encoding="utf-8", newline="") as file:
            lines += file.readlines()[bool(lines) :]
    write_text("".join(lines), output_path)


def write_fold_tables(metric_paths: Sequence[str], folds_path: str, summary_path: str) -> None:
    """Write folds.csv and summary.csv from the folds' CSV files at `metric_paths`."""
    concatenate_csv(metric_paths, folds_path)
    write_csv(summarize_folds(read_csv(folds_path)), summary_path)


def summarize_folds(folds: pd.DataFrame) -> pd.DataFrame:
    """Return summary.csv: the means of the table `folds`, by key and evaluation.

    `n` counts the test cases behind the means, per repeat. `note` counts the folds left out.

    Raises:
        AvddError: If no fold of an experiment holds both classes.
    """
    groups = folds.assign(n=folds.n_test * folds.uar.notna()).groupby(_SUMMARY_KEYS, sort=False)
    fold_counts, used_counts = groups.size(), groups.uar.count()
    for dataset, audio_type, gender, *_ in used_counts.index[used_counts == 0]:
        raise AvddError(
            f"{dataset} {audio_type}, gender '{gender}': no test fold holds both classes, so there "
            "is no UAR. Spread each class over the folds in its file in partitions/."
        )
    details = {
        "n": (groups.n.sum() / groups["repeat"].nunique()).round().astype(int),
        "rows_added": groups.rows_added.mean(),
        "note": fold_counts.combine(used_counts, _describe_unused_folds),
        "preprocessing": groups.preprocessing.first(),
        "caveat": groups.caveat.first(),
    }
    return average_over_folds(folds, _SUMMARY_KEYS).join(pd.DataFrame(details), on=_SUMMARY_KEYS)


def _describe_unused_folds(fold_count: int, used_count: int) -> str:
    if used_count == fold_count:
        return ""
    return f"only the {used_count} of {fold_count} folds with both classes are averaged"


def write_predictions(input_paths: Sequence[str], output_path: str) -> None:
    """Concatenate the folds' Parquet files at `input_paths`."""
    tables = [table for table in map(pd.read_parquet, input_paths) if len(table)]
    write_parquet(pd.concat(tables), output_path)


def get_excluded_recordings(cohorts: pd.DataFrame) -> pd.DataFrame:
    """Return excluded.csv: the rows of the concatenated `cohorts` that have a `reason`."""
    rows = cohorts[cohorts.reason != ""].sort_values(["dataset", "recording"])
    columns = ["dataset", "recording", "reason", "detail", "audio_type", "label"]
    return rows[columns].assign(caveat=rows.kind.map({"demo": SYNTHETIC_CAVEAT}).fillna(""))


def format_exclusion_counts(cohorts: pd.DataFrame) -> list[str]:
    """Return lines that count the excluded recordings of `cohorts`, by dataset and class."""
    lines = []
    for dataset, rows in cohorts.groupby("dataset", sort=False):
        if unlisted_count := (rows.reason == UNLISTED_REASON).sum():
            lines.append(
                f"{dataset}: {unlisted_count:,} recordings are {UNLISTED_REASON}, and are left out"
            )
        listed = rows[rows.reason != UNLISTED_REASON]
        counts = (listed.reason != "").groupby(listed.label).agg(["sum", "size"])
        if counts["sum"].any():
            by_label = (
                f"{n:,} of {total:,} {label or 'unlabelled'}"
                for label, n, total in counts.itertuples()
            )
            lines.append(f"{dataset}: {' and '.join(by_label)} recordings are excluded")
    return lines


def write_exclusions(cohort_paths: Sequence[str], output_path: str) -> None:
    """Write excluded.csv from the cohorts at `cohort_paths`, and print its counts to stderr."""
    cohorts = pd.concat(map(pd.read_parquet, cohort_paths), ignore_index=True)
    write_csv(get_excluded_recordings(cohorts), output_path)
    for line in format_exclusion_counts(cohorts):
        print(line, file=sys.stderr)


def collect_regression_tables(
    metric_paths: Sequence[str],
    prediction_paths: Sequence[str],
    metrics_output_path: str,
    predictions_output_path: str,
) -> None:
    """Write regression.csv and regression_predictions.parquet from one file of each per job."""
    metrics = pd.concat(map(read_csv, metric_paths))
    # The job of every system reports the same baselines; they follow the last system's rows.
    keys = [*EXPERIMENT_COLUMNS, "system", "target", "evaluation"]
    write_csv(metrics.drop_duplicates(keys, keep="last"), metrics_output_path)
    write_parquet(pd.concat(map(pd.read_parquet, prediction_paths)), predictions_output_path)
