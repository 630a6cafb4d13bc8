"""The terminal summary of an assessment."""

from pathlib import Path

import pandas as pd
from tabulate import tabulate

from avdd.clinic.assessment.outputs import MEASURES_FILE_NAME, get_page_name

_MAX_ROWS_SHOWN = 20
# Each heading's task, column and decimals.
_SUMMARY_COLUMNS = {
    "severity": ("phrase", "severity", 0),
    "AVQI": ("phrase", "avqi", 2),
    "CPPS /a/ (dB)": ("vowel_a", "cpps_db", 2),
}


def format_summary(measures: pd.DataFrame, directory: Path) -> str:
    """Return the main values of `measures`, its reasons, and the outputs in `directory`."""
    visits = measures.groupby(["speaker", "date", "visit"], sort=False)
    sections = []
    if len(visits) <= _MAX_ROWS_SHOWN:
        rows = [
            [speaker, date or name, *_format_values(rows)] for (speaker, date, name), rows in visits
        ]
        headers = ["speaker", "visit", *_SUMMARY_COLUMNS]
        sections.append(tabulate(rows, headers, disable_numparse=True))
    incomplete = measures[measures.reason != ""].drop_duplicates(["file", "reason"])
    lines = [
        f"{files.iloc[0]}{f' and {len(files) - 1:,} more' * (len(files) > 1)}: {reason}"
        for reason, files in incomplete.groupby("reason", sort=False).file
    ]
    if len(lines) > _MAX_ROWS_SHOWN:
        lines[_MAX_ROWS_SHOWN:] = [f"... and {len(lines) - _MAX_ROWS_SHOWN:,} more, under `reason`"]
    sections.append("\n".join(lines))
    speakers = measures.speaker.unique()
    pages = f"{len(speakers):,} pages" if len(speakers) > 1 else get_page_name(speakers[0])
    sections.append(f"Wrote {MEASURES_FILE_NAME} and {pages} to {directory}. They name patients.")
    return "\n\n".join(filter(None, sections))


def _format_values(visit_rows: pd.DataFrame) -> list[str]:
    texts = []
    for audio_type, column, decimals in _SUMMARY_COLUMNS.values():
        value = visit_rows.loc[visit_rows.audio_type == audio_type, column].mean()
        texts.append("–" if pd.isna(value) else f"{value:.{decimals}f}")
    return texts
