"""wav2vec 2.0, HuBERT and WavLM in PyTorch, on batches of signals of different lengths.

transformers' own `forward` lets padding into the statistics of the group normalisation. This pass
calls the same submodules, which are private and so the reason for transformers' upper bound.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from array_api_compat import torch as torch_array_api
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from avdd.features.networks.base import hash_arrays

# Checkpoints may lack this weight, which only pre-training reads.
UNUSED_WEIGHT = "masked_spec_embed"


class Wav2VecNetwork:
    """A `Network` from a transformers `model`."""

    xp: Any = torch_array_api

    def __init__(self, model: Any) -> None:
        self.module, self._config = model, model.config
        self.conv_width, self.layer_width = model.config.conv_dim[-1], model.config.hidden_size

    def hash_weights(self) -> str:
        """Return the digest that models store. Call it before `prepare`."""
        state = self.module.state_dict()
        return hash_arrays({name: state[name].numpy() for name in state.keys() - {UNUSED_WEIGHT}})

    def prepare(self, device: str, precision: str) -> None:
        """Convert the weights to `device` and `precision`, in the fastest memory layout."""
        embedding = self.module.encoder.pos_conv_embed
        exempt = self.module.feature_extractor.conv_layers[0], embedding
        _convert_weights(self.module, exempt, device, precision)
        self._positional_spectrum = _compute_kernel_spectrum(embedding.conv)
        for layer in self.module.feature_extractor.conv_layers:
            _make_taps_contiguous(layer.conv)

    @torch.inference_mode()
    def encode(self, chunks: Sequence[np.ndarray]) -> tuple[list[Any], list[int]]:
        """Return the padded frames of the last convolution and each layer, and their counts."""
        frames, lengths = self._convolve_samples([torch.from_numpy(chunk) for chunk in chunks])
        return [frames, *self._iter_layers(frames, _create_mask(frames, lengths))], lengths

    def _convolve_samples(self, chunks: Sequence[Any]) -> tuple[Any, list[int]]:
        """Return the last convolution's padded frames, and each chunk's frame count."""
        frames = pad_sequence(list(chunks), batch_first=True)[..., None].to(self.module.device)
        lengths = [len(chunk) for chunk in chunks]
        for layer in self.module.feature_extractor.conv_layers:
            conv, norm = layer.conv, getattr(layer, "layer_norm", None)
            lengths = [(n - conv.kernel_size[0]) // conv.stride[0] + 1 for n in lengths]
            if isinstance(norm, torch.nn.GroupNorm):
                frames = _convolve_and_normalize(conv, norm, frames[..., 0], lengths)
            else:
                frames = _convolve(conv, frames) if norm is None else norm(_convolve(conv, frames))
            is_gelu = self._config.feat_extract_activation == "gelu"
            frames = torch.ops.aten.gelu_(frames) if is_gelu else layer.activation(frames)
        return frames, lengths

    def _iter_layers(self, frames: Any, mask: Any) -> Iterator[Any]:
        """Yield each transformer layer's output; `mask` is false at the padding of `frames`."""
        encoder, is_pre_norm = self.module.encoder, self._config.do_stable_layer_norm
        hidden = _get_hidden_states(self.module.feature_projection(frames))
        hidden = hidden + self._embed_positions(hidden.float(), mask).to(hidden.dtype)
        hidden = hidden if is_pre_norm else encoder.layer_norm(hidden)
        position_bias, attention_bias = None, _create_attention_bias(mask).to(hidden.dtype)
        for layer in encoder.layers:
            if self._config.model_type == "wavlm":
                hidden, position_bias = layer(hidden, mask, position_bias)[:2]
            else:
                hidden = _get_hidden_states(layer(hidden, attention_bias))
            yield encoder.layer_norm(hidden) if is_pre_norm else hidden

    def _embed_positions(self, hidden: Any, mask: Any) -> Any:
        embedding = self.module.encoder.pos_conv_embed
        if getattr(embedding, "batch_norm", None) is not None:
            hidden = embedding.batch_norm(hidden.mT).mT
        frames = hidden * mask[..., None]
        return embedding.activation(
            _convolve_by_fft(embedding.conv, self._positional_spectrum, frames)
        )


def _convert_weights(module: Any, exempt: Sequence[Any], device: str, precision: str) -> None:
    """The `exempt` layers stay in float32. In the first, bfloat16 would round samples to 8 bits."""
    exempt_parameters = {parameter for layer in exempt for parameter in layer.parameters()}
    for parameter in set(module.parameters()) - exempt_parameters:
        parameter.data = parameter.data.to(getattr(torch, precision))
    module.to(device)


def _make_taps_contiguous(conv: Any) -> None:
    conv.weight.data = conv.weight.data.permute(2, 1, 0).contiguous().permute(2, 1, 0)


def _convolve(conv: Any, frames: Any) -> Any:
    """Apply a Conv1d as one matrix product per tap, which needs no set-up for a new length."""
    frames = frames.to(conv.weight.dtype)
    if padding := conv.padding[0]:
        frames = functional.pad(frames, (0, 0, padding, padding))
    windows = frames.unfold(1, conv.kernel_size[0], conv.stride[0])
    output = frames.new_empty((*windows.shape[:2], conv.out_channels))
    for tap, weight in enumerate(conv.weight.permute(2, 1, 0)):
        output.baddbmm_(windows[..., tap], weight.expand(len(frames), -1, -1), beta=min(tap, 1))
    return output if conv.bias is None else output.add_(conv.bias)


def _compute_kernel_spectrum(conv: Any) -> Any:
    """Return shape (frequencies, groups, inputs, outputs), for blocks of twice the kernel size."""
    spectrum = torch.fft.rfft(conv.weight.detach(), 2 * conv.kernel_size[0]).conj_physical()
    return spectrum.unflatten(0, (conv.groups, -1)).permute(3, 0, 2, 1).contiguous()


def _convolve_by_fft(conv: Any, kernel_spectrum: Any, frames: Any) -> Any:
    """Apply a long, grouped Conv1d by overlap-save, and return as many frames as it got.

    PyTorch's own convolution is slower, and its process keeps 18 MB for each distinct length.
    """
    size, length, padding = conv.kernel_size[0], frames.shape[1], conv.padding[0]
    padded_length = (math.ceil(length / size) + 1) * size
    padded = functional.pad(frames.mT, (padding, padded_length - length - padding))
    spectra = torch.fft.rfft(padded.unfold(2, 2 * size, size)).unflatten(1, (conv.groups, -1))
    products = torch.einsum("bginf,fgio->bgonf", spectra, kernel_spectrum)
    output = torch.fft.irfft(products.flatten(1, 2))[..., :size].flatten(2)
    return output[..., :length].mT + conv.bias


def _convolve_and_normalize(conv: Any, norm: Any, samples: Any, lengths: Sequence[int]) -> Any:
    """Apply the first Conv1d and its per-channel GroupNorm over the first `lengths` frames.

    The output is linear in the windows of `samples`, so its mean and variance follow from
    theirs, and the normalisation folds into the weights.
    """
    windows = samples.unfold(1, conv.kernel_size[0], conv.stride[0]).double()
    mask = _create_mask(windows, lengths)[..., None]
    frame_counts = mask.sum(1, keepdim=True)
    centered = (windows - (windows * mask).sum(1, keepdim=True) / frame_counts) * mask
    weight = conv.weight[:, 0].T.double()
    variance = (centered.mT @ centered / frame_counts @ weight * weight).sum(1, keepdim=True)
    scaled_weight = weight * norm.weight / (variance + norm.eps).sqrt()
    return torch.baddbmm(norm.bias, centered.float(), scaled_weight.float())


def _create_mask(frames: Any, lengths: Sequence[int]) -> Any:
    return (torch.arange(frames.shape[1]) < torch.tensor(lengths)[:, None]).to(frames.device)


def _create_attention_bias(mask: Any) -> Any:
    return torch.where(mask, 0.0, -math.inf)[:, None, None]


def _get_hidden_states(output: Any) -> Any:
    return output[0] if isinstance(output, tuple) else output
