"""The directories of a run, and the paths that more than one rule refers to."""

from dataclasses import dataclass
from pathlib import Path

from avdd.experiment.config.keys import ExperimentKey, TaskKey

# It follows the name of a feature set in the files of the augmented copies.
AUGMENTED_SUFFIX = ".augmented"


@dataclass(frozen=True)
class Layout:
    """Paths relative to the working directory. They match the outputs in rules/."""

    workflow_root: Path
    results_directory: Path = Path("results")

    def get_synthetic_directory(self, dataset: str) -> str:
        """Return the directory of the audio of the demo corpus `dataset`."""
        return f"{self.results_directory}/synthetic/{dataset}"

    def get_cohort_path(self, task: TaskKey) -> str:
        """Return the cohort file of `task`."""
        return f"{self.results_directory}/cohorts/{'/'.join(task)}.parquet"

    def get_features_path(self, task: TaskKey, feature_set: str) -> str:
        """Return the file of `feature_set` for `task`."""
        return f"{self.results_directory}/features/{'/'.join(task)}/{feature_set}.parquet"

    def get_shared_band_path(self, task: TaskKey, feature_set: str, partner: str) -> str:
        """Return the file of `feature_set` for `task`, at the bandwidth shared with `partner`."""
        directory = f"{self.results_directory}/shared_band/{'/'.join(task)}/{partner}"
        return f"{directory}/{feature_set}.parquet"

    def get_model_path(self, key: ExperimentKey, system: str, balancing: str, stem: str) -> str:
        """Return the model file named `stem`, such as `fold1` or `final`."""
        return f"{self.results_directory}/models/{'/'.join(key)}/{system}/{balancing}/{stem}.model"
