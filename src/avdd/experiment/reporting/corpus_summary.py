"""Counts of the corpora for the report. They hold no speaker ID and no path."""

import pandas as pd

from avdd.core.constants import LABELS
from avdd.core.formatting import get_display_name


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
