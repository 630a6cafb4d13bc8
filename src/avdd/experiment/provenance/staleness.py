"""Which jobs must run again, and which outputs are out of date, judged from the records."""

from collections.abc import Callable, Collection, Iterator, Mapping
from enum import Enum, auto
from functools import cache
from pathlib import Path

from avdd.experiment.provenance.ownership import is_edited
from avdd.experiment.provenance.records import Job, JobSettings, OutputRecord, RecordStore

# Returns the `JobSettings.hashes` that a rule's job with these wildcards would have now.
type SettingsFunction = Callable[[str, Mapping[str, str]], Mapping[str, str]]


class RerunReason(Enum):
    """Why the outputs of a job are not those that it would write now."""

    INVALID_OUTPUT = auto()
    PARAMS = auto()
    CODE = auto()
    INPUT_SET = auto()
    INPUT_CONTENT = auto()


def find_rerun_reasons(
    store: RecordStore, job: Job, required_paths: Collection[str]
) -> set[RerunReason]:
    """Return the reasons to run `job` again, apart from missing outputs.

    An edited output is a reason only if it is among `required_paths`: the run's targets, and
    the inputs of its jobs.
    """
    return {
        reason
        for output in job.outputs
        for reason in _iter_reasons(store, job, output, output in required_paths)
    }


def _iter_reasons(
    store: RecordStore, job: Job, output: str, is_required: bool
) -> Iterator[RerunReason]:
    record = store.read(output)
    if record is None or record.files is None:
        if record or Path(output).exists():
            yield RerunReason.INVALID_OUTPUT
        return
    is_incomplete = Path(output).is_dir() and not all(Path(path).exists() for path in record.files)
    if is_incomplete or (is_required and is_edited(store, output)):
        yield RerunReason.INVALID_OUTPUT
    if record.params_digest != job.params_digest:
        yield RerunReason.PARAMS
    if record.code_digest != job.code_digest:
        yield RerunReason.CODE
    if record.inputs.keys() != set(job.inputs):
        yield RerunReason.INPUT_SET
    elif any(store.get_checksum(path) != checksum for path, checksum in record.inputs.items()):
        yield RerunReason.INPUT_CONTENT


def find_stale_outputs(
    store: RecordStore,
    current_outputs: Collection[str],
    datasets: Collection[str],
    hash_settings: SettingsFunction,
) -> list[str]:
    """Return the outputs whose data or settings have changed since they were made.

    An output is compared with the settings of the jobs that it came from, and with the data files
    that those read. So it stays current when one of those jobs runs again for fewer results.

    Args:
        store: The records.
        current_outputs: The outputs that this run has built or checked.
        datasets: Those of this run. The outputs of other datasets count as current.
        hash_settings: Gives the settings that an earlier job would have now.
    """

    @cache
    def get_hashes(rule: str, wildcards: frozenset[tuple[str, str]]) -> Mapping[str, str]:
        return hash_settings(rule, dict(wildcards))

    def has_changed(job: JobSettings) -> bool:
        if "dataset" in job.wildcards and job.wildcards["dataset"] not in datasets:
            return False
        return _has_conflict(job.hashes, get_hashes(job.rule, frozenset(job.wildcards.items())))

    def has_new_data(record: OutputRecord, path: str) -> bool:
        current, used = store.read(path), record.data_parts.get(path)
        if not used or not current or current.parts is None:
            return store.get_checksum(path) not in ("", record.data_files[path])
        # The settings of the parts that the file now lacks are not in its own record.
        job = current.jobs[0]
        absent = {name: value for name, value in used.settings.items() if name not in job.hashes}
        return _has_conflict(used.parts, current.parts) or has_changed(job._replace(hashes=absent))

    @cache
    def get_datasets(output: str) -> set[str]:
        if not (record := store.read(output)):
            return set()
        names = {job.wildcards["dataset"] for job in record.jobs if "dataset" in job.wildcards}
        return names or names.union(*map(get_datasets, record.data_files))

    @cache
    def is_stale(output: str) -> bool:
        if output in current_outputs or not (record := store.read(output)):
            return False
        if record.files is None:
            return True
        return not get_datasets(output).isdisjoint(datasets) and (
            any(map(has_changed, record.jobs))
            or any(is_stale(path) or has_new_data(record, path) for path in record.data_files)
        )

    return [output for output in store.list_outputs() if Path(output).exists() and is_stale(output)]


def _has_conflict(first: Mapping[str, str], second: Mapping[str, str]) -> bool:
    """Return whether a key of both mappings has two values."""
    return any(first[key] != second[key] for key in first.keys() & second.keys())
