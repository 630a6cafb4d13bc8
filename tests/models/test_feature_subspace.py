import numpy as np
import pytest

from avdd.experiment.training.validators import fit_feature_subspace
from avdd.features.channel_descriptors import DESCRIPTOR_COUNT
from avdd.models.declining import find_declines
from avdd.models.linear import LinearScorer, Scaler
from avdd.models.model import AudioTypeModel

COLUMN_COUNT, FACTOR_COUNT = 200, 30
FACTORS = np.random.default_rng(0).normal(size=(FACTOR_COUNT, COLUMN_COUNT))
TEXT_OFFSET = np.random.default_rng(1).normal(0, 1.5, COLUMN_COUNT)


def simulate_features(rng, count, severity=0.0):
    """The voices vary in FACTOR_COUNT directions, of which the first is the disorder."""
    loadings = rng.normal(size=(count, FACTOR_COUNT)) + severity * np.eye(FACTOR_COUNT)[0]
    return loadings @ FACTORS + rng.normal(size=(count, COLUMN_COUNT))


@pytest.fixture(params=[True, False], ids=["speech", "vowel"])
def submodel(rng, request):
    features = simulate_features(rng, 600, np.tile([[0], [5]], (300, 1)))
    scaler, indices = Scaler.fit(features), np.arange(600)
    subspace = fit_feature_subspace(scaler(features), indices % 2 == 1, indices, request.param)
    scorer = LinearScorer(scaler, np.zeros(COLUMN_COUNT), 0.0)
    return AudioTypeModel(scorer, 1.0, 16000, np.inf, subspace=subspace)


def find_errors(submodel, features):
    descriptors = np.zeros((len(features), DESCRIPTOR_COUNT))
    errors = find_declines(submodel, "phrase", features, descriptors, np.ones(len(features)))
    return [error for error in errors if error]


def test_a_severe_disorder_is_accepted(submodel, rng):
    assert len(find_errors(submodel, simulate_features(rng, 300, severity=5))) < 12


def test_another_text_is_declined(submodel, rng):
    errors = find_errors(submodel, simulate_features(rng, 100) + TEXT_OFFSET)
    assert len(errors) > 95
    assert "avdd calibrate" in errors[0].detail


def test_a_subspace_that_is_adapted_to_a_text_accepts_it(submodel, rng):
    controls, others = (
        submodel.scorer.scaler(simulate_features(rng, count) + TEXT_OFFSET) for count in (20, 200)
    )
    adapted = submodel.subspace.adapt_to_site(controls)
    assert np.mean(adapted.compute_scores(others) > adapted.threshold) < 0.04
