"""The order of a speaker's visits, as far as their dates, times and names make it certain."""

import graphlib
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Protocol

_DAYS_PER_UNIT = {
    "hours?|hrs?|h": 1 / 24,
    "days?|d": 1,
    "weeks?|wks?|w": 7,
    "months?|mos?|mths?|m": 30.44,
    "years?|yrs?|y": 365.25,
}
_NUMBER = r"\d+(?:[.,]\d+)?"
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth")
_BEFORE = r"pre(?:op\w*|treatment|therapy|surgery|test|tx)?|before"
# The phases of a treatment, earliest first. The treatment itself is at day 0.
_PHASES = (
    r"screening|enroll?ment",
    rf"{_BEFORE}|baseline|initial|intake",
    r"mid|during",
    r"post(?:op\w*|treatment|therapy|surgery|test|tx)?|after",
    r"follow ?up|fu|final",
)
_TREATMENT_PHASE = 2


class OrderedVisit(Protocol):
    """What the order of a visit depends on."""

    @property
    def date(self) -> str:
        """As YYYY-MM-DD, or empty."""

    @property
    def time(self) -> str:
        """As HH:MM, or empty."""

    @property
    def name(self) -> str:
        """Such as `pre` or `6 weeks`, or empty."""

    @property
    def earlier_names(self) -> Sequence[str]:
        """The names of the visits that a source with a reliable order listed before it."""


@dataclass(frozen=True)
class _ParsedName:
    """A visit's name: its days since the treatment, its phase, and its numbers in a template."""

    days: float | None
    phase: int | None
    template: str
    numbers: tuple[float, ...]


def sort_visits[Item: OrderedVisit](visits: Sequence[Item]) -> list[Item]:
    """Return `visits` oldest first. The result does not depend on their order in the argument."""
    visits = sorted(visits, key=lambda visit: (visit.date, visit.time, visit.name.casefold()))
    predecessors = {
        index: [i for i, other in enumerate(visits) if is_before(other, visit)]
        for index, visit in enumerate(visits)
    }
    try:
        return [visits[i] for i in graphlib.TopologicalSorter(predecessors).static_order()]
    except graphlib.CycleError:
        return visits


def find_unordered_pair[Item: OrderedVisit](visits: Sequence[Item]) -> tuple[Item, Item] | None:
    """Return two of `visits` whose order is not certain, if there are any."""
    ordered = sort_visits(visits)
    unknown = (pair for pair in itertools.pairwise(ordered) if not is_before(*pair))
    reversed_pairs = ((a, b) for a, b in itertools.combinations(ordered, 2) if is_before(b, a))
    return next(itertools.chain(unknown, reversed_pairs), None)


def is_before(first: OrderedVisit, second: OrderedVisit) -> bool:
    """Return whether `first` certainly precedes `second`."""
    if first.date != second.date and first.date and second.date:
        return first.date < second.date
    if first.date == second.date and first.time != second.time and first.time and second.time:
        return first.time < second.time
    if order := _compare_names(_parse_name(first.name), _parse_name(second.name)):
        return order < 0
    return first.name in second.earlier_names


def is_event_name(text: str) -> bool:
    """Return whether `text` is a name such as `post-op` or `week 6`, and no longer note."""
    name = _parse_name(text)
    return len(name.template.split()) <= 3 and (name.days, name.phase) != (None, None)


def _compare_names(first: _ParsedName, second: _ParsedName) -> float:
    """Return a negative number if `first` is earlier, a positive one if later, and else 0."""
    if first.days is not None and second.days is not None and first.days != second.days:
        return first.days - second.days
    if first.phase is not None and second.phase is not None and first.phase != second.phase:
        return first.phase - second.phase
    if first.template == second.template:
        differences = [a - b for a, b in zip(first.numbers, second.numbers, strict=True) if a != b]
        # Of several numbers, such as those of a date, it is unknown which is the most significant.
        return differences[0] if len(differences) == 1 else 0
    first_side, second_side = _get_side(first), _get_side(second)
    if first_side is not None and second_side is not None:
        return first_side - second_side
    return (second.template == "baseline" and any(first.numbers)) - (
        first.template == "baseline" and any(second.numbers)
    )


def _get_side(name: _ParsedName) -> int | None:
    """Return -1 for a visit up to the treatment, and 1 for one after it."""
    if name.days is not None:
        return 1 if name.days > 0 else -1
    if name.phase is None or name.phase == _TREATMENT_PHASE:
        return None
    return 1 if name.phase > _TREATMENT_PHASE else -1


@cache
def _parse_name(name: str) -> _ParsedName:
    text = re.sub(r"[_ (]+arm[_ ]\d+(:[^)]*)?\)?", "", name.casefold()).replace("−", "-")
    if re.search(r"(?<![a-z])d(ays?)?-\d", text):
        # `day-14` is two weeks before the treatment in some clinics, and after it in others.
        return _ParsedName(None, None, text, ())
    # Only a hyphen that follows no letter or digit, and precedes a digit, is a sign.
    text = re.sub(r"(?<=[^\W_])-|-(?!\d)|[_+#()]", " ", text)
    text = re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text)
    for number, ordinal in enumerate(_ORDINALS, 1):
        text = re.sub(rf"\b{ordinal}\b", str(number), text)
    text = " ".join(re.sub(rf"(-?{_NUMBER})", r" \1 ", text).split())
    phases = [index for index, words in enumerate(_PHASES) if re.search(rf"\b({words})\b", text)]
    numbers = tuple(float(n.replace(",", ".")) for n in re.findall(rf"-?{_NUMBER}", text))
    units = [days for unit, days in _DAYS_PER_UNIT.items() if re.search(rf"\b({unit})\b", text)]
    days = numbers[0] * units[0] if len(numbers) == len(units) == 1 else None
    if days is not None and re.search(rf"\b({_BEFORE})\b", text):
        days = -abs(days)
    template = re.sub(rf"-?{_NUMBER}", "#", text)
    return _ParsedName(days, phases[0] if len(phases) == 1 else None, template, numbers)
