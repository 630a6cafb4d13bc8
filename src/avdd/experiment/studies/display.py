"""Formatting the rows of a study's tables for the report."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from avdd.core.formatting import format_interval, format_title, get_display_name

# The name of a column of fractions, for `format_estimate`; or a function of the row.
type CellFormat = str | Callable[[Any], object]


@dataclass(frozen=True)
class DisplayTable:
    """A table as the report shows it: every cell is text."""

    caption: str
    columns: list[str]
    rows: list[list[str]]


def create_display_table(
    caption: str, table: pd.DataFrame, columns: Mapping[str, CellFormat]
) -> DisplayTable:
    """Return `table` as text: each row's experiment, then `columns`, which are keyed by heading."""

    def format_cell(row: Any, cell: CellFormat) -> str:
        return format_estimate(row, cell) if isinstance(cell, str) else str(cell(row))

    rows = [
        [format_experiment(row), *(format_cell(row, cell) for cell in columns.values())]
        for row in table.itertuples()
    ]
    return DisplayTable(caption, ["Recordings", *columns], rows)


def format_estimate(row: Any, column: str) -> str:
    """Return `column` of `row` in percent, with its CI if the row has `{column}_low`."""
    bounds = (getattr(row, f"{column}_{bound}", math.nan) for bound in ("low", "high"))
    return format_interval(getattr(row, column), *bounds)


def format_experiment(row: Any) -> str:
    """Return the dataset, audio type, gender (unless `both`) and caveat of `row`."""
    gender = "" if row.gender == "both" else row.gender
    title = format_title(row.dataset, row.audio_type, gender)
    return f"{title} ({row.caveat})" if row.caveat else title


def format_method(row: Any) -> str:
    """Return the system and balancing of `row`."""
    return format_title(row.system, row.balancing)


def format_subject(row: Any) -> str:
    """Return the start of a finding about `row`: its experiment, system and balancing."""
    return f"{format_experiment(row)} ({row.system} system, {get_display_name(row.balancing)})"
