"""Reference intervals of healthy speakers, the flags that follow, and the published cut-offs."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from avdd.clinic.assessment.conditions import find_poor_channel
from avdd.clinic.assessment.definitions import (
    COLUMN_DECIMALS,
    MEASURE_DEFINITIONS,
    MeasureDefinition,
    ReferenceInterval,
)
from avdd.clinic.assessment.results import METHOD_VERSION, TaskResult, Visit

# `benchmarks/clinical_validity.py fit` writes it.
INTERVALS_PATH = Path(__file__).with_name("reference_intervals.json")
# With fewer speakers, a healthy value lies beyond their most extreme more than once in 20 times.
MIN_SPEAKER_COUNT = 20
# The share of healthy speakers beyond each limit.
_TAIL_PROBABILITY = 0.025
# Whether each measure with an interval has one for each sex too. ABI has none, since one of its
# terms compares the bands below and above 6 kHz, and so depends on the recorder's bandwidth.
FLAGGED_MEASURES = {
    ("phrase", "severity"): False,
    ("phrase", "avqi"): False,
    ("vowel_a", "cpps_db"): False,
    ("vowel_a", "hnr_db"): False,
    ("vowel_a", "jitter_local_percent"): False,
    ("vowel_a", "shimmer_local_percent"): False,
    ("phrase", "cpps_db"): False,
    ("phrase", "f0_mean_hz"): True,
}

_MURTON = (
    "Murton O, Hillman R, Mehta D (2020). Cepstral peak prominence values for clinical voice "
    "evaluation. Am J Speech Lang Pathol 29(3):1596–1607. doi:10.1044/2020_AJSLP-20-00001."
)
_CASTILLO_ALLENDES = (
    "Castillo-Allendes A et al. (2023). Clinical utility and validation of the Acoustic Voice "
    "Quality and Acoustic Breathiness Indexes for voice disorder assessment in English speakers. "
    "J Clin Med 12(24):7679. doi:10.3390/jcm12247679."
)
_BARSTIES = (
    "Barsties B, Maryn Y (2016). External validation of the Acoustic Voice Quality Index version "
    "03.01 with extended representativity. Ann Otol Rhinol Laryngol. "
    "doi:10.1177/0003489416636131."
)
_KIM = (
    "Kim GH, Barsties von Latoszek B, Lee YW (2019). Validation of Acoustic Voice Quality Index "
    "version 3.01 and Acoustic Breathiness Index in Korean population. J Voice. "
    "PMID 31708369."
)
_KANKARE = (
    "Kankare E, Rantala L, Ikävalko T, Barsties v. Latoszek B, Laukkanen AM (2020). Akustisen "
    "äänenlaatuindeksin (AVQI) version 03.01 validointi suomenkielisille puhujille. Puhe ja kieli. "
    "journal.fi/pk/article/view/101516."
)
_FANTINI = (
    "Fantini M et al. (2021). Validation of the Acoustic Voice Quality Index (AVQI) version 03.01 "
    "in Italian. J Voice. PMID 33773894."
)
_AGHAJANZADEH = (
    "Aghajanzadeh M, Saeedi S, Jalaie S, Esarian K, Barsties v. Latoszek B (2023). Validation of "
    "the Acoustic Voice Quality Index and the Acoustic Breathiness Index in the Persian language. "
    "J Voice, online on 23 August 2023."
)


@dataclass(frozen=True)
class Cutoff:
    """A study's threshold between typical and dysphonic voices. It sets no flag."""

    value: float
    source: str


_AVQI, _ABI = ("phrase", "avqi"), ("phrase", "abi")
_CUTOFFS = {
    "en": {
        ("vowel_a", "cpps_db"): Cutoff(14.45, _MURTON),
        _AVQI: Cutoff(1.17, _CASTILLO_ALLENDES),
        _ABI: Cutoff(2.35, _CASTILLO_ALLENDES),
    },
    "nl": {_AVQI: Cutoff(2.43, _BARSTIES)},
    "fi": {_AVQI: Cutoff(1.83, _KANKARE)},
    "it": {_AVQI: Cutoff(2.35, _FANTINI)},
    "ko": {_AVQI: Cutoff(3.154, _KIM), _ABI: Cutoff(3.685, _KIM)},
    "fa": {_AVQI: Cutoff(1.63, _AGHAJANZADEH), _ABI: Cutoff(2.97, _AGHAJANZADEH)},
}
LANGUAGES = tuple(_CUTOFFS)
# The studies of both indices joined about 3 s of voiced speech to 3 s of /a/, up to 10 kHz.
_INDEX_PROTOCOL_LIMITS = {
    "index_speech_seconds": (2.25, 3.75),
    "index_vowel_seconds": (2.9, math.inf),
    "index_bandwidth_hz": (10_000, math.inf),
}


@dataclass(frozen=True)
class ReferenceCheck:
    """A visit's value against its reference interval."""

    definition: MeasureDefinition
    value: float
    interval: ReferenceInterval

    @property
    def direction(self) -> str:
        """`below` or `above` for a flag, and otherwise empty."""
        return self.interval.get_direction(self.value)

    def applies_to(self, task: TaskResult) -> bool:
        """Return whether `task` is one of the repetitions that give the direction."""
        value = task.values.get(self.definition.column)
        return (
            task.audio_type == self.definition.audio_type
            and value is not None
            and self.interval.get_direction(value) == self.direction
        )


def find_flags(visit: Visit) -> list[ReferenceCheck]:
    """Return the measures of `visit` that lie outside their reference intervals."""
    return [check for check in check_references(visit) if check.direction]


def check_references(
    visit: Visit, default_intervals: Sequence[ReferenceInterval] = ()
) -> list[ReferenceCheck]:
    """Return a check for each measure of `visit` that has an interval, within whose scope it is.

    Any `default_intervals` stand for the built-in ones, as in cross-validation.
    """
    intervals = {
        (interval.audio_type, interval.column, interval.sex): interval
        for interval in visit.reference or default_intervals or load_built_in_intervals()
    }
    checks = []
    for definition in MEASURE_DEFINITIONS:
        interval = intervals.get((*definition.key, visit.sex), intervals.get((*definition.key, "")))
        value = visit.result.get_value(*definition.key)
        if interval and value is not None and not find_exclusion(visit, definition):
            if interval.upper is not None and (shift := _get_bandwidth_shift(visit, definition)):
                # That equals comparing the value at the common bandwidth with the interval.
                interval = replace(interval, upper=interval.upper - shift)
            checks.append(ReferenceCheck(definition, value, interval))
    return checks


def find_exclusion(visit: Visit, definition: MeasureDefinition) -> str:
    """Return why the reference interval of `definition` does not hold for `visit`, if so."""
    if visit.is_child:
        return "the reference intervals are those of adults"
    if visit.result.method_version != METHOD_VERSION:
        return "it was measured by another version of the method"
    return find_poor_channel(definition, visit.result, is_own_room=bool(visit.reference))


def find_exclusions(visit: Visit) -> list[str]:
    """Return the distinct results of `find_exclusion` for the measures that `visit` has."""
    measured = [d for d in MEASURE_DEFINITIONS if visit.result.get_value(*d.key) is not None]
    return list(dict.fromkeys(filter(None, (find_exclusion(visit, d) for d in measured))))


def get_screening_decision(visit: Visit) -> bool | None:
    """Return `is_screen_positive`; None outside the scope of the severity, on which it rests."""
    (severity,) = (item for item in MEASURE_DEFINITIONS if item.column == "severity")
    return None if find_exclusion(visit, severity) else visit.result.is_screen_positive


def find_cutoff(visit: Visit, definition: MeasureDefinition) -> Cutoff | None:
    """Return the published cut-off of `definition`, if `visit` followed its study's protocol."""
    limits = _INDEX_PROTOCOL_LIMITS if definition.key in (_AVQI, _ABI) else {}
    values = {name: visit.result.get_value(definition.audio_type, name) for name in limits}
    if find_exclusion(visit, definition) or not all(
        low <= (values[name] or 0) <= high for name, (low, high) in limits.items()
    ):
        return None
    return _CUTOFFS.get(visit.language, {}).get(definition.key)


def fit_intervals(visits: Sequence[Visit]) -> tuple[ReferenceInterval, ...]:
    """Return the intervals of `visits`, one per healthy adult, at the common bandwidth."""
    intervals = []
    for definition in MEASURE_DEFINITIONS:
        if definition.key not in FLAGGED_MEASURES:
            continue
        for sex in ("", "female", "male") if FLAGGED_MEASURES[definition.key] else ("",):
            values = [
                value + _get_bandwidth_shift(visit, definition)
                for visit in visits
                if sex in ("", visit.sex)
                and (value := visit.result.get_value(*definition.key)) is not None
            ]
            if len(values) < MIN_SPEAKER_COUNT:
                continue
            # A new speaker exceeds Weibull's quantile with that probability, at any distribution.
            limits = np.quantile(
                values, [_TAIL_PROBABILITY, 1 - _TAIL_PROBABILITY], method="weibull"
            )
            lower, upper = limits.round(COLUMN_DECIMALS[definition.column]).tolist()
            sign = definition.improvement_sign
            bounds = None if sign < 0 else lower, None if sign > 0 else upper
            intervals.append(ReferenceInterval(*definition.key, sex, *bounds, len(values)))
    return tuple(intervals)


def _get_bandwidth_shift(visit: Visit, definition: MeasureDefinition) -> float:
    """Return what to add to the measure for its value at 16 kHz."""
    column = f"{definition.column}_bandwidth_shift"
    return visit.result.get_value(definition.audio_type, column) or 0.0


@cache
def load_built_in_intervals() -> tuple[ReferenceInterval, ...]:
    """Return the intervals that ship with avdd."""
    return tuple(ReferenceInterval(**fields) for fields in json.loads(INTERVALS_PATH.read_bytes()))
