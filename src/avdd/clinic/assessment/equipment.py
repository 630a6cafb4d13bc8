"""Faults of the equipment and the room: removing what can be removed, and finding the rest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import soxr
from scipy import fft

from avdd.audio.bandwidth import ANALYSIS_RATE
from avdd.audio.base import AudioSignal
from avdd.audio.envelope import FRAME_RATE, SpectralEnvelope
from avdd.audio.recording import Recording
from avdd.audio.segmentation import Segment, find_runs
from avdd.audio.spectra import (
    compute_long_term_spectrum,
    compute_power_spectra,
    get_hann_window,
    split_frames,
)
from avdd.clinic.assessment.results import Cause, Remark
from avdd.features.praat.pitch import PitchTrack, track_pitch

_MIN_DC_FRACTION = 0.05  # of the RMS level
# A quieter file is amplified, since the library takes a low level for silence.
_MIN_PEAK = 2**-4
_MAX_GAIN = 2**5
_MIN_QUIET_DYNAMIC_RANGE_DB = 12

_MAINS_FREQUENCIES_HZ = (50, 60)
_MAINS_TOLERANCE = 0.004
_MAX_HUM_HZ = 1500
_HUM_SAMPLE_RATE = 4000
_MIN_HUM_PAUSE_FRAMES = 25
_MIN_HUM_PROMINENCE_DB = 13
# A line further below the speech moves no measure.
_MAX_HUM_DEPTH_DB = 42
_HUM_SMOOTHING_SECONDS = 0.5
_MAX_HUM_SEARCH_SECONDS = 60

_MIN_DROPOUT_SECONDS = 0.004
_DROPOUT_EDGE_SECONDS = 0.004
# Both are fractions of the RMS level.
_MAX_DROPOUT_LEVEL = 0.003
_MIN_DROPOUT_EDGE_LEVEL = 0.1

# Wideband voices fall by up to 15 dB across 8 kHz, and their 16 kHz copies by 26 or more.
_MIN_HEADSET_DROP_DB = 21
_MAX_FADE_SHAPE_DISTANCE_DB = 3
_MAX_FADE_SEMITONES = 4
_NOISE_BAND_EDGES_HZ = (70, 500, 1000, 2000, 3800)
# The minimum of a noise's level lies this far below its mean.
_NOISE_MINIMUM_BIAS_DB = 2.5
_MIN_SUPPRESSION_STEP_DB = 7
# The lengths of the loud part, the step, and the steady part after it.
_SUPPRESSION_FRAMES = (40, 30, 100)
_DECAY_BAND_EDGES_HZ = (250, 700, 1400, 2500, 4000)
_DECAY_FRAMES = 6
_DECAY_QUANTILE = 0.98


@dataclass
class CleanedAudio:
    """A file's audio without DC offset and mains hum.

    Attributes:
        original: The samples as decoded, in which clipping and dropouts show.
        notes: What was removed.
    """

    recording: Recording
    original: AudioSignal
    notes: list[Remark] = field(default_factory=list)

    @cached_property
    def pitch(self) -> PitchTrack:
        """Its pitch, in any voice's range."""
        return track_pitch(self.recording.signal)

    @cached_property
    def bandwidth_hz(self) -> float:
        """`Recording.bandwidth_hz`, which here also detects a wideband headset's 8 kHz."""
        if self.recording.bandwidth_hz < 10_000:
            return self.recording.bandwidth_hz
        frequencies, levels = compute_long_term_spectrum(self.recording.speech)
        passband_db = np.median(levels[(frequencies > 5500) & (frequencies < 7000)])
        stopband_db = np.median(levels[(frequencies > 8500) & (frequencies < 10_000)])
        is_headset = passband_db - stopband_db > _MIN_HEADSET_DROP_DB
        return ANALYSIS_RATE / 2 if is_headset else self.recording.bandwidth_hz


def clean_audio(original: Recording, silence: Recording | None) -> CleanedAudio:
    """Remove what can be removed from `original`, and settle its noise level.

    Args:
        original: A whole file.
        silence: The visit's recording of the room alone. The louder of it and the file's own
            pauses is the noise.

    Raises:
        UnusableAudioError: If `original` is silent or too short.
    """
    samples, sample_rate = original.signal
    if abs(offset := samples.mean()) > _MIN_DC_FRACTION * samples.std():
        samples = samples - offset
    gain = _choose_gain(samples, sample_rate)
    is_changed = gain > 1 or samples is not original.signal.samples
    recording = Recording(AudioSignal(gain * samples, sample_rate)) if is_changed else original
    recording.check_quality()
    audio = CleanedAudio(recording, original.signal)
    if _has_voice_in_pauses(audio):
        recording.noise_db = math.nan
    elif hum := _remove_hum(recording):
        mains_hz, audio.recording = hum
        audio = CleanedAudio(audio.recording, original.signal)
        audio.notes.append(Remark(Cause.HUM, f"mains hum of {mains_hz} Hz was removed"))
        if silence and (silence_hum := _remove_hum(silence, is_silence=True)):
            silence = silence_hum[1]
    if silence:
        silence_db = silence.envelope.estimate_background_db() + 20 * math.log10(gain)
        audio.recording.noise_db = float(np.fmax(audio.recording.noise_db, silence_db))
    return audio


def find_dropouts(signal: AudioSignal) -> list[Segment]:
    """Return the gaps of digital silence that cut abruptly into the sound of `signal`."""
    samples, sample_rate = signal
    level = samples.std()
    bounds = np.diff(np.abs(samples) < _MAX_DROPOUT_LEVEL * level, prepend=False, append=False)
    runs = np.flatnonzero(bounds).reshape(-1, 2)
    edge_length = round(_DROPOUT_EDGE_SECONDS * sample_rate)
    return [
        Segment(start / sample_rate, stop / sample_rate)
        for start, stop in runs[runs[:, 1] - runs[:, 0] >= _MIN_DROPOUT_SECONDS * sample_rate]
        if edge_length <= start < stop <= len(samples) - edge_length
        and samples[start - edge_length : start].std() > _MIN_DROPOUT_EDGE_LEVEL * level
        and samples[stop : stop + edge_length].std() > _MIN_DROPOUT_EDGE_LEVEL * level
    ]


def has_flat_peaks(samples: np.ndarray) -> bool:
    """Return whether the peaks of `samples` are cut off, and not just equal as a steady voice's."""
    magnitudes = np.abs(samples)
    is_peak = magnitudes > 0.999 * min(magnitudes.max(), 1)
    flat_count = np.count_nonzero(is_peak[1:] & is_peak[:-1])
    return bool(magnitudes.max() > 0.999 or flat_count > 0.25 * np.count_nonzero(is_peak))


def estimate_noise_in_speech(signal: AudioSignal) -> float:
    """Return an upper bound of the level of steady noise in speech without a pause, in dBFS.

    Each band holds only noise now and then, as in the closure of a stop consonant.
    """
    power, frequencies = _compute_spectrogram(signal, 256)
    band_power = _sum_bands(power, frequencies, _NOISE_BAND_EDGES_HZ)
    return 10 * math.log10(band_power.min(axis=0).sum() + 1e-20) + _NOISE_MINIMUM_BIAS_DB


def find_suppression_step(envelope: SpectralEnvelope, vowel: Segment) -> float:
    """Return the fall in dB at which noise suppression set in on `vowel`, or 0 if it did not.

    It takes a steady vowel for noise, and lowers it by a step. A voice fades gradually, or ends.
    """
    middle = (vowel.start + vowel.end) / 2 * FRAME_RATE
    runs = [run for run in find_runs(envelope.is_active, 10) if run.start <= middle < run.stop]
    before, transition, after = _SUPPRESSION_FRAMES
    if not runs or len(level_db := envelope.level_db[runs[0]]) < before + transition + after:
        return 0
    windows = split_frames(level_db, before + transition + after, 5)
    low_db, high_db = np.quantile(windows[:, -after:], [0.1, 0.9], axis=1)
    steps_db = np.median(windows[:, :before], axis=1) - (low_db + high_db) / 2
    step_db = steps_db[high_db - low_db < steps_db / 2].max(initial=0)
    return float(step_db) if step_db >= _MIN_SUPPRESSION_STEP_DB else 0


def measure_decay(signal: AudioSignal) -> float:
    """Return how far speech falls within 48 ms at its most abrupt offsets, in dB.

    Reverberation and noise fill the closures of stop consonants, and so lower it.
    """
    power, frequencies = _compute_spectrogram(signal, 128)
    band_power = _sum_bands(power, frequencies, _DECAY_BAND_EDGES_HZ)
    levels_db = 10 * np.log10(band_power + 1e-5 * np.quantile(band_power, 0.98, axis=0) + 1e-20)
    drops_db = levels_db[:-_DECAY_FRAMES] - levels_db[_DECAY_FRAMES:]
    # Pauses are left out, so that their length does not matter.
    speech_db = 10 * np.log10(band_power.sum(axis=1) + 1e-20)[:-_DECAY_FRAMES]
    is_speech = speech_db > np.sort(speech_db)[-20:][0] - 25
    return float(np.quantile(drops_db[is_speech], _DECAY_QUANTILE, axis=0).mean())


def _compute_spectrogram(signal: AudioSignal, frame_length: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the power up to 4 kHz, shape (frames, bins), whose rows sum to the variance."""
    samples = soxr.resample(signal.samples, signal.sample_rate, 8000)
    window = get_hann_window(frame_length)
    power = compute_power_spectra(split_frames(samples, frame_length, frame_length // 2), window)
    return 2 * power / (frame_length * np.sum(window**2)), fft.rfftfreq(frame_length, 1 / 8000)


def _sum_bands(power: np.ndarray, frequencies: np.ndarray, edges_hz: Sequence[int]) -> np.ndarray:
    """Return the power in each band, averaged over each two successive frames."""
    band_power = np.add.reduceat(power, np.searchsorted(frequencies, edges_hz), axis=1)[:, :-1]
    return (band_power[1:] + band_power[:-1]) / 2


def _choose_gain(samples: np.ndarray, sample_rate: int) -> float:
    """Return a power of two, which changes no measure. Steady room noise is not amplified."""
    frame_length = sample_rate // 20
    if not 0 < (peak := float(np.abs(samples).max())) < _MIN_PEAK or len(samples) < frame_length:
        return 1
    powers = split_frames(samples, frame_length, frame_length).var(axis=1)
    quiet_power, loud_power = np.quantile(powers, [0.05, 0.9])
    if loud_power <= quiet_power * 10 ** (_MIN_QUIET_DYNAMIC_RANGE_DB / 10):
        return 1
    return min(2 ** math.ceil(math.log2(_MIN_PEAK / peak)), _MAX_GAIN)


def _has_voice_in_pauses(audio: CleanedAudio) -> bool:
    """Return whether what passes for a pause is the end of a vowel that fades."""
    recording, envelope = audio.recording, audio.recording.envelope
    is_pause = ~envelope.is_active & (np.abs(envelope.level_db - recording.noise_db) < 4)
    if not is_pause.any() or len(runs := find_runs(envelope.is_active, 10)) != 1:
        return False
    # A vowel that ends has an offset, in which its level falls abruptly.
    smoothed_db = np.median(split_frames(envelope.level_db, 9, 1), axis=1)
    pause_indices, run = np.flatnonzero(is_pause), runs[0]
    if pause_indices[-1] > run.stop:
        tail_db = smoothed_db[max(run.stop - 40, run.start) : pause_indices[-1]]
    else:
        tail_db = smoothed_db[pause_indices[0] : run.start + 40][::-1]
    if len(tail_db) > 15 and (tail_db[:-15] - tail_db[15:]).max() > 8:
        return False
    shapes_db = envelope.band_db - envelope.level_db[:, None]
    difference_db = np.median(shapes_db[is_pause], axis=0) - np.median(shapes_db[run], axis=0)
    if np.sqrt(np.mean(difference_db**2)) < _MAX_FADE_SHAPE_DISTANCE_DB:
        return True
    times, f0_hz = audio.pitch
    if not len(voiced_hz := audio.pitch.get_voiced()):
        return False
    pause_hz = f0_hz[is_pause[np.round(times * FRAME_RATE).astype(int)]]
    is_voice = np.abs(12 * np.log2(pause_hz / np.median(voiced_hz))) < _MAX_FADE_SEMITONES
    return bool(is_voice.sum() > len(is_voice) / 2)


def _remove_hum(recording: Recording, is_silence: bool = False) -> tuple[int, Recording] | None:
    """Return the mains frequency and `recording` without its hum; None if it has none.

    Each harmonic's amplitude and phase come from the pauses, and are interpolated under the
    speech. Unlike a notch filter, that leaves the voice's own harmonics as they are.
    """
    envelope = recording.envelope
    is_pause = np.abs(envelope.level_db - recording.noise_db) < 4
    is_pause = np.ones_like(is_pause) if is_silence else is_pause & ~envelope.is_active
    if is_pause.sum() < _MIN_HUM_PAUSE_FRAMES:
        return None
    samples, sample_rate = recording.signal
    low_band = soxr.resample(samples, sample_rate, _HUM_SAMPLE_RATE)
    times = np.arange(len(low_band)) / _HUM_SAMPLE_RATE
    tapered = np.convolve(is_pause, np.hanning(9) / 4, "same") ** 4 * is_pause
    weights = np.interp(times * FRAME_RATE, np.arange(len(is_pause)), tapered)
    speech_db = envelope.estimate_speech_db(0, recording.duration)
    min_power = 0 if is_silence else 10 ** ((speech_db - _MAX_HUM_DEPTH_DB) / 10)
    first = np.flatnonzero(weights)[0]
    excerpt = slice(first, first + _MAX_HUM_SEARCH_SECONDS * _HUM_SAMPLE_RATE)
    pauses = (low_band * weights)[excerpt] / weights[excerpt].sum()
    if not (lines := _find_hum_lines(pauses, min_power)):
        return None
    mains_hz, frequencies_hz = lines
    block_length = _HUM_SAMPLE_RATE // 10
    block_starts = np.arange(0, len(times), block_length)
    block_times = times[block_starts] + 0.05
    # Far from any pause, the nearest ones count alike.
    lags = np.arange(-len(block_times), len(block_times) + 1) * block_length / _HUM_SAMPLE_RATE
    kernel = np.exp(-np.minimum(np.abs(lags) / _HUM_SMOOTHING_SECONDS, 100))

    def smooth_blocks(values: np.ndarray) -> np.ndarray:
        return np.convolve(kernel, np.add.reduceat(values, block_starts), "valid")[1:-1]

    total_weights = smooth_blocks(weights)
    hum = np.zeros(len(times))
    for frequency_hz in frequencies_hz:
        carrier = np.exp(2j * np.pi * frequency_hz * times)
        amplitudes = 2 * smooth_blocks(low_band * weights * carrier.conj()) / total_weights
        hum += (np.interp(times, block_times, amplitudes) * carrier).real
    hum = soxr.resample(np.pad(hum, (0, 2)), _HUM_SAMPLE_RATE, sample_rate)[: len(samples)]
    return mains_hz, Recording(AudioSignal((samples - hum).astype(np.float32), sample_rate))


def _find_hum_lines(pauses: np.ndarray, min_power: float) -> tuple[int, np.ndarray] | None:
    """Return the mains frequency and its prominent harmonics, if one exceeds `min_power`.

    `pauses` is the signal at _HUM_SAMPLE_RATE, times a window of unit sum.
    """
    fft_size = fft.next_fast_len(8 * len(pauses), real=True)
    power = 2 * np.abs(fft.rfft(pauses, fft_size)) ** 2
    bins_per_hz = fft_size / _HUM_SAMPLE_RATE
    best_power, best = min_power, None
    for mains_hz in _MAINS_FREQUENCIES_HZ:
        harmonics = np.arange(1, _MAX_HUM_HZ // mains_hz + 1)
        candidates_hz = mains_hz * (1 + np.linspace(-_MAINS_TOLERANCE, _MAINS_TOLERANCE, 401))
        line_power = power[np.round(candidates_hz[:, None] * harmonics * bins_per_hz).astype(int)]
        index = line_power.sum(axis=1).argmax()
        offsets_hz = np.r_[np.linspace(-24, -8, 17), np.linspace(8, 24, 17)]
        neighbor_bins = np.round((mains_hz * harmonics[:, None] + offsets_hz) * bins_per_hz)
        floor_power = np.median(power[neighbor_bins.astype(int)], axis=1)
        is_line = line_power[index] > floor_power * 10 ** (_MIN_HUM_PROMINENCE_DB / 10)
        if (total_power := line_power[index][is_line].sum()) > best_power:
            best_power, best = total_power, (mains_hz, candidates_hz[index] * harmonics[is_line])
    return best
