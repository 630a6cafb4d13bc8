"""The spectrogram images and the audio clips of the speaker's page."""

import io

import numpy as np
import soundfile
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from avdd.audio.base import AudioSignal

MAX_FREQUENCY_HZ = 5000
_WINDOW_SAMPLES = 400
_COLUMN_COUNT = 1600
_DYNAMIC_RANGE_DB = 65
_PLAYBACK_RATE = 22_050
_PLAYBACK_PEAK = 0.8


def render_spectrogram(audio: AudioSignal) -> bytes:
    """Return a narrow-band spectrogram of all of audio, 0 to MAX_FREQUENCY_HZ, as a JPEG image."""
    samples = soxr.resample(audio.samples, audio.sample_rate, 2 * MAX_FREQUENCY_HZ)
    emphasized = np.pad(samples[1:] - 0.9 * samples[:-1], _WINDOW_SAMPLES // 2)
    windows = sliding_window_view(emphasized, _WINDOW_SAMPLES)
    frames = windows[np.linspace(0, len(windows) - 1, _COLUMN_COUNT).astype(int)]
    magnitude = np.abs(np.fft.rfft(frames * np.hanning(_WINDOW_SAMPLES), 512))
    level_db = 20 * np.log10(magnitude.T[::-1] + 1e-10)
    brightness = np.clip((level_db.max() - level_db) / _DYNAMIC_RANGE_DB, 0, 1)
    buffer = io.BytesIO()
    Image.fromarray((255 * brightness).astype(np.uint8)).save(buffer, "JPEG", quality=70)
    return buffer.getvalue()


def encode_playback(audio: AudioSignal) -> bytes:
    """Return `audio` at a fixed peak level as MP3, which every browser plays."""
    sample_rate = _PLAYBACK_RATE if audio.sample_rate > 16_000 else 16_000
    samples = soxr.resample(audio.samples, audio.sample_rate, sample_rate)
    buffer = io.BytesIO()
    samples *= _PLAYBACK_PEAK / np.abs(samples).max()
    soundfile.write(buffer, samples, sample_rate, format="MP3", compression_level=0.3)
    return buffer.getvalue()
