"""Whisper's encoder without padding to 30 s, written against the array API.

NumPy runs it in float32 on a CPU. PyTorch runs the same code on a GPU, and in bfloat16.
"""

import math
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from avdd.features.networks.base import SAMPLE_RATE, check_missing_weights, hash_arrays

_SPEECH_RMS = 0.05  # Whisper was trained on audio at its recorded level, not at unit variance
_FFT_SIZE, _HOP_SIZE = 400, 160
_LOG10_RANGE = 8
_NORM_EPSILON = 1e-5
# Abramowitz and Stegun 7.1.26, whose error of 1.5e-7 is float32's.
_ERFC_SCALE = 0.3275911
_ERFC_COEFFICIENTS = (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592)
_GELU_BLOCK_SIZE = 65_536  # the temporary arrays of a block stay in a CPU's cache


class WhisperNetwork:
    """A `Network` from the `weights` that `get_weight_shapes` names, and their `config`."""

    def __init__(self, weights: Mapping[str, np.ndarray], config: Mapping[str, Any]) -> None:
        self.xp: Any = np
        self.conv_width = self.layer_width = config["d_model"]
        self._weights: dict[str, Any] = dict(weights)
        self._head_count = config["encoder_attention_heads"]
        self._layer_count = sum(name.endswith("fc1.weight") for name in weights)
        self._mel_filters = _create_mel_filters(config["num_mel_bins"])
        self._device = "cpu"

    def hash_weights(self) -> str:
        """Return the digest that models store. Call it before `prepare`."""
        return hash_arrays(self._weights)

    def prepare(self, device: str, precision: str) -> None:
        """Convert the weights to `device`, and the matrices among them to `precision`."""
        needs_pytorch = (device, precision) != ("cpu", "float32")
        self.xp = import_module("array_api_compat.torch" if needs_pytorch else "numpy")
        self._device = device
        for name, weight in self._weights.items():
            if weight.ndim == 3:  # a convolution: one matrix over the concatenated taps
                weight = weight.transpose(0, 2, 1).reshape(len(weight), -1)
            # bfloat16 would round the spectrogram to 8 bits.
            is_rounded = weight.ndim == 2 and not name.startswith(("conv1", "embed_positions"))
            dtype = getattr(self.xp, precision if is_rounded else "float32")
            self._weights[name] = self.xp.asarray(weight, dtype=dtype, device=device)

    def encode(self, chunks: Sequence[np.ndarray]) -> tuple[list[Any], list[int]]:
        """Return the padded frames of the last convolution and each layer, and their counts."""
        spectrograms = [self._compute_log_mel(chunk) for chunk in chunks]
        lengths = np.array([len(spectrogram) for spectrogram in spectrograms])
        is_frame = np.arange(lengths.max()) < lengths[:, None]
        padded = np.zeros((*is_frame.shape, self._mel_filters.shape[1]), np.float32)
        padded[is_frame] = np.concatenate(spectrograms)
        frames = self._convolve("conv1", self._upload(padded), stride=1)
        frames = self._convolve("conv2", frames * self._upload(is_frame[..., None]), stride=2)
        attention_bias = self._upload(np.where(is_frame[:, None, ::2], 0, -np.inf))

        outputs = [frames]
        hidden = frames + self._weights["embed_positions.weight"][: frames.shape[1]]
        for layer in (f"layers.{index}" for index in range(self._layer_count)):
            normalized = self._normalize(f"{layer}.self_attn_layer_norm", hidden)
            hidden = hidden + self._attend(f"{layer}.self_attn", normalized, attention_bias)
            normalized = self._normalize(f"{layer}.final_layer_norm", hidden)
            expanded = self._apply_gelu(self._project(f"{layer}.fc1", normalized))
            hidden = hidden + self._project(f"{layer}.fc2", expanded)
            outputs.append(hidden)
        return outputs, ((lengths + 1) // 2).tolist()

    def _compute_log_mel(self, chunk: np.ndarray) -> np.ndarray:
        padded = np.pad(_SPEECH_RMS * chunk, _FFT_SIZE // 2, "reflect")
        windows = np.lib.stride_tricks.sliding_window_view(padded, _FFT_SIZE)[::_HOP_SIZE][:-1]
        spectra = np.fft.rfft(windows * np.hanning(_FFT_SIZE + 1)[:-1])
        power = (spectra.real**2 + spectra.imag**2).astype(np.float32)
        log_mel = np.log10(np.maximum(power @ self._mel_filters, 1e-10))
        return (np.maximum(log_mel, log_mel.max() - _LOG10_RANGE) + 4) / 4

    def _upload(self, array: np.ndarray) -> Any:
        return self.xp.asarray(array, dtype=self.xp.float32, device=self._device)

    def _project(self, name: str, frames: Any) -> Any:
        xp, weight = self.xp, self._weights[f"{name}.weight"]
        product = xp.astype(frames, weight.dtype, copy=False) @ weight.T
        output = xp.astype(product, xp.float32, copy=False)
        if (bias := self._weights.get(f"{name}.bias")) is not None:
            output += bias
        return output

    def _convolve(self, name: str, frames: Any, stride: int) -> Any:
        """Apply a convolution of three taps with one frame of padding, and its activation."""
        xp, length = self.xp, frames.shape[1]
        zeros = xp.zeros_like(frames[:, :1])
        padded = xp.concat([zeros, frames, zeros], axis=1)
        taps = xp.concat([padded[:, tap : tap + length : stride] for tap in range(3)], axis=2)
        return self._apply_gelu(self._project(name, taps))

    def _normalize(self, name: str, frames: Any) -> Any:
        xp = self.xp
        centered = frames - xp.mean(frames, axis=2, keepdims=True)
        centered /= xp.sqrt(xp.mean(centered * centered, axis=2, keepdims=True) + _NORM_EPSILON)
        return centered * self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"]

    def _attend(self, name: str, frames: Any, attention_bias: Any) -> Any:
        xp, head_width = self.xp, self.layer_width // self._head_count
        queries, keys, values = (self._project(f"{name}.{part}_proj", frames) for part in "qkv")
        queries /= math.sqrt(head_width)
        heads = []
        # One head's logits stay in a CPU's cache.
        for start in range(0, self.layer_width, head_width):
            channels = slice(start, start + head_width)
            logits = queries[..., channels] @ keys[..., channels].mT
            logits += attention_bias
            logits -= xp.max(logits, axis=2, keepdims=True)
            attention = xp.exp(logits)
            heads.append(attention @ values[..., channels] / xp.sum(attention, axis=2)[..., None])
        return self._project(f"{name}.out_proj", xp.concat(heads, axis=2))

    def _apply_gelu(self, frames: Any) -> Any:
        """Return `x * Phi(x)`. The array API has no error function."""
        xp = self.xp
        values = xp.reshape(frames, (-1,))
        block_size = _GELU_BLOCK_SIZE if self._device == "cpu" else values.shape[0]
        for start in range(0, values.shape[0], block_size):
            block = values[start : start + block_size]
            ratio = 1 / (1 + _ERFC_SCALE / math.sqrt(2) * xp.abs(block))
            complement = _ERFC_COEFFICIENTS[0] * ratio
            for coefficient in _ERFC_COEFFICIENTS[1:]:
                complement += coefficient
                complement *= ratio
            complement *= xp.exp(-0.5 * block * block)
            # Rounded as in PyTorch, since stored models standardize channels as small as 1e-7.
            block *= 0.5 + xp.copysign(0.5 * (1 - complement), block)
        return xp.reshape(values, frames.shape)


def get_weight_shapes(config: Mapping[str, Any], layer_count: int) -> dict[str, tuple[int, ...]]:
    """Return the shape of each weight of the encoder that `config` describes, to `layer_count`."""
    width, inner_width = config["d_model"], config["encoder_ffn_dim"]
    modules = {
        "conv1": (width, config["num_mel_bins"], 3),
        "conv2": (width, width, 3),
        "embed_positions": (config["max_source_positions"], width),
        "layer_norm": (width,),
    }
    for layer in (f"layers.{index}" for index in range(layer_count)):
        modules |= {f"{layer}.self_attn.{part}_proj": (width, width) for part in (*"qkv", "out")}
        modules |= {f"{layer}.{part}_layer_norm": (width,) for part in ("self_attn", "final")}
        modules |= {f"{layer}.fc1": (inner_width, width), f"{layer}.fc2": (width, inner_width)}
    biased = (name for name in modules if not name.endswith(("k_proj", "embed_positions")))
    weight_shapes = {f"{name}.weight": shape for name, shape in modules.items()}
    return weight_shapes | {f"{name}.bias": modules[name][:1] for name in biased}


def read_whisper(
    path: Path, config: Mapping[str, Any], layer_count: int, model_name: str
) -> WhisperNetwork:
    """Return the first `layer_count` layers of the encoder in the safetensors file at `path`.

    Raises:
        AvddError: If a weight is missing, or has another shape than `config` says.
        TypeError: If the weights are bfloat16, which NumPy lacks.
    """
    from safetensors import safe_open

    shapes = get_weight_shapes(config, layer_count)
    with safe_open(path, "numpy") as checkpoint:
        keys = {key.removeprefix("model."): key for key in checkpoint.keys()}  # noqa: SIM118
        weights = {
            name: checkpoint.get_tensor(key).astype(np.float32, copy=False)
            for name in shapes
            if (key := keys.get(f"encoder.{name}"))
        }
    invalid = [name for name in shapes if np.shape(weights.get(name, 0)) != shapes[name]]
    check_missing_weights([f"encoder.{name}" for name in invalid], model_name)
    return WhisperNetwork(weights, config)


def _create_mel_filters(band_count: int) -> np.ndarray:
    """Return Slaney's triangles of unit area, of shape (frequencies, `band_count`)."""
    # The scale is linear up to 15 mel at 1 kHz, and logarithmic above.
    log_step = math.log(6.4) / 27
    mels = np.linspace(0, 15 + math.log(SAMPLE_RATE / 2000) / log_step, band_count + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp(log_step * (mels - 15)))
    frequencies = np.fft.rfftfreq(_FFT_SIZE, 1 / SAMPLE_RATE)
    filters = [
        np.interp(frequencies, corners, (0, 2 / (corners[2] - corners[0]), 0))
        for corners in np.lib.stride_tricks.sliding_window_view(edges, 3)
    ]
    return np.stack(filters, axis=1).astype(np.float32)
