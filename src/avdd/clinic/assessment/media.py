"""The spectrogram images and the audio clips of the speaker's page."""

import io
import math
from collections.abc import Sequence

import numpy as np
import soundfile
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image, ImageDraw, ImageFont

from avdd.audio.base import AudioSignal
from avdd.audio.segmentation import Segment
from avdd.features.praat.pitch import PitchTrack

MAX_FREQUENCY_HZ = 5000
_WINDOW_SAMPLES = 400
_COLUMN_COUNT = 1600
_DYNAMIC_RANGE_DB = 65
_PITCH_SCALE_HZ = (45, 1600)
_PITCH_TICKS_HZ = (100, 200, 400, 800)
_PITCH_COLOR = "#e8590c"
_PLAYBACK_RATE = 22_050
_PLAYBACK_PEAK = 0.8


def render_spectrogram(
    audio: AudioSignal, pitch_tracks: Sequence[tuple[PitchTrack, Segment]]
) -> bytes:
    """Return a narrow-band spectrogram of `audio`, 0 to MAX_FREQUENCY_HZ, as a JPEG image.

    Each of `pitch_tracks` is drawn within its segment, on a scale of its own at the right edge.
    """
    samples = soxr.resample(audio.samples, audio.sample_rate, 2 * MAX_FREQUENCY_HZ)
    emphasized = np.pad(samples[1:] - 0.9 * samples[:-1], _WINDOW_SAMPLES // 2)
    windows = sliding_window_view(emphasized, _WINDOW_SAMPLES)
    frames = windows[np.linspace(0, len(windows) - 1, _COLUMN_COUNT).astype(int)]
    magnitude = np.abs(np.fft.rfft(frames * np.hanning(_WINDOW_SAMPLES), 512))
    level_db = 20 * np.log10(magnitude.T[::-1] + 1e-10)
    brightness = np.clip((level_db.max() - level_db) / _DYNAMIC_RANGE_DB, 0, 1)
    buffer = io.BytesIO()
    image = Image.fromarray((255 * brightness).astype(np.uint8)).convert("RGB")
    _draw_pitch(image, pitch_tracks, len(audio.samples) / audio.sample_rate)
    image.save(buffer, "JPEG", quality=70)
    return buffer.getvalue()


def _draw_pitch(
    image: Image.Image, pitch_tracks: Sequence[tuple[PitchTrack, Segment]], duration: float
) -> None:
    def compute_y(f0_hz: float) -> float:
        low_hz, high_hz = _PITCH_SCALE_HZ
        return image.height * math.log(high_hz / f0_hz) / math.log(high_hz / low_hz)

    draw = ImageDraw.Draw(image)
    for (times, f0_hz), (start, end) in pitch_tracks:
        is_shown = (times >= start) & (times < end) & np.isfinite(f0_hz)
        for time, frame_hz in zip(times[is_shown], f0_hz[is_shown], strict=True):
            draw.circle((image.width * time / duration, compute_y(frame_hz)), 2.5, _PITCH_COLOR)
    font = ImageFont.load_default(19)
    for tick_hz in _PITCH_TICKS_HZ:
        position, text = (image.width - 4, compute_y(tick_hz)), f"{tick_hz} Hz"
        draw.text(position, text, _PITCH_COLOR, font, "rm", stroke_width=2, stroke_fill="white")


def encode_playback(audio: AudioSignal) -> bytes:
    """Return `audio` at a fixed peak level as MP3, which every browser plays."""
    sample_rate = _PLAYBACK_RATE if audio.sample_rate > 16_000 else 16_000
    samples = soxr.resample(audio.samples, audio.sample_rate, sample_rate)
    buffer = io.BytesIO()
    samples *= _PLAYBACK_PEAK / np.abs(samples).max()
    soundfile.write(buffer, samples, sample_rate, format="MP3", compression_level=0.3)
    return buffer.getvalue()
