import pytest
from hypothesis import given
from hypothesis import strategies as st

from avdd.clinic.assessment.inputs import read_visits
from avdd.clinic.assessment.outputs import get_page_name
from avdd.core.errors import AvddError


def read_table(directory, *lines, **options):
    (directory / "visits.csv").write_text("\n".join(lines))
    return read_visits([str(directory / "visits.csv")], **options)


def test_files_with_equal_stems_are_different_speakers():
    paths = ["x/ann/s.wav", "x/bob/s.wav", "x/cy.wav", "x/di.wav", "x/di.m4a", "x/./cy.wav"]
    speakers = [visit.speaker for visit in read_visits(paths)]
    assert speakers == ["ann/s", "bob/s", "cy", "di.wav", "di.m4a"]


@given(st.permutations(["a.wav;P1;13.01.2026", "b.wav;p1 ;2026-02-01", "c.wav;P1;3 March 2026"]))
def test_visits_are_sorted_by_date_whatever_the_row_order(tmp_path, rows):
    visits = read_table(tmp_path, "Title", "File;Speaker;Date", *rows)
    assert [visit.date for visit in visits] == ["2026-01-13", "2026-02-01", "2026-03-03"]
    assert len({visit.speaker for visit in visits}) == 1


@pytest.mark.parametrize(
    ("names", "expected"),
    [(["week 10", "week 2"], ["week 2", "week 10"]), (["pre", "post"], ["pre", "post"])],
)
def test_undated_visits_are_sorted_by_number_or_as_listed(tmp_path, names, expected):
    visits = read_table(tmp_path, "path,speaker,visit", *(f"a.wav,s,{name}" for name in names))
    assert [visit.name for visit in visits] == expected


def test_a_task_row_takes_precedence_over_its_session(tmp_path, capsys):
    header = "path,speaker,audio_type,start,end"
    (visit,) = read_table(tmp_path, header, "a.wav,s,,,", "a.wav,s,a,1,end", "a.wav,s,i,3,4")
    assert [request.audio_types for request in visit.recordings] == [("phrase",), ("vowel_a",)]
    assert "skipped 1 rows" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["a.wav,s,03/04/2026,,,"], "row 2.*--date-order"),
        (["a.wav,s,2026-03-04,,,", "b.wav,s,,,,"], "only some rows of speaker s"),
        (["a.wav,007,,,,", "b.wav,7,,,,"], "'007' and '7' may be one person"),
        (["a.wav,,,,,"], "row 2: the speaker is empty"),
        (["a.wav,s,,cough,,"], "unknown audio_type 'cough'"),
        (["a.wav,s,,phrase,2,"], "both start and end"),
        (["a.wav,s,,phrase,2,1"], "end is not after the start"),
        ([], "no recordings"),
    ],
)
def test_an_invalid_table_names_the_cause(tmp_path, rows, message):
    with pytest.raises(AvddError, match=message):
        read_table(tmp_path, "path,speaker,date,audio_type,start,end", *rows)


def test_an_unrecognised_visit_column_is_not_ignored(tmp_path):
    assert read_table(tmp_path, "path,speaker,Date of birth", "a.wav,s,1970-01-01")
    with pytest.raises(AvddError, match=r"(?i)'day of recording' tells visits apart"):
        read_table(tmp_path, "path,speaker,Day of recording", "a.wav,s,2026-01-01")


@given(st.lists(st.text("a/\\._ é", min_size=1, max_size=300), unique=True))
def test_page_names_are_distinct_and_stay_in_the_directory(speakers):
    names = [get_page_name(speaker) for speaker in speakers]
    assert len(set(names)) == len(names)
    assert not any("/" in n or n.startswith(".") or len(n.encode()) > 200 for n in names)
