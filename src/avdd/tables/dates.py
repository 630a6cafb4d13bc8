"""Dates as people and registries write them. No day and month are ever swapped to make one fit."""

import re
from collections.abc import Iterable
from datetime import date, datetime, timedelta

from dateutil import parser

from avdd.tables.rows import AmbiguousCellError, DateOrder

_YEAR_FIRST = re.compile(r"(\d{4})[./ -] ?(\d{1,2})[./ -] ?(\d{1,2})(?!\d)")
_YEAR_LAST = re.compile(r"(?<![\d./:-])(\d{1,2})([./ -]) ?(\d{1,2})[./ -] ?(\d{4}|\d{2})(?![\d:])")
_EXCEL_EPOCH = date(1899, 12, 30)
# De-identified registries shift their dates by up to two centuries.
_YEARS = range(1880, 2301)


class _PastYears(parser.parserinfo):
    """Reads a two-digit year as the last such year up to `latest_year`."""

    def __init__(self, latest_year: int) -> None:
        super().__init__()
        self.latest_year = latest_year

    def convertyear(self, year: int, century_specified: bool = False) -> int:
        if year >= 100 or century_specified:
            return year
        return self.latest_year - (self.latest_year - year) % 100


def infer_date_order(column: Iterable[str]) -> DateOrder | None:
    """Return `day_first` or `month_first` if the dates in `column` prove one order, else None."""
    matches = [match for text in set(column) if (match := _match_year_last(text))]
    is_day_first = any(int(match[1]) > 12 for match in matches)
    is_month_first = any(int(match[3]) > 12 for match in matches)
    if is_day_first == is_month_first:
        return None
    return "day_first" if is_day_first else "month_first"


def _match_year_last(text: str) -> re.Match[str] | None:
    return None if _YEAR_FIRST.search(text) else _YEAR_LAST.search(text)


def convert_date(text: str, date_order: str | None, latest_year: int) -> date:
    """Return the date in `text`; a month or a year alone stands for its first day.

    Raises:
        ValueError: If `text` is no date, or its order is ambiguous or contradicts `date_order`.
    """
    years = _PastYears(latest_year)
    if match := _match_year_last(text):
        parsed = _convert_year_last(match, date_order, years.convertyear(int(match[4])))
    else:
        parsed = _convert_unambiguous(text, years)
    if parsed is None or parsed.year not in _YEARS:
        raise ValueError(f"'{text}' is not a date. Write it as 2024-12-31")
    return parsed


def _convert_year_last(match: re.Match[str], date_order: str | None, year: int) -> date | None:
    day, month = int(match[1]), int(match[3])
    if date_order is None and match[2] != "." and day != month:
        raise AmbiguousCellError(
            f"the date '{match.string}' could start with the day or the month, and the other "
            "dates show no single order. Write dates as 2024-12-31",
            "date_order",
            "to day_first or month_first",
        )
    if date_order == "month_first":
        day, month = month, day
    if month > 12:
        raise ValueError(
            f"the date '{match.string}' has no month {month}, read as "
            f"{date_order or 'day_first'}. Write all dates in one order"
        )
    try:
        return date(year, month, day)
    except ValueError:
        return None


def _convert_unambiguous(text: str, years: _PastYears) -> date | None:
    try:
        if match := _YEAR_FIRST.search(text):
            return date(*map(int, match.groups()))
        serial = re.fullmatch(r"(?!9999)(\d{4,5})([.,]\d+)?", text)
        if serial and int(serial[1]) >= _YEARS.stop:
            return _EXCEL_EPOCH + timedelta(days=int(serial[1]))
        if match := re.fullmatch(r"(\d{4})(\d\d)(\d\d)(\.0|T?\d{4}.*)?", text):
            return date(*map(int, match.groups()[:3]))
        text = text.removesuffix(".0")
        if text.isdecimal() and len(text) != 4:
            return None
        return parser.parse(text, years, default=datetime(1, 1, 1), ignoretz=True).date()
    except ValueError, OverflowError:
        return None
