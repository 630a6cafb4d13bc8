"""Tables 1, 3, 4 and 5 in the paper's layout, with its own numbers beside each result."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from avdd.core.constants import EXPERIMENT_COLUMNS
from avdd.core.formatting import format_percent, get_display_name
from avdd.core.io import read_csv, write_csv, write_text
from avdd.experiment.config.keys import SHARED_SPEAKERS_CAVEAT, SYNTHETIC_CAVEAT
from avdd.experiment.config.registry import WEIGHTS_ONLY
from avdd.experiment.evaluation.metrics import PAPER_METRICS
from avdd.experiment.evaluation.published_results import (
    CITATION,
    PUBLISHED_METRICS,
    PUBLISHED_RECORDING_COUNTS,
    PUBLISHED_TEST_SIZES,
    SPEAKER_OVERLAP_TASKS,
    SWAPPED_F1_TASKS,
)
from avdd.experiment.reporting.display import (
    Caveats,
    Cells,
    Column,
    Table,
    format_markdown,
    iter_rows,
    tabulate_cells,
)
from avdd.experiment.reporting.latex import format_latex

_CAPTIONS = {
    "test": "Table 3. Healthy against pathological on the test folds, in percent.",
    "oracle": "Table 4. Oracle: each model scored on its own training rows, in percent. "
    "This shows fit, not how well new speakers are classified.",
    "oracle_resampled": "Table 5. Oracle after balancing, scored with the synthetic rows, in "
    "percent. It cannot be compared with the oracle on the real training rows.",
}


def build_paper_tables(
    folds: pd.DataFrame, summary: pd.DataFrame, kinds: Mapping[str, str]
) -> dict[str, Table]:
    """Return the tables by file stem, from folds.csv and summary.csv.

    `kinds` gives each dataset's corpus kind, which selects the published results.
    """
    # Outside predictions have no oracle rows, and are under `none` whatever the config lists.
    balancings = list(summary.balancing[summary.evaluation == "oracle"].unique())
    baseline = ["none"] if "none" in balancings else balancings[:1]
    resampling = [name for name in balancings if name not in WEIGHTS_ONLY] or balancings
    joint = summary[summary.gender == "both"] if "both" in set(summary.gender) else summary
    return {
        "table1": build_fold_size_table(folds, kinds),
        "table3": _build_metric_table(summary, "test", [*baseline, "none"], kinds),
        "table4": _build_metric_table(joint, "oracle", baseline, kinds),
        "table5": _build_metric_table(joint, "oracle_resampled", resampling, kinds),
    }


def build_fold_size_table(folds: pd.DataFrame, kinds: Mapping[str, str]) -> Table:
    """Return Table 1 from `folds`, with the published sizes for the corpus `kinds`."""
    cells: Cells = {}
    caveats: Caveats = {}
    rows: Any = (
        folds[folds["repeat"] == 1].drop_duplicates([*EXPERIMENT_COLUMNS, "fold"]).itertuples()
    )
    for row in rows:
        key = (get_display_name(row.audio_type), f"Fold {row.fold}")
        row_cells = cells.setdefault(key, {})
        row_cells[get_display_name(row.dataset), row.gender] = f"{row.n_train} / {row.n_test}"
        if row.caveat:
            caveats.setdefault(key, set()).add(f"{get_display_name(row.dataset)}: {row.caveat}")
        sizes = PUBLISHED_TEST_SIZES.get((kinds[row.dataset], row.audio_type, row.gender))
        if sizes and folds.fold.max() == len(sizes):
            test_size = sizes[row.fold - 1]
            row_cells[f"{get_display_name(row.dataset)} in the paper", row.gender] = (
                f"{sum(sizes) - test_size} / {test_size}"
            )
    caption = "Table 1. Recordings in each fold, as training / test."
    if folds["repeat"].max() > 1:
        caption += " These are the folds of the first repeat."
    return tabulate_cells(caption, ["Audio type", "Fold"], cells, caveats)


def _build_metric_table(
    summary: pd.DataFrame, evaluation: str, balancings: Sequence[str], kinds: Mapping[str, str]
) -> Table:
    cells: Cells = {}
    caveats: Caveats = {}

    def add_cells(
        row: Any, source: str, values: Sequence[float], count: int, *remarks: str
    ) -> dict[Column, str]:
        key, group = (
            (get_display_name(row.dataset), row.gender, source),
            get_display_name(row.audio_type),
        )
        row_cells = cells.setdefault(key, {})
        for metric, value in zip(PAPER_METRICS, values, strict=True):
            row_cells[group, "ACC" if metric == "acc" else get_display_name(metric)] = (
                format_percent(value / 100, 2)
            )
        row_cells[group, "Recordings"] = str(count)
        for caveat in filter(None, remarks):
            text = caveat if caveat == SYNTHETIC_CAVEAT else f"{group}: {caveat}"
            caveats.setdefault(key, set()).add(text)
        return row_cells

    selected = summary[(summary.evaluation == evaluation) & summary.balancing.isin(balancings)]
    for _, rows in selected.groupby(["dataset", "gender"], sort=False):
        for result in iter_rows(rows):
            source = f"This run ({result.system}), {get_display_name(result.balancing)}"
            add_cells(
                result,
                source,
                [100 * getattr(result, name) for name in PAPER_METRICS],
                result.n,
                result.caveat,
                result.note,
            )
        for result in iter_rows(rows.drop_duplicates("audio_type")):
            task = (kinds[result.dataset], result.audio_type)
            if values := PUBLISHED_METRICS[evaluation].get((*task, result.gender)):
                method = "borderline_smote" if evaluation == "oracle_resampled" else "none"
                caveat = SHARED_SPEAKERS_CAVEAT if task in SPEAKER_OVERLAP_TASKS else ""
                count = PUBLISHED_RECORDING_COUNTS[task][result.gender]
                source = f"{CITATION}, {get_display_name(method)}"
                misprint = _describe_swapped_f1(task) if evaluation == "oracle_resampled" else ""
                row_cells = add_cells(result, source, values, count, caveat, misprint)
                if misprint:
                    row_cells[get_display_name(result.audio_type), "F1"] += "*"
    caption = _CAPTIONS[evaluation]
    systems = summary[summary.preprocessing != ""].groupby("preprocessing", sort=False).system
    descriptions = [
        f"{name} ({', '.join(names)})" if systems.ngroups > 1 else str(name)
        for name, names in systems.unique().items()
    ]
    caption += f" Preprocessing: {'; '.join(descriptions)}." if descriptions else ""
    return tabulate_cells(caption, ["Dataset", "Gender", "Source"], cells, caveats)


def _describe_swapped_f1(task: tuple[str, str]) -> str:
    if (other := SWAPPED_F1_TASKS.get(task)) is None:
        return ""
    f1 = PUBLISHED_METRICS["oracle_resampled"][*other, "both"][PAPER_METRICS.index("f1")]
    return (
        f"*the printed F1 is swapped with that of {' '.join(map(get_display_name, other))}, "
        f"and should read {f1:.2f}"
    )


def write_paper_tables(
    folds_path: str,
    summary_path: str,
    kinds: Mapping[str, str],
    output_paths: Mapping[tuple[str, str], str],
) -> None:
    """Write the tables to `output_paths`, which are keyed by table name and file format."""
    tables = build_paper_tables(read_csv(folds_path), read_csv(summary_path), kinds)
    for (name, file_format), path in output_paths.items():
        table = tables[name]
        if file_format == "csv":
            write_csv(table.to_frame(), path)
        elif file_format == "md":
            write_text(format_markdown(table), path)
        else:
            # LaTeX numbers the tables itself.
            unnumbered = replace(table, caption=table.caption.partition(". ")[2])
            write_text(format_latex(unnumbered, name), path)
