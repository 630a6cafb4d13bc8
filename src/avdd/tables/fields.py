"""Parsers of table cells. Each raises ValueError, naming the fix, if a cell is ambiguous."""

import math
import re
import unicodedata
from collections.abc import Mapping
from datetime import date

from avdd.core.constants import HEALTHY, PATHOLOGICAL
from avdd.tables.dates import convert_date
from avdd.tables.dates import infer_date_order as infer_date_order
from avdd.tables.numbers import convert_number
from avdd.tables.rows import AmbiguousCellError
from avdd.tables.spreadsheet import normalize_text

# The word in the column `end` that stands for the end of the file.
END_OF_FILE = "end"


def _index_synonyms(**values: str) -> dict[str, str]:
    return {word: value for value, words in values.items() for word in words.split("|")}


# 0, 1, yes and no are left out on purpose: which class they mean is for the config to say.
_LABELS = _index_synonyms(
    healthy="healthy|health|h|normal|norm|n|control|controls|healthy control|hc|normophonic|"
    "gesund|sano|sana|sain|saine|saudável",
    pathological="pathological|pathologic|pathology|path|patho|p|patient|patients|disordered|"
    "disorder|dysphonic|dysphonia|abnormal|sick|unhealthy|pathologisch|krank|patológico|"
    "patológica|pathologique|patologico",
)
_GENDERS = _index_synonyms(
    male="m|male|man|men|männlich|mann|masculino|masculin|homme|hombre",
    female="f|w|female|woman|women|weiblich|frau|femenino|feminino|féminin|femme|mujer",
    unknown="d|x|u|o|diverse|divers|other|non binary|nonbinary|intersex|indeterminate",
)
_AUDIO_TYPES = _index_synonyms(
    vowel_a="a|a n|sustained a|sustained vowel a",
    vowel_i="i|i n|sustained i|sustained vowel i",
    vowel_u="u|u n|sustained u|sustained vowel u",
    phrase="phrases|sentence|sentences",
)
_SPLITS = _index_synonyms(
    train="train|training",
    validation="validation|valid|val|dev|devel|development",
    test="test|testing",
)
_BLANK = {
    *("", "na", "n a", "nan", "nat", "null", "none", "unknown", "unk", "missing", "unspecified"),
    *("not known", "not given", "not reported", "not recorded", "not stated", "not specified"),
    *("not available", "not applicable", "declined", "refused", "withheld", "redacted"),
    *("prefer not to say", "prefer not to answer", "unbekannt", "k a"),
}
_NUMBER = r"(?:\d+|\d*[.,]\d+)(?:e[+-]?\d{1,2})?"
_CLOCK = r"(?:\d+:){1,2}\d+(?:[.,]\d+)?"
_CLOCK_TIME = re.compile(rf"({_CLOCK}) *(?:s|secs?|seconds?)?")
_TIMEDELTA = re.compile(rf"(\d+) days?(?:,? \+?({_CLOCK}))?")
_ISO_DURATION = re.compile(r"p(?:(\d+)d)?t(?=.)(?:(\d+)h)?(?:(\d+)m)?(?:(\d+(?:[.,]\d+)?)s)?")
_MAX_AGE = 120
_MISSING_AGE_CODE = re.compile(r"(-1|-9|-99|-?999|9999)([.,]0+)?")
_YEAR_UNIT = r"(?:y|yo|yrs?|years?(?: old)?|j|jahre?)"
_YEARS_PER_UNIT = {f"{_YEAR_UNIT}?": 1, "m|mos?|months?": 1 / 12, "w|weeks?": 7 / 365.25}


def is_blank(text: str) -> bool:
    """Return whether `text` is empty, or a usual way to write a missing value."""
    return normalize_text(text) in _BLANK


def parse_label(text: str, user_values: Mapping[str, str]) -> str:
    """Return `healthy` or `pathological`; `user_values` gives the meaning of the user's codes."""
    value = _get_user_value(text, user_values) or _find_synonym(text, _LABELS)
    if value is None:
        raise AmbiguousCellError(
            f"unknown label '{text}'. Write {HEALTHY} or {PATHOLOGICAL}",
            "values",
            "to its meaning, such as {label: {0: healthy}}",
        )
    return value


def parse_gender(text: str, user_values: Mapping[str, str]) -> str:
    """Return `male`, `female` or an empty string; `user_values` gives the user's codes."""
    value = _get_user_value(text, user_values) or (
        "unknown" if is_blank(text) else _find_synonym(text, _GENDERS)
    )
    if value is None:
        raise AmbiguousCellError(
            f"unknown sex '{text}'. Write male or female",
            "values",
            "to its meaning, such as {gender: {1: male}}",
        )
    return "" if value == "unknown" else value


def parse_audio_type(text: str, user_values: Mapping[str, str]) -> str:
    """Return the name of the audio type, which is a valid path component."""
    ascii_text = (
        unicodedata.normalize("NFKD", normalize_text(text)).encode("ascii", "ignore").decode()
    )
    name = (
        _get_user_value(text, user_values)
        or _AUDIO_TYPES.get(ascii_text)
        or "_".join(re.findall(r"[a-z0-9]+", ascii_text))
    )
    if not name or name == "combined" or len(name) > 60:
        raise AmbiguousCellError(
            f"'{text}' cannot name an audio type. Write one such as vowel_a or phrase",
            "values",
            "to its name, such as {audio_type: {1: vowel_a}}",
        )
    return name


def parse_split(text: str) -> str:
    """Return `train`, `validation` or `test`."""
    if (split := _SPLITS.get(normalize_text(text))) is None:
        raise ValueError(f"unknown split '{text}'. Write train, validation or test")
    return split


def parse_category(text: str) -> str:
    """Return a diagnosis, site or device with plain spaces and apostrophes; empty if missing."""
    return "" if is_blank(text) else " ".join(text.replace("\u2019", "'").split())


def parse_age(text: str) -> float:
    """Return the age in years, or NaN if missing.

    An age capped for privacy (`90+`, `>89`) is its lower bound, and a range is its midpoint.
    """
    text = text.lower().replace("−", "-")
    if is_blank(text) or _MISSING_AGE_CODE.fullmatch(text):
        return math.nan
    if match := re.fullmatch(rf"(?:< ?=?|≤|under) *(\d+) *{_YEAR_UNIT}?", text):
        return 0.5 if match[1] == "1" else math.nan
    years = _convert_age(text)
    if years is None or years > _MAX_AGE:
        raise ValueError(f"the age '{text}' is not a number of years from 0 to {_MAX_AGE}")
    return years


def _convert_age(text: str) -> float | None:
    for unit, factor in _YEARS_PER_UNIT.items():
        if match := re.fullmatch(rf"({_NUMBER}) *(?:{unit})", text):
            return float(match[1].replace(",", ".")) * factor
    text = re.sub(rf"(?<=[\d+]) *{_YEAR_UNIT}\b", "", text)
    if match := re.fullmatch(r"(?:>|over|above) *(\d+)", text):
        return int(match[1]) + 1
    if match := re.fullmatch(
        r"(?:>=|≥) *(\d+)|(\d+) *(?:\+|(?:or|and) (?:older|over|above))", text
    ):
        return int(match[1] or match[2])
    if (match := re.fullmatch(r"(\d+) *(?:-|–|to) *(\d+)", text)) and int(match[1]) < int(match[2]):
        return (int(match[1]) + int(match[2])) / 2
    return None


def parse_number(text: str, column: str, decimal_mark: str | None = None) -> float:
    """Return the number in `text`, or NaN if blank. `decimal_mark` is that of its `column`."""
    if is_blank(text):
        return math.nan
    try:
        return convert_number(text, decimal_mark)
    except ValueError as error:
        raise ValueError(f"the {column} {error}; leave the cell empty if unknown") from None


def parse_seconds(text: str, decimal_mark: str | None = None) -> float:
    """Return the seconds in `12,5 s`, `0:01:12.5`, `0 days 00:01:12` or `PT72S`; NaN if blank.

    `decimal_mark` is that of the column. If it is None, `1,200` and `1.200` have milliseconds.
    """
    if is_blank(text):
        return math.nan
    time = text.lower()
    try:
        if match := _ISO_DURATION.fullmatch(time):
            days, *parts = (part or "0" for part in match.groups())
        elif match := _TIMEDELTA.fullmatch(time):
            days, parts = match[1], (match[2] or "0").split(":")
        elif match := _CLOCK_TIME.fullmatch(time):
            days, parts = "0", match[1].split(":")
        else:
            number = re.sub(r" *(s|secs?|seconds?|ms)$", "", time)
            value = convert_number(number, decimal_mark or ("," if "," in number else "."))
            if value < 0:
                raise ValueError("negative time")
            return abs(value) / 1000 if time.endswith("ms") else abs(value)
    except ValueError:
        raise ValueError(
            f"the time '{text}' is neither seconds nor hours:minutes:seconds"
        ) from None
    values = [float(part.replace(",", ".")) for part in reversed(parts)]
    return int(days) * 86_400 + sum(value * 60**power for power, value in enumerate(values))


def parse_end_seconds(text: str, decimal_mark: str | None = None) -> float:
    """Return `parse_seconds(text)`, or infinity for `end` and for Kaldi's `-1`."""
    if re.fullmatch(rf"{END_OF_FILE}|[-−]1([.,]0*)?(e\+?0+)?", text.lower()):
        return math.inf
    return parse_seconds(text, decimal_mark)


def is_timedelta(text: str) -> bool:
    """Return whether `text` is a duration as pandas writes it, such as `0 days 00:00:01.5`."""
    return bool(_TIMEDELTA.fullmatch(text.lower()) or _ISO_DURATION.fullmatch(text.lower()))


def parse_date(text: str, date_order: str | None = None, latest_date: str = "") -> str:
    """Return the date in `text` as YYYY-MM-DD, or an empty string if it is missing.

    Args:
        text: The cell.
        date_order: `day_first` or `month_first`, for dates that end with the year.
        latest_date: A two-digit year is not after this ISO date's. The default is today.
    """
    if is_blank(text) or text.startswith("0000-00-00"):
        return ""
    latest_year = int(latest_date[:4] or date.today().year)
    return convert_date(text, date_order, latest_year).isoformat()


def _find_synonym(text: str, synonyms: Mapping[str, str]) -> str | None:
    """Registries write a code before its meaning, as in `2 - Female`."""
    return None if "?" in text else synonyms.get(re.sub(r"^\d ", "", normalize_text(text)))


def _get_user_value(text: str, user_values: Mapping[str, str]) -> str | None:
    values = {_normalize_code(code): value for code, value in user_values.items()}
    code = _normalize_code(text)
    # YAML reads an unquoted yes or no as true or false.
    return values.get(code) or values.get({"yes": "true", "no": "false"}.get(code, code))


def _normalize_code(code: str) -> str:
    """pandas writes the code 1 as 1.0. Punctuation stays, since + and - can be codes."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", code.casefold())
