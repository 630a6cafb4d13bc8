"""A table of text cells with grouped columns, as papers print them."""

from dataclasses import dataclass
from itertools import groupby

import pandas as pd

# By row headings, then by column group and column name.
type Cells = dict[tuple[str, ...], dict[tuple[str, str], str]]
type Caveats = dict[tuple[str, ...], set[str]]

_CAVEAT_COLUMN = ("", "Caveat")


@dataclass(frozen=True)
class TextTable:
    """A table and its caption.

    Attributes:
        cells: Columns have two levels, of which the upper may be empty. The row headings come
            first, and any `Caveat` last.
        heading_count: The number of row heading columns; at least 2.
    """

    caption: str
    cells: pd.DataFrame
    heading_count: int

    @property
    def column_groups(self) -> list[tuple[str, int]]:
        """The upper headings, with the number of columns under each."""
        upper = (group for group, _ in self.cells.columns)
        return [(group, len(list(columns))) for group, columns in groupby(upper)]

    @property
    def sections(self) -> pd.Series:
        """Each row's headings but the last, as one text."""
        return self.cells.iloc[:, : self.heading_count - 1].agg(", ".join, axis="columns")

    @property
    def labels(self) -> pd.Series:
        """Each row's last heading."""
        return self.cells.iloc[:, self.heading_count - 1]

    @property
    def values(self) -> pd.DataFrame:
        """The cells without the row headings and the caveats."""
        columns = self.cells.columns[self.heading_count :]
        return self.cells[[column for column in columns if column != _CAVEAT_COLUMN]]

    @property
    def caveats(self) -> pd.Series:
        """Each row's list of caveats."""
        texts = self.cells.get(_CAVEAT_COLUMN, pd.Series("", self.cells.index))
        return texts.map(lambda text: text.split("; ") if text else [])

    def flatten_columns(self) -> pd.DataFrame:
        """Return `cells` with one level of column names."""
        headings = [f"{upper}: {lower}" if upper else lower for upper, lower in self.cells.columns]
        return self.cells.set_axis(headings, axis="columns")


def create_text_table(
    caption: str, headings: list[str], cells: Cells, caveats: Caveats
) -> TextTable:
    """Return the table of `cells`, keyed by the row `headings`, with their `caveats`."""
    columns = list(dict.fromkeys(column for row in cells.values() for column in row))
    groups = list(dict.fromkeys(group for group, _ in columns))
    columns.sort(key=lambda column: groups.index(column[0]))
    table = pd.DataFrame(
        [[*key, *(row.get(column, "") for column in columns)] for key, row in cells.items()],
        columns=pd.MultiIndex.from_tuples([("", heading) for heading in headings] + columns),
    )
    if any(caveats.values()):
        table[_CAVEAT_COLUMN] = ["; ".join(sorted(caveats.get(key, ()))) for key in cells]
    return TextTable(caption, table, len(headings))
