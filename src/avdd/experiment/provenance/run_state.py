"""What one run leaves for the next in results/, and the check for a forgotten config."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel

from avdd.core.errors import AvddError
from avdd.core.io import write_text


class StudyOrigin(BaseModel, defer_build=True):
    """The config of a run.

    Attributes:
        datasets: Its datasets.
        is_synthetic: Whether all of them are demo corpora.
        config_files: The files given as `--configfile`.
        is_explicit: Whether `datasets` comes from `--config` or from a file other than
            config.yaml, which is read when the user names none.
    """

    datasets: list[str]
    is_synthetic: bool
    config_files: list[str] = []
    is_explicit: bool = False


class RunState(BaseModel, defer_build=True):
    """The content of provenance/run.json.

    Attributes:
        origin: The config that made the tables and the report.
        dataset_digests: Each dataset's recordings table when stale outputs were last moved.
        slurm_job_name: The name of the jobs that the latest run submitted, until it ended.
    """

    format: int = 1
    origin: StudyOrigin | None = None
    dataset_digests: dict[str, str] = {}
    slurm_job_name: str | None = None

    @classmethod
    def read(cls, path: Path) -> Self:
        """Return the state stored at `path`, or an empty one."""
        return cls.model_validate_json(path.read_bytes()) if path.exists() else cls()

    def write(self, path: Path) -> None:
        """Store the state at `path`."""
        write_text(self.model_dump_json(indent=2), path)


def check_same_study(previous: StudyOrigin, current: StudyOrigin) -> None:
    """Raise AvddError if `current` lacks the config under which `previous` read real data."""
    if current.is_explicit or previous.is_synthetic or {*previous.datasets} == {*current.datasets}:
        return
    if current.is_synthetic or previous.is_explicit:
        option = f"--config datasets={','.join(previous.datasets)}"
        if previous.config_files:
            option = f"--configfile {' '.join(previous.config_files)}"
        datasets = ",".join(current.datasets)
        raise AvddError(
            f"results/ holds a study of {', '.join(previous.datasets)}, and this run would replace "
            f"its tables and report with those of {datasets}. Give its config again ({option}), "
            f"or replace them with --config datasets={datasets}."
        )
