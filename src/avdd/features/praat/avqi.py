"""Acoustic Voice Quality Index, version 03.01 (Barsties and Maryn 2016)."""

import soxr

from avdd.audio.bandwidth import ANALYSIS_RATE
from avdd.features.praat.backend import PraatObject, create_sound, run_command
from avdd.features.praat.cepstrum import compute_cpps
from avdd.features.praat.speech import remove_rumble
from avdd.features.praat.voice_report import (
    MAX_AMPLITUDE_FACTOR,
    MAX_PERIOD_FACTOR,
    compute_hnr,
)

# Praat needs FFT bins narrower than the 1 Hz bands of the long-term average spectrum.
_MIN_LTAS_SECONDS = 1.01


def compute_avqi(voiced_speech: PraatObject, vowel: PraatObject) -> float:
    """Return the AVQI, or NaN if one of its six terms is undefined.

    Args:
        voiced_speech: The result of `extract_voiced_speech`.
        vowel: A Praat Sound of at most 3 s of sustained /a/, at the same sample rate.
    """
    sound = run_command([voiced_speech, remove_rumble(vowel)], "Concatenate")
    pulses = run_command(sound, "To PointProcess (periodic, cc)", 50, 400)
    settings = (0, 0, 0.0001, 0.02, MAX_PERIOD_FACTOR, MAX_AMPLITUDE_FACTOR)
    shimmer_percent = 100 * run_command([sound, pulses], "Get shimmer (local)", *settings)
    shimmer_db = run_command([sound, pulses], "Get shimmer (local_dB)", *settings)
    slope_db, tilt_db = compute_spectral_decline(sound)
    return 2.8902 * (
        4.152
        - 0.177 * compute_cpps(sound)
        - 0.006 * compute_hnr(sound)
        - 0.037 * shimmer_percent
        + 0.941 * shimmer_db
        + 0.01 * slope_db
        + 0.093 * tilt_db
    )


def compute_common_band_avqi(voiced_speech: PraatObject, vowel: PraatObject) -> float:
    """Return the AVQI of both Sounds at ANALYSIS_RATE, where the reference intervals hold."""
    return compute_avqi(
        *(
            create_sound(
                soxr.resample(sound.values[0], sound.sampling_frequency, ANALYSIS_RATE),
                ANALYSIS_RATE,
            )
            for sound in (voiced_speech, vowel)
        )
    )


def compute_spectral_decline(sound: PraatObject) -> tuple[float, float]:
    """Return the slope of a Praat Sound's long-term average spectrum and of its trend line, in dB.

    Each compares the energy at 1 to 10 kHz with that below 1 kHz.
    """
    if sound.duration < _MIN_LTAS_SECONDS:
        # Zero-padding changes neither slope.
        sound = sound.extract_part(sound.xmin, sound.xmin + _MIN_LTAS_SECONDS)
    spectrum = run_command(sound, "To Ltas", 1)
    trend_line = run_command(spectrum, "Compute trend line", 1, 10_000)
    bands = (0, 1000, 1000, 10_000, "energy")
    return run_command(spectrum, "Get slope", *bands), run_command(trend_line, "Get slope", *bands)
