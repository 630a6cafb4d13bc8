import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import inspect_files, synthesize_voice, write_audio

from avdd import AvddError
from avdd.audio.preprocessing import STANDARD_PREPROCESSING
from avdd.core import concurrency
from avdd.experiment.config.keys import TaskKey
from avdd.experiment.config.settings import AugmentationSettings
from avdd.experiment.datasets.extraction import Extraction, extract_features
from avdd.experiment.datasets.feature_cache import (
    add_cached_rows,
    evict_deleted_recordings,
    open_cache,
    read_cached_rows,
    record_inspected_files,
    remove_cached_rows,
)
from avdd.experiment.datasets.inspection import load_row_recording
from avdd.features import base
from avdd.features.base import extract_feature_vector
from avdd.features.spec import ExtractorOptions

CACHE = Path("results/cache")
EXTRACTION = Extraction(TaskKey("x", "y"), "spectral", ExtractorOptions(), CACHE)


@pytest.fixture
def paths(working_directory):
    return [write_audio(working_directory / f"{n}.wav", synthesize_voice(n)) for n in range(5)]


def run_stages(paths, task=EXTRACTION.task, **options):
    inspected = inspect_files(*paths).reset_index()
    record_inspected_files(inspected, task, CACHE)
    evict_deleted_recordings(CACHE)
    return extract_features(EXTRACTION, inspected, 1, **options)


def count_cached_rows(section):
    return sum(len(np.load(path)["keys"]) for path in CACHE.glob(f"*/{section}/*/*.npz"))


def test_worker_processes_give_the_rows_and_errors_of_threads(paths, monkeypatch):
    inspected = inspect_files(*paths[:2]).reset_index()
    names = ["egemaps", "validation", *["clinical"] * bool(find_spec("parselmouth"))]

    def extract(cache_name):
        companions = [(name, EXTRACTION.options) for name in names]
        extraction = replace(EXTRACTION, cache_directory=Path(cache_name))
        extract_features(replace(extraction, companions=companions), inspected, 2)
        tables = [extract_features(replace(extraction, feature_set=n), inspected, 2) for n in names]
        return np.hstack([table.values for table in tables])

    expected = extract("threads")
    monkeypatch.setattr(concurrency, "_MIN_PROCESS_POOL_ITEMS", 1)
    assert np.array_equal(extract("processes"), expected)
    paths[0].write_bytes(b"")
    with pytest.raises(AvddError, match="changed during the run"):
        extract("error")


def test_an_interrupted_extraction_keeps_its_work(paths, monkeypatch, capsys):
    calls = []

    def interrupt_fourth_call(*arguments):
        calls.append(1)
        if len(calls) > 3:
            raise KeyboardInterrupt
        return extract_feature_vector(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(base, "extract_feature_vector", interrupt_fourth_call)
        run_stages(paths)
    (next(CACHE.glob("*/features/*")) / "damaged.npz").write_bytes(b"PK\x03\x04")
    run_stages(paths)
    assert "extracted 2 recordings, reused 3" in capsys.readouterr().err


def test_another_directory_and_dataset_reuse_the_rows(paths, working_directory, capsys):
    expected = run_stages(paths).values
    shared = replace(EXTRACTION, task=TaskKey("other", "z"), cache_directory=CACHE.absolute())
    (working_directory / "second").mkdir()
    with chdir(working_directory / "second"):
        copies = [path.copy(Path(f"renamed{path.name}")) for path in paths]
        actual = extract_features(shared, inspect_files(*copies).reset_index(), 1).values
    assert capsys.readouterr().err.endswith("extracted 0 recordings, reused 5\n")
    assert np.array_equal(actual, expected)


def test_a_subset_evicts_nothing(paths, capsys):
    for selection in (paths, paths[:2], paths):
        run_stages(selection)
    assert capsys.readouterr().err.endswith("extracted 0 recordings, reused 5\n")


def test_a_deleted_file_leaves_the_cache_even_after_a_subset(paths):
    run_stages(paths)
    run_stages(paths[1:])
    paths[0].unlink()
    run_stages(paths[1:])
    assert count_cached_rows("features") == count_cached_rows("inspection") == 4


def test_a_renamed_file_stays_cached(paths, capsys):
    run_stages(paths)
    run_stages([path.rename(f"renamed{path.name}") for path in paths])
    assert capsys.readouterr().err.endswith("extracted 0 recordings, reused 5\n")


def test_an_unmounted_drive_evicts_nothing(paths):
    run_stages(paths)
    for path in paths[1:]:
        path.unlink()
    run_stages(paths)
    assert count_cached_rows("features") == 5


def test_a_withdrawn_recording_is_evicted_although_another_file_is_missing(paths):
    run_stages(paths)
    paths[0].unlink()
    run_stages([*paths[1:], Path("absent.wav")])
    assert count_cached_rows("features") == count_cached_rows("inspection") == 4


def test_a_withdrawn_recording_is_evicted_although_its_audio_type_is_not_run(paths):
    run_stages(paths[:1], TaskKey("x", "phrase"))
    run_stages(paths[1:])
    paths[0].unlink()
    evict_deleted_recordings(CACHE)
    assert count_cached_rows("features") == count_cached_rows("inspection") == 4


def test_discarded_rows_are_computed_once_more(paths, capsys):
    run_stages(paths)
    for chunk in CACHE.rglob("*.npz"):
        os.utime(chunk, (1, 1))
    for selection, expected in ((paths[:2], 2), (paths, 3), (paths, 0)):
        run_stages(selection, discard_before=2)
        assert f"extracted {expected} " in capsys.readouterr().err.splitlines()[-1]
    assert count_cached_rows("features") == 5


@pytest.mark.parametrize("augmentation", [None, AugmentationSettings(copies=1)])
def test_companions_are_cached_from_one_decoding(paths, monkeypatch, augmentation):
    inspected = inspect_files(*paths[:2]).reset_index()
    options = ExtractorOptions(preprocessing=STANDARD_PREPROCESSING)
    first = replace(EXTRACTION, options=options, augmentation=augmentation)
    second = replace(first, feature_set="validation")
    expected = extract_features(replace(second, cache_directory=Path("other")), inspected, 1)
    loader = Mock(wraps=load_row_recording)
    monkeypatch.setattr("avdd.experiment.datasets.extraction.load_row_recording", loader)
    extract_features(replace(first, companions=[("validation", options)]), inspected, 1)
    assert np.array_equal(extract_features(second, inspected, 1).values, expected.values)
    assert loader.call_count == 2


@settings(max_examples=8)
@given(st.sets(st.integers(0, 7)))
def test_concurrent_removals_delete_exactly_their_rows(tmp_path_factory, removed):
    root = tmp_path_factory.mktemp("cache")
    rows = {f"{index}/16000": np.full(2, index) for index in range(8)}
    add_cached_rows(root / "set", rows)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda index: remove_cached_rows(root, {str(index)}), removed))
    remaining = read_cached_rows(root / "set", rows)
    assert {key: row[0] for key, row in remaining.items()} == {
        f"{index}/16000": index for index in range(8) if index not in removed
    }


def test_git_ignores_the_cache_but_not_its_siblings(working_directory):
    subprocess.run(["git", "init", "--quiet"], check=True)
    Path("notes.txt").write_text("tracked")
    add_cached_rows(open_cache(Path()) / "features", {"key": np.ones(1)})
    assert subprocess.check_output(["git", "status", "--short"], text=True) == "?? notes.txt\n"


def test_a_file_as_cache_directory_is_refused(paths):
    with pytest.raises(AvddError, match=r"cache_directory: .*0\.wav"):
        open_cache(paths[0])
