"""The reported measures: their precision, their display, and their measurement error."""

from dataclasses import dataclass

SILENCE = "silence"
TASK_NAMES = {
    "vowel_a": "Sustained /a/",
    "phrase": "Sentences",
    "max_phonation": "Maximum phonation",
    "glide": "Pitch glide",
}
# docs/measures.md gives the bias that noise causes below this SNR.
RECOMMENDED_SNR_DB = 30
INDICES = ("avqi", "abi")
RATINGS = ("severity", "roughness", "breathiness", "strain")

# The value columns of measures.csv, in order, with their decimals.
COLUMN_DECIMALS = {
    "f0_mean_hz": 1,
    "f0_sd_hz": 1,
    "jitter_local_percent": 2,
    "shimmer_local_percent": 2,
    "shimmer_local_db": 3,
    "hnr_db": 1,
    "cpps_db": 2,
    "unvoiced_percent": 1,
    "voice_break_count": 0,
    "voice_break_percent": 1,
    "avqi": 2,
    "abi": 2,
    "max_phonation_seconds": 1,
    "f0_min_hz": 1,
    "f0_max_hz": 1,
    **{f"{name}{suffix}": 1 for name in RATINGS for suffix in ("", "_low", "_high")},
    "pitch_floor": 0,
    "pitch_ceiling": 0,
    "snr_db": 1,
    "clipped_percent": 2,
    "sample_rate_hz": 0,
    "bandwidth_hz": 0,
}


@dataclass(frozen=True)
class MeasureDefinition:
    """A measure of one task, as the page shows it.

    Attributes:
        audio_type: The task.
        column: The column of measures.csv.
        label: The name on the page.
        unit: The unit on the page.
        scale: The range of its gauge.
        improvement_sign: 1 if higher is better, -1 if lower is better, 0 if neither is.
        detectable_change: The minimal detectable change; None if the measure is not monitored.
        is_ratio: Whether detectable_change is a factor, for errors that grow with the value.
    """

    audio_type: str
    column: str
    label: str
    unit: str
    scale: tuple[float, float]
    improvement_sign: int
    detectable_change: float | None = None
    is_ratio: bool = False

    @property
    def key(self) -> tuple[str, str]:
        """The audio type and the column."""
        return self.audio_type, self.column

    @property
    def group(self) -> str:
        """The heading under which the page lists it."""
        return "Both tasks" if self.column in INDICES else TASK_NAMES[self.audio_type]

    @property
    def is_capacity(self) -> bool:
        """Whether the speaker is asked for their utmost, so that the best repetition counts."""
        return self.audio_type in ("max_phonation", "glide")

    def format_interval(self, interval: ReferenceInterval) -> str:
        """Return the bounds of `interval` with the unit, such as "≥ 12.10 dB"."""
        bounds = [self.format_value(b) for b in (interval.lower, interval.upper) if b is not None]
        sign = "≤ " if interval.lower is None else "≥ " if interval.upper is None else ""
        return f"{sign}{' to '.join(bounds)} {self.unit}".strip()

    def get_error_limits(self, baseline: float) -> tuple[float, float]:
        """Return the lowest and highest value that measurement error explains, given baseline."""
        if self.detectable_change is None:
            raise ValueError(f"{self.column} has no minimal detectable change")
        if self.is_ratio:
            return baseline / self.detectable_change, baseline * self.detectable_change
        return baseline - self.detectable_change, baseline + self.detectable_change

    def format_value(self, value: float, sign: str = "") -> str:
        """Return value at the precision of the column; sign "+" marks positive values too."""
        return f"{value:{sign}z.{COLUMN_DECIMALS[self.column]}f}".replace("-", "−")


@dataclass(frozen=True)
class ReferenceInterval:
    """The range of a measure in healthy adults.

    Attributes:
        sex: `female` or `male`; empty for both.
        lower: None if no value is too low.
        upper: None if no value is too high.
        speaker_count: The number of speakers from whom it was estimated.
    """

    audio_type: str
    column: str
    sex: str
    lower: float | None
    upper: float | None
    speaker_count: int

    def get_direction(self, value: float) -> str:
        """Return `below` or `above`, or an empty string if `value` lies inside."""
        if self.lower is not None and value < self.lower:
            return "below"
        return "above" if self.upper is not None and value > self.upper else ""


# `benchmarks/clinical_validity.py error` estimates the minimal detectable changes.
MEASURE_DEFINITIONS = (
    MeasureDefinition("phrase", "severity", "Overall severity", "", (0, 100), -1, 15.2),
    MeasureDefinition("phrase", "roughness", "Roughness", "", (0, 100), -1, 14.7),
    MeasureDefinition("phrase", "breathiness", "Breathiness", "", (0, 100), -1, 11.3),
    MeasureDefinition("phrase", "strain", "Strain", "", (0, 100), -1, 12.9),
    MeasureDefinition("phrase", "avqi", "AVQI 03.01", "", (-1, 10), -1, 1.4),
    MeasureDefinition("phrase", "abi", "ABI", "", (0, 10), -1, 1.2),
    MeasureDefinition("vowel_a", "cpps_db", "CPPS", "dB", (2, 24), 1, 4.8),
    MeasureDefinition("vowel_a", "hnr_db", "HNR", "dB", (0, 35), 1, 9.1),
    MeasureDefinition("vowel_a", "jitter_local_percent", "Jitter", "%", (0, 4), -1, 4.3, True),
    MeasureDefinition("vowel_a", "shimmer_local_percent", "Shimmer", "%", (0, 15), -1, 3.7, True),
    MeasureDefinition("vowel_a", "unvoiced_percent", "Unvoiced frames", "%", (-5, 50), -1),
    MeasureDefinition("vowel_a", "voice_break_count", "Voice breaks", "", (0, 10), -1),
    MeasureDefinition("vowel_a", "f0_mean_hz", "Mean F0", "Hz", (60, 350), 0, 1.2, True),
    MeasureDefinition("phrase", "cpps_db", "CPPS", "dB", (2, 16), 1, 2.2),
    MeasureDefinition("phrase", "f0_mean_hz", "Mean F0", "Hz", (60, 350), 0, 1.14, True),
    MeasureDefinition("max_phonation", "max_phonation_seconds", "Phonation time", "s", (0, 40), 1),
    MeasureDefinition("glide", "f0_min_hz", "Lowest F0", "Hz", (50, 350), 0),
    MeasureDefinition("glide", "f0_max_hz", "Highest F0", "Hz", (100, 1500), 0),
)
