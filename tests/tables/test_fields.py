import math
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from avdd.tables.fields import (
    infer_date_order,
    parse_age,
    parse_date,
    parse_gender,
    parse_label,
    parse_seconds,
)

past_dates = st.dates(date(1950, 1, 1), date(2025, 12, 31))


@given(past_dates)
def test_date_formats_parse_to_the_same_date(day):
    for date_format in (
        *("%Y-%m-%d", "%d.%m.%Y", "%d %b %Y", "%Y/%m/%d", "%Y-%m-%d 00:00:00", "%d.%m.%y"),
        *("%d-%b-%y", "%d%b%Y", "%Y%m%d", "%Y-%m-%dT10:11:12Z", "%B %d, %Y 10:11"),
    ):
        assert parse_date(day.strftime(date_format), None, "2030-01-01") == day.isoformat()
    for date_format in ("%m/%d/%Y", "%a %m/%d/%y 10:11", "%Y-%m-%d"):
        assert parse_date(day.strftime(date_format), "month_first", "2030-01-01") == day.isoformat()


def test_a_two_digit_year_is_in_the_past():
    next_year = date.today().year + 1
    assert parse_date(f"05.03.{next_year % 100:02}") == f"{next_year - 100}-03-05"
    assert parse_date("05.03.20", latest_date="1998-01-01") == "1920-03-05"


@pytest.mark.parametrize(
    ("text", "order"),
    [
        ("13/01/2020", "month_first"),
        ("01/13/2020", "day_first"),
        ("01.13.2020", None),
        ("2020/13/01", None),
        ("010220", None),
    ],
)
def test_day_and_month_are_never_swapped_to_fit(text, order):
    with pytest.raises(ValueError, match=text):
        parse_date(text, order)


def test_a_date_with_ambiguous_order_is_refused():
    assert infer_date_order(["01/02/2024", "25/02/2024"]) == "day_first"
    for column in (["01/02/2024"], ["13/02/2024", "02/13/2024"]):
        with pytest.raises(ValueError, match="day or the month"):
            parse_date("01/02/2024", infer_date_order(column))


@pytest.mark.parametrize(
    ("expected", "texts"),
    [
        (90, ["90+", ">89", "> 89 years", ">=90", "≥90", "90 or older", "90 and above"]),
        (45, ["045Y", "45 years old", "45,0", "40-50", "40 to 50 years"]),
        (1.5, ["18 months", "018M"]),
        (math.nan, ["999", "-99", ".", "Not reported", "<18"]),
    ],
)
def test_registry_ages_are_read(expected, texts):
    assert [parse_age(text) for text in texts] == pytest.approx(
        [expected] * len(texts), nan_ok=True
    )


def test_registry_codes_are_read():
    codes = {"1": "male", "0": "female"}
    texts = ["1.0", "0,0", "2 - Female", "Prefer not to say", "UNK"]
    assert [parse_gender(text, codes) for text in texts] == ["male", "female", "female", "", ""]
    assert parse_label("1", {"1.0": "healthy"}) == "healthy"
    assert parse_date("2150-03-05") == "2150-03-05"
    assert parse_date("NaT") == parse_date("0000-00-00") == ""


@pytest.mark.parametrize("text", ["0 days 00:01:02.500000", "1:02,5", "62.5 s", "62500ms"])
def test_times_are_read(text):
    assert parse_seconds(text) == 62.5


@given(st.text("0129./-: ,+>ymeT", max_size=12))
def test_any_cell_gives_a_value_or_an_error_that_quotes_it(text):
    for parse in (parse_age, parse_seconds, parse_date):
        try:
            parse(text)
        except ValueError as error:
            assert text.lower() in str(error).lower()
