"""The geometry of the page's gauges and trend charts, in percent of their width and height."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from avdd.clinic.assessment.definitions import MeasureDefinition
from avdd.clinic.assessment.records import Visit

_TREND_X_RANGE = (16, 84)
_TREND_Y_RANGE = (78, 20)
_MIN_LABEL_DISTANCE = 31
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
    """A visit in a trend chart; its labels are empty where they would overlap others."""

    x: float
    y: float
    value_label: str
    visit_label: str


@dataclass(frozen=True)
class Trend:
    """A measure over time, and the band around its baseline that measurement error explains."""

    points: list[TrendPoint]
    band_top: float
    band_bottom: float


def map_to_percent(
    value: float, domain: tuple[float, float], output: tuple[float, float] = (0, 100)
) -> float:
    """Map value linearly from domain to output, clipping it to domain."""
    fraction = min(max((value - domain[0]) / (domain[1] - domain[0] or 1), 0), 1)
    return round(output[0] + fraction * (output[1] - output[0]), 2)


def build_gauge(definition: MeasureDefinition, value: float, lower: float, upper: float) -> Gauge:
    """Place value and the interval from lower to upper on the scale of definition."""
    return Gauge(*(map_to_percent(number, definition.scale) for number in (value, lower, upper)))


def compute_visit_positions(visits: Sequence[Visit]) -> list[float]:
    """Return the x of two or more visits: by date if each has its own, and evenly otherwise."""
    times = list(range(len(visits)))
    if len({visit.date for visit in visits} - {""}) == len(visits):
        times = [date.fromisoformat(visit.date).toordinal() for visit in visits]
    return [map_to_percent(time, (times[0], times[-1]), _TREND_X_RANGE) for time in times]


def build_trend(definition: MeasureDefinition, series: Sequence[tuple[float, str, float]]) -> Trend:
    """Lay out a series of at least two (x, visit label, value), of which the first is baseline."""
    values = [value for _, _, value in series]
    lowest, highest = definition.get_error_limits(values[0])
    domain = (min(lowest, *values), max(highest, *values))
    # An error that is a factor has a symmetric band on a logarithmic axis.
    transform = math.log if definition.is_ratio and domain[0] > 0 else float

    def get_y(value: float) -> float:
        scale = (transform(domain[0]), transform(domain[1]))
        return map_to_percent(transform(value), scale, _TREND_Y_RANGE)

    last_x = series[-1][0]
    points = []
    labelled_x = -_MIN_LABEL_DISTANCE * 1.0
    for x, visit_label, value in series:
        is_labelled = x == last_x or min(x - labelled_x, last_x - x) >= _MIN_LABEL_DISTANCE
        labelled_x = x if is_labelled else labelled_x
        labels = (definition.format_value(value), visit_label) if is_labelled else ("", "")
        points.append(TrendPoint(x, get_y(value), *labels))
    return Trend(points, get_y(highest), get_y(lowest))


def compute_time_ticks(start: float, end: float) -> list[tuple[float, str]]:
    """Return the (x, label) of round times from start to end seconds, clear of the right edge."""
    step = next(step for step in _TICK_STEPS_SECONDS if (end - start) / step <= _MAX_TICK_COUNT)
    times = (index * step for index in itertools.count(int(-(-start // step))))
    visible = itertools.takewhile(lambda time: time < end - 0.06 * (end - start), times)
    return [(map_to_percent(time, (start, end)), f"{time:g} s") for time in visible]
