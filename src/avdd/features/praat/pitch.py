"""A pitch track that assumes no range, from which each voice's own range follows.

Praat's standard range, 75 to 600 Hz, misses a bass and a soprano. It also lets the tracker take
every second period of a steady voice, which halves its F0.
"""

from typing import NamedTuple

import numpy as np
import soxr
from scipy import fft

from avdd.audio.base import AudioSignal
from avdd.audio.segmentation import Segment, find_runs
from avdd.audio.spectra import get_hann_window
from avdd.features.praat.backend import create_sound, run_command

# The floor and the ceiling, in Hz.
type PitchRange = tuple[float, float]

STANDARD_PITCH_RANGE = (75.0, 600.0)
TIME_STEP_SECONDS = 0.02
_WIDE_RANGE = (50, 1500)
_SAMPLE_RATE = 8000
_FRAME_LENGTH = 640
_FFT_SIZE = 2048
_HARMONIC_COUNT = 6
# Harmonics this far below their neighbors are subharmonics, or noise.
_MIN_SUBHARMONIC_DEPTH_DB = 10
# A formant of a whisper passes for a pitch above this frequency, but has no harmonics.
_MIN_FORMANT_HZ = 400
_MIN_HARMONIC_CONTRAST_DB = 12
_MIN_VOICED_FRAMES = 8
_MAX_STEP_SEMITONES = 2
# The range as factors of the lower and the upper quartile. It excludes half and twice a vowel's F0.
_VOWEL_FACTORS = (0.62, 1.7)
_SPEECH_FACTORS = (0.7, 1.9)
# The track of an aperiodic voice scatters further around its median.
_MAX_VOWEL_OCTAVES, _MAX_SPEECH_OCTAVES = 0.15, 0.4


class PitchTrack(NamedTuple):
    """Frame `times` in seconds, and `f0_hz`, which is NaN where unvoiced; shape (frame_count,)."""

    times: np.ndarray
    f0_hz: np.ndarray

    def get_voiced(self, segment: Segment | None = None) -> np.ndarray:
        """Return the F0 of the voiced frames, of all or of those in `segment`."""
        start, end = segment or (-np.inf, np.inf)
        return self.f0_hz[(self.times >= start) & (self.times < end) & np.isfinite(self.f0_hz)]


def check_pitch_range(floor_hz: float, ceiling_hz: float) -> None:
    """Raise ValueError unless a voice can be tracked from `floor_hz` to `ceiling_hz`."""
    if not 30 <= floor_hz < ceiling_hz <= 2000:
        raise ValueError(
            f"the pitch range {floor_hz:g} to {ceiling_hz:g} Hz must rise, within 30 to 2,000 Hz"
        )


def track_pitch(signal: AudioSignal, pitch_range: PitchRange | None = None) -> PitchTrack:
    """Return the pitch of at least 0.1 s of `signal`: in `pitch_range`, or at any voice's F0."""
    samples = soxr.resample(signal.samples, signal.sample_rate, _SAMPLE_RATE)
    floor_hz, ceiling_hz = pitch_range or _WIDE_RANGE
    # Candidates, accuracy, silence and voicing thresholds, and the costs of Praat's defaults.
    settings = (8, "no", 0.01, 0.45, 0.02, 0.35, 0.14)
    sound = create_sound(samples, _SAMPLE_RATE)
    pitch = run_command(sound, "To Pitch (ac)", TIME_STEP_SECONDS, floor_hz, *settings, ceiling_hz)
    times, f0_hz = pitch.xs(), pitch.selected_array["frequency"].copy()
    is_voiced = f0_hz > 0
    if pitch_range is None and is_voiced.any():
        f0_hz[is_voiced] = _verify_harmonics(samples, times[is_voiced], f0_hz[is_voiced])
    return PitchTrack(times, np.where(f0_hz > 0, f0_hz, np.nan))


def estimate_pitch_range(f0_hz: np.ndarray, is_vowel: bool) -> PitchRange:
    """Return the range for a voice with the voiced frames `f0_hz`; if they scatter, Praat's."""
    if len(f0_hz) < _MIN_VOICED_FRAMES:
        return STANDARD_PITCH_RANGE
    low_hz, high_hz = np.quantile(f0_hz, [0.5, 0.5] if is_vowel else [0.25, 0.75], method="higher")
    octaves = np.abs(np.log2(f0_hz / np.median(f0_hz)))
    if np.median(octaves) > (_MAX_VOWEL_OCTAVES if is_vowel else _MAX_SPEECH_OCTAVES):
        return STANDARD_PITCH_RANGE
    floor_factor, ceiling_factor = _VOWEL_FACTORS if is_vowel else _SPEECH_FACTORS
    return float(round(floor_factor * low_hz)), float(min(round(ceiling_factor * high_hz), 2000))


def find_contours(track: PitchTrack, segment: Segment) -> list[np.ndarray]:
    """Return the F0 of each stretch in `segment` that is voiced throughout, and has no jump."""
    f0_hz = track.f0_hz[(track.times >= segment.start) & (track.times < segment.end)]
    is_continuous = np.abs(np.diff(12 * np.log2(f0_hz))) < _MAX_STEP_SEMITONES
    runs = [run for run in find_runs(is_continuous) if run.stop - run.start >= _MIN_VOICED_FRAMES]
    return [f0_hz[run.start : run.stop + 1] for run in runs]


def _verify_harmonics(samples: np.ndarray, times: np.ndarray, f0_hz: np.ndarray) -> np.ndarray:
    """Return `f0_hz` with each subharmonic raised to its F0, and 0 in place of each formant."""
    starts = np.round(times * _SAMPLE_RATE).astype(int)
    frames = np.pad(samples, _FRAME_LENGTH // 2)[starts[:, None] + np.arange(_FRAME_LENGTH)]
    power = np.abs(fft.rfft(frames * get_hann_window(_FRAME_LENGTH), _FFT_SIZE)) ** 2
    levels_db = 10 * np.log10(power + 1e-6 * power.max(axis=1, keepdims=True) + 1e-30)

    def get_level_db(f0_hz: np.ndarray, harmonics: np.ndarray) -> np.ndarray:
        """Return the mean level at those multiples of `f0_hz` that lie in the band."""
        bins = np.round(f0_hz[:, None] * harmonics * _FFT_SIZE / _SAMPLE_RATE).astype(int)
        is_in_band = bins < 0.45 * _FFT_SIZE
        levels = np.take_along_axis(levels_db, bins * is_in_band, axis=1)
        return (levels * is_in_band).sum(axis=1) / np.maximum(is_in_band.sum(axis=1), 1)

    harmonics = np.arange(1, _HARMONIC_COUNT + 1)
    for factor in (2, 3, 2):
        is_multiple = harmonics % factor == 0
        depth_db = get_level_db(f0_hz, harmonics[is_multiple])
        depth_db -= get_level_db(f0_hz, harmonics[~is_multiple])
        is_subharmonic = (depth_db > _MIN_SUBHARMONIC_DEPTH_DB) & (factor * f0_hz < _WIDE_RANGE[1])
        f0_hz = np.where(is_subharmonic, factor * f0_hz, f0_hz)
    contrast_db = get_level_db(f0_hz, harmonics[:3]) - get_level_db(f0_hz, harmonics[:3] - 0.5)
    is_formant = (f0_hz > _MIN_FORMANT_HZ) & (contrast_db < _MIN_HARMONIC_CONTRAST_DB)
    return np.where(is_formant, 0, f0_hz)
