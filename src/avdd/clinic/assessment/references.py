"""Reference intervals of healthy speakers, the flags that follow, and the published cut-offs."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from avdd.clinic.assessment.definitions import (
    MEASURE_DEFINITIONS,
    MeasureDefinition,
    ReferenceInterval,
)
from avdd.clinic.assessment.results import TaskResult, Visit

# `benchmarks/clinical.py fit` writes it.
INTERVALS_PATH = Path(__file__).with_name("reference_intervals.json")
MIN_ADULT_AGE = 18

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
    "03.01 with extended representativity. Ann Otol Rhinol Laryngol 125(7):571–583. "
    "doi:10.1177/0003489416636131."
)
_KIM = (
    "Kim GH, Barsties von Latoszek B, Lee YW (2021). Validation of Acoustic Voice Quality Index "
    "version 3.01 and Acoustic Breathiness Index in Korean population. J Voice 35(4). "
    "PMID 31708369."
)
_KANKARE = (
    "Kankare E, Rantala L, Ikävalko T, Barsties v. Latoszek B, Laukkanen AM (2020). Akustisen "
    "äänenlaatuindeksin (AVQI) version 03.01 validointi suomenkielisille puhujille. Puhe ja kieli "
    "40(3). journal.fi/pk/article/view/101516."
)
_FANTINI = (
    "Fantini M et al. (2023). Validation of the Acoustic Voice Quality Index (AVQI) version 03.01 "
    "in Italian. J Voice 37(4). PMID 33773894."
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


def check_references(visit: Visit) -> list[ReferenceCheck]:
    """Return a check for each measure of `visit` that has an interval, within whose scope it is."""
    intervals = {
        (interval.audio_type, interval.column, interval.sex): interval
        for interval in visit.reference or load_built_in_intervals()
    }
    checks = []
    for definition in MEASURE_DEFINITIONS:
        interval = intervals.get((*definition.key, visit.sex), intervals.get((*definition.key, "")))
        value = visit.result.get_value(*definition.key)
        if interval and value is not None and not find_exclusion(visit, definition):
            checks.append(ReferenceCheck(definition, value, interval))
    return checks


def find_exclusion(visit: Visit, definition: MeasureDefinition) -> str:
    """Return why the reference interval of `definition` does not hold for `visit`, if so."""
    if visit.age is not None and visit.age < MIN_ADULT_AGE:
        return "the reference intervals are those of adults"
    return ""


def find_cutoff(visit: Visit, definition: MeasureDefinition) -> Cutoff | None:
    """Return the published cut-off of `definition`, if `visit` followed its study's protocol."""
    return _CUTOFFS.get(visit.language, {}).get(definition.key)


@cache
def load_built_in_intervals() -> tuple[ReferenceInterval, ...]:
    """Return the intervals that ship with avdd."""
    return tuple(ReferenceInterval(**fields) for fields in json.loads(INTERVALS_PATH.read_bytes()))
