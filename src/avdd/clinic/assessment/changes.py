"""Comparing each visit with the speaker's baseline and with the visit before it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from avdd.clinic.assessment.conditions import find_channel_difference
from avdd.clinic.assessment.definitions import MEASURE_DEFINITIONS, MeasureDefinition
from avdd.clinic.assessment.results import Visit

type Outcome = Literal[
    "improved", "worsened", "increased", "decreased", "within_error", "not_comparable"
]

# The first of these that can be compared gives a visit's overall outcome.
LEADING_MEASURES = (
    ("phrase", "severity"),
    ("phrase", "avqi"),
    ("phrase", "cpps_db"),
    ("vowel_a", "cpps_db"),
)
# The severity model was trained through simulated channels, and a real one moves it by less.
_MAX_SEVERITY_CHANNEL_EFFECT = 5


@dataclass(frozen=True)
class Comparison:
    """A measure against the visit at `earlier_index`. `reason` explains `not_comparable`."""

    earlier_index: int
    earlier_value: float | None
    outcome: Outcome
    reason: str = ""
    minimal_detectable_change: float | None = None


@dataclass(frozen=True)
class Change:
    """A measure at the visit `visit_index`; `value` is None if it was withheld there."""

    definition: MeasureDefinition
    visit_index: int
    value: float | None
    since_baseline: Comparison
    since_previous: Comparison


def compare_visits(visits: Sequence[Visit]) -> list[Change]:
    """Return the changes of every monitored measure over one speaker's visits, oldest first.

    All measures share one baseline, the first usable visit, and one previous visit.
    """
    return [change for index in range(len(visits)) for change in compare_visit(visits, index)]


def compare_visit(visits: Sequence[Visit], visit_index: int) -> list[Change]:
    """Return the part of `compare_visits(visits)` that belongs to `visit_index`."""
    usable = [index for index in range(visit_index) if visits[index].result.is_usable]
    if not usable:
        return []
    # A visit that gave only its pitch, as in noise, would leave the other measures no baseline.
    candidates = [index for index in usable if _has_quality_measure(visits[index])] or usable
    candidates = [index for index in candidates if visits[index].has_known_order] or candidates
    earlier_indices = candidates[0], candidates[-1]
    visit, changes = visits[visit_index], []
    for definition in MEASURE_DEFINITIONS:
        if definition.detectable_change is None:
            continue
        value = visit.result.get_value(*definition.key)
        baseline, previous = (
            _compare_measure(definition, index, visits[index], visit) for index in earlier_indices
        )
        if (value, baseline.earlier_value, previous.earlier_value) != (None, None, None):
            changes.append(Change(definition, visit_index, value, baseline, previous))
    return changes


def find_leading_change(changes: Sequence[Change]) -> Change | None:
    """Return the one of a visit's `changes` that decides its overall outcome."""
    changes_by_key = {change.definition.key: change for change in changes}
    candidates = [changes_by_key[key] for key in LEADING_MEASURES if key in changes_by_key]
    comparable = [
        change
        for change in candidates
        if {change.since_baseline.outcome, change.since_previous.outcome} != {"not_comparable"}
    ]
    return next(iter(comparable + candidates), None)


def get_overall_outcome(visits: Sequence[Visit]) -> Outcome | None:
    """Return the outcome of the last of `visits`, or None if no usable visit precedes it.

    A change since the previous visit takes precedence over one since the baseline.
    """
    if not (changes := compare_visit(visits, len(visits) - 1)):
        return None
    if (change := find_leading_change(changes)) is None:
        return "not_comparable"
    outcomes = change.since_previous.outcome, change.since_baseline.outcome
    return min(outcomes, key=lambda name: {"within_error": 1, "not_comparable": 2}.get(name, 0))


def _has_quality_measure(visit: Visit) -> bool:
    return any(
        definition.improvement_sign and visit.result.get_value(*definition.key) is not None
        for definition in MEASURE_DEFINITIONS
        if definition.detectable_change
    )


def _compare_measure(
    definition: MeasureDefinition, earlier_index: int, earlier: Visit, later: Visit
) -> Comparison:
    earlier_value, value = (visit.result.get_value(*definition.key) for visit in (earlier, later))
    if value is None or earlier_value is None:
        reason = f"{'this' if value is None else 'the earlier'} visit has no valid value"
        return Comparison(earlier_index, earlier_value, "not_comparable", reason)
    lowest, highest = definition.get_error_limits(earlier_value)
    difference = value - earlier_value
    detectable_change = highest - earlier_value if difference >= 0 else earlier_value - lowest
    outcome: Outcome
    reason = _find_protocol_difference(definition, earlier, later)
    if not reason and _may_be_channel_effect(definition, abs(difference) - detectable_change):
        reason = find_channel_difference(definition, earlier, later)
    if reason:
        outcome = "not_comparable"
    elif abs(difference) <= detectable_change:
        outcome = "within_error"
    elif definition.improvement_sign == 0:
        outcome = "increased" if difference > 0 else "decreased"
    else:
        outcome = "improved" if difference * definition.improvement_sign > 0 else "worsened"
    return Comparison(earlier_index, earlier_value, outcome, reason, detectable_change)


def _may_be_channel_effect(definition: MeasureDefinition, excess: float) -> bool:
    """Return whether other equipment could cause or hide a change of `excess` beyond the error."""
    if definition.column == "severity":
        return 0 < excess <= _MAX_SEVERITY_CHANNEL_EFFECT
    return definition.column != "f0_mean_hz"


def _find_protocol_difference(definition: MeasureDefinition, earlier: Visit, later: Visit) -> str:
    if not (earlier.has_known_order and later.has_known_order):
        return "one visit has no date, so their order is unknown; assess it again with --date"
    if earlier.result.method_version != later.result.method_version:
        return "one visit was measured by another version of the method; assess its audio again"
    if definition.audio_type == "phrase" and earlier.text != later.text:
        return "the sentences are from another text"
    return ""
