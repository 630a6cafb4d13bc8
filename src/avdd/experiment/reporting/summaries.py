"""The corpora in counts, and the results in one line each. They hold no speaker ID and no path."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import pandas as pd

from avdd.core.constants import EXPERIMENT_COLUMNS, LABELS
from avdd.core.formatting import format_count, format_percent, format_title, get_display_name
from avdd.experiment.config.keys import Coverage, TaskKey
from avdd.experiment.reporting.display import iter_rows


class FlowStep(NamedTuple):
    """A box of a participant flow diagram, and the recordings that were left out before it."""

    lines: list[str]
    removals: list[str]


def iter_flows(
    cohorts: pd.DataFrame, coverage: Mapping[TaskKey, Coverage]
) -> Iterator[tuple[pd.DataFrame, list[FlowStep]]]:
    """Yield the rows of each dataset and audio type of `cohorts`, with their participant flow."""
    for task, rows in cohorts.groupby(["dataset", "audio_type"], sort=False):
        listed_count, present_count = coverage[TaskKey(*map(str, task))]
        steps, usable = [], rows[rows.reason == ""]
        removals = [
            f"{reason}: {count:,}"
            for reason, count in (
                ("Not available", listed_count - present_count),
                ("Removed by the selection criteria", present_count - len(rows)),
            )
            if count > 0
        ]
        if removals:
            steps.append(FlowStep(["In the corpus", format_count(listed_count, "recording")], []))
        steps.append(FlowStep(["Checked", format_recording_counts(rows)], removals))
        exclusions = rows.reason[rows.reason != ""].value_counts()
        by_class = (
            format_recording_counts(group, str(label) or "unlabelled")
            for label, group in usable.groupby("label")
        )
        steps.append(
            FlowStep(
                ["Analysed", *by_class], [f"Excluded, {r}: {n:,}" for r, n in exclusions.items()]
            )
        )
        yield rows, steps


def format_recording_counts(rows: pd.DataFrame, adjective: str = "") -> str:
    """Return the number of `rows`, described by `adjective`, and that of their speakers."""
    recordings = format_count(len(rows), f"{adjective} recording".strip())
    return f"{recordings} of {format_count(rows.speaker.nunique(), 'speaker')}"


def summarize_corpora(cohorts: pd.DataFrame) -> pd.DataFrame:
    """Return a row per dataset, audio type, class and sex of the usable rows of `cohorts`."""
    summaries = []
    usable = cohorts[cohorts.reason == ""]
    for _, rows in usable.groupby(["dataset", "audio_type", "label", "gender"]):
        first = rows.iloc[0]
        summaries.append(
            {
                "Dataset": get_display_name(first.dataset)
                + " (synthetic)" * (first.kind == "demo"),
                "Audio type": get_display_name(first.audio_type),
                "Class": first.label or "no label",
                "Sex": first.gender or "not given",
                "Speakers": f"{rows.speaker.nunique():,}",
                "Recordings": f"{len(rows):,}",
                "Minutes": f"{rows.duration.sum() / 60:,.1f}",
                "Median age (range)": _format_ages(rows.age),
                "Sample rates (kHz)": ", ".join(f"{r / 1000:g}" for r in sorted(set(rows.rate))),
                "Bandwidth (kHz)": f"{first.band_rate / 2000:g}",
            }
        )
    return pd.DataFrame(summaries)


def summarize_exclusions(cohorts: pd.DataFrame) -> pd.DataFrame:
    """Return the number of excluded rows of `cohorts` in each class, by dataset and reason."""
    excluded = cohorts[cohorts.reason != ""]
    return pd.DataFrame(
        {
            "Dataset": get_display_name(rows.dataset.iloc[0]),
            "Reason": rows.reason.iloc[0],
            **{label.capitalize(): (rows.label == label).sum() for label in LABELS},
            **({"No label": (rows.label == "").sum()} if (excluded.label == "").any() else {}),
        }
        for _, rows in excluded.groupby(["dataset", "reason"])
    )


def _format_ages(ages: pd.Series) -> str:
    known = ages.dropna().astype(int)
    if known.empty:
        return "not given"
    summary = f"{known.median():.0f} ({known.min()} to {known.max()})"
    return f"{summary}; {ages.isna().sum():,} missing" if ages.hasnans else summary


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
            for row in iter_rows(quoted_rows)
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
        for row in iter_rows(rows)
    ]
