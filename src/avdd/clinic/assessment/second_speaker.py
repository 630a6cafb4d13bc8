"""Noticing a second speaker in a file, such as a clinician who instructs or demonstrates.

Speech is cut into chunks, each described by its pitch, its mean cepstrum and its harmonics. A
two-covariance model, as in probabilistic linear discriminant analysis, scores each run of chunks
against the rest.
"""

import itertools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import soxr
from scipy import fft

from avdd.audio.bandwidth import ANALYSIS_RATE
from avdd.audio.envelope import FRAME_RATE
from avdd.audio.segmentation import Segment, find_runs
from avdd.audio.spectra import compute_power_spectra, get_hann_window, get_mel_filters, split_frames
from avdd.clinic.assessment.equipment import CleanedAudio

# `benchmarks/clinical_detectors.py speakers --write` writes it.
MODEL_PATH = Path(__file__).with_name("second_speaker.json")
_FRAME_LENGTH = 512
_FRAME_RATE = 50
_BAND_COUNT = 40
_MAX_HZ = 7500
_CEPSTRUM_COUNT = 29
_MIN_PAUSE_FRAMES = 25
_CHUNK_SECONDS = 2
_MIN_CHUNK_SECONDS = 0.5
_CHUNK_RANGE_DB = 20
# A chunk's weight is its voiced duration in seconds, within these limits.
_MIN_WEIGHT, _MAX_WEIGHT = 0.3, 1.6
_MIN_GROUP_WEIGHT = 0.8
_MIN_CHUNK_COUNT = 3
# Multiples of F0 whose levels are subtracted: the source's slope, and its depth of harmonics.
_HARMONIC_PAIRS = np.array([(1, 2), (2, 4), (1, 1.5), (3, 3.5)])
# The cepstrum of the band below 4 kHz is searched for a peak at these periods, in samples at 8 kHz.
_PERIOD_RANGE = slice(12, 120)
# One person's repetitions of /a/ differ by about 2 dB, and two people's by about 8.
_MAX_REPETITION_DISTANCE_DB = 4
_MAX_REPETITION_SEMITONES = 5
_ENVELOPE_CEPSTRUM_COUNT = 12


@dataclass(frozen=True)
class Chunks:
    """Parts of speech: `features` of shape (chunks, 35), and `weights` of shape (chunks,)."""

    segments: list[Segment]
    features: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class SpeakerModel:
    """After `projection`, one speaker's chunks have unit covariance, and speakers `variances`."""

    projection: np.ndarray
    variances: np.ndarray
    threshold: float


def find_second_speaker(audio: CleanedAudio, phrase: Segment) -> Segment | None:
    """Return the shorter of two speakers' parts of `phrase`, if it has two."""
    model = _load_model()
    score, segment = score_chunks(extract_chunks(audio, phrase), model)
    return segment if score > model.threshold else None


def are_different_speakers(audio: CleanedAudio, vowels: Sequence[Segment]) -> bool:
    """Return whether two of `vowels` differ more than one person's repetitions of /a/ do."""
    for pair in itertools.combinations(vowels, 2):
        first, second = (
            _compute_cepstra(_compute_power(audio, vowel)).mean(axis=0) for vowel in pair
        )
        distance = np.linalg.norm((first - second)[:_ENVELOPE_CEPSTRUM_COUNT])
        if distance / np.sqrt(_BAND_COUNT) > _MAX_REPETITION_DISTANCE_DB:
            return True
        pitches = [np.median(f0_hz) for v in pair if len(f0_hz := audio.pitch.get_voiced(v))]
        if pitches and 12 * np.log2(max(pitches) / min(pitches)) > _MAX_REPETITION_SEMITONES:
            return True
    return False


def extract_chunks(audio: CleanedAudio, phrase: Segment) -> Chunks:
    """Return the voiced chunks of `phrase`."""
    envelope = audio.recording.envelope
    power = _compute_power(audio, phrase)
    times = phrase.start + np.arange(len(power)) / _FRAME_RATE
    indices = np.minimum(times * FRAME_RATE, len(envelope.level_db) - 1).astype(int)
    level_db = envelope.level_db[indices]
    f0_hz = np.interp(times, *audio.pitch)
    frame_features = np.hstack([_compute_cepstra(power), _describe_harmonics(power, f0_hz)])
    segments, features, weights = [], [], []
    min_gap = _MIN_PAUSE_FRAMES * _FRAME_RATE // FRAME_RATE
    for run in find_runs(envelope.is_active[indices], min_gap):
        duration = (run.stop - run.start) / _FRAME_RATE
        if duration < _MIN_CHUNK_SECONDS:
            continue
        chunk_count = max(1, round(duration / _CHUNK_SECONDS))
        for frames in np.array_split(np.arange(run.start, run.stop), chunk_count):
            is_loud = level_db[frames] > level_db[frames].max() - _CHUNK_RANGE_DB
            voiced = frames[is_loud & np.isfinite(f0_hz[frames])]
            if (weight := len(voiced) / _FRAME_RATE) >= _MIN_WEIGHT:
                semitones = 12 * np.log2(np.median(f0_hz[voiced]))
                segments.append(Segment(times[frames[0]], times[frames[-1]]))
                features.append([semitones, *frame_features[voiced].mean(axis=0)])
                weights.append(min(weight, _MAX_WEIGHT))
    return Chunks(segments, np.array(features), np.array(weights))


def score_chunks(chunks: Chunks, model: SpeakerModel) -> tuple[float, Segment | None]:
    """Return the highest log-likelihood ratio of two speakers to one, and the shorter part."""
    if (count := len(chunks.segments)) < _MIN_CHUNK_COUNT:
        return -np.inf, None
    features, weights = chunks.features @ model.projection, chunks.weights
    features -= np.average(features, axis=0, weights=weights)
    starts, stops = np.triu_indices(count + 1, 1)
    is_split = stops - starts < count
    starts, stops = starts[is_split], stops[is_split]
    totals = np.cumsum(np.pad(np.c_[weights, features * weights[:, None]], ((1, 0), (0, 0))), 0)
    inner_weights, sums = np.split(totals[stops] - totals[starts], [1], axis=1)
    outer_weights = weights.sum() - inner_weights
    # Since the features are centered, the other chunks sum to `-sums`.
    unit_variances = 1 / inner_weights + 1 / outer_weights
    squared_differences = (sums * unit_variances) ** 2
    # A disordered voice varies more, so the variance is scaled by what the split leaves of it.
    residuals = weights @ features**2 - sums**2 * unit_variances
    same_variances = unit_variances * (residuals.mean(axis=1, keepdims=True) + 1) / (count - 1)

    def compute_log_likelihood(variances: np.ndarray) -> np.ndarray:
        return -(squared_differences / variances + np.log(variances)).sum(axis=1) / 2

    scores = compute_log_likelihood(same_variances + 2 * model.variances)
    scores -= compute_log_likelihood(same_variances)
    scores[np.minimum(inner_weights, outer_weights)[:, 0] <= _MIN_GROUP_WEIGHT] = -np.inf
    best = scores.argmax()
    start, stop = starts[best], stops[best]
    if inner_weights[best] > outer_weights[best]:
        start, stop = (0, start) if start else (stop, count)
    return float(scores[best]), Segment(chunks.segments[start].start, chunks.segments[stop - 1].end)


def _compute_power(audio: CleanedAudio, segment: Segment) -> np.ndarray:
    """Return the power spectra of `segment` at _FRAME_RATE, shape (frames, bins)."""
    samples = soxr.resample(*segment.extract_signal(audio.recording.signal), ANALYSIS_RATE)
    padded = np.pad(samples, _FRAME_LENGTH // 2)
    frames = split_frames(padded, _FRAME_LENGTH, ANALYSIS_RATE // _FRAME_RATE)
    return compute_power_spectra(frames, get_hann_window(_FRAME_LENGTH))


def _compute_cepstra(power: np.ndarray) -> np.ndarray:
    """Return the mel cepstra in dB without the level, shape (frames, _CEPSTRUM_COUNT)."""
    bands = power @ get_mel_filters(_FRAME_LENGTH, ANALYSIS_RATE, _BAND_COUNT, _MAX_HZ)
    return fft.dct(10 * np.log10(bands + 1e-12), norm="ortho")[:, 1 : _CEPSTRUM_COUNT + 1]


def _describe_harmonics(power: np.ndarray, f0_hz: np.ndarray) -> np.ndarray:
    """Return the cepstral peak and the differences of _HARMONIC_PAIRS, shape (frames, 5)."""
    levels_db = 10 * np.log10(power + 1e-14)
    cepstra = np.abs(fft.irfft(levels_db[:, : _FRAME_LENGTH // 4]))
    frequencies_hz = np.nan_to_num(f0_hz)[:, None] * _HARMONIC_PAIRS.ravel()
    bins = np.round(frequencies_hz * _FRAME_LENGTH / ANALYSIS_RATE).astype(int)
    harmonics_db = np.take_along_axis(levels_db, bins, axis=1)
    differences_db = harmonics_db[:, ::2] - harmonics_db[:, 1::2]
    return np.column_stack([cepstra[:, _PERIOD_RANGE].max(axis=1), differences_db])


@cache
def _load_model() -> SpeakerModel:
    fields = json.loads(MODEL_PATH.read_bytes())
    projection, variances = np.array(fields["projection"]), np.array(fields["variances"])
    return SpeakerModel(projection, variances, fields["threshold"])
