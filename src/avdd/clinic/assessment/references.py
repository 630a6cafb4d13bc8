"""Published reference ranges. docs/measures.md lists the same sources."""

import math
from dataclasses import dataclass

_PRAAT_MANUAL = "Boersma P, Weenink D. Praat manual, sections Voice 1 to 3 and Harmonicity."
_MURTON = (
    "Murton O, Hillman R, Mehta D (2020). Cepstral peak prominence values for clinical voice "
    "evaluation. Am J Speech Lang Pathol 29(3):1596–1607."
)
_TRAUNMUELLER = (
    "Traunmüller H, Eriksson A. The frequency range of the voice fundamental in the speech of "
    "male and female adults. Stockholm University."
)
_CASTILLO_ALLENDES = (
    "Castillo-Allendes A et al. (2023). Clinical utility and validation of the Acoustic Voice "
    "Quality and Acoustic Breathiness Indexes for voice disorder assessment in English speakers. "
    "J Clin Med 12(24):7679."
)
_BARSTIES = (
    "Barsties B, Maryn Y (2016). External validation of the Acoustic Voice Quality Index version "
    "03.01 with extended representativity. Ann Otol Rhinol Laryngol. doi:10.1177/0003489416636131."
)
_KIM = (
    "Kim GH, Barsties von Latoszek B, Lee YW. Validation of Acoustic Voice Quality Index version "
    "3.01 and Acoustic Breathiness Index in Korean population. J Voice."
)
_FINNISH_VALIDATION = (
    "Validation of the Acoustic Voice Quality Index 03.01FIN (AVQI) in Finnish speaking "
    "population. journal.fi/pk/article/view/101516."
)
_ITALIAN_VALIDATION = (
    "Validation of the Acoustic Voice Quality Index version 03.01 in Italian (2021). PMID 33773894."
)
_AGHAJANZADEH = (
    "Aghajanzadeh M et al. (2023). Validation of the Acoustic Voice Quality Index and the "
    "Acoustic Breathiness Index in the Persian language. J Voice."
)


@dataclass(frozen=True)
class Reference:
    """The range of typical voices; without a finite bound, `scope` alone describes them.

    Attributes:
        source: The citation.
        scope: The language or the conditions for which the range holds.
        lower: The lowest typical value.
        upper: The highest typical value.
    """

    source: str
    scope: str
    lower: float = -math.inf
    upper: float = math.inf

    @property
    def has_range(self) -> bool:
        """Whether a value can be compared with this reference."""
        return math.isfinite(self.lower) or math.isfinite(self.upper)

    def describe(self, unit: str) -> str:
        """Return the range in unit with its scope, such as "≥ 14.45 dB (English speakers)"."""
        if not self.has_range:
            return self.scope
        bound = f"≥ {self.lower:g}" if math.isfinite(self.lower) else f"≤ {self.upper:g}"
        return f"{bound if self.upper else 0} {unit} ({self.scope})"


_DEFAULT_REFERENCES = {
    ("vowel_a", "cpps_db"): Reference(_MURTON, "English speakers", lower=14.45),
    ("vowel_a", "hnr_db"): Reference(_PRAAT_MANUAL, "approximate; any language", lower=20),
    ("vowel_a", "jitter_local_percent"): Reference(_PRAAT_MANUAL, "any language", upper=1.04),
    ("vowel_a", "shimmer_local_percent"): Reference(_PRAAT_MANUAL, "any language", upper=3.81),
    ("vowel_a", "unvoiced_percent"): Reference(_PRAAT_MANUAL, "any language", upper=0),
    ("phrase", "f0_mean_hz"): Reference(_TRAUNMUELLER, "about 120 Hz for men, 210 Hz for women"),
    ("phrase", "cpps_db"): Reference(_MURTON, "English, Rainbow Passage", lower=9.33),
    ("phrase", "avqi"): Reference(_CASTILLO_ALLENDES, "US English", upper=1.17),
    ("phrase", "abi"): Reference(_CASTILLO_ALLENDES, "US English", upper=2.35),
}
_REFERENCES_BY_LANGUAGE: dict[str, dict[tuple[str, str], Reference]] = {
    "en": {},
    "nl": {("phrase", "avqi"): Reference(_BARSTIES, "Dutch", upper=2.43)},
    "fi": {("phrase", "avqi"): Reference(_FINNISH_VALIDATION, "Finnish", upper=1.83)},
    "it": {("phrase", "avqi"): Reference(_ITALIAN_VALIDATION, "Italian", upper=2.35)},
    "ko": {
        ("phrase", "avqi"): Reference(_KIM, "Korean", upper=3.154),
        ("phrase", "abi"): Reference(_KIM, "Korean", upper=3.685),
    },
    "fa": {
        ("phrase", "avqi"): Reference(_AGHAJANZADEH, "Persian", upper=1.63),
        ("phrase", "abi"): Reference(_AGHAJANZADEH, "Persian", upper=2.97),
    },
}
LANGUAGES = tuple(_REFERENCES_BY_LANGUAGE)


def get_references(language: str) -> dict[tuple[str, str], Reference]:
    """Return the references by (audio type, measure); English where language has none."""
    return _DEFAULT_REFERENCES | _REFERENCES_BY_LANGUAGE[language]
