"""The description of a feature set that models and feature files store."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from avdd.audio.preprocessing import Preprocessing


@dataclass(frozen=True)
class UserFunction:
    """The function behind a user's feature set. A loaded extractor fills in the rest."""

    # `module:function`.
    name: str
    # The `CodeDigest.source` that its module must have.
    source_digest: str | None = None
    columns: tuple[str, ...] = ()
    # Its keyword arguments, as a JSON object.
    parameters: str = "{}"
    # The files and directories that it reads. Only relative paths are stored.
    files: tuple[str, ...] = ()
    # The digest that each of `files` must have.
    file_digests: tuple[str, ...] = ()
    # It changes no value, so it is not stored or hashed.
    is_thread_safe: bool = field(default=False, repr=False, compare=False)

    def to_json(self) -> dict[str, Any]:
        """Return the stored form, in which an absolute path of `files` is an empty string."""
        stored = {"name": self.name, "source": self.source_digest, "columns": list(self.columns)}
        paths = ["" if Path(path).is_absolute() else path for path in self.files]
        optional = {
            "parameters": json.loads(self.parameters),
            "files": paths,
            "file_digests": list(self.file_digests),
        }
        return stored | {key: value for key, value in optional.items() if value}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """Return the function that `to_json` stored as `stored`."""
        return cls(
            stored["name"],
            stored["source"],
            tuple(stored["columns"]),
            json.dumps(stored.get("parameters", {})),
            tuple(stored.get("files", ())),
            tuple(stored.get("file_digests", ())),
        )


@dataclass(frozen=True)
class ExtractorOptions:
    """What an extractor needs besides the signal. Only `encoder` has a model."""

    # A Hugging Face name or a directory.
    model: str | None = None
    # The digest that the model's weights must have.
    weights: str | None = None
    # A commit, tag or branch on Hugging Face. A loaded extractor holds the commit.
    revision: str | None = None
    # The encoder layers to summarize; None is DEFAULT_ENCODER_LAYERS.
    layers: tuple[int, ...] | None = None
    # The encoder's arithmetic: "float32" or "bfloat16".
    precision: str = "float32"
    # "auto", "cpu" or "cuda". It changes no value beyond rounding, so it is not stored or hashed.
    device: str = field(default="cpu", repr=False, compare=False)
    # Applied to every signal before the extractor; None leaves the signal as it is.
    preprocessing: Preprocessing | None = None
    function: UserFunction | None = None
    # The values came from a user's table, so they cannot be computed for a new recording.
    is_imported: bool = False


@dataclass(frozen=True)
class FeatureSetSpec:
    """What it takes to compute the same `width` columns again."""

    name: str
    options: ExtractorOptions
    width: int

    def to_json(self) -> dict[str, Any]:
        """Return the stored form. Its keys are part of the model and features formats."""
        preprocessing, function = self.options.preprocessing, self.options.function
        options = {
            "model": self.options.model,
            "weights": self.options.weights,
            "revision": self.options.revision,
            "layers": self.options.layers and list(self.options.layers),
            "precision": None if self.options.precision == "float32" else self.options.precision,
            "preprocessing": preprocessing and preprocessing.to_json(),
            "function": function and function.to_json(),
            "imported": self.options.is_imported or None,
        }
        return {
            "name": self.name,
            "options": {key: value for key, value in options.items() if value is not None},
            "width": self.width,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """Return the spec that `to_json` stored as `stored`."""
        preprocessing = stored["options"].get("preprocessing")
        function = stored["options"].get("function")
        options = ExtractorOptions(
            model=stored["options"].get("model"),
            weights=stored["options"].get("weights"),
            revision=stored["options"].get("revision"),
            layers=tuple(stored["options"].get("layers", ())) or None,
            precision=stored["options"].get("precision", "float32"),
            preprocessing=preprocessing and Preprocessing.from_json(preprocessing),
            function=function and UserFunction.from_json(function),
            is_imported=stored["options"].get("imported", False),
        )
        return cls(stored["name"], options, stored["width"])


def get_public_model_name(model: str) -> str:
    """Return `model` if it is a Hugging Face name, or else only its directory's name."""
    path = Path(model).expanduser()
    return path.name if path.is_dir() or path.is_absolute() else model
