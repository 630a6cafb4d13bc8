"""Mean and standard deviation over time of selected layers of a frozen speech encoder."""

import json
import threading
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from avdd.core.constants import DEFAULT_ENCODER_LAYERS
from avdd.core.errors import AvddError, format_root_cause
from avdd.features.networks.base import (
    Network,
    check_missing_weights,
    compute_statistics,
    get_layer_widths,
)
from avdd.features.networks.whisper import WhisperNetwork, read_whisper
from avdd.features.spec import ExtractorOptions, get_public_model_name

# Used where neither the config nor a stored model gives a revision.
_PINNED_REVISIONS = {
    "facebook/wav2vec2-base-960h": "22aad52d435eb6dbaf354bdad9b0da84ce7d6156",
    "openai/whisper-tiny": "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    "openai/whisper-base": "e37978b90ca9030d5170a5c07aadb050351a65bb",
    "openai/whisper-small": "973afd24965f72e36ca33b3055d56a652f456b4d",
}
_MODEL_TYPES = ("wav2vec2", "hubert", "wavlm", "whisper")
_GPU_BATCH_SIZE = 32
# httpcore2 2.19 raises OverflowError for a connection timeout above 2**31 ms.
_MAX_HUB_TIMEOUT_SECONDS = 86_400


def require_encoder_libraries(model: str) -> None:
    """Raise AvddError if a library that the encoder `model` is known to need is not installed."""
    if "whisper" not in model.lower() and not Path(model).expanduser().is_dir():
        _require_pytorch()
    if not (find_spec("huggingface_hub") and find_spec("safetensors")):
        raise AvddError(
            "the encoder needs huggingface-hub and safetensors. "
            'In avdd\'s directory, run: pip install ".[clinical]"'
        )


def _require_pytorch() -> None:
    if not all(map(find_spec, ("torch", "transformers", "array_api_compat"))):
        raise AvddError(
            "this encoder, device or precision needs PyTorch and transformers. "
            'In avdd\'s directory, run: pip install ".[encoder]"'
        )


class EncoderExtractor:
    """A `BatchExtractor` that runs `network` on `device`, "cpu" or "cuda"."""

    def __init__(self, network: Network, options: ExtractorOptions, device: str) -> None:
        network.prepare(device, options.precision)
        self.options, self._network = options, network
        self._layers = options.layers or DEFAULT_ENCODER_LAYERS
        # Each CPU core takes one recording at a time. A GPU takes one thread's batch at a time.
        self.batch_size = 1 if device == "cpu" else _GPU_BATCH_SIZE
        self._device_lock = nullcontext() if device == "cpu" else threading.Lock()
        names = [f"layer{n if options.layers else ''}" if n else "conv" for n in self._layers]
        self.columns = [
            f"{name}_{unit}_{statistic}"
            for name, width in zip(names, get_layer_widths(network, self._layers), strict=True)
            for statistic in ("mean", "std")
            for unit in range(width)
        ]

    def __call__(self, signal: np.ndarray) -> np.ndarray:
        """Return float32 values of shape (len(columns),) for a 16 kHz `signal` of shape (n,)."""
        return self.extract_batch([signal])[0]

    def extract_batch(self, signals: Sequence[np.ndarray]) -> np.ndarray:
        """Return shape (len(signals), len(columns)); no row depends on the other `signals`."""
        with self._device_lock:
            return compute_statistics(self._network, signals, self._layers, self.batch_size)


def create_extractor(options: ExtractorOptions) -> EncoderExtractor:
    """Load `options.model`, a Hugging Face name or a directory, up to its last layer in use.

    Returns:
        The extractor, whose options hold the commit and the digest of the loaded weights.

    Raises:
        AvddError: If the model is unavailable, lacks weights or layers, or differs from
            `options.weights`, or if `options.device` is absent.
    """
    require_encoder_libraries(name := str(options.model))
    from safetensors import SafetensorError

    layers = tuple(sorted(set(options.layers or DEFAULT_ENCODER_LAYERS)))
    device = _select_device(options.device)
    if options.precision != "float32":
        _import_pytorch()
    try:
        commit, config = _read_config(name, options.revision)
        network = _load_network(name, commit, config, max(layers))
    except (OSError, ValueError, TypeError, OverflowError, KeyError, SafetensorError) as error:
        version = f" at revision {options.revision}" if options.revision else ""
        raise AvddError(
            f"the encoder {name}{version} is neither a model's directory nor could it be fetched "
            f"from Hugging Face ({format_root_cause(error)}). Set `encoder.model`, or pass "
            "--encoder."
        ) from None
    digest = network.hash_weights()
    if options.weights not in (None, digest):
        raise AvddError(f"the encoder {name} has other weights than the model was trained with.")
    loaded_options = replace(
        options,
        model=get_public_model_name(name),
        weights=digest,
        revision=commit,
        layers=None if layers == DEFAULT_ENCODER_LAYERS else layers,
    )
    return EncoderExtractor(network, loaded_options, device)


def _import_pytorch() -> Any:
    _require_pytorch()
    import torch

    torch.set_num_threads(1)  # recordings run concurrently, which is faster and deterministic
    return torch


def _select_device(requested: str) -> str:
    is_candidate = requested == "auto" and find_spec("torch")
    if (requested == "cuda" or is_candidate) and _import_pytorch().cuda.is_available():
        return "cuda"
    if requested == "cuda":
        raise AvddError("`encoder.device` is cuda, but PyTorch finds no GPU. Set it to cpu.")
    return "cpu"


def _fetch_file(name: str, revision: str | None, file_name: str) -> Path:
    """Return the path of `file_name` in the directory `name`, or in the hub's cache."""
    if (directory := Path(name).expanduser()).is_dir():
        return directory / file_name
    from huggingface_hub import constants

    # The cache's documented layout. Reading it directly imports no HTTP client, and sends nothing.
    repository = Path(constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}")
    if revision and (cached_path := repository / "snapshots" / revision / file_name).is_file():
        return cached_path
    # The environment variable overrides every `etag_timeout` argument, and is a default argument
    # of the module that defines `hf_hub_download`.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_HUB_TIMEOUT_SECONDS)
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(name, file_name, revision=revision))


def _read_config(name: str, revision: str | None) -> tuple[str | None, dict[str, Any]]:
    """Return the commit hash of `revision`, or None for a directory, and the model's config."""
    path = _fetch_file(name, revision or _PINNED_REVISIONS.get(name), "config.json")
    commit = None if Path(name).expanduser().is_dir() else path.parent.name
    return commit, json.loads(path.read_bytes())


def _load_network(
    name: str, commit: str | None, config: dict[str, Any], layer_count: int
) -> Network:
    if config.get("model_type") not in _MODEL_TYPES:
        raise AvddError(f"the encoder {name} is not of the kinds {', '.join(_MODEL_TYPES)}.")
    is_whisper = config["model_type"] == "whisper"
    available_count = config["encoder_layers" if is_whisper else "num_hidden_layers"]
    if layer_count > available_count:
        raise AvddError(
            f"`encoder.layers` includes {layer_count}, but the encoder {name} has "
            f"{available_count} layers."
        )
    if not is_whisper:
        model = _load_with_transformers(name, commit, layer_count)
        from avdd.features.networks.wav2vec import Wav2VecNetwork

        return Wav2VecNetwork(model)
    try:
        path = _fetch_file(name, commit, "model.safetensors")
        return read_whisper(path, config, layer_count, name)
    except OSError, TypeError:
        # transformers also reads checkpoints that are sharded, pickled or in bfloat16.
        if not find_spec("transformers"):
            raise
    state = _load_with_transformers(name, commit, layer_count).encoder.state_dict()
    return WhisperNetwork({key: tensor.numpy() for key, tensor in state.items()}, config)


def _load_with_transformers(name: str, commit: str | None, layer_count: int) -> Any:
    torch = _import_pytorch()
    import transformers

    from avdd.features.networks.wav2vec import UNUSED_WEIGHT

    transformers.logging.set_verbosity_error()  # it would list every layer that is left out
    transformers.logging.disable_progress_bar()
    location = name if commit else str(Path(name).expanduser())
    config = transformers.AutoConfig.from_pretrained(
        location, revision=commit, trust_remote_code=False
    )
    config.num_hidden_layers = config.encoder_layers = layer_count  # Whisper reads the second
    config.decoder_layers = 0
    model, loading_info = transformers.AutoModel.from_pretrained(
        location,
        revision=commit,
        config=config,
        dtype=torch.float32,
        ignore_mismatched_sizes=True,  # reported below, with the missing weights
        output_loading_info=True,
    )
    unloaded = {*loading_info["missing_keys"], *(k[0] for k in loading_info["mismatched_keys"])}
    required = [key for key in unloaded - {UNUSED_WEIGHT} if not key.startswith("decoder.")]
    check_missing_weights(required, name)
    return model.eval()
