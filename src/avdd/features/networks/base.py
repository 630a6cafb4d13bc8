"""The protocol of an encoder's network, and the statistics of its frames.

Frames have shape (batch, time, channels) throughout, and a signal's frames do not depend on the
rest of its batch.
"""

import hashlib
import math
from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from typing import Any, Protocol

import numpy as np

from avdd.core.errors import AvddError

SAMPLE_RATE = 16_000
_MAX_CHUNK_SAMPLES = 10 * SAMPLE_RATE  # bounds memory, and the quadratic cost of attention


class Network(Protocol):
    """A frozen encoder, cut after the last layer in use."""

    conv_width: int
    layer_width: int
    # The array API namespace of its frames.
    xp: Any

    def hash_weights(self) -> str:
        """Return the digest that models store. Call it before `prepare`."""
        ...

    def prepare(self, device: str, precision: str) -> None:
        """Convert the weights to `device` and `precision`."""
        ...

    def encode(self, chunks: Sequence[np.ndarray]) -> tuple[list[Any], list[int]]:
        """Return the padded frames of the last convolution and each layer, and their counts."""
        ...


def compute_statistics(
    network: Network, signals: Sequence[np.ndarray], layers: Sequence[int], batch_size: int
) -> np.ndarray:
    """Return the mean and standard deviation over time of `layers`, for each signal.

    Args:
        network: The encoder, after `prepare`.
        signals: 16 kHz float32 samples. Similar lengths waste the least padding.
        layers: 0 is the last convolution, and n is the output of transformer layer n.
        batch_size: The number of chunks, of up to 10 s each, in one forward pass.

    Returns:
        Shape (len(signals), 2 * sum of the layers' widths): each layer's means, then its
        standard deviations.
    """
    xp = network.xp
    chunks_by_signal = [_split_signal(signal) for signal in signals]
    all_chunks = [chunk for chunks in chunks_by_signal for chunk in chunks]
    chunk_frames = (
        frames
        for start in range(0, len(all_chunks), batch_size)
        for frames in _encode_chunks(network, all_chunks[start : start + batch_size], layers)
    )
    rows = []
    for chunks in chunks_by_signal:
        frames = xp.concat(list(islice(chunk_frames, len(chunks))))
        rows.append(xp.stack([xp.mean(frames, axis=0), xp.std(frames, axis=0, correction=1)]))
    statistics = np.asarray(xp.asarray(xp.stack(rows), device="cpu"))
    blocks = np.split(statistics, np.cumsum(get_layer_widths(network, layers))[:-1], axis=2)
    return np.hstack([block.reshape(len(signals), -1) for block in blocks])


def get_layer_widths(network: Network, layers: Sequence[int]) -> list[int]:
    """Return the channel count of each of `layers` in `network`."""
    return [network.layer_width if layer else network.conv_width for layer in layers]


def hash_arrays(weights: Mapping[str, np.ndarray]) -> str:
    """Return a 16-digit hash of the values of `weights`, in the order of their names."""
    digest = hashlib.sha256()
    for name in sorted(weights):
        digest.update(np.ascontiguousarray(weights[name]).data)
    return digest.hexdigest()[:16]


def check_missing_weights(missing_names: Collection[str], model_name: str) -> None:
    """Raise AvddError unless `missing_names` is empty."""
    if missing_names:
        raise AvddError(
            f"the encoder {model_name} lacks {len(missing_names)} of the weights that its "
            f"config.json describes, such as {min(missing_names)}. Download it again, or set "
            "`encoder.model`."
        )


def _split_signal(signal: np.ndarray) -> list[np.ndarray]:
    normalized = (signal - signal.mean()) / (signal.std() + 1e-7)
    return np.array_split(normalized, math.ceil(len(signal) / _MAX_CHUNK_SAMPLES))


def _encode_chunks(
    network: Network, chunks: Sequence[np.ndarray], layers: Sequence[int]
) -> list[Any]:
    """Return each chunk's unpadded float32 frames, with the channels of `layers` concatenated."""
    xp = network.xp
    outputs, lengths = network.encode(chunks)
    selected = xp.concat([outputs[layer] for layer in layers], axis=2)
    selected = xp.astype(selected, xp.float32, copy=False)
    return [selected[index, :length] for index, length in enumerate(lengths)]
