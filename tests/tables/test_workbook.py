import re
import zipfile

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from avdd import AvddError
from avdd.core.sources import FileSource
from avdd.tables.spreadsheet import read_spreadsheet

HEADER = ["path", "speaker", "label", "age"]
ROW = ["a.wav", "s1", "healthy", 40]


def create_workbook(**rows_by_sheet):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in rows_by_sheet.items():
        worksheet = workbook.create_sheet(name)
        for row in rows:
            worksheet.append(row)
    return workbook


def read_file(path, sheet=None):
    return read_spreadsheet(FileSource(str(path)), {n: [n] for n in HEADER}, HEADER[:3], sheet)


def read_workbook(directory, workbook, sheet=None):
    workbook.save(directory / "t.xlsx")
    return read_file(directory / "t.xlsx", sheet)


@settings(max_examples=10)
@given(
    rows=st.lists(st.lists(st.text("aé07,;", min_size=1), min_size=4, max_size=4), min_size=1),
    row_offset=st.integers(0, 3),
    column_offset=st.integers(0, 3),
    name=st.sampled_from(["t.xlsx", "t.csv"]),
)
def test_the_position_and_the_suffix_do_not_change_the_rows(
    tmp_path, rows, row_offset, column_offset, name
):
    cells = [[None] * column_offset + row for row in [HEADER, *rows]]
    create_workbook(Data=[["Title"]] * row_offset + cells).save(tmp_path / name)
    expected = [dict(zip(HEADER, row, strict=True)) for row in rows]
    assert read_file(tmp_path / name).rows == dict(enumerate(expected, row_offset + 2))


@pytest.mark.parametrize("error", ["#REF!", "#VALUE!", "#N/A", "#DIV/0!", "#NAME?"])
@pytest.mark.parametrize("column_index", [1, 3])
def test_an_error_value_is_refused_as_in_csv(tmp_path, error, column_index):
    row = [error if index == column_index else cell for index, cell in enumerate(ROW)]
    create_workbook(Data=[HEADER, ROW, row]).save(tmp_path / "t.xlsx")
    (tmp_path / "t.csv").write_text("\n".join(",".join(map(str, r)) for r in [HEADER, ROW, row]))
    for name in ("t.xlsx", "t.csv"):
        with pytest.raises(AvddError) as raised:
            read_file(tmp_path / name)
        cause = f"row 3: column '{HEADER[column_index]}' has the spreadsheet error {error}"
        assert f"{name}, {cause}" in str(raised.value)


def test_an_error_in_an_unused_column_is_ignored(tmp_path):
    workbook = create_workbook(Data=[[*HEADER, "bmi", "x"], [*ROW, "#DIV/0!", "=1+1"]])
    assert read_workbook(tmp_path, workbook).rows[2]["age"] == "40"


def test_a_formula_needs_a_stored_value(tmp_path):
    workbook = create_workbook(Notes=[], Data=[HEADER, ROW, [*ROW[:3], "=2024-1980"]])
    with pytest.raises(AvddError, match="row 3: column 'age' has a formula with no stored value"):
        read_workbook(tmp_path, workbook)
    for cell_type, value in (("n", "44"), ("str", "")):
        with (
            zipfile.ZipFile(tmp_path / "t.xlsx") as original,
            zipfile.ZipFile(tmp_path / "saved.xlsx", "w") as saved,
        ):
            cell = f'<c r="D3" t="{cell_type}"><f>2024-1980</f><v>{value}</v></c>'.encode()
            for name in original.namelist():
                saved.writestr(name, re.sub(rb'<c r="D3".*?</c>', cell, original.read(name)))
        assert read_file(tmp_path / "saved.xlsx").rows[3]["age"] == value


def test_a_merged_cell_applies_to_each_of_its_rows(tmp_path):
    workbook = create_workbook(Data=[["Title"], HEADER, ROW, ["b.wav"], ["c.wav", "s2", "p"]])
    for cell_range in ("A1:D1", "B3:B4", "C3:C4", "D3:D4"):
        workbook["Data"].merge_cells(cell_range)
    rows = read_workbook(tmp_path, workbook).rows
    assert rows[4] == {"path": "b.wav", "speaker": "s1", "label": "healthy", "age": "40"}
    assert rows[5]["age"] == ""


def test_a_hidden_sheet_is_read_only_by_name(tmp_path):
    workbook = create_workbook(Data=[HEADER, ROW], Old=[HEADER, ["old.wav", *ROW[1:]]])
    workbook["Old"].sheet_state = "hidden"
    assert read_workbook(tmp_path, workbook).rows[2]["path"] == "a.wav"
    assert read_workbook(tmp_path, workbook, "old").rows[2]["path"] == "old.wav"


def test_a_second_sheet_is_never_dropped_silently(tmp_path):
    workbook = create_workbook(
        Controls=[HEADER, ROW], Patients=[["path", "patient", "label"], ROW[:3]], Notes=[["text"]]
    )
    with pytest.raises(AvddError, match="different heading on the sheet Patients"):
        read_workbook(tmp_path, workbook)
    assert len(read_workbook(tmp_path, workbook, "Controls").rows) == 1
    del workbook["Patients"]
    assert read_workbook(tmp_path, workbook).unused_sheets == ["Notes"]
