import math

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from avdd.core.errors import AvddError
from avdd.tables.recordings import TableSchema, read_recordings_table
from avdd.tables.rows import TableOptions

UNLABELLED = TableSchema(required=())


def read_lines(directory, *lines, schema=UNLABELLED, options=None):
    (directory / "t.csv").write_text("\n".join(lines))
    return read_recordings_table(directory / "t.csv", schema, options)


def get_time_ranges(table):
    assert not table.problems
    return [tuple(None if math.isnan(t) else t for t in (r.start, r.end)) for r in table.rows]


@given(
    st.integers(1, 2 * 86_400_000),
    st.sampled_from([str, pd.Timedelta.isoformat, lambda time: str(time.to_pytimedelta())]),
)
def test_durations_of_pandas_round_trip(tmp_path, milliseconds, format_time):
    start, end = (format_time(pd.Timedelta(milliseconds=milliseconds * n)) for n in (1, 2))
    table = read_lines(tmp_path, "path;speaker;start;end", f"a.wav;s;{start};{end}")
    assert get_time_ranges(table) == [pytest.approx((milliseconds / 1000, milliseconds / 500))]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["0 days,", "0 days,"], [(None, None), (None, None)]),
        (["0 days 00:00:01.5,NaT", "0 days,0 days 00:00:02"], [(1.5, None), (0, 2)]),
        (["0 days 00:00:00,", "0 days 00:00:01,0 days 00:00:02"], [(None, None), (1, 2)]),
        (["0,-1", "0.00,-1.00"], [(None, None), (None, None)]),
        (["1e-05,5.", ".5,-1"], [(1e-5, 5), (0.5, None)]),
        (['"1,200","1,210.5"', "0,1"], [(1200, 1210.5), (0, 1)]),
        (['"1,200","2,500"', "0,1"], [(1.2, 2.5), (0, 1)]),
    ],
)
def test_audformat_and_kaldi_times_are_read(tmp_path, cells, expected):
    lines = [f"{index}.wav,s,{times}" for index, times in enumerate(cells)]
    assert get_time_ranges(read_lines(tmp_path, "file,speaker,start,end", *lines)) == expected


@pytest.mark.parametrize("times", ["-1,2", "0,-2", "0,-1 days +23:59:59"])
def test_other_negative_times_are_problems(tmp_path, times):
    [problem] = read_lines(tmp_path, "path,speaker,start,end", f"a.wav,s,{times}").problems
    assert "row 2: the time '-" in problem


def test_problems_suggest_only_the_options_of_the_caller(tmp_path):
    lines = [
        "path,speaker,label,date,sex",
        "a,7,0,01/02/2020,f",
        "b,8,n,,f",
        "c,08,n,,f",
        "d,8,n,,m",
    ]
    options = TableOptions(setting_names={"date_order": "--date-order"})
    problems = read_lines(tmp_path, *lines, options=options).problems
    assert len(problems) == 4
    assert ["set " in problem for problem in problems] == [False, True, False, False]
    assert "set --date-order to day_first" in problems[1]
    with pytest.raises(AvddError, match=r"Rename your columns\.$"):
        read_lines(tmp_path, "path,name", "a,b")


def test_a_schema_selects_and_adds_columns(tmp_path):
    schema = TableSchema(
        fields=["visit", "audio_type"],
        required=(),
        number_columns=["pitch_floor", "absent"],
        extra_parsers={"text": str.upper},
        default_audio_type="session",
        has_unique_recordings=False,
        keeps_other_columns=True,
    )
    header = "path,speaker,Label,visit,audio type,Pitch floor,text"
    table = read_lines(tmp_path, header, "a,s,?,Pre,,75,x", "a,S,?,Post,a,80,y", schema=schema)
    assert (table.problems, table.unused_headings) == ([], ["label"])
    assert table.rows[0].other_cells == {"Label": "?"}
    assert [(r.speaker, r.visit_name, r.audio_type, r.extra_values) for r in table.rows] == [
        ("S", "Pre", "session", {"pitch_floor": 75, "text": "X"}),
        ("S", "Post", "vowel_a", {"pitch_floor": 80, "text": "Y"}),
    ]
