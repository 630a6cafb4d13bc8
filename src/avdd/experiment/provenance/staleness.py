"""Which outputs are out of date, judged from their records alone, and moving those aside."""

import itertools
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache
from pathlib import Path

from avdd.experiment.provenance.job_params import JobDigest
from avdd.experiment.provenance.output_records import OutputRecord, RecordStore

# Returns None if the config lacks the record's job.
type DataDigestFunction = Callable[[OutputRecord], str | None]

STALE_DIRECTORY = "stale"
# Only jobs read these, and a job that needs one rebuilds it first.
_INTERMEDIATE_AREAS = (
    *("audio", "cohorts", "partitions", "scores"),
    *("shards", "shared_band", "studies", "synthetic"),
)


def needs_rebuild(store: RecordStore, outputs: Iterable[str], digest: JobDigest) -> bool:
    """Return whether a job with `digest` has `outputs` that it did not make from its inputs."""
    input_versions: set[tuple[str, JobDigest]] = set()
    for output in outputs:
        if record := store.read(output):
            if record.version is None or record.digest != digest:
                return True
            input_versions.update(record.inputs.items())
        elif Path(output).exists():
            return True
    return any(
        (record := store.read(path)) and record.version != version
        for path, version in input_versions
    )


def find_stale_outputs(
    store: RecordStore,
    current_outputs: Collection[str],
    get_data_digest: DataDigestFunction,
    is_changed: Mapping[str, bool],
) -> list[str]:
    """Return the outputs that users read, and whose data or settings have changed since.

    Args:
        store: The records.
        current_outputs: The outputs that this run has built or checked.
        get_data_digest: Gives the data digest that a record's job would have now.
        is_changed: For each dataset of this run, whether its recordings table differs from the
            previous run's. Other datasets were not read, and so count as unchanged.
    """

    @cache
    def is_stale(output: str) -> bool:
        if output in current_outputs or not (record := store.read(output)):
            return False
        dataset = record.wildcards.get("dataset")
        if dataset is not None and dataset not in is_changed:
            return False
        if record.version is None:
            return True
        if dataset is not None:
            digest = get_data_digest(record)
            if is_changed[dataset] if digest is None else digest != record.digest.data:
                return True
        return any(
            is_stale(path) or get_data_version(path) not in (None, version.data)
            for path, version in record.inputs.items()
        )

    @cache
    def get_data_version(output: str) -> str | None:
        record = store.read(output)
        return record.version.data if record and record.version else None

    return [
        output
        for output in store.list_outputs()
        if output not in current_outputs
        and store.get_area(output) not in _INTERMEDIATE_AREAS
        and Path(output).is_file()
        and is_stale(output)
    ]


def move_to_stale_directory(results_directory: Path, path: Path) -> None:
    """Move `path` to the same location below results/stale/, numbered if that one is taken."""
    target = results_directory / STALE_DIRECTORY / path.relative_to(results_directory)
    numbered = (target.with_stem(f"{target.stem}.{number}") for number in itertools.count(2))
    target.parent.mkdir(parents=True, exist_ok=True)
    path.move(next(each for each in itertools.chain([target], numbered) if not each.exists()))
