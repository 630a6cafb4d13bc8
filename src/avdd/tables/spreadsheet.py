"""Reading a CSV file or a workbook as people save it."""

import codecs
import csv
import io
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import webencodings

from avdd.core import limits
from avdd.core.errors import AvddError, raise_if_any
from avdd.core.sources import FileSource
from avdd.tables.workbook import UNCALCULATED_FORMULA, is_workbook, read_worksheets

# Each field's possible headings, the preferred one first.
type Headings = Mapping[str, Sequence[str]]
# The row number and the cells of each row, from the header on.
type _NumberedRows = Iterator[tuple[int, Sequence[Any]]]

_MAX_HEADER_ROW = 100
_MAX_HEADER_LINES = 10
_SEPARATORS = ",;\t|"
# Excel's errors in any language, a column too narrow for its value, and LibreOffice's errors.
_SPREADSHEET_ERROR = re.compile(r"#[¡¿]?[^\W\d][\w/. ]*[!?]|#N/\w|#NV|#{3,}|Err:\d{3}")


class Sheet(NamedTuple):
    """A table: each filled row by its number in the file, as stripped text by field.

    `other_cells` has, if requested, each row's cells in the unused columns, by heading as typed.
    """

    rows: dict[int, dict[str, str]]
    unused_headings: list[str]
    unused_sheets: list[str]
    other_cells: dict[int, dict[str, str]]


class MissingHeaderError(AvddError):
    """No row of a file has all the required headings."""


class MultipleTablesError(AvddError):
    """Several sheets of a workbook could be the table."""


def normalize_text(text: str) -> str:
    """Return `text` in lower case, with one space for each run of punctuation."""
    return re.sub(r"[\W_]+", " ", unicodedata.normalize("NFKC", text).casefold()).strip()


def format_problem(cause: str, locations: Sequence[str]) -> str:
    """Return one sentence that names `cause`, its first location, and the number of others."""
    others = f" (and {len(locations) - 1:,} more)" if len(locations) > 1 else ""
    return f"{locations[0]}{others}: {cause}."


def read_spreadsheet(
    source: FileSource,
    headings: Headings,
    required: Sequence[str],
    sheet: str | None = None,
    *,
    allow_error_values: bool = False,
    keep_other_columns: bool = False,
) -> Sheet:
    """Return the table in `source`, which starts at the first row with the required headings.

    Args:
        source: A CSV file or a workbook; its content decides which.
        headings: The fields to read, each with its possible headings.
        required: The fields that the header must have.
        sheet: The sheet of a workbook. By default, the one visible sheet that has the table.
        allow_error_values: Whether a cell such as #REF! is read as text.
        keep_other_columns: Whether to return the cells of the columns that are no field.

    Raises:
        AvddError: If the table is missing, malformed or too large, or a field has an error value.
    """
    search = _HeaderSearch({name: headings[name] for name in required})
    try:
        if source.size() > limits.MAX_TABLE_BYTES:
            raise AvddError(f"{source} is over the limit of {limits.MAX_TABLE_BYTES / 1e6:g} MB.")
        content = source.read()
        if is_workbook(content):
            table, unused_sheets = _read_workbook_table(content, source, search, sheet)
        else:
            table, unused_sheets = _read_text_table(content, source, search), []
        result = _select_fields(source, table, headings, keep_other_columns)
    except (OSError, csv.Error) as error:
        cause = getattr(error, "strerror", None) or error
        raise AvddError(f"{source} cannot be read as a table: {cause}.") from None
    if not allow_error_values:
        _check_error_values(source, result.rows)
    return result._replace(unused_sheets=unused_sheets)


class _HeaderSearch:
    """Finds header rows, and remembers the closest row for the error message."""

    def __init__(self, required: Headings) -> None:
        self.required = required
        self.spellings = {name: {*map(normalize_text, required[name])} for name in required}
        self.closest_row: list[str] = []

    def find_missing_fields(self, row: Iterable[str]) -> list[str]:
        cells = {*map(normalize_text, row)}
        return [name for name, spellings in self.spellings.items() if not cells & spellings]

    def find_header_index(self, rows: Iterable[Iterable[Any]]) -> int | None:
        def get_distance(row: list[str]) -> tuple[int, int]:
            return len(self.find_missing_fields(row)), -len(row)

        for index, cells in enumerate(islice(rows, _MAX_HEADER_ROW)):
            row = [text for cell in cells if (text := _format_cell(cell))]
            if not self.find_missing_fields(row):
                return index
            self.closest_row = min(self.closest_row, row, key=get_distance)
        return None

    def create_error(self, source: FileSource) -> MissingHeaderError:
        names = [self.required[name][0] for name in self.find_missing_fields(self.closest_row)]
        message = f"{source} has no header row with the column{'s' * (len(names) > 1)} "
        message += f"{', '.join(map(repr, names))}."
        if cells := [cell[:40] for cell in self.closest_row[:20] if cell.isprintable()]:
            message += f" The closest row has: {', '.join(cells)}."
        return MissingHeaderError(message)


def _decode_as_cp1252(error: UnicodeError) -> tuple[str, int]:
    """A codec error handler: it applies to the invalid bytes only, never to a whole file."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("avdd_cp1252", _decode_as_cp1252)


def _read_text_table(content: bytes, source: FileSource, search: _HeaderSearch) -> _NumberedRows:
    text, _ = webencodings.decode(content, "utf-8", errors="avdd_cp1252")
    lines = io.StringIO(text, newline="").readlines()
    for separator in _SEPARATORS:
        dialect: dict[str, Any] = {"delimiter": separator, "skipinitialspace": True}
        # Each row is parsed from its own line on: a title may have a quote that is never closed.
        candidates = (
            next(csv.reader(lines[index : index + _MAX_HEADER_LINES], **dialect))
            for index in range(len(lines))
        )
        if (start := search.find_header_index(candidates)) is not None:
            reader = csv.reader(lines[start:], **dialect)
            return enumerate(_check_quotes(source, reader, separator, start), start + 1)
    raise search.create_error(source)


def _check_quotes(
    source: FileSource, reader: Any, separator: str, start: int
) -> Iterator[list[str]]:
    """An unclosed quote would silently turn the rows below it into one cell."""
    width = 0
    for cells in reader:
        width = width or len(cells)
        if any("\n" in cell and cell.count(separator) >= width - 1 for cell in cells):
            line = start + reader.line_num
            raise AvddError(f'{source}: a quote (") that is never closed runs on to line {line}.')
        yield cells


def _read_workbook_table(
    content: bytes, source: FileSource, search: _HeaderSearch, sheet: str | None
) -> tuple[_NumberedRows, list[str]]:
    tables, other_sheets = {}, {}
    for name, cells in read_worksheets(content, str(source), sheet):
        if (start := search.find_header_index(cells)) is not None:
            tables[name] = (start, cells)
        elif cells:
            other_sheets[name] = cells[:_MAX_HEADER_ROW]
    if not tables:
        raise search.create_error(source)
    advice = "Copy all rows into one sheet."
    if len(tables) > 1:
        raise MultipleTablesError(
            f"{source} has a table on the sheets {' and '.join(tables)}. {advice}"
        )
    [(table_name, (start, cells))] = tables.items()
    for name, rows in other_sheets.items():
        if any(_is_similar_header(row, cells[start], search) for row in rows[:-1]):
            raise MultipleTablesError(
                f"{source} has a table on the sheet {table_name}, and one with a different "
                f"heading on the sheet {name}. {advice}"
            )
    return enumerate(cells[start:], start + 1), list(other_sheets)


def _is_similar_header(row: Sequence[Any], header: Sequence[Any], search: _HeaderSearch) -> bool:
    """Return whether `row` lacks one of the required headings, or few of all the headings."""
    texts, headings = ({normalize_text(str(c)) for c in cells} - {""} for cells in (row, header))
    lacks_one_field = len(search.required) > 2 and len(search.find_missing_fields(texts)) == 1
    return lacks_one_field or len(texts & headings) >= max(2, 2 / 3 * len(headings))


def _select_fields(
    source: FileSource, table: _NumberedRows, headings: Headings, keep_other_columns: bool
) -> Sheet:
    def get_texts(cells: Sequence[Any], indices: Mapping[str, int]) -> dict[str, str]:
        return {
            name: _format_cell(cells[index]) if index < len(cells) else ""
            for name, index in indices.items()
        }

    typed_header = [_format_cell(cell) for cell in next(table)[1]]
    header = [normalize_text(heading) for heading in typed_header]
    column_indices = _find_columns(source, header, headings)
    used_indices = set(column_indices.values())
    unused_indices = [i for i, name in enumerate(header) if name and i not in used_indices]
    other_indices: dict[str, int] = {}
    for index in unused_indices if keep_other_columns else []:
        # As pandas does, a repeated heading gets a suffix, so that no column is lost.
        heading = typed_header[index]
        other_indices[f"{heading}.{index + 1}" if heading in other_indices else heading] = index
    rows, other_cells = {}, {}
    for row_number, cells in table:
        if cells.count("") == len(cells):
            continue
        if any(_format_cell(cell) for cell in cells[len(header) :]):
            raise AvddError(
                f"{source}, row {row_number}: more cells than the header has. "
                "Put quotes around text that contains the separator."
            )
        row = get_texts(cells, column_indices)
        repeats_header = all(
            normalize_text(row[name]) == header[index] for name, index in column_indices.items()
        )
        if not any(row.values()) or repeats_header:
            continue
        rows[row_number], other_cells[row_number] = row, get_texts(cells, other_indices)
        if len(rows) > limits.MAX_TABLE_ROWS:
            raise AvddError(f"{source} is over the limit of {limits.MAX_TABLE_ROWS:,} rows.")
    return Sheet(rows, [header[index] for index in unused_indices], [], other_cells)


def _find_columns(source: FileSource, header: list[str], headings: Headings) -> dict[str, int]:
    column_indices = {}
    for name, spellings in headings.items():
        if heading := next((text for text in map(normalize_text, spellings) if text in header), ""):
            if header.count(heading) > 1:
                raise AvddError(f"{source} has two columns named '{heading}'.")
            column_indices[name] = header.index(heading)
    return column_indices


def _check_error_values(source: FileSource, rows: Mapping[int, Mapping[str, str]]) -> None:
    locations = defaultdict(list)
    for row_number, row in rows.items():
        for field, text in row.items():
            if _SPREADSHEET_ERROR.fullmatch(text):
                locations[_describe_error_value(text, field)].append(f"{source}, row {row_number}")
    raise_if_any([format_problem(*entry) for entry in locations.items()])


def _describe_error_value(text: str, field: str) -> str:
    if text == UNCALCULATED_FORMULA:
        return (
            f"column '{field}' has a formula with no stored value. "
            "Open the file in a spreadsheet program, and save it"
        )
    return f"column '{field}' has the spreadsheet error {text}. Correct the cell, or clear it"


def _format_cell(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return unicodedata.normalize("NFC", str(cell)).strip().strip("\0\ufeff\u200b").strip()
