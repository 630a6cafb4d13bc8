"""A record of how each output was made, kept in results/ so that it travels with the outputs."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import NamedTuple

from avdd.core.fingerprint import hash_values
from avdd.core.io import write_text
from avdd.experiment.provenance.job_params import JobDigest

RECORD_FORMAT = 1
# One job writes these for every balancing, so their content changes with the list of balancings.
_TRAINING_DIRECTORIES = ("models", "scores")


class OutputRecord(NamedTuple):
    """The job that wrote an output. `version` is None until that job has finished."""

    rule: str
    wildcards: Mapping[str, str]
    digest: JobDigest = JobDigest("", "")
    # The version of each input, by its path.
    inputs: Mapping[str, JobDigest] = {}
    version: JobDigest | None = None


class RecordStore:
    """The records of the outputs in `results_directory`, as one JSON file per output."""

    def __init__(self, results_directory: Path) -> None:
        self.results_directory = results_directory
        self.directory = results_directory / "provenance" / "outputs"

    def read(self, output: str) -> OutputRecord | None:
        """Return the record of the path `output`, or None if avdd did not write that file."""
        try:
            content = json.loads(Path(f"{self.directory}/{output}.json").read_bytes())
        except FileNotFoundError:
            return None
        return OutputRecord(
            content["rule"],
            content["wildcards"],
            JobDigest(*content["digest"]),
            {path: JobDigest(*version) for path, version in content["inputs"].items()},
            content["version"] and JobDigest(*content["version"]),
        )

    def list_outputs(self) -> list[str]:
        """Return the path of every output that has a record."""
        prefix_length = len(f"{self.directory}/")
        return sorted(
            f"{directory}/{name}"[prefix_length:].removesuffix(".json")
            for directory, _, names in self.directory.walk()
            for name in names
            if name.endswith(".json")
        )

    def write(self, output: str, record: OutputRecord) -> None:
        """Store `record` for the path `output`."""
        content = {"format": RECORD_FORMAT, **record._asdict()}
        write_text(json.dumps(content), f"{self.directory}/{output}.json")

    @contextmanager
    def record_job(
        self, record: OutputRecord, inputs: Iterable[str], outputs: Iterable[str]
    ) -> Iterator[None]:
        """Mark `outputs` as unfinished, and complete their `record` if the block succeeds."""
        outputs = list(outputs)
        for output in outputs:
            self.write(output, record)
        versions = {
            path: input_record.version
            for path in inputs
            if self.contains(path) and (input_record := self.read(path)) and input_record.version
        }
        yield
        record = record._replace(inputs=versions)
        for output in outputs:
            self.write(output, record._replace(version=self._compute_version(output, record)))

    def contains(self, path: str) -> bool:
        """Return whether `path` is below the results directory."""
        return path.startswith(f"{self.results_directory}/")

    def get_area(self, output: str) -> str:
        """Return the top-level directory or file of results/ that holds `output`."""
        return PurePath(output).relative_to(self.results_directory).parts[0]

    def _compute_version(self, output: str, record: OutputRecord) -> JobDigest:
        if self.get_area(output) not in _TRAINING_DIRECTORIES and Path(output).is_file():
            return JobDigest(*[hash_content(Path(output))] * 2)
        parts = zip(record.digest, *record.inputs.values(), strict=True)
        return JobDigest(*(hash_values(part) for part in parts))


def hash_content(path: Path) -> str:
    """Return the version that a record gives to the table or figure at `path`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
