import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import opensmile
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from support import ENVIRONMENT, run_command, synthesize_voice
from tiny_encoder import save_tiny_encoder

from avdd import AvddError
from avdd.core.concurrency import map_in_threads
from avdd.experiment.datasets import feature_store
from avdd.experiment.datasets.feature_store import FeatureTable, read_features, write_features
from avdd.features.base import load_extractor
from avdd.features.registry import ENCODER_FEATURE_SETS, FEATURE_SETS
from avdd.features.spec import ExtractorOptions, FeatureSetSpec

SIGNALS = [
    synthesize_voice(n, n, kind).astype("f") for n in range(3) for kind in ("vowel", "phrase")
]

SPEC = FeatureSetSpec("x", ExtractorOptions(), 1)


@pytest.mark.parametrize(
    ("name", "opensmile_name"), [("compare", "ComParE_2016"), ("egemaps", "eGeMAPSv02")]
)
def test_features_are_bit_identical_to_process_signal(name, opensmile_name):
    plain = opensmile.Smile(
        opensmile.FeatureSet[opensmile_name], opensmile.FeatureLevel.Functionals
    )
    extractor = load_extractor(name, ExtractorOptions())
    assert extractor.columns == plain.feature_names
    for signal, row in zip(SIGNALS, map_in_threads(extractor, SIGNALS, 2, ""), strict=True):
        assert row.tobytes() == plain.process_signal(signal, 16000).to_numpy().tobytes()


@pytest.mark.parametrize("name", FEATURE_SETS)
def test_feature_set_contract(name, rng, tmp_path):
    if name == "clinical":
        pytest.importorskip("parselmouth")
    model = save_tiny_encoder(tmp_path) if name in ENCODER_FEATURE_SETS else None
    extractor = load_extractor(name, ExtractorOptions(model))
    # Stored options hold no path, so a directory is given again.
    recreated = load_extractor(name, replace(extractor.options, model=model))
    for signal in (SIGNALS[0][:4800], rng.normal(0, 0.1, 16000).astype("f")):
        row = extractor(signal)
        assert (row.shape, row.dtype) == ((len(set(extractor.columns)),), np.float32)
        assert np.isfinite(row).all()
        assert np.array_equal(row, recreated(signal))


def test_opensmile_works_under_a_non_ascii_path(tmp_path):
    shutil.copytree(Path(opensmile.__file__).parent, tmp_path / "José ü" / "opensmile")
    program = (
        "import numpy, opensmile; from avdd.features.base import load_extractor;"
        "from avdd.features.spec import ExtractorOptions;"
        "print(opensmile.__file__,"
        "len(load_extractor('compare', ExtractorOptions())(numpy.zeros(16000, 'f'))))"
    )
    environment = ENVIRONMENT | {"PYTHONPATH": str(tmp_path / "José ü")}
    assert "ü/opensmile/__init__.py 6373" in run_command(
        [sys.executable, "-c", program], env=environment
    )


@given(arrays("f4", st.tuples(st.integers(1, 5), st.integers(1, 5))))
def test_feature_table_round_trip(tmp_path_factory, values):
    path = tmp_path_factory.mktemp("f") / "f.parquet"
    rows, columns = ([f"00{n}" for n in range(size)] for size in values.shape)
    write_features(FeatureTable(rows, columns, values, SPEC), path)
    assert read_features(path).recordings == rows == pd.read_parquet(path).recording.tolist()
    assert np.array_equal(read_features(path).values, values, equal_nan=True)


def test_a_newer_features_format_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(feature_store, "FEATURES_FORMAT", 2)
        write_features(FeatureTable(["a"], ["c"], np.ones((1, 1), "f"), SPEC), tmp_path / "f")
    with pytest.raises(AvddError, match="Upgrade"):
        read_features(tmp_path / "f")
