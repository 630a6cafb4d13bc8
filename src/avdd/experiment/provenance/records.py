"""A record of how each output was made, kept in results/ so that it travels with the outputs."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from avdd.core.fingerprint import hash_values
from avdd.core.io import write_text

RECORD_FORMAT = 2
# Snakemake keeps this file in a directory output.
_TIMESTAMP_FILE = ".snakemake_timestamp"


class JobSettings(NamedTuple):
    """A job, with the hash of each value that determines its results."""

    rule: str
    wildcards: Mapping[str, str]
    hashes: Mapping[str, str]


class Job(NamedTuple):
    """A job of the current run.

    Attributes:
        settings: What its results depend on, besides its inputs.
        inputs: Their paths.
        outputs: Their paths.
        params_digest: The hash of all its params, those that only select results included.
        code_digest: The hash of its code and library versions.
        is_data: Whether what is made from its outputs depends on their content alone.
        hash_parts: Returns the `OutputRecord.parts` of the output at a path.
    """

    settings: JobSettings
    inputs: Sequence[str]
    outputs: Sequence[str]
    params_digest: str = ""
    code_digest: str = ""
    is_data: bool = False
    hash_parts: Callable[[str], Mapping[str, str] | None] = lambda _path: None


class FileVersion(NamedTuple):
    """The content of a file. While `signature` is the same, it need not be read again."""

    checksum: str
    signature: str = ""


class DataParts(NamedTuple):
    """The `OutputRecord.parts` of a data file, and the `JobSettings.hashes` of its job."""

    parts: Mapping[str, str]
    settings: Mapping[str, str]


class OutputRecord(NamedTuple):
    """How an output was made.

    Attributes:
        files: By path, the output or each file in it. None until its job has finished.
        params_digest: As in `Job`.
        code_digest: As in `Job`.
        is_data: As in `Job`.
        inputs: By path, the checksum of each input; it is empty for a file without a record.
        jobs: Its own job, and every job between that and `data_files`.
        data_files: By path, the checksum of each `is_data` output that `jobs` read.
        parts: By name, the hash of each part of an `is_data` output, if it is compared by parts.
        data_parts: By path, the version of each of `data_files` that has `parts`.
    """

    files: Mapping[str, FileVersion] | None = None
    params_digest: str = ""
    code_digest: str = ""
    is_data: bool = False
    inputs: Mapping[str, str] = {}
    jobs: Sequence[JobSettings] = ()
    data_files: Mapping[str, str] = {}
    parts: Mapping[str, str] | None = None
    data_parts: Mapping[str, DataParts] = {}

    @property
    def checksum(self) -> str:
        """The hash of the output's content; empty if it is unknown."""
        checksums = [version.checksum for version in (self.files or {}).values()]
        return hash_values(checksums) if len(checksums) > 1 else "".join(checksums)


class RecordStore:
    """The records of the outputs in `results_directory`, as one JSON file per output."""

    def __init__(self, results_directory: Path) -> None:
        self.results_directory = results_directory
        self._directory = results_directory / "provenance" / "outputs"
        self._records: dict[str, OutputRecord | None] = {}

    def read(self, output: str) -> OutputRecord | None:
        """Return the record of the path `output`, or None if avdd did not write that file."""
        if output not in self._records:
            try:
                content = json.loads(Path(f"{self._directory}/{output}.json").read_bytes())
                self._records[output] = _parse_record(output, content)
            except FileNotFoundError, NotADirectoryError:
                self._records[output] = None
            except json.JSONDecodeError:
                # A power failure can truncate a record. Its output is rebuilt, and a copy is kept.
                self._records[output] = OutputRecord({output: FileVersion("unknown")})
        return self._records[output]

    def get_checksum(self, output: str) -> str:
        """Return the recorded checksum of `output`, or empty text."""
        return record.checksum if (record := self.read(output)) else ""

    def list_outputs(self) -> list[str]:
        """Return the path of every output that has a record."""
        prefix_length = len(f"{self._directory}/")
        return sorted(
            f"{directory}/{name}"[prefix_length:].removesuffix(".json")
            for directory, _, names in self._directory.walk()
            for name in names
            if name.endswith(".json")
        )

    def mark_unfinished(self, job: Job) -> None:
        """Record that `job` is about to write its outputs."""
        for output in job.outputs:
            self._write(output, OutputRecord())

    def record_job(self, job: Job) -> None:
        """Record the outputs of `job`, which has succeeded."""
        jobs, data_files, data_parts = [job.settings], {}, {}
        for path in job.inputs:
            if (source := self.read(path)) and source.is_data:
                data_files[path] = source.checksum
                if source.parts is not None:
                    data_parts[path] = DataParts(source.parts, source.jobs[0].hashes)
            elif source:
                jobs += source.jobs
                data_files |= source.data_files
                data_parts |= source.data_parts
        record = OutputRecord(
            params_digest=job.params_digest,
            code_digest=job.code_digest,
            is_data=job.is_data,
            inputs={path: self.get_checksum(path) for path in job.inputs},
            jobs=list({(j.rule, *sorted(j.wildcards.items())): j for j in jobs}.values()),
            data_files=data_files,
            data_parts=data_parts,
        )
        for output in job.outputs:
            files = {
                path: FileVersion(hash_content(path), get_signature(path))
                for path in list_files(output)
            }
            self._write(output, record._replace(files=files, parts=job.hash_parts(output)))

    def get_area(self, output: str) -> str:
        """Return the top-level directory or file of results/ that holds `output`."""
        return PurePath(output).relative_to(self.results_directory).parts[0]

    def _write(self, output: str, record: OutputRecord) -> None:
        content = {"format": RECORD_FORMAT, **record._asdict()}
        write_text(json.dumps(content), f"{self._directory}/{output}.json")
        self._records[output] = record


def _parse_record(output: str, content: dict[str, Any]) -> OutputRecord:
    if content.pop("format") == 1:
        return _migrate_format_1(output, content)
    files = content["files"] and {path: FileVersion(*v) for path, v in content["files"].items()}
    jobs = [JobSettings(*job) for job in content["jobs"]]
    data_parts = {path: DataParts(*v) for path, v in content.get("data_parts", {}).items()}
    return OutputRecord(**content)._replace(files=files, jobs=jobs, data_parts=data_parts)


def _migrate_format_1(output: str, content: dict[str, Any]) -> OutputRecord:
    """A version in format 1 is a pair of hashes, which are equal if they are the checksum."""
    files = None
    if version := content["version"]:
        files = {output: FileVersion(version[0])} if version[0] == version[1] else {}
    return OutputRecord(
        files,
        jobs=[JobSettings(content["rule"], content["wildcards"], {})],
        data_files={path: full for path, (full, data) in content["inputs"].items() if full == data},
    )


def list_files(output: str) -> list[str]:
    """Return the path `output` if it is a file, or else those of the files below it."""
    if Path(output).is_file():
        return [output]
    paths = (directory / name for directory, _, names in Path(output).walk() for name in names)
    return sorted(str(path) for path in paths if path.name != _TIMESTAMP_FILE)


def hash_content(path: str) -> str:
    """Return the checksum of the file at `path`."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def get_signature(path: str) -> str:
    """Return text that changes when the file at `path` is written, even with an old date."""
    status = Path(path).stat()
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
