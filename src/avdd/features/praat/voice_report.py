"""F0, perturbation, harmonicity and voice breaks, from Praat's voice report."""

import math
import re
from dataclasses import dataclass
from typing import Literal

from avdd.features.praat.backend import PraatObject, run_command
from avdd.features.praat.pitch import STANDARD_PITCH_RANGE, PitchRange

_THRESHOLDS = (0.03, 0.45)  # silence, voicing
MAX_PERIOD_FACTOR = 1.3
MAX_AMPLITUDE_FACTOR = 1.6


@dataclass(frozen=True)
class VoiceReport:
    """The measures of a voice report; each is NaN where Praat leaves it undefined."""

    f0_mean_hz: float
    f0_sd_hz: float
    period_sd_seconds: float
    unvoiced_percent: float
    voice_break_count: float
    voice_break_percent: float
    jitter_local_percent: float
    shimmer_local_percent: float
    shimmer_local_db: float
    hnr_db: float


_REPORT_LABELS = {
    "f0_mean_hz": "Mean pitch",
    "f0_sd_hz": "Standard deviation",
    "period_sd_seconds": "Standard deviation of period",
    "unvoiced_percent": "Fraction of locally unvoiced frames",
    "voice_break_count": "Number of voice breaks",
    "voice_break_percent": "Degree of voice breaks",
    "jitter_local_percent": "Jitter (local)",
    "shimmer_local_percent": "Shimmer (local)",
    "shimmer_local_db": "Shimmer (local, dB)",
    "hnr_db": "Mean harmonics-to-noise ratio",
}


def compute_voice_report(
    sound: PraatObject,
    pitch_method: Literal["cc", "ac"],
    pitch_range: PitchRange = STANDARD_PITCH_RANGE,
) -> VoiceReport:
    """Analyse a Praat Sound with Praat's standard settings.

    Args:
        sound: The Praat Sound.
        pitch_method: Cross-correlation, which Praat's manual prescribes for sustained vowels, or
            autocorrelation.
        pitch_range: The pitch floor and ceiling.
    """
    pitch = _track_pitch(sound, pitch_method, pitch_range)
    pulses = run_command([sound, pitch], "To PointProcess (cc)")
    return _create_report(sound, pitch, pulses, pitch_range)


def compute_hnr(sound: PraatObject) -> float:
    """Return the HNR of the cross-correlation voice report."""
    pitch = _track_pitch(sound, "cc", STANDARD_PITCH_RANGE)
    # The HNR depends on the Pitch alone, so the pulses need not be located in the waveform.
    pulses = run_command(pitch, "To PointProcess")
    return _create_report(sound, pitch, pulses, STANDARD_PITCH_RANGE).hnr_db


def _track_pitch(sound: PraatObject, method: str, pitch_range: PitchRange) -> PraatObject:
    costs = (0.01, 0.35, 0.14)  # octave, octave jump, voiced/unvoiced
    settings = (0, pitch_range[0], 15, "no", *_THRESHOLDS, *costs, pitch_range[1])
    return run_command(sound, f"To Pitch ({method})", *settings)


def _create_report(
    sound: PraatObject, pitch: PraatObject, pulses: PraatObject, pitch_range: PitchRange
) -> VoiceReport:
    report_settings = (*pitch_range, MAX_PERIOD_FACTOR, MAX_AMPLITUDE_FACTOR, *_THRESHOLDS)
    text = run_command([sound, pitch, pulses], "Voice report", 0, 0, *report_settings)
    return VoiceReport(**{name: _parse_number(text, key) for name, key in _REPORT_LABELS.items()})


def _parse_number(report: str, label: str) -> float:
    match = re.search(rf"{re.escape(label)}: (-?[\d.]+(?:[eE][-+]?\d+)?)", report)
    return float(match[1]) if match else math.nan
