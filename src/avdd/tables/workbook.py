"""The cells of a workbook as a spreadsheet program displays them."""

import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any, NamedTuple
from xml.etree import ElementTree

from avdd.core import limits
from avdd.core.errors import AvddError

# Stands for a formula whose value the file does not store, which calamine reads as an empty cell.
UNCALCULATED_FORMULA = "#UNCALCULATED!"
_SIGNATURES = (b"PK\3\4", b"\xd0\xcf\x11\xe0")
_RELATIONSHIPS_PATH = "xl/_rels/workbook.xml.rels"


class Worksheet(NamedTuple):
    """A sheet's cells by row, from A1. Errors are text, and merged cells repeat downwards."""

    name: str
    cells: list[list[Any]]


def is_workbook(content: bytes) -> bool:
    """Return whether `content` starts like an XLSX, XLS or ODS file."""
    return content.startswith(_SIGNATURES)


def read_worksheets(content: bytes, file_name: str, sheet: str | None) -> Iterator[Worksheet]:
    """Yield the sheet named `sheet` of the workbook `content`, or else each visible sheet.

    Raises:
        AvddError: Naming `file_name`, if the workbook is unreadable or lacks `sheet`.
    """
    import python_calamine as calamine

    try:
        archive = _open_package(content, file_name)
        workbook = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        if sheet is None:
            visible = calamine.SheetVisibleEnum.Visible
            names = [info.name for info in workbook.sheets_metadata if info.visible == visible]
        else:
            names = [_find_sheet_name(workbook.sheet_names, sheet, file_name)]
        is_ods = archive is not None and "content.xml" in archive.namelist()
        for name in names:
            worksheet = workbook.get_sheet_by_name(name, load_merged_cells=not is_ods)
            cells: list[list[Any]] = [
                [cell.value if isinstance(cell, calamine.CellError) else cell for cell in row]
                if any(row)
                else row
                for row in worksheet.to_python(skip_empty_area=False, preserve_errors=True)
            ]
            if archive and _RELATIONSHIPS_PATH in archive.namelist():
                _mark_uncalculated_formulas(cells, archive.read(_find_sheet_path(archive, name)))
            for (top, column), (bottom, _) in [] if is_ods else worksheet.merged_cell_ranges:
                if top < len(cells) and column < len(cells[top]):
                    for row in cells[top + 1 : bottom + 1]:
                        row[column] = cells[top][column]
            yield Worksheet(name, cells)
    except calamine.PasswordError:
        raise AvddError(f"{file_name} has a password. Save a copy without it.") from None
    except (calamine.CalamineError, zipfile.BadZipFile, ElementTree.ParseError, KeyError) as error:
        raise AvddError(f"{file_name} cannot be read as a workbook: {error}.") from None


def _open_package(content: bytes, file_name: str) -> zipfile.ZipFile | None:
    if not content.startswith(b"PK"):
        return None
    archive = zipfile.ZipFile(io.BytesIO(content))
    if sum(info.file_size for info in archive.infolist()) > limits.MAX_TABLE_UNPACKED_BYTES:
        limit = limits.MAX_TABLE_UNPACKED_BYTES / 1e6
        raise AvddError(f"{file_name} unpacks to over {limit:g} MB.")
    if "content.xml" in archive.namelist() and re.search(
        rb'table:number-rows-spanned="(?!1")', archive.read("content.xml")
    ):
        raise AvddError(f"{file_name} has cells that are merged across rows. Save it as XLSX.")
    return archive


def _find_sheet_name(names: list[str], requested: str, file_name: str) -> str:
    for name in names:
        if name.casefold().split() == requested.casefold().split():
            return name
    raise AvddError(f"{file_name} has no sheet '{requested}', only {', '.join(names)}.")


def _find_sheet_path(archive: zipfile.ZipFile, name: str) -> str:
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    identifiers = {
        sheet.get("name"): value
        for sheet in sheets
        for key, value in sheet.items()
        if key.endswith("}id")
    }
    relationships = ElementTree.fromstring(archive.read(_RELATIONSHIPS_PATH))
    targets = {entry.get("Id"): entry.get("Target", "") for entry in relationships}
    return str(PurePosixPath("xl", targets[identifiers[name]])).lstrip("/")


def _mark_uncalculated_formulas(cells: list[list[Any]], sheet_xml: bytes) -> None:
    """Libraries such as openpyxl write formulas without values."""
    if not re.search(rb"<(\w+:)?f[ >]", sheet_xml):
        return
    width = len(cells[0]) if cells else 0
    for _, element in ElementTree.iterparse(io.BytesIO(sheet_xml)):
        if not element.tag.endswith("}row"):
            continue
        for cell in element.iterfind("{*}c[{*}f]"):
            value = cell.findtext("{*}v")
            reference = re.fullmatch(r"([A-Z]+)(\d{1,7})", cell.get("r", ""))
            if value or (value == "" and cell.get("t") == "str") or not reference:
                continue
            letters, row_number = reference[1], int(reference[2])
            column = sum((ord(char) - 64) * 26**power for power, char in enumerate(letters[::-1]))
            if column <= width:
                cells.extend([""] * width for _ in range(row_number - len(cells)))
                cells[row_number - 1][column - 1] = UNCALCULATED_FORMULA
        element.clear()
