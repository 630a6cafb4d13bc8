"""The functions of `feature_sets`."""

import sys
from pathlib import Path

import numpy as np
import pytest
from support import inspect_files, synthesize_voice, write_audio, write_user_module

from avdd.core.errors import AvddError
from avdd.core.user_code import hash_user_code
from avdd.experiment.config.keys import TaskKey
from avdd.experiment.config.settings import FeatureSetDefinition
from avdd.experiment.datasets.extraction import Extraction, extract_features
from avdd.experiment.datasets.feature_store import read_features, write_features
from avdd.features.base import load_extractor
from avdd.features.spec import ExtractorOptions

SOURCE = """
    call_count = 0

    def extract(signal, sample_rate):
        global call_count
        call_count += 1
        seconds = len(signal) / sample_rate
        return {expression}
"""
VALID = "{'seconds': seconds, 'peak': signal.max()}"


@pytest.fixture
def inspected(working_directory):
    signal = np.tile(synthesize_voice(), 2)
    paths = [write_audio(Path(f"{n}.wav"), signal[: n * 1600]) for n in (6, 7, 8)]
    return inspect_files(*paths).reset_index()


def extract_with(module, inspected, **settings):
    definition = FeatureSetDefinition(function=f"{module}:extract", **settings)
    options = ExtractorOptions(function=definition.get_function())
    extraction = Extraction(TaskKey("clinic", "vowel_a"), "mine", options, Path("cache"))
    return extract_features(extraction, inspected, 2)


def test_function_is_cached_until_its_module_changes(working_directory, inspected):
    module = write_user_module(working_directory, SOURCE.format(expression=VALID))
    write_features(extract_with(module, inspected), "mine.parquet")
    features = read_features("mine.parquet")
    assert features.columns == ["seconds", "peak"]
    np.testing.assert_allclose(features.values[:, 0], [0.6, 0.7, 0.8])

    del sys.modules[module]
    assert extract_with(module, inspected).columns == features.columns
    assert sys.modules.pop(module).call_count == 0

    path = Path(f"{module}.py")
    path.write_text(path.read_text().replace("len(signal)", "2 * len(signal)"))
    np.testing.assert_allclose(extract_with(module, inspected).values[:, 0], [1.2, 1.4, 1.6])
    with pytest.raises(AvddError, match=f"{module}.* has changed since"):
        load_extractor("mine", features.spec.options)


def test_parameters_and_files_are_passed_tracked_and_stored(working_directory, inspected):
    module = write_user_module(
        working_directory,
        """
        from pathlib import Path

        def extract(signal, sample_rate, gain):
            return {"value": gain * float(Path("weight.txt").read_text())}
        """,
    )
    results = []
    for gain, weight in ((2, "1"), (3, "1"), (3, "5")):
        Path("weight.txt").write_text(weight)
        files = ["weight.txt", working_directory / "6.wav"]
        features = extract_with(module, inspected, parameters={"gain": gain}, files=files)
        results.append(features.values[0, 0])
    assert results == [2, 3, 15]
    write_features(features, "mine.parquet")
    stored = read_features("mine.parquet").spec
    assert working_directory.name not in str(stored.to_json())
    assert load_extractor("mine", stored.options)(np.zeros(1)) == [15]
    Path("weight.txt").write_text("6")
    with pytest.raises(AvddError, match=r"weight\.txt, which .* has changed since"):
        load_extractor("mine", stored.options)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("1 / 0", r"raised ZeroDivisionError: division by zero \(user_\w+.py, line 8\)"),
        ("[1.0]", "returned list"),
        ("{'seconds': float('nan'), 'peak': 1}", "returned nan for 'seconds'"),
        ("{'seconds': signal[:3], 'peak': 1}", r"returned shape \(3,\) for 'seconds'"),
        ("{'seconds': None, 'peak': 1}", "returned NoneType for 'seconds'"),
        ("{'seconds': 1}", "must return the same columns .* 'peak' is missing"),
    ],
)
def test_error_names_function_and_recording(working_directory, inspected, expression, expected):
    source = SOURCE.format(expression=f"{expression} if seconds == 0.7 else {VALID}")
    module = write_user_module(working_directory, source)
    with pytest.raises(AvddError, match=f"recording 7.wav of clinic: {module}:extract {expected}"):
        extract_with(module, inspected)


def test_function_runs_in_worker_processes(working_directory, inspected, monkeypatch):
    monkeypatch.setattr("avdd.core.concurrency._MIN_PROCESS_POOL_ITEMS", 1)
    module = write_user_module(working_directory, SOURCE.format(expression=VALID))
    np.testing.assert_allclose(extract_with(module, inspected).values[:, 0], [0.6, 0.7, 0.8])


def test_digest_follows_the_users_imports_and_runs_none(working_directory):
    Path("lab").mkdir()
    Path("lab/__init__.py").write_text("raise SystemExit")
    Path("lab/main.py").write_text("import numpy\ndef extract():\n    from .helper import GAIN\n")
    digests = []
    for helper, unrelated in [("GAIN = 1\n", ""), ("GAIN = 1\r\n", "x = 1"), ("GAIN = 2\n", "")]:
        Path("lab/helper.py").write_text(helper, newline="")
        Path("lab/unrelated.py").write_text(unrelated)
        digests.append(hash_user_code("lab.main:extract"))
    assert digests[0] == digests[1] != digests[2]
