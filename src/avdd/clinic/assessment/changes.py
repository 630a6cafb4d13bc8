"""Comparing each visit with the speaker's baseline."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from avdd.clinic.assessment.definitions import MEASURE_DEFINITIONS, MeasureDefinition
from avdd.clinic.assessment.records import Visit, VisitResult

type Outcome = Literal["improved", "worsened", "increased", "decreased", "within_error"]


@dataclass(frozen=True)
class Change:
    """A measure at `visit`, beside its value at the first visit that has one."""

    definition: MeasureDefinition
    baseline_visit: Visit
    baseline: float
    visit: Visit
    value: float

    @property
    def minimal_detectable_change(self) -> float:
        """The largest change in the observed direction that measurement error explains."""
        lowest, highest = self.definition.get_error_limits(self.baseline)
        return highest - self.baseline if self.value >= self.baseline else self.baseline - lowest

    @property
    def outcome(self) -> Outcome:
        """The direction of the change, if it exceeds the measurement error."""
        difference = self.value - self.baseline
        if abs(difference) <= self.minimal_detectable_change:
            return "within_error"
        if self.definition.improvement_sign == 0:
            return "increased" if difference > 0 else "decreased"
        return "improved" if difference * self.definition.improvement_sign > 0 else "worsened"


def compute_changes(results: Sequence[VisitResult]) -> list[Change]:
    """Return the changes of every monitored measure over one speaker's visits, oldest first."""
    changes = []
    for definition in MEASURE_DEFINITIONS:
        if definition.detectable_change is None:
            continue
        series = [
            (result.visit, value)
            for result in results
            if (value := result.get_value(definition.audio_type, definition.column)) is not None
        ]
        changes += [Change(definition, *series[0], *later) for later in series[1:]]
    return changes
