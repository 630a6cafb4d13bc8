"""A speaker's page: as one file, as a printed summary, or as sections of another page."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path, PureWindowsPath
from typing import Any

import jinja2
from markupsafe import Markup

from avdd import __version__
from avdd.clinic.assessment import charts
from avdd.clinic.assessment.changes import Change, compare_visits, find_leading_change
from avdd.clinic.assessment.definitions import (
    MEASURE_DEFINITIONS,
    RATINGS,
    TASK_NAMES,
    MeasureDefinition,
)
from avdd.clinic.assessment.media import MAX_FREQUENCY_HZ
from avdd.clinic.assessment.references import (
    Cutoff,
    ReferenceCheck,
    check_references,
    find_cutoff,
    find_exclusions,
    get_screening_decision,
)
from avdd.clinic.assessment.results import TaskResult, Visit
from avdd.tables.numbers import convert_number

STYLESHEET_PATH = Path(__file__).with_name("page.css")
SECTIONS = ("status", "ratings", "measures", "trends", "history")
_SUMMARY_TREND_COUNT = 4
_SUMMARY_TRENDS = (("phrase", "severity"), ("phrase", "avqi"), ("vowel_a", "cpps_db"))


@dataclass(frozen=True)
class _Row:
    """A measure at the latest visit."""

    definition: MeasureDefinition
    value: float | None
    check: ReferenceCheck | None
    cutoff: Cutoff | None
    change: Change | None


@dataclass(frozen=True)
class _Chart:
    """The trend of a measure, or of the clinician's own column `title`."""

    title: str
    trend: charts.Trend
    definition: MeasureDefinition | None = None
    change: Change | None = None


class _PageModel:
    """What the templates show of one speaker's `visits`, which are oldest first."""

    def __init__(self, visits: Sequence[Visit]) -> None:
        self.visits, self.latest = visits, visits[-1]
        self.labels = [visit.label or f"Visit {n}" for n, visit in enumerate(visits, 1)]
        self._changes = compare_visits(visits)
        self.changes = [change for change in self._changes if change.visit_index == len(visits) - 1]
        self.leading_change = find_leading_change(self.changes)
        self.screening_decision = get_screening_decision(self.latest)
        self.checks = check_references(self.latest)
        self.flags = [check for check in self.checks if check.direction]
        self.definitions = [
            definition
            for definition in MEASURE_DEFINITIONS
            if any(value is not None for value in self.list_values(definition))
        ]
        self.annotation_headings = list(dict.fromkeys(h for v in visits for h in v.annotations))

    def list_values(self, definition: MeasureDefinition) -> list[float | None]:
        return [visit.result.get_value(*definition.key) for visit in self.visits]

    @cached_property
    def rows(self) -> list[_Row]:
        if not self.latest.result.is_usable:
            return []
        checks = {check.definition: check for check in self.checks}
        changes = {change.definition: change for change in self.changes}
        rows = []
        for definition in MEASURE_DEFINITIONS:
            value = self.latest.result.get_value(*definition.key)
            is_expected = definition.column not in RATINGS and any(
                task.values for task in self.latest.result.get_tasks(definition.audio_type)
            )
            if value is not None or definition in changes or is_expected:
                cutoff = None if value is None else find_cutoff(self.latest, definition)
                check, change = checks.get(definition), changes.get(definition)
                rows.append(_Row(definition, value, check, cutoff, change))
        return rows

    @property
    def rating_rows(self) -> list[_Row]:
        return [row for row in self.rows if row.definition.column in RATINGS]

    @property
    def measure_groups(self) -> dict[str, list[_Row]]:
        groups: dict[str, list[_Row]] = {}
        for row in self.rows:
            if row.definition.column not in RATINGS:
                groups.setdefault(row.definition.group, []).append(row)
        return groups

    @property
    def sources(self) -> list[str]:
        return list(dict.fromkeys(row.cutoff.source for row in self.rows if row.cutoff))

    @property
    def exclusions(self) -> list[str]:
        """Why measures of the latest visit are not compared with healthy speakers."""
        return find_exclusions(self.latest)

    @property
    def incomparability_reasons(self) -> list[str]:
        """Why values that both visits have cannot be compared."""
        return list(
            dict.fromkeys(
                comparison.reason
                for change in self.changes
                for comparison in (change.since_previous, change.since_baseline)
                if comparison.reason and None not in (change.value, comparison.earlier_value)
            )
        )

    @cached_property
    def charts(self) -> list[_Chart]:
        measure_charts = [self._build_measure_chart(item) for item in self.definitions]
        own_charts = [self._build_annotation_chart(name) for name in self.annotation_headings]
        return [chart for chart in (*measure_charts[:1], *own_charts, *measure_charts[1:]) if chart]

    @property
    def summary_charts(self) -> list[_Chart]:
        main = [c for c in self.charts if c.definition and c.definition.key in _SUMMARY_TRENDS]
        own = [chart for chart in self.charts if not chart.definition]
        return [*main[:1], *own[:2], *main[1:]][:_SUMMARY_TREND_COUNT]

    def _build_measure_chart(self, definition: MeasureDefinition) -> _Chart | None:
        values = self.list_values(definition)
        changes = [change for change in self._changes if change.definition == definition]
        if len(values) - values.count(None) < 2 or not (changes or definition.is_capacity):
            return None
        baseline = changes[-1].since_baseline.earlier_value if changes else None
        trend = charts.build_trend(
            self.visits,
            values,
            definition.format_value,
            None if baseline is None else definition.get_error_limits(baseline),
            definition.is_ratio,
            [c.visit_index for c in changes if c.since_baseline.outcome == "not_comparable"],
        )
        latest_change = next((change for change in changes if change in self.changes), None)
        return _Chart(definition.label, trend, definition, latest_change)

    def _build_annotation_chart(self, heading: str) -> _Chart | None:
        texts = [visit.annotations.get(heading, "") for visit in self.visits]
        values = [_parse_score(text) for text in texts]
        if len(values) - values.count(None) < 2:
            return None
        return _Chart(heading, charts.build_trend(self.visits, values, "{:g}".format))


def render_page(speaker: str, visits: Sequence[Visit]) -> str:
    """Return the self-contained page of one speaker's `visits`, which are oldest first."""
    return _render_document(speaker, visits, has_details=True)


def render_summary(speaker: str, visits: Sequence[Visit]) -> str:
    """Return the start of `render_page` as a document that prints on one sheet."""
    return _render_document(speaker, visits, has_details=False)


def render_sections(visits: Sequence[Visit], sections: Sequence[str] = SECTIONS) -> Markup:
    """Return `sections` of the page as HTML with no script or style; see STYLESHEET_PATH."""
    macros, model = _create_environment().get_template("sections.html").module, _PageModel(visits)
    content = Markup().join(getattr(macros, f"show_{name}")(model) for name in sections)
    return Markup('<div class="assessment">{}</div>').format(content)


def get_style_hash(html: str) -> str:
    """Return the quoted Content-Security-Policy source that allows the `<style>` of `html`."""
    style = html.partition("<style>")[2].partition("</style>")[0]
    return f"'sha256-{base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()}'"


def _render_document(speaker: str, visits: Sequence[Visit], has_details: bool) -> str:
    template = _create_environment().get_template("page.html")
    return template.render(speaker=speaker, model=_PageModel(visits), has_details=has_details)


def _parse_score(text: str) -> float | None:
    try:
        return convert_number(text, None)
    except ValueError:
        return None


def _group_remarks(tasks: Sequence[TaskResult]) -> dict[str, list[str]]:
    """Return each distinct reason, and then each note, with the names of its tasks."""
    task_names: dict[str, list[str]] = {}
    reasons = [(task, remark) for task in tasks for remark in task.reasons]
    notes = [(task, remark) for task in tasks for remark in task.notes]
    for task, remark in reasons + notes:
        names = task_names.setdefault(remark.message, [])
        if (name := TASK_NAMES.get(task.audio_type, "Silence")) not in names:
            names.append(name)
    return task_names


@cache
def _create_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("avdd.clinic.assessment", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = {
        "base64": lambda content: base64.b64encode(content).decode(),
        # Escaping every character keeps a name from ending the string or the style element.
        "css_string": lambda text: "".join(f"\\{ord(character):06x}" for character in text),
        # It splits at either kind of slash.
        "file_name": lambda path: PureWindowsPath(path).name,
        "group_remarks": _group_remarks,
        "sentence": lambda text: f"{text[:1].upper()}{text[1:]}.",
    }
    constants: dict[str, Any] = {
        "charts": charts,
        "max_frequency_khz": MAX_FREQUENCY_HZ // 1000,
        "task_names": TASK_NAMES,
        "version": __version__,
    }
    environment.filters.update(filters)
    environment.globals.update(constants)
    return environment
