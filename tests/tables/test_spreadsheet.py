import csv
import io

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from avdd import AvddError
from avdd.core import limits
from avdd.core.io import unescape_formula, write_csv
from avdd.core.sources import FileSource
from avdd.tables.spreadsheet import read_spreadsheet

HEADINGS = {name: [name] for name in ("path", "speaker", "label")}
cells = st.text('abcñüé07 ,;"', min_size=1, max_size=8).map(str.strip).filter(bool)


def read_rows(path):
    return list(read_spreadsheet(FileSource(str(path)), HEADINGS, list(HEADINGS)).rows.values())


@given(
    rows=st.lists(st.tuples(cells, cells, cells), min_size=1, max_size=6),
    separator=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    line_ending=st.sampled_from(["\n", "\r\n", "\r"]),
    has_title=st.booleans(),
)
def test_csv_dialect_and_encoding_do_not_change_the_rows(
    tmp_path, rows, separator, encoding, line_ending, has_title
):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=line_ending)
    writer.writerows([["Voices, 2024: path list"], []] * has_title)
    writer.writerows([["Path", " SPEAKER ", "label"], *rows, ["", "", ""]])
    (tmp_path / "t.csv").write_bytes(text.getvalue().encode(encoding))
    assert read_rows(tmp_path / "t.csv") == [dict(zip(HEADINGS, row, strict=True)) for row in rows]


@given(st.binary(max_size=200), st.sampled_from(["t.csv", "t.xlsx"]))
def test_any_bytes_give_rows_or_an_error_that_names_the_file(tmp_path, content, name):
    (tmp_path / name).write_bytes(b"path,speaker,label\n" + content)
    try:
        assert all(row.keys() == HEADINGS.keys() for row in read_rows(tmp_path / name))
    except AvddError as error:
        assert name in str(error)


@pytest.mark.parametrize("extra", ["Name, Vorname", '"Surgery, date"'])
def test_a_comma_in_a_heading_is_not_the_separator(tmp_path, extra):
    (tmp_path / "t.csv").write_text(f"path;speaker;label;{extra}\na;b;c;May 3, 2020\n")
    assert read_rows(tmp_path / "t.csv") == [{"path": "a", "speaker": "b", "label": "c"}]


def test_windows_text_keeps_its_accents(tmp_path):
    text = "path;speaker;label\nJosé.wav;Müller;gesund\n"
    (tmp_path / "t.csv").write_bytes(text.encode("cp1252"))
    assert read_rows(tmp_path / "t.csv")[0]["speaker"] == "Müller"


@given(st.lists(st.tuples(st.sampled_from(["Müller", "José", "Åsa"]), st.booleans()), min_size=1))
def test_a_windows_byte_does_not_change_the_other_rows(tmp_path, rows):
    lines = [f"a,{name},n\n".encode("utf-8" if is_utf8 else "cp1252") for name, is_utf8 in rows]
    (tmp_path / "t.csv").write_bytes(b"path,speaker,label\n" + b"".join(lines))
    assert [row["speaker"] for row in read_rows(tmp_path / "t.csv")] == [name for name, _ in rows]


def test_a_heading_may_span_lines(tmp_path):
    (tmp_path / "t.csv").write_text('"Title\npath,"notes\n(free text)",speaker,label\na,,b,c\n')
    assert read_rows(tmp_path / "t.csv") == [{"path": "a", "speaker": "b", "label": "c"}]


def test_a_workbook_keeps_leading_zeros(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["Title"], [], list(HEADINGS), ["a", "007", "n"], ["b", 7, "p"]):
        workbook.active.append(row)
    workbook.create_sheet("Notes", 0).append(["nothing here"])
    workbook.save(tmp_path / "t.xlsx")
    assert [row["speaker"] for row in read_rows(tmp_path / "t.xlsx")] == ["007", "7"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,who,label\na,b,c\n", "no header row with the column 'speaker'.*path, who, label"),
        ("path,speaker,label,label\na,b,c,d\n", "two columns named 'label'"),
        ("path,speaker,label\na,b,c,d\n", "row 2: more cells"),
        ('path,speaker,label\na,b,"c\nd,e,f\ng,h,i\n', "never closed"),
        ("path,speaker,label\n" + "a,b,c\n" * 11, "over the limit"),
    ],
    ids=range(5),
)
def test_an_ambiguous_table_is_refused(tmp_path, monkeypatch, text, message):
    monkeypatch.setattr(limits, "MAX_TABLE_ROWS", 10)
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(AvddError, match=message):
        read_rows(tmp_path / "t.csv")


@given(st.text("=+-@'a1", min_size=1, max_size=5))
def test_no_cell_runs_as_a_formula(tmp_path, text):
    write_csv(pd.DataFrame({"name": [text], "score": [-1.5]}), tmp_path / "t.csv")
    cell, score = list(csv.reader((tmp_path / "t.csv").read_text().splitlines()))[1]
    assert cell[0] not in "=+-@"
    assert (unescape_formula(cell), score) == (text, "-1.5")
