"""The encoder beside a plain transformers loop, on signals already in memory.

`compare_with_plain_loop` needs only the `encoder` extra, so it also runs on a GPU node that
lacks avdd's other dependencies.
"""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers

from avdd.features.networks.base import compute_statistics
from avdd.features.networks.wav2vec import Wav2VecNetwork

LAYERS = (0, 2)
ROUND_COUNT = 5


class EncoderComparison(NamedTuple):
    """The wall time and the features, of shape (signals, columns), of both sides."""

    seconds: float
    plain_seconds: float
    features: np.ndarray
    plain_features: np.ndarray


def run_plain_loop(model: Any, signals: Sequence[np.ndarray]) -> np.ndarray:
    """Return the features as transformers' documentation leads to them: a full pass per file."""
    processor, rows, convolved = transformers.Wav2Vec2FeatureExtractor(), [], []
    hook = model.feature_extractor.register_forward_hook(lambda *call: convolved.append(call[2]))
    with torch.inference_mode(), hook:
        for signal in signals:
            inputs = processor(signal, sampling_rate=16000, return_tensors="pt").to(model.device)
            states = model(**inputs, output_hidden_states=True).hidden_states
            stages = convolved.pop()[0].T, states[LAYERS[-1]][0]
            rows.append(torch.cat([part for s in stages for part in (s.mean(0), s.std(0))]).cpu())
    return torch.stack(rows).numpy()


def compare_with_plain_loop(
    load_model: Callable[[], Any],
    signals: Sequence[np.ndarray],
    device: str,
    core_count: int,
    batch_size: int,
    precision: str = "float32",
) -> EncoderComparison:
    """Time both sides on a wav2vec 2.0 model, alternating over parts of `signals`."""
    model, truncated = load_model(), load_model()
    truncated.encoder.layers = truncated.encoder.layers[: LAYERS[-1]]
    network = Wav2VecNetwork(truncated)
    network.prepare(device, precision)
    model.to(device)

    def run_avdd(part: Sequence[np.ndarray]) -> np.ndarray:
        batches = [part[start : start + batch_size] for start in range(0, len(part), batch_size)]
        with ThreadPoolExecutor(core_count if device == "cpu" else 1) as pool:
            rows = pool.map(lambda b: compute_statistics(network, b, LAYERS, batch_size), batches)
            return np.concatenate(list(rows))

    def measure(run: Callable[..., np.ndarray], thread_count: int, part: Any) -> tuple[float, Any]:
        torch.set_num_threads(thread_count)
        start_time = time.perf_counter()
        rows = run([signals[index] for index in part])
        return time.perf_counter() - start_time, rows

    sides = (run_avdd, 1), (lambda part: run_plain_loop(model, part), core_count)
    for side in sides:
        measure(*side, [0, 1])  # loads the libraries' kernels
    order = np.argsort([-len(signal) for signal in signals])
    parts = np.array_split(order, ROUND_COUNT)
    results = zip(*([measure(*side, part) for side in sides] for part in parts), strict=True)
    seconds, features = zip(*(zip(*result, strict=True) for result in results), strict=True)
    return EncoderComparison(
        *map(sum, seconds), *(np.concatenate(rows)[order.argsort()] for rows in features)
    )
