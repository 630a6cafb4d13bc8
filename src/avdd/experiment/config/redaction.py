"""What it takes to repeat a run, without paths or speaker names."""

from functools import cache
from importlib.metadata import version
from platform import python_version
from typing import TYPE_CHECKING

import yaml

from avdd.features.spec import get_public_model_name

if TYPE_CHECKING:
    from avdd.experiment.config.loading import Config

_PUBLIC_CORPUS_KEYS = {"kind", "channel", "speakers", "seed", "members", "selection"}
_PATH_KEYS = {"feature_sets": ("table", "files"), "system_definitions": ("predictions",)}


@cache
def get_versions() -> dict[str, str]:
    """Return the versions of Python and of the libraries that determine the results."""
    libraries = ("avdd", "opensmile", "soxr", "numpy", "scikit-learn", "imbalanced-learn")
    return {"python": python_version()} | {name: version(name) for name in libraries}


def format_redacted_config(config: Config) -> str:
    """Return `config` as YAML, without any value that could name a path or a person."""
    content = config.model_dump(
        mode="json", exclude={"published_lists", "shard_size", "cache_directory"}
    )
    content["encoder"]["model"] = get_public_model_name(config.encoder.model)
    for section, keys in _PATH_KEYS.items():
        content[section] = {
            name: entry.model_dump(mode="json", exclude_defaults=True)
            | {key: "(a file)" for key in keys if getattr(entry, key)}
            for name, entry in getattr(config, section).items()
        }
    for name, system in config.system_definitions.items():
        # A system's section overrides the config's own, so its default values count too.
        values = system.model_dump(mode="json", include={"encoder", "augmentation"})
        if system.encoder:
            values["encoder"]["model"] = get_public_model_name(system.encoder.model)
        content["system_definitions"][name] |= {k: v for k, v in values.items() if v}
    content["corpora"] = {
        name: corpus.model_dump(
            mode="json", include=_PUBLIC_CORPUS_KEYS, exclude_unset=True, by_alias=True
        )
        for name, corpus in config.corpora_in_use.items()
    }
    # Importing openSMILE turns PyYAML's sorting off, so sorted text would differ between runs.
    return yaml.safe_dump(content, sort_keys=False, default_flow_style=None, allow_unicode=True)
