"""Whether the recording conditions allow a comparison: with another visit, or with a reference."""

import math

from avdd.clinic.assessment.definitions import (
    INDICES,
    RATINGS,
    RECOMMENDED_SNR_DB,
    MeasureDefinition,
)
from avdd.clinic.assessment.results import Cause, Visit, VisitResult

# The decay of the two halves of one session differs by less, and most rooms lower it by over 6 dB.
_MAX_DECAY_DIFFERENCE_DB = 4
# Noise is negligible above this SNR, if it also lies this far below the voice's own noise.
_NEGLIGIBLE_NOISE_SNR_DB = 35
_NEGLIGIBLE_NOISE_MARGIN_DB = 15
_MAX_SNR_DIFFERENCE_DB = 6
# No healthy reference speaker has a lower decay. Severity holds in more reverberant rooms.
_MIN_REFERENCE_DECAY_DB = 23
_MIN_SEVERITY_DECAY_DB = 18
_MIN_REFERENCE_BANDWIDTH_HZ = 8000
_EQUIPMENT_HEADINGS = ("device", "microphone", "recorder", "room")


def find_channel_difference(definition: MeasureDefinition, earlier: Visit, later: Visit) -> str:
    """Return how the conditions of two visits differ enough to move a measure, if they do."""
    first, second = earlier.result, later.result
    for heading in sorted(earlier.annotations.keys() & later.annotations.keys()):
        names = {visit.annotations[heading].casefold() for visit in (earlier, later)}
        if heading.casefold() in _EQUIPMENT_HEADINGS and len(names) > 1:
            return f"the {heading.casefold()} has changed"
    if first.has_cause(Cause.NOISE_SUPPRESSION) != second.has_cause(Cause.NOISE_SUPPRESSION):
        return "one visit was recorded with noise suppression"
    # Only speech shows the reverberation, which holds for the visit's vowel too.
    decays_db = [result.get_value("phrase", "decay_db") or math.nan for result in (first, second)]
    if abs(decays_db[0] - decays_db[1]) > _MAX_DECAY_DIFFERENCE_DB:
        return "the room's reverberation or noise, or the microphone's distance, has changed"
    snrs_db = [_get_snr_db(definition, result) for result in (first, second)]
    hnr_db = max(result.get_value("vowel_a", "hnr_db") or 0 for result in (first, second))
    negligible_snr_db = max(_NEGLIGIBLE_NOISE_SNR_DB, hnr_db + _NEGLIGIBLE_NOISE_MARGIN_DB)
    if abs(snrs_db[0] - snrs_db[1]) > _MAX_SNR_DIFFERENCE_DB and min(snrs_db) < negligible_snr_db:
        return f"the SNR has changed from {snrs_db[0]:.0f} to {snrs_db[1]:.0f} dB"
    # Only AVQI and ABI reach beyond 8 kHz.
    max_hz = 10_000 if definition.column in INDICES else _MIN_REFERENCE_BANDWIDTH_HZ
    bandwidths_hz = [min(_get_bandwidth_hz(definition, r), max_hz) for r in (first, second)]
    return "the recorder's bandwidth has changed" if len(set(bandwidths_hz)) > 1 else ""


def find_poor_channel(definition: MeasureDefinition, result: VisitResult, is_own_room: bool) -> str:
    """Return how `result` was recorded worse than the reference speakers, if it was.

    With `is_own_room`, they were recorded in the same room, however reverberant.
    """
    if definition.column == "f0_mean_hz":
        return ""
    if result.has_cause(Cause.NOISE_SUPPRESSION):
        return "the recorder suppresses noise"
    if result.has_cause(Cause.DROPOUTS):
        return "the recorder loses audio"
    if _get_bandwidth_hz(definition, result) < _MIN_REFERENCE_BANDWIDTH_HZ:
        return "the bandwidth is too narrow"
    decay_db = result.get_value("phrase", "decay_db") or math.inf
    is_severity = definition.column in RATINGS
    min_decay_db = _MIN_SEVERITY_DECAY_DB if is_severity else _MIN_REFERENCE_DECAY_DB
    if decay_db < min_decay_db and not is_own_room:
        return "the room is too reverberant or noisy"
    # Noise that leaves the measures valid at all hardly moves the severity.
    if not is_severity and _get_snr_db(definition, result) < RECOMMENDED_SNR_DB:
        return f"the SNR is below {RECOMMENDED_SNR_DB} dB"
    return ""


def _list_condition(definition: MeasureDefinition, result: VisitResult, column: str) -> list[float]:
    """Return `column` of each repetition that gave the measure, and of an index's vowels."""
    tasks = [t for t in result.get_tasks(definition.audio_type) if definition.column in t.values]
    tasks += result.get_tasks("vowel_a") if definition.column in INDICES else []
    return [task.values[column] for task in tasks if column in task.values]


def _get_snr_db(definition: MeasureDefinition, result: VisitResult) -> float:
    return min(_list_condition(definition, result, "snr_db"), default=math.nan)


def _get_bandwidth_hz(definition: MeasureDefinition, result: VisitResult) -> float:
    return min(_list_condition(definition, result, "bandwidth_hz"), default=math.inf)
