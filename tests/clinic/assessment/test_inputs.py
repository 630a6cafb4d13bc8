from pathlib import PureWindowsPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from avdd.clinic.assessment.history import group_by_speaker
from avdd.clinic.assessment.inputs import VisitOptions, derive_speaker_names, read_visits
from avdd.clinic.assessment.updates import plan_updates
from avdd.core.errors import AvddError


def read_table(directory, *lines):
    """Return the table's visits, oldest first."""
    (directory / "visits.csv").write_text("\n".join(lines))
    records = read_visits([str(directory / "visits.csv")], VisitOptions())
    plan_updates(records, [], severity=False)
    return [record for group in group_by_speaker(records).values() for record in group]


def read_names(directory, names):
    records = read_table(directory, "path,speaker,visit", *(f"a.wav,s,{name}" for name in names))
    return [record.name for record in records]


def test_files_with_equal_stems_are_different_speakers():
    paths = ["x/ann/s.wav", "x/bob/s.wav", "x/cy.wav", "x/di.wav", "x/di.m4a", "x/./cy.wav"]
    speakers = [record.speaker for record in read_visits(paths, VisitOptions())]
    assert speakers == ["ann/s", "bob/s", "cy", "di.wav", "di.m4a"]


def test_files_may_lie_on_different_drives():
    paths = [PureWindowsPath(path) for path in ("C:/x/s.wav", "D:/x/s.wav", "D:/ann.wav")]
    assert list(derive_speaker_names(paths).values()) == ["C/x/s", "D/x/s", "ann"]


def test_a_speaker_makes_several_files_one_visit():
    (record,) = read_visits(["a.wav", "b.wav"], VisitOptions("ann", "2 March 2026", sex="F"))
    assert (len(record.requests), record.date, record.visit.sex) == (2, "2026-03-02", "female")


@given(st.permutations(["a.wav;P1;13.01.2026", "b.wav;p1 ;2026-02-01", "c.wav;P1;3 March 2026"]))
def test_visits_are_sorted_by_date_whatever_the_row_order(tmp_path, rows):
    records = read_table(tmp_path, "Title", "File;Speaker;Date", *rows)
    assert [record.date for record in records] == ["2026-01-13", "2026-02-01", "2026-03-03"]
    assert len({record.speaker for record in records}) == 1


@pytest.mark.parametrize(
    "expected",
    [
        ["week 2", "week 10"],
        ["1 week", "6 weeks", "3 months", "1 year"],
        ["day -14", "day -1", "day 0", "day 7"],
        ["2 weeks pre-op", "1 day pre-op", "1 week post-op"],
        ["screening", "Pre", "post", "follow-up 1", "follow-up 2"],
        ["baseline", "6wk", "3 mo"],
        ["baseline", "visit 2", "visit 10"],
        ["first visit", "2nd visit"],
        ["T0", "T1"],
        ["2", "10"],
        ["25/12/2025", "13/01/2026", "02/03/2026"],
    ],
)
def test_visit_names_give_the_order(tmp_path, expected):
    assert read_names(tmp_path, expected[::-1]) == expected
    assert read_names(tmp_path, expected[1:] + expected[:1]) == expected


@pytest.mark.parametrize(
    "names", [["alpha", "beta"], ["post", "3 months"], ["day-14", "day-1"], ["7 days", "1 week"]]
)
def test_an_uncertain_order_stops_the_run(tmp_path, names):
    with pytest.raises(AvddError, match="is not certain"):
        read_names(tmp_path, names)


def test_times_order_the_named_visits_of_one_day(tmp_path):
    rows = ["a.wav,s,2026-01-12 1:30 PM,alpha", "b.wav,s,2026-01-12 09:00,beta"]
    records = read_table(tmp_path, "path,speaker,date,visit", *rows)
    assert [record.name for record in records] == ["beta", "alpha"]


@pytest.mark.parametrize(
    ("heading", "first", "second"),
    [
        ("timestamp", "1767225600", "1769904000"),
        ("Recorded", "2026-01-12", "2026-03-02"),
        ("clock", "09:00", "15:30"),
        ("condition", "pre", "post"),
        ("Day of recording", "1", "2"),
        ("date", "2026-01-12 09:00", "2026-01-12 15:30"),
    ],
)
def test_rows_of_two_occasions_are_not_merged(tmp_path, heading, first, second):
    with pytest.raises(AvddError, match=f"would be one visit, but .*{first[-5:]}"):
        read_table(tmp_path, f"path,speaker,{heading}", f"a.wav,s,{first}", f"b.wav,s,{second}")


def test_other_columns_become_annotations(tmp_path):
    header = "path,speaker,VisitDate,DOB,VHI-10,duration,Notes"
    rows = ["a.wav,s,2026-01-12,2016-06-01,23,0:03,", "b.wav,s,2026-01-12,,23,0:20,after a cold"]
    (record,) = read_table(tmp_path, header, *rows)
    assert record.visit.age == 9
    assert record.visit.annotations == {
        "VHI-10": "23",
        "duration": "0:03; 0:20",
        "Notes": "after a cold",
    }


def test_a_redcap_export_has_a_visit_per_event(tmp_path):
    records = read_table(
        tmp_path,
        "record_id,redcap_event_name,redcap_repeat_instrument,sex,vhi,path,voice_complete",
        "17,consent_arm_1,,Female,,,",
        "17,therapy_arm_1,,,30,,",
        "17,therapy_arm_1,voice,,,a.wav,2",
        "17,discharge_arm_1,,,4,b.wav,2",
    )
    assert [(r.name, r.visit.sex, r.visit.annotations) for r in records] == [
        ("therapy_arm_1", "female", {"vhi": "30"}),
        ("discharge_arm_1", "female", {"vhi": "4"}),
    ]


def test_a_praat_table_gives_the_segment(tmp_path, capsys):
    header = "path,speaker,tmin,tier,text,tmax"
    (record,) = read_table(tmp_path, header, "a.wav,s,3.3,tasks,a,4.7", "a.wav,s,5,tasks,i,6")
    assert [(r.audio_type, r.start, r.end) for r in record.requests] == [("vowel_a", 3.3, 4.7)]
    assert "skipped 1 row " in capsys.readouterr().err


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["a.wav,s,03/04/2026,,,"], "row 2.*--date-order"),
        (["a.wav,s,2026-03-04,,,", "b.wav,s,,,,"], "only some rows of speaker s"),
        (["a.wav,007,,,,", "b.wav,7,,,,"], "may be one person: '007' and '7'"),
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
