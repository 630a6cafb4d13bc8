"""Classifiers of signals, and estimators that cannot be stored."""

import re

import numpy as np
import pandas as pd
import pytest
from study_support import compute_tables, create_inputs, simulate_corpus
from support import (
    ROOT,
    build_plan,
    create_demographics,
    synthesize_voice,
    write_audio,
    write_user_module,
)

import avdd
from avdd.core.io import read_csv
from avdd.core.user_code import import_callable
from avdd.experiment.config.keys import Split
from avdd.experiment.config.loading import resolve_config
from avdd.experiment.studies.base import Scope
from avdd.experiment.training.cross_validation import train_fold
from avdd.experiment.training.jobs import write_fold

SOURCE = """
    import numpy as np

    FITS = []

    def get_fits():
        return FITS

    class NearestPitch:
        def fit(self, signals, labels, sample_weight=None):
            FITS.append((signals, sample_weight))
            self.peaks, self.labels = np.array([*map(self.find_peak, signals)]), labels

        def decision_function(self, signals):
            distances = (abs(self.peaks - self.find_peak(signal)) for signal in signals)
            return [self.labels[row.argmin()] - 0.5 for row in distances]

        def find_peak(self, signal):
            return abs(np.fft.rfft(signal, 16000)).argmax()

    class Unstorable:
        def fit(self, x, y):
            self.score = lambda rows: rows.mean(axis=1)

        def decision_function(self, x):
            return self.score(x)
"""


@pytest.fixture
def module(working_directory):
    return write_user_module(working_directory, SOURCE)


@pytest.fixture
def corpus(tmp_path, rng):
    """Tones, of which the patients' are higher. The features say nothing."""
    rows = create_demographics(rng, 60)
    frequencies = 150 + 2 * rng.permutation(60) + 200 * (rows.label == "pathological")
    tones = 0.3 * np.sin(2 * np.pi * np.outer(frequencies, np.arange(8000) / 16000))
    paths = [str(write_audio(tmp_path / f"{n}.wav", tone)) for n, tone in enumerate(tones)]
    return rows.assign(path=paths), rng.normal(size=(60, 4))


def create_network_inputs(directory, module, *corpora, definition=(), **overrides):
    definitions = {"network": {"audio_estimator": f"{module}:NearestPitch", **dict(definition)}}
    overrides = {"systems": ["network"], "balancing": ["none"], "bootstrap": 100, **overrides}
    config = resolve_config(
        {"system_definitions": definitions, "preprocessing": "none", **overrides}, ROOT
    )
    return create_inputs(directory, *corpora, **dict(config))


def train_first_fold(inputs):
    dataset = inputs.loader.load_training_dataset(inputs.experiments[0], "network", inputs.settings)
    return dataset, train_fold(dataset, "network", 1, inputs.settings)


def test_audio_estimator_takes_weights_and_no_sampler(tmp_path, module, corpus):
    inputs = create_network_inputs(
        tmp_path, module, corpus, balancing=["none", "smote", "class_weight"]
    )
    dataset, result = train_first_fold(inputs)
    assert result.metrics.query("evaluation == 'test'").set_index("balancing").uar.to_dict() == {
        "none": 1,
        "class_weight": 1,
    }
    assert not result.models
    [(signals, no_weights), (_, weights)] = import_callable(f"{module}:get_fits")()
    assert len(signals) == (dataset.rows.fold != 1).sum()
    assert (signals[0].dtype, signals[0].shape) == (np.float32, (8000,))
    assert no_weights is None
    assert len(set(weights)) == 2


def test_audio_estimator_gets_its_own_preprocessing_and_copies(tmp_path, module, corpus):
    definition = {"preprocessing": "standard", "augmentation": {"copies": 1}}
    rows, x = corpus
    inputs = create_network_inputs(tmp_path, module, (rows[:9], x[:9]), definition=definition)
    _, result = train_first_fold(inputs)
    [(signals, _)] = import_callable(f"{module}:get_fits")()
    assert len(signals) == 2 * (9 - len(result.predictions))
    assert len({signal.tobytes() for signal in signals}) == len(signals)
    assert 20 * np.log10(signals[0].std()) == pytest.approx(-23, abs=1)


def test_audio_estimator_scores_at_chance_on_shuffled_labels(tmp_path, module, corpus, rng):
    rows, x = corpus
    shuffled = rows.assign(label=rng.permutation(rows.label), age=np.nan, gender="")
    [row] = compute_tables("audit", create_network_inputs(tmp_path, module, (shuffled, x)))[
        "audit"
    ].itertuples()
    assert row.uar_low < 0.5 < row.uar_high


def test_audio_estimator_is_validated_externally(tmp_path, module, corpus):
    rows, x = corpus
    inputs = create_network_inputs(tmp_path, module, (rows[:30], x[:30]), (rows[30:], x[30:]))
    inputs.settings = inputs.settings.model_copy(update={"test_datasets": ["sim1"]})
    tables = compute_tables("external", inputs)
    assert tables["external"].uar.tolist() == [1]
    assert (
        tables["external_predictions"].probability.corr(tables["external_predictions"].score) > 0.99
    )
    assert inputs.select_systems(Scope()) == []


def test_the_run_says_what_an_audio_estimator_goes_without(module):
    definitions = {"network": {"audio_estimator": f"{module}:NearestPitch"}}
    config = {
        "systems": ["network"],
        "system_definitions": definitions,
        "corpora": {"demo": {"speakers": 30}},
    }
    notes = " ".join(build_plan(config | {"balancing": ["none", "smote"]}).notes)
    assert "network has scores but no model" in notes
    assert "network is skipped under smote" in notes
    with pytest.raises(avdd.AvddError, match="takes no sampler"):
        build_plan(config | {"balancing": ["smote"]})


def test_an_unstorable_estimator_gets_scores_and_no_model(tmp_path, module, rng, capsys):
    definitions = {"own": {"feature_sets": ["compare"], "estimator": f"{module}:Unstorable"}}
    config = resolve_config({"system_definitions": definitions, "balancing": ["none"]}, ROOT)
    inputs = create_inputs(tmp_path, simulate_corpus(rng, 30, 2))
    paths = {"models": ["fold1.model"], "predictions": "fold1.parquet", "metrics": "fold1.csv"}
    write_fold(inputs.loader, inputs.experiments[0], "own", Split(1), config, **paths)
    assert read_csv("fold1.csv").auc.min() == 1
    assert len(pd.read_parquet("fold1.parquet"))
    assert "own has scores but no model" in capsys.readouterr().err
    with pytest.raises(avdd.AvddError, match="holds no model"):
        avdd.load_model("fold1.model")


def test_the_documented_network_fine_tunes_whisper(working_directory):
    pytest.importorskip("transformers", reason="the encoder extra is not installed")
    blocks = re.findall(
        "```python\n(.*?)```", (ROOT / "docs/own-methods.md").read_text(), re.DOTALL
    )
    module = write_user_module(working_directory, next(b for b in blocks if "FineTuned" in b))
    labels = np.arange(24) // 2 % 2
    signals = [synthesize_voice(n, 4.0 * label).astype("f") for n, label in enumerate(labels)]
    network = import_callable(f"{module}:FineTunedClassifier")(epochs=4, seconds=1, random_state=0)
    scores = np.array(network.fit(signals[:16], labels[:16]).decision_function(signals[16:]))
    assert scores[labels[16:] == 1].min() > scores[labels[16:] == 0].max()
