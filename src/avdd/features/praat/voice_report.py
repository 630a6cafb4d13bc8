"""F0, perturbation, harmonicity and voice breaks, from Praat's voice report."""

import math
import re
from dataclasses import dataclass
from typing import Literal

from avdd.features.praat.backend import PraatObject, run_command

_MIN_F0_HZ = 75
_MAX_F0_HZ = 600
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
    sound: PraatObject, pitch_method: Literal["cc", "ac"], min_f0_hz: float = _MIN_F0_HZ
) -> VoiceReport:
    """Analyse a Praat Sound with Praat's standard settings.

    Args:
        sound: The Praat Sound.
        pitch_method: Cross-correlation, which Praat's manual prescribes for sustained vowels, or
            autocorrelation.
        min_f0_hz: The pitch floor.
    """
    pitch = _track_pitch(sound, pitch_method, min_f0_hz)
    pulses = run_command([sound, pitch], "To PointProcess (cc)")
    return _create_report(sound, pitch, pulses, min_f0_hz)


def check_pitch_range(floor_hz: float, ceiling_hz: float) -> None:
    """Raise ValueError unless a voice can be tracked from `floor_hz` to `ceiling_hz`."""
    if not 30 <= floor_hz < ceiling_hz <= 2000:
        raise ValueError(
            f"the pitch range {floor_hz:g} to {ceiling_hz:g} Hz must rise, within 30 to 2,000 Hz"
        )


def compute_hnr(sound: PraatObject) -> float:
    """Return the HNR of the cross-correlation voice report."""
    pitch = _track_pitch(sound, "cc", _MIN_F0_HZ)
    # The HNR depends on the Pitch alone, so the pulses need not be located in the waveform.
    return _create_report(sound, pitch, run_command(pitch, "To PointProcess"), _MIN_F0_HZ).hnr_db


def _track_pitch(sound: PraatObject, method: str, min_f0_hz: float) -> PraatObject:
    costs = (0.01, 0.35, 0.14)  # octave, octave jump, voiced/unvoiced
    settings = (0, min_f0_hz, 15, "no", *_THRESHOLDS, *costs, _MAX_F0_HZ)
    return run_command(sound, f"To Pitch ({method})", *settings)


def _create_report(
    sound: PraatObject, pitch: PraatObject, pulses: PraatObject, min_f0_hz: float
) -> VoiceReport:
    report_settings = (min_f0_hz, _MAX_F0_HZ, MAX_PERIOD_FACTOR, MAX_AMPLITUDE_FACTOR, *_THRESHOLDS)
    text = run_command([sound, pitch, pulses], "Voice report", 0, 0, *report_settings)
    return VoiceReport(**{name: _parse_number(text, key) for name, key in _REPORT_LABELS.items()})


def _parse_number(report: str, label: str) -> float:
    match = re.search(rf"{re.escape(label)}: (-?[\d.]+(?:[eE][-+]?\d+)?)", report)
    return float(match[1]) if match else math.nan
