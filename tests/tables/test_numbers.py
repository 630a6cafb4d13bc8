import pytest
from hypothesis import given
from hypothesis import strategies as st

from avdd.tables.numbers import convert_number, infer_decimal_mark

# The thousands separator and the decimal mark of each locale.
LOCALES = [("", "."), ("", ","), (",", "."), (".", ","), ("\u202f", ","), ("'", ".")]


@given(
    st.lists(st.integers(-(10**7), 10**7), min_size=1, max_size=4),
    st.integers(0, 4),
    st.sampled_from(LOCALES),
)
def test_a_column_with_a_leading_fraction_round_trips(integers, digits, locale):
    values = [0.25, *(integer / 10**digits for integer in integers)]
    marks = str.maketrans(dict(zip(",.", locale, strict=True)))
    cells = [
        f"{value:,.{digits if index else 2}f}".translate(marks)
        for index, value in enumerate(values)
    ]
    decimal_mark = infer_decimal_mark(cells)
    assert [convert_number(cell, decimal_mark) for cell in cells] == values


@given(st.lists(st.floats(-1e300, 1e300), min_size=1, max_size=4))
def test_python_floats_round_trip(values):
    decimal_mark = infer_decimal_mark(map(repr, values))
    assert [convert_number(repr(value), decimal_mark) for value in values] == values


def test_contradictory_marks_decide_nothing():
    assert infer_decimal_mark(["1,5", "1.5", "1,200"]) is None


@pytest.mark.parametrize("text", ["1,2,3", "1.200,5.1", "12 5", "inf", "1e999", "1_000"])
def test_malformed_numbers_are_refused(text):
    with pytest.raises(ValueError, match=text):
        convert_number(text, ".")
