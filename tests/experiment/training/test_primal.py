from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from avdd import VoiceClassifier
from avdd.experiment.config.limits import MAX_EXACT_FIT_ROWS
from avdd.experiment.config.registry import SYSTEMS
from avdd.experiment.training import primal
from avdd.experiment.training.balancing import imblearn_adapter
from avdd.experiment.training.balancing.base import TrainingRows
from avdd.experiment.training.fit import select_trainer_class
from avdd.experiment.training.primal import PrimalTrainer
from avdd.experiment.training.trainer import GramTrainer


def create_rows(rng, row_count, column_count):
    """Return overlapping classes at 1 to 2, with a power-law spectrum as real features have."""
    y = (np.arange(row_count) % 3 > 0).astype(int)
    factors = rng.normal(size=(row_count, column_count)) + 0.3 * y[:, None]
    loadings = rng.normal(size=(column_count, column_count))
    return (factors / np.arange(1, column_count + 1) ** 0.7 @ loadings).astype("f"), y


@pytest.mark.parametrize(("system", "tolerance"), [("paper", 0.03), ("acoustic", 0.01)])
@pytest.mark.parametrize("method", ["none", "smote", "smote_under", "class_weight", "zero_weight"])
def test_scores_agree_with_the_exact_solver(rng, monkeypatch, system, tolerance, method):
    monkeypatch.setattr(primal, "_COMPONENT_COUNT", 20)
    x, y = create_rows(rng, 700, 120)
    trainers = [cls(SYSTEMS[system], x[:600], [100, 20]) for cls in (GramTrainer, PrimalTrainer)]
    if method == "zero_weight":
        rows = replace(trainers[0].balance("none", y[:600]), weights=np.arange(600) % 4 / 1.5)
    else:
        rows = trainers[0].balance(method, y[:600])
    scores = []
    for trainer in trainers:
        solution = trainer.fit(rows)
        scores.append(trainer.create_scorers([solution])[0](x))
        assert solution.training_scores == pytest.approx(scores[-1][:600], abs=1e-4)
    assert np.sqrt(np.mean((scores[0] - scores[1]) ** 2)) < tolerance * scores[0].std()


def test_class_pair_of_three_balanced_classes_agrees_with_the_exact_solver(rng):
    x, y = create_rows(rng, 300, 30)
    trainers = [cls(SYSTEMS["acoustic"], x, [30]) for cls in (GramTrainer, PrimalTrainer)]
    rows = trainers[0].balance("smote", y + (y * x[:, 0] > 0.5)).select_class_pair(0, 2)
    expected, actual = (trainer.fit(rows).training_scores for trainer in trainers)
    assert actual == pytest.approx(expected, abs=0.01)


def test_windowed_search_finds_each_row_and_most_of_its_neighbours(rng, monkeypatch):
    monkeypatch.setattr(primal, "_COMPONENT_COUNT", 30)
    monkeypatch.setattr(imblearn_adapter, "_CANDIDATE_MARGIN", 300)
    x, y = create_rows(rng, 1500, 60)
    identity, results = sparse.identity(len(y), format="csr"), []
    for trainer_class in (GramTrainer, PrimalTrainer):
        products = trainer_class(SYSTEMS["paper"], x, [60]).inner_products
        search = imblearn_adapter.NeighbourSearch(TrainingRows(products, y, 1.0), 5)
        search.fit(identity)
        results.append(search.kneighbors(identity[::3], return_distance=False))
    expected, actual = results
    assert actual[:, 0].tolist() == list(range(0, len(y), 3))
    assert (actual[:, 1:, None] == expected[:, None, 1:]).any(axis=2).mean() > 0.8


def test_estimator_takes_the_primal_solver_past_the_exact_limit(rng):
    assert select_trainer_class(4247) is GramTrainer  # all of AVFAD's phrases
    assert select_trainer_class(MAX_EXACT_FIT_ROWS + 1) is PrimalTrainer
    x, y = create_rows(rng, 5400, 20)
    x[y == 1, 0] += 3
    x[:, 1] = 7
    classifier = VoiceClassifier(balancing="svm_smote").fit(x[:4800], y[:4800])
    assert classifier.rows_added_ == pytest.approx(1600, abs=1)
    assert classifier.score(x[4800:], y[4800:]) > 0.9
