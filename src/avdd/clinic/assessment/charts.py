"""The geometry of the page's gauges and trend charts, in percent of their width and height."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date

from avdd.clinic.assessment.results import Visit

_TREND_X_RANGE = (17, 83)
_TREND_Y_RANGE = (76, 22)
# The widths of the labels of a value and of a visit.
_VALUE_LABEL_WIDTH, _VISIT_LABEL_WIDTH = 15, 30
_TICK_STEPS_SECONDS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 60, 120)
_MAX_TICK_COUNT = 8


@dataclass(frozen=True)
class Gauge:
    """A marker on a horizontal scale, and the interval that is shaded behind it."""

    position: float
    shade_start: float
    shade_end: float


@dataclass(frozen=True)
class TrendPoint:
    """A visit in a trend chart.

    Attributes:
        y: None if the visit has no value.
        value_label: Empty, like `visit_label`, where it would overlap another.
        is_comparable: False if it cannot be compared with the baseline.
    """

    x: float
    y: float | None
    value_label: str
    visit_label: str
    is_comparable: bool


@dataclass(frozen=True)
class Trend:
    """A series over time, and the top and bottom of the band of measurement error, if any."""

    points: list[TrendPoint]
    band: tuple[float, float] | None


def map_to_percent(
    value: float, domain: tuple[float, float], output: tuple[float, float] = (0, 100)
) -> float:
    """Map `value` linearly from `domain` to `output`, clipping it to `domain`."""
    width = domain[1] - domain[0]
    fraction = min(max((value - domain[0]) / width, 0), 1) if width else 0.5
    return round(output[0] + fraction * (output[1] - output[0]), 2)


def build_gauge(
    scale: tuple[float, float], value: float, lower: float | None, upper: float | None
) -> Gauge:
    """Place `value` and the interval from `lower` to `upper` on `scale`; None is its end."""
    numbers = value, scale[0] if lower is None else lower, scale[1] if upper is None else upper
    return Gauge(*(map_to_percent(number, scale) for number in numbers))


def build_trend(
    visits: Sequence[Visit],
    values: Sequence[float | None],
    format_value: Callable[[float], str],
    error_limits: tuple[float, float] | None = None,
    is_logarithmic: bool = False,
    incomparable_indices: Sequence[int] = (),
) -> Trend:
    """Lay out the `values` of two or more `visits`, of which at least one is not None."""
    numbers = [*(value for value in values if value is not None), *(error_limits or ())]
    # An error that is a factor has a symmetric band on a logarithmic axis.
    transform = math.log if is_logarithmic and min(numbers) > 0 else float
    domain = transform(min(numbers)), transform(max(numbers))

    def get_y(value: float) -> float:
        return map_to_percent(transform(value), domain, _TREND_Y_RANGE)

    positions, labels = _lay_out_visits(visits)
    has_value_label = _select_labels(positions, _VALUE_LABEL_WIDTH)
    has_visit_label = _select_labels(positions, _VISIT_LABEL_WIDTH)
    points = []
    for index, (x, label, value) in enumerate(zip(positions, labels, values, strict=True)):
        y, text = (None, "no value") if value is None else (get_y(value), format_value(value))
        shown_labels = text * has_value_label[index], label * has_visit_label[index]
        points.append(TrendPoint(x, y, *shown_labels, index not in incomparable_indices))
    return Trend(points, error_limits and (get_y(error_limits[1]), get_y(error_limits[0])))


def compute_time_ticks(start: float, end: float) -> list[tuple[float, str]]:
    """Return the (x, label) of round times from `start` to `end` seconds, clear of the edge."""
    step = next(step for step in _TICK_STEPS_SECONDS if (end - start) / step <= _MAX_TICK_COUNT)
    times = (index * step for index in itertools.count(math.ceil(start / step)))
    visible = itertools.takewhile(lambda time: time < end - 0.06 * (end - start), times)
    return [(map_to_percent(time, (start, end)), f"{time:g} s") for time in visible]


def _select_labels(positions: Sequence[float], width: float) -> list[bool]:
    """Return which of `positions` get a label, so that none overlap and the last has one."""
    has_label, labeled_x = [], -math.inf
    for x in positions[:-1]:
        has_label.append(min(x - labeled_x, positions[-1] - x) >= width)
        labeled_x = x if has_label[-1] else labeled_x
    return [*has_label, True]


def _lay_out_visits(visits: Sequence[Visit]) -> tuple[list[float], list[str]]:
    """Return the x and the label of each visit: by date if each has its own, or else evenly."""
    if len({visit.date for visit in visits} - {""}) == len(visits):
        times = [date.fromisoformat(visit.date).toordinal() for visit in visits]
        labels = [visit.date for visit in visits]
    else:
        times = list(range(len(visits)))
        labels = [visit.name or visit.date or f"Visit {n}" for n, visit in enumerate(visits, 1)]
    return [map_to_percent(time, (times[0], times[-1]), _TREND_X_RANGE) for time in times], labels
