"""A decoded recording, whose speech, segments and quality measures are each computed once."""

import os
from functools import cached_property

import numpy as np

from avdd.audio.bandwidth import estimate_effective_rate, resample_for_analysis
from avdd.audio.base import FULL_RANGE, AudioSignal, DeclineReason, TimeRange, UnusableAudioError
from avdd.audio.decode import load_audio_with_codec
from avdd.audio.envelope import SpectralEnvelope, compute_spectral_envelope
from avdd.audio.preprocessing import (
    STANDARD_PREPROCESSING,
    Interval,
    Preprocessing,
    add_dither,
    extract_speech,
    find_speech_intervals,
)
from avdd.audio.quality import check_is_voice, check_quality, compute_clipped_percent
from avdd.audio.segmentation import Segment, create_missing_task_error, find_segments
from avdd.core.constants import SESSION_TASKS
from avdd.core.sources import FileSource

type AudioInput = str | os.PathLike[str] | FileSource | bytes | Recording

# docs/measures.md gives the bias that noise causes below this SNR.
MIN_SNR_DB = 20


class Recording:
    """One channel of audio. Every array that it returns is shared, and must not be modified.

    Attributes:
        signal: The samples as decoded.
        codec: The codec of the file, or "" for a signal that came from no file.
    """

    def __init__(self, signal: AudioSignal, codec: str = "") -> None:
        self.signal, self.codec = signal, codec
        # The uncut recording that this one is a part of, and this one's start in it, in seconds.
        self._uncut: Recording | None = None
        self._start_seconds = 0.0
        self._speech: dict[Preprocessing, AudioSignal] = {}
        self._resampled: dict[tuple[int, Preprocessing | None], np.ndarray] = {}

    @property
    def duration(self) -> float:
        """In seconds."""
        return len(self.signal.samples) / self.signal.sample_rate

    def cut(self, segment: Segment) -> Recording:
        """Return the part in `segment`. Its `snr_db` still uses the uncut recording's pauses."""
        part = Recording(segment.extract_signal(self.signal), self.codec)
        part._uncut, part._start_seconds = self._uncut or self, self._start_seconds + segment.start
        return part

    @cached_property
    def envelope(self) -> SpectralEnvelope:
        """Its band levels over time."""
        return compute_spectral_envelope(self.signal)

    @cached_property
    def segments(self) -> dict[str, Segment]:
        """The result of `find_segments()`."""
        return self.find_segments()

    def find_segments(self, is_vowel_a: bool = False) -> dict[str, Segment]:
        """Locate the `vowel_a` and the `phrase`, as `segmentation.find_segments` describes."""
        return find_segments(self.signal, lambda: self.envelope, is_vowel_a)

    @property
    def is_session(self) -> bool:
        """Whether it holds both a sustained /a/ and connected speech."""
        return len(self.segments) == len(SESSION_TASKS)

    def get_task(self, audio_type: str) -> Recording:
        """Return the part that holds `audio_type`, or raise UnusableAudioError."""
        self.check_quality()
        if audio_type not in self.segments:
            raise create_missing_task_error(audio_type)
        return self.cut(self.segments[audio_type])

    @cached_property
    def speech_intervals(self) -> list[Interval]:
        """The sample indices of the speech, under the standard preprocessing."""
        return find_speech_intervals(*self.signal)

    @property
    def speech(self) -> AudioSignal:
        """The signal after the standard preprocessing, at its own sample rate."""
        return self._get_speech(STANDARD_PREPROCESSING)

    def get_resampled(self, band_rate: int, preprocessing: Preprocessing | None) -> np.ndarray:
        """Return the 16 kHz samples after any `preprocessing`, low-passed to `band_rate` / 2."""
        key = band_rate, preprocessing
        if key not in self._resampled:
            signal = self._get_speech(preprocessing) if preprocessing else self.signal
            self._resampled[key] = resample_for_analysis(signal, band_rate)
        return self._resampled[key]

    def get_analysis_samples(
        self, band_rate: int, preprocessing: Preprocessing | None
    ) -> np.ndarray:
        """Return a feature set's input: `get_resampled`, with the dither of any `preprocessing`."""
        samples = self.get_resampled(band_rate, preprocessing)
        return add_dither(samples, preprocessing) if preprocessing else samples

    @cached_property
    def noise_db(self) -> float:
        """The level in the uncut recording's pauses, in dBFS; NaN if it has no pause.

        Assign another, such as `envelope.estimate_background_db()` of a recording of the room
        alone, before reading `snr_db`.
        """
        return self._uncut.noise_db if self._uncut else self.envelope.estimate_noise_db()

    @cached_property
    def snr_db(self) -> float:
        """The level of its speech above `noise_db`."""
        start, envelope = self._start_seconds, (self._uncut or self).envelope
        return envelope.estimate_speech_db(start, start + self.duration) - self.noise_db

    @cached_property
    def effective_rate(self) -> int:
        """The sample rate in Hz before any upsampling. Noise in the pauses does not hide it."""
        return estimate_effective_rate(self.speech)

    @property
    def bandwidth_hz(self) -> float:
        """Half of `effective_rate`."""
        return self.effective_rate / 2

    @cached_property
    def clipped_percent(self) -> float:
        """The percentage of the samples that are at the peak level."""
        return compute_clipped_percent(self.signal.samples)

    def check_quality(self) -> None:
        """Raise UnusableAudioError if it is silent, too short, or sampled too slowly."""
        check_quality(self.signal)

    def check_is_voice(self) -> None:
        """Like `check_quality`, and also for tones, noise, clicks and rumble."""
        self.check_quality()
        check_is_voice(self.speech)

    def check_bandwidth(self, band_rate: int) -> None:
        """Raise UnusableAudioError if `effective_rate` is below `band_rate`."""
        if self.effective_rate < band_rate:
            raise UnusableAudioError(
                DeclineReason.TOO_NARROW_IN_BANDWIDTH,
                "bandwidth {bandwidth_hz:,} Hz is below the required {min_bandwidth_hz:,} Hz; "
                "record at a sample rate of at least {band_rate:,} Hz, and not over a telephone "
                "line",
                bandwidth_hz=int(self.bandwidth_hz),
                min_bandwidth_hz=band_rate // 2,
                band_rate=band_rate,
            )

    def check_snr(self) -> None:
        """Raise UnusableAudioError if `snr_db` is known to be below MIN_SNR_DB."""
        if self.snr_db < MIN_SNR_DB:
            raise UnusableAudioError(
                DeclineReason.TOO_NOISY,
                "its SNR is {snr_db:.1f} dB, below {min_snr_db} dB; record in a quieter room, "
                "closer to the microphone",
                snr_db=self.snr_db,
                min_snr_db=MIN_SNR_DB,
            )

    def _get_speech(self, preprocessing: Preprocessing) -> AudioSignal:
        if preprocessing not in self._speech:
            intervals = (
                self.speech_intervals
                if preprocessing == STANDARD_PREPROCESSING
                else find_speech_intervals(*self.signal, preprocessing)
            )
            self._speech[preprocessing] = extract_speech(self.signal, intervals, preprocessing)
        return self._speech[preprocessing]


def load_recording(
    audio: AudioInput, channel: int | None = None, time_range: TimeRange = FULL_RANGE
) -> Recording:
    """Decode a file, given by its path or its content. A Recording is returned as it is.

    Raises:
        UnusableAudioError: As `load_audio`, whose arguments it takes.
    """
    if isinstance(audio, Recording):
        return audio
    source = audio if isinstance(audio, FileSource | bytes) else FileSource(os.fspath(audio))
    return Recording(*load_audio_with_codec(source, channel, time_range))
