"""Results as text: the one table type, its Markdown and HTML, and the wording of a result's row.

The module `latex` has the third renderer.
"""

import html
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import pandas as pd
from tabulate import tabulate

from avdd.core.formatting import format_interval, format_title, get_display_name

# The heading over a group of columns, which may be empty, and the column's own heading.
type Column = tuple[str, str]
# Both are keyed by a row's headings.
type Cells = dict[tuple[str, ...], dict[Column, str]]
type Caveats = dict[tuple[str, ...], set[str]]
# The name of a column of fractions, for `format_estimate`; or a function of the row.
type CellFormat = str | Callable[[Any], object]

CAVEAT_COLUMN = ("", "Caveat")
METRIC_NAMES = {
    "uar": "UAR",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "auc": "AUC",
    "uar_matched": "Matched UAR",
    "auc_matched": "Matched AUC",
}


@dataclass(frozen=True)
class Table:
    """A table of text cells. `dataclasses.asdict` gives its JSON.

    Attributes:
        columns: The row headings come first, and any CAVEAT_COLUMN last.
        heading_count: The number of row heading columns; at least 2.
    """

    caption: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[str]]
    heading_count: int = 2

    def to_frame(self) -> pd.DataFrame:
        """Return the cells, with one level of column names."""
        headings = [f"{group}: {name}" if group else name for group, name in self.columns]
        return pd.DataFrame(self.rows, columns=headings)


def iter_rows(table: pd.DataFrame) -> Iterator[Any]:
    """Yield the rows of `table` as named tuples, whose fields' types depend on its columns."""
    return iter(table.itertuples())


def tabulate_frame(caption: str, frame: pd.DataFrame) -> Table:
    """Return the table of the cells of `frame`."""
    return Table(caption, [("", name) for name in frame.columns], frame.map(str).values.tolist())


def tabulate_rows(caption: str, results: pd.DataFrame, columns: Mapping[str, CellFormat]) -> Table:
    """Return the table of `results`: each row's experiment, then `columns`, keyed by heading."""

    def format_cell(row: Any, cell: CellFormat) -> str:
        return format_estimate(row, cell) if isinstance(cell, str) else str(cell(row))

    rows = [
        [format_experiment(row), *(format_cell(row, cell) for cell in columns.values())]
        for row in results.itertuples()
    ]
    return Table(caption, [("", name) for name in ("Recordings", *columns)], rows)


def tabulate_cells(caption: str, headings: Sequence[str], cells: Cells, caveats: Caveats) -> Table:
    """Return the table of `cells`, keyed by the row `headings`, with their `caveats`."""
    columns = list(dict.fromkeys(column for row in cells.values() for column in row))
    groups = list(dict.fromkeys(group for group, _ in columns))
    columns.sort(key=lambda column: groups.index(column[0]))
    rows = [[*key, *(row.get(column, "") for column in columns)] for key, row in cells.items()]
    if any(caveats.values()):
        columns.append(CAVEAT_COLUMN)
        for row, key in zip(rows, cells, strict=True):
            row.append("; ".join(sorted(caveats.get(key, ()))))
    return Table(caption, [*(("", name) for name in headings), *columns], rows, len(headings))


def tabulate_comparisons(comparisons: pd.DataFrame) -> Table:
    """Return the table of paired differences."""
    return tabulate_rows(
        "Paired differences in percentage points (95% CI), with Holm-adjusted p-values",
        comparisons,
        {
            "Method": format_method,
            "Against": format_reference,
            "Metric": lambda row: METRIC_NAMES[row.metric],
            "Difference": "difference",
            "p": lambda row: f"{row.p_adjusted:.3f}" + " (significant)" * row.significant,
        },
    )


def format_markdown(table: Table) -> str:
    """Return `table` as Markdown, below its caption."""
    body = tabulate(table.to_frame(), "keys", "pipe", showindex=False, disable_numparse=True)
    return f"{table.caption}\n\n{body}\n"


def format_html(table: Table) -> str:
    """Return `table` as an HTML element, without its caption. All its text is escaped."""

    def format_row(cells: Iterable[tuple[str, str]], tag: str) -> str:
        elements = (f"<{tag}{options}>{html.escape(text)}</{tag}>" for options, text in cells)
        return f"<tr>{''.join(elements)}</tr>\n"

    groups, head = [group for group, _ in table.columns], ""
    if any(groups):
        spans = ((len(list(columns)), group) for group, columns in groupby(groups))
        head = format_row(((f' scope="colgroup" colspan="{n}"', text) for n, text in spans), "th")
    head += format_row(((' scope="col"', name) for _, name in table.columns), "th")
    body = "".join(format_row((("", cell) for cell in row), "td") for row in table.rows)
    return f"<table><thead>\n{head}</thead><tbody>\n{body}</tbody></table>"


def format_estimate(row: Any, column: str) -> str:
    """Return `column` of `row` in percent, with its CI if the row has `{column}_low`."""
    bounds = (getattr(row, f"{column}_{bound}", math.nan) for bound in ("low", "high"))
    return format_interval(getattr(row, column), *bounds)


def format_experiment(row: Any) -> str:
    """Return the dataset, audio type, gender (unless `both`) and caveat of `row`."""
    gender = "" if row.gender == "both" else row.gender
    title = format_title(row.dataset, row.audio_type, gender) + format_test_dataset(row)
    return f"{title} ({row.caveat})" if row.caveat else title


def format_test_dataset(row: Any) -> str:
    """Return the end of the title of `row`, which names its test corpus if it has one."""
    name = getattr(row, "test_dataset", "")
    return name and f", tested on {get_display_name(name)}"


def format_method(row: Any) -> str:
    """Return the system and balancing of `row`."""
    return format_title(row.system, row.balancing)


def format_subject(row: Any) -> str:
    """Return the start of a finding about `row`: its experiment, system and balancing."""
    return f"{format_experiment(row)} ({row.system} system, {get_display_name(row.balancing)})"


def format_reference(row: Any) -> str:
    """Return what the row of a table of comparisons is compared with."""
    if row.comparison == "gender":
        return "the joint model"
    return get_display_name(row.against) + " alone" * (row.comparison == "demographics")


def describe_difference(row: Any) -> str:
    """Return the end of a sentence on the row of a table of comparisons, starting with `by`."""
    verdict = "significant" if row.significant else "not significant"
    return (
        f"by {100 * row.difference:+.1f} points (95% CI {100 * row.difference_low:+.1f} to "
        f"{100 * row.difference_high:+.1f}), which is {verdict}"
    )


def select_main_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of the models of both sexes, or all rows where there is no such model."""
    if table.empty:
        return table
    is_joint = table.gender == "both"
    return table[is_joint | ~is_joint.groupby([table.dataset, table.audio_type]).transform("any")]
