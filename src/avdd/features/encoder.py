"""Mean and standard deviation over time of selected layers of a frozen speech encoder."""

import hashlib
import threading
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from avdd.core.constants import DEFAULT_ENCODER_LAYERS
from avdd.core.errors import AvddError, format_root_cause
from avdd.features.spec import ExtractorOptions, get_public_model_name

if TYPE_CHECKING:
    from avdd.features.encoder_networks import Network

# Used where neither the config nor a stored model gives a revision.
_PINNED_REVISIONS = {
    "facebook/wav2vec2-base-960h": "22aad52d435eb6dbaf354bdad9b0da84ce7d6156",
    "openai/whisper-tiny": "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    "openai/whisper-base": "e37978b90ca9030d5170a5c07aadb050351a65bb",
    "openai/whisper-small": "973afd24965f72e36ca33b3055d56a652f456b4d",
}
# Checkpoints may lack this weight, which only pre-training reads.
_UNUSED_WEIGHT = "masked_spec_embed"
_GPU_BATCH_SIZE = 32
# httpcore2 2.19 raises OverflowError for a connection timeout above 2**31 ms.
_MAX_HUB_TIMEOUT_SECONDS = 86_400


def require_encoder_libraries() -> None:
    """Raise AvddError unless the `encoder` extra is installed."""
    if not (find_spec("torch") and find_spec("transformers")):
        raise AvddError(
            "the encoder needs PyTorch and transformers. "
            'In avdd\'s directory, run: pip install ".[encoder]"'
        )


class EncoderExtractor:
    """A `BatchExtractor` that runs `network` on `device`, "cpu" or "cuda"."""

    def __init__(self, network: Network, options: ExtractorOptions, device: str) -> None:
        from avdd.features.encoder_networks import get_layer_widths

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
        from avdd.features.encoder_networks import compute_statistics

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
    require_encoder_libraries()
    name, device = str(options.model), _select_device(options.device)
    layers = tuple(sorted(set(options.layers or DEFAULT_ENCODER_LAYERS)))
    try:
        commit = _resolve_commit(name, options.revision)
        network = _load_network(name, commit, max(layers))
    except (OSError, ValueError, OverflowError) as error:
        version = f" at revision {options.revision}" if options.revision else ""
        raise AvddError(
            f"the encoder {name}{version} is neither a model's directory nor could it be fetched "
            f"from Hugging Face ({format_root_cause(error)}). Set `encoder.model`, or pass "
            "--encoder."
        ) from None
    digest = _hash_weights(network.module)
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


def _select_device(requested: str) -> str:
    import torch

    if requested != "cpu" and torch.cuda.is_available():
        return "cuda"
    if requested == "cuda":
        raise AvddError("`encoder.device` is cuda, but PyTorch finds no GPU. Set it to auto.")
    return "cpu"


def _resolve_commit(name: str, revision: str | None) -> str | None:
    """Return the commit hash of `revision` on the hub, or None if `name` is a directory."""
    from huggingface_hub import constants

    if Path(name).expanduser().is_dir():
        return None
    # The environment variable overrides every `etag_timeout` argument, and is a default argument
    # of the module that defines `hf_hub_download`.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_HUB_TIMEOUT_SECONDS)
    from huggingface_hub import hf_hub_download

    # The cache's documented layout is snapshots/<commit>/<file>, and it works offline.
    path = hf_hub_download(name, "config.json", revision=revision or _PINNED_REVISIONS.get(name))
    return Path(path).parent.name


def _load_network(name: str, commit: str | None, layer_count: int) -> Network:
    import torch
    import transformers

    from avdd.features.encoder_networks import NETWORK_TYPES

    torch.set_num_threads(1)  # recordings run concurrently, which is faster and deterministic
    transformers.logging.set_verbosity_error()  # it would list every layer that is left out
    transformers.logging.disable_progress_bar()
    location = name if commit else str(Path(name).expanduser())
    config = transformers.AutoConfig.from_pretrained(
        location, revision=commit, trust_remote_code=False
    )
    if config.model_type not in NETWORK_TYPES:
        raise AvddError(f"the encoder {name} is not of the kinds {', '.join(NETWORK_TYPES)}.")
    if layer_count > config.num_hidden_layers:
        raise AvddError(
            f"`encoder.layers` includes {layer_count}, but the encoder {name} has "
            f"{config.num_hidden_layers} layers."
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
    required = sorted(key for key in unloaded - {_UNUSED_WEIGHT} if not key.startswith("decoder."))
    if required:
        raise AvddError(
            f"the encoder {name} lacks {len(required)} of the weights that its config.json "
            f"describes, such as {required[0]}. Download it again, or set `encoder.model`."
        )
    return NETWORK_TYPES[config.model_type](model.eval())


def _hash_weights(module: Any) -> str:
    digest = hashlib.sha256()
    for key, tensor in sorted(module.state_dict().items()):
        if key != _UNUSED_WEIGHT:
            digest.update(tensor.contiguous().numpy().data)
    return digest.hexdigest()[:16]
