"""The self-contained HTML page of one speaker."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path

import jinja2

from avdd.clinic.assessment import charts
from avdd.clinic.assessment.changes import Change
from avdd.clinic.assessment.definitions import MEASURE_DEFINITIONS, RATINGS, MeasureDefinition
from avdd.clinic.assessment.records import TASK_NAMES, VisitResult
from avdd.clinic.assessment.references import Reference, get_references
from avdd.clinic.assessment.spectrogram import MAX_FREQUENCY_HZ


@dataclass(frozen=True)
class _RatingRow:
    definition: MeasureDefinition
    value: float
    lower: float
    upper: float


@dataclass(frozen=True)
class _MeasureRow:
    definition: MeasureDefinition
    value: float | None
    reference: Reference | None
    gauge: charts.Gauge | None = None
    comparison: str = ""


def render_page(results: Sequence[VisitResult], changes: Sequence[Change], language: str) -> str:
    """Return the page of one speaker.

    Args:
        results: The speaker's visits, oldest first.
        changes: The result of `compute_changes` for them.
        language: Selects the reference ranges.
    """
    labels = [
        " ".join(filter(None, (result.visit.date, result.visit.name))) or f"Visit {number}"
        for number, result in enumerate(results, 1)
    ]
    # If the last visit's recordings are unusable, the page opens with the visit before it.
    shown_index = max(
        (index for index, result in enumerate(results) if _has_values(result)),
        default=len(results) - 1,
    )
    references = get_references(language)
    return _load_template().render(
        speaker=results[0].visit.speaker,
        visits=list(zip(labels, results, strict=True)),
        shown_label=labels[shown_index],
        shown=results[shown_index],
        is_shown_latest=shown_index == len(results) - 1,
        ratings=_build_rating_rows(results[shown_index]),
        measure_groups=_group_measure_rows(results[shown_index], references),
        sources=_list_sources(references),
        trends=_build_trends(results, changes),
        definitions=[
            each
            for each in MEASURE_DEFINITIONS
            if any(result.get_value(each.audio_type, each.column) is not None for result in results)
        ],
        task_names=TASK_NAMES,
        max_frequency_khz=MAX_FREQUENCY_HZ // 1000,
        charts=charts,
        version=version("avdd"),
    )


@cache
def _load_template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("avdd.clinic.assessment", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.filters["file_name"] = lambda path: Path(path).name
    environment.filters["sentence"] = lambda text: f"{text[:1].upper()}{text[1:]}."
    return environment.get_template("page.html")


def _list_sources(references: dict[tuple[str, str], Reference]) -> list[str]:
    """Return the distinct citations in the order of the page's rows."""
    keys = [(definition.audio_type, definition.column) for definition in MEASURE_DEFINITIONS]
    return list(dict.fromkeys(references[key].source for key in keys if key in references))


def _has_values(result: VisitResult) -> bool:
    return any(task.values for file in result.files for task in file.tasks)


def _build_rating_rows(result: VisitResult) -> list[_RatingRow]:
    rows = []
    for definition in MEASURE_DEFINITIONS:
        columns = [definition.column + suffix for suffix in ("", "_low", "_high")]
        values = [
            value for name in columns if (value := result.get_value("phrase", name)) is not None
        ]
        if definition.column in RATINGS and values:
            rows.append(_RatingRow(definition, *values))
    return rows


def _group_measure_rows(
    result: VisitResult, references: dict[tuple[str, str], Reference]
) -> dict[str, list[_MeasureRow]]:
    groups: dict[str, list[_MeasureRow]] = {}
    if not _has_values(result):
        return groups
    for definition in MEASURE_DEFINITIONS:
        if definition.column in RATINGS:
            continue
        key = (definition.audio_type, definition.column)
        is_index = definition.column in ("avqi", "abi")
        heading = "Both tasks" if is_index else TASK_NAMES[definition.audio_type]
        row = _build_measure_row(definition, result.get_value(*key), references.get(key))
        groups.setdefault(heading, []).append(row)
    return groups


def _build_measure_row(
    definition: MeasureDefinition, value: float | None, reference: Reference | None
) -> _MeasureRow:
    if value is None or reference is None or not reference.has_range:
        return _MeasureRow(definition, value, reference)
    gauge = charts.build_gauge(definition, value, reference.lower, reference.upper)
    comparison = "below" if value < reference.lower else "within"
    comparison = "above" if value > reference.upper else comparison
    return _MeasureRow(definition, value, reference, gauge, comparison)


def _build_trends(
    results: Sequence[VisitResult], changes: Sequence[Change]
) -> list[tuple[Change, charts.Trend]]:
    """Return the last change and the chart of every measure that has a change."""
    if not changes:
        return []
    visits = [result.visit for result in results]
    labels = [visit.date or visit.name or f"Visit {n}" for n, visit in enumerate(visits, 1)]
    axis = dict(
        zip(visits, zip(charts.compute_visit_positions(visits), labels, strict=True), strict=True)
    )
    trends = []
    for definition in MEASURE_DEFINITIONS:
        if measure_changes := [change for change in changes if change.definition == definition]:
            first = measure_changes[0]
            series = [(*axis[first.baseline_visit], first.baseline)]
            series += [(*axis[change.visit], change.value) for change in measure_changes]
            trends.append((measure_changes[-1], charts.build_trend(definition, series)))
    return trends
