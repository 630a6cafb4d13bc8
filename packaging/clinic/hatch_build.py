"""The dependencies of avdd-clinic: those of avdd that a clinic needs, at the same versions."""

import tomllib
from pathlib import Path

from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.requirements import Requirement

EXTRAS = ("clinical", "web")
EXCLUDED_DISTRIBUTIONS = {
    "avdd",
    "divr-diagnosis",
    "imbalanced-learn",
    "matplotlib",
    "opensmile",
    "pyarrow",
    "pygments",
    "scikit-learn",
    "skops",
    "snakemake",
    "snakemake-executor-plugin-slurm",
}


class DependencyHook(MetadataHookInterface):
    def update(self, metadata):
        project = tomllib.loads(Path(self.root, "../../pyproject.toml").read_text())["project"]
        extras = project["optional-dependencies"]
        requirements = [*project["dependencies"], *(r for e in EXTRAS for r in extras.get(e, []))]
        metadata["dependencies"] = [
            text for text in requirements if Requirement(text).name not in EXCLUDED_DISTRIBUTIONS
        ]
