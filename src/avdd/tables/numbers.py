"""Numbers with either decimal mark. A separator that could group thousands is never guessed."""

import math
import re
from collections.abc import Iterable

# `1,200` and `1.200`: the separator is a decimal mark in one locale, and groups digits in another.
_AMBIGUOUS_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUP_SEPARATORS = "'\u2019 \xa0\u202f"
_NUMBER_PATTERNS = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{separator}{_GROUP_SEPARATORS}]\d{{3}})+)(?:[{mark}]\d*)?"
        rf"|[{mark}]\d+)(?:e[+-]?\d{{1,3}})?"
    )
    for mark, separator in (".,", ",.")
}


def infer_decimal_mark(column: Iterable[str]) -> str | None:
    """Return the decimal mark of the numbers in `column`, or None if they do not determine one.

    Without evidence it is a point, unless a comma occurs, or `1.200` occurs beside an integer:
    no format with a decimal point writes both.
    """
    texts = {_normalize_number(text) for text in column}
    proven_marks = {marks[0] for text in texts if len(marks := _find_valid_marks(text)) == 1}
    if proven_marks:
        return proven_marks.pop() if len(proven_marks) == 1 else None
    ambiguous_texts = [text for text in texts if _AMBIGUOUS_NUMBER.fullmatch(text)]
    has_integer = any(re.fullmatch(r"[+-]?[1-9]\d*", text) for text in texts)
    if any("," in text or (has_integer and text.endswith("0")) for text in ambiguous_texts):
        return None
    return "."


def convert_number(text: str, decimal_mark: str | None) -> float:
    """Return the finite number in `text`. `decimal_mark` decides only `1,200` and `1.200`.

    Raises:
        ValueError: If `text` is no finite number, or is ambiguous and `decimal_mark` is None.
    """
    number = _normalize_number(text)
    valid_marks = _find_valid_marks(number)
    if not valid_marks:
        raise ValueError(f"'{text}' is not a number")
    if _AMBIGUOUS_NUMBER.fullmatch(number):
        if decimal_mark is None:
            grouped, decimal = re.sub("[.,]", "", number), number.replace(",", ".")
            raise ValueError(
                f"'{text}' could be {grouped} or {float(decimal):g}, and the other values in its "
                f"column do not show which. Write {grouped} or {decimal}0"
            )
        valid_marks = [decimal_mark]
    value = float(re.sub(rf"[^\de+\-{valid_marks[0]}]", "", number).replace(",", "."))
    if not math.isfinite(value):
        raise ValueError(f"'{text}' is not a finite number")
    return value


def _normalize_number(text: str) -> str:
    return text.lower().replace("−", "-")


def _find_valid_marks(number: str) -> list[str]:
    return [mark for mark, pattern in _NUMBER_PATTERNS.items() if pattern.fullmatch(number)]
