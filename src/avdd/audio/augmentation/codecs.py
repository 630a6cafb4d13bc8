"""Lossy encoding and decoding in memory, through PyAV."""

import io
from typing import Literal

import numpy as np
import soxr

type CodecName = Literal["mp3", "aac", "opus"]

# Encoder, container and encoder options. The options select each encoder's fast search.
_ENCODERS: dict[CodecName, tuple[str, str, dict[str, str]]] = {
    "mp3": ("libmp3lame", "mp3", {"compression_level": "7"}),
    "aac": ("aac", "adts", {"aac_coder": "fast"}),
    "opus": ("libopus", "ogg", {}),
}
_DEMUXERS = {"adts": "aac"}
_PEAK_AMPLITUDE = 0.5


def apply_codec(
    signal: np.ndarray, sample_rate: int, codec: CodecName, bit_rate: int
) -> np.ndarray:
    """Encode and decode a signal.

    Args:
        signal: Samples, shape (sample_count,).
        sample_rate: Sample rate in Hz; all three codecs accept 8,000, 16,000 and 48,000.
        codec: Name of the codec.
        bit_rate: Target in bits per second.

    Returns:
        float32 samples at `sample_rate` and the input's level. AAC keeps its encoder delay.
    """
    import av

    encoder, container_format, options = _ENCODERS[codec]
    gain = _PEAK_AMPLITUDE / max(float(np.abs(signal).max()), 1e-12)
    frame = av.AudioFrame.from_ndarray((gain * signal).astype(np.float32)[None], "fltp", "mono")
    frame.sample_rate, frame.pts = sample_rate, 0
    buffer = io.BytesIO()
    with av.open(buffer, "w", format=container_format) as container:
        stream = container.add_stream(encoder, sample_rate, options, layout="mono")
        assert isinstance(stream, av.AudioStream)
        stream.cctx.bit_rate = bit_rate
        container.mux([*stream.encode(frame), *stream.encode(None)])
    buffer.seek(0)
    with av.open(buffer, "r", format=_DEMUXERS.get(container_format, container_format)) as source:
        frames = list(source.decode(audio=0))
    decoded = np.concatenate([frame.to_ndarray()[0] for frame in frames])
    if frames[0].sample_rate != sample_rate:
        decoded = soxr.resample(decoded, frames[0].sample_rate, sample_rate)
    return (decoded / gain).astype(np.float32)
