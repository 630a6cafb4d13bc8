"""One line per result, for the end of a run and for a report without the audit."""

import pandas as pd

from avdd.core.constants import EXPERIMENT_COLUMNS
from avdd.core.formatting import format_percent, format_title, get_display_name


def format_headlines(summary: pd.DataFrame) -> list[str]:
    """Return a line per dataset, audio type and system of `summary`, the table summary.csv.

    Each quotes the config's first two balancings, since quoting the best would be biased.
    """
    lines = []
    test_rows = summary[summary.evaluation == "test"]
    for _, rows in test_rows.groupby(["dataset", "audio_type", "system"], sort=False):
        gender = "both" if "both" in set(rows.gender) else rows.gender.iloc[0]
        quoted_rows = rows[rows.gender == gender].head(2)
        first = quoted_rows.iloc[0]
        scores = ", ".join(
            f"{format_percent(row.uar)} with {get_display_name(row.balancing)}"
            for _, row in quoted_rows.iterrows()
        )
        title = format_title(first.dataset, first.audio_type, gender, f"{first.system} system")
        line = f"{title}{f' ({first.caveat})' if first.caveat else ''}: UAR {scores}"
        if pd.notna(first.get("uar_matched")):
            line += f"; the first is {format_percent(first.uar_matched)} age- and sex-matched"
        lines.append(f"{line}.")
    return lines + [f"{note}." for note in format_fold_notes(summary)]


def format_fold_notes(summary: pd.DataFrame) -> list[str]:
    """Return a note per experiment of `summary` with folds that lack a class."""
    rows = summary[summary.note != ""].drop_duplicates(EXPERIMENT_COLUMNS)
    return [
        f"{format_title(row.dataset, row.audio_type, row.gender)}: {row.note}"
        for _, row in rows.iterrows()
    ]
