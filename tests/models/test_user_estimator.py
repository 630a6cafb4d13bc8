import numpy as np
import pytest
import skops.io
from sklearn.datasets import fetch_openml
from sklearn.ensemble import VotingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import export_graphviz

import avdd
from avdd.features.spec import ExtractorOptions, FeatureSetSpec
from avdd.inference.predictor import RecordingFeatures, classify_features
from avdd.inference.site_adaptation import SiteRecordings, SiteSample, adapt_to_site
from avdd.models import user_estimator
from avdd.models.linear import Scaler
from avdd.models.model import AudioTypeModel, Detector, PlattScaling, ScoreDistribution
from avdd.models.serialization import save_model
from avdd.models.user_estimator import EstimatorScorer, compute_scores, find_required_modules

LABELS = np.arange(80) % 2
FEATURES = np.random.default_rng(0).normal(size=(80, 3)) + 0.7 * LABELS[:, None]
SCALER = Scaler.fit(FEATURES)
Z = SCALER(FEATURES)


class StrictClassifier(LogisticRegression):
    def predict(self, X):
        return (self.decision_function(X) > 1).astype(int)


def create_detector(estimator):
    scorer = EstimatorScorer(SCALER, estimator.fit(Z, LABELS), "mine", {})
    return Detector(
        {"vowel_a": AudioTypeModel(scorer, 1.0, 16000, np.inf)},
        [FeatureSetSpec("compare", ExtractorOptions(), 3)],
        None,
        {},
        PlattScaling(5.0, 1.5, 0.5),
        {"screening": -0.6},
        healthy_scores=ScoreDistribution(-0.45, 0.2),
    )


def classify_rows(model, operating_point=None):
    visits = [[RecordingFeatures({("compare", 16000): x}, {16000: x}, 1.0)] for x in FEATURES]
    decisions = [classify_features(model, visit, operating_point).decision for visit in visits]
    return np.array(decisions) == "pathological"


@pytest.mark.parametrize(
    "estimator",
    [
        FixedThresholdClassifier(LogisticRegression(), threshold=0.8),
        FixedThresholdClassifier(LogisticRegression(), threshold=0.2, pos_label=0),
        FixedThresholdClassifier(SVC(), threshold=0.7),
        make_pipeline(StandardScaler(), FixedThresholdClassifier(SVC(), threshold=-0.7)),
        GridSearchCV(FixedThresholdClassifier(LogisticRegression()), {"threshold": [0.8]}, cv=2),
        TunedThresholdClassifierCV(LogisticRegression(), scoring="precision", cv=2, thresholds=9),
        StrictClassifier(),
    ],
    ids=["probability", "pos_label", "margin", "pipeline", "search", "tuned", "subclass"],
)
def test_the_sign_of_a_score_is_the_estimators_prediction(estimator):
    expected = estimator.fit(Z, LABELS).predict(Z) == 1
    scores = compute_scores(estimator, Z, "mine")
    plain_scores = compute_scores(estimator, Z, "mine", follows_predict=False)
    assert ((plain_scores > 0) != expected).sum() > 5
    assert np.array_equal(scores > 0, expected)
    assert np.array_equal(np.argsort(scores), np.argsort(plain_scores))
    if not isinstance(estimator, StrictClassifier):
        assert np.abs(scores).min() > 1e-6


@pytest.fixture(scope="module")
def threshold_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("estimator") / "final.model"
    save_model(create_detector(FixedThresholdClassifier(LogisticRegression(), threshold=0.8)), path)
    return avdd.load_model(path)


def test_a_stored_estimator_decides_by_its_own_threshold(threshold_model):
    expected = threshold_model.audio_type_models["vowel_a"].scorer.estimator.predict(Z) == 1
    assert np.array_equal(classify_rows(threshold_model), expected)


def test_an_operating_point_replaces_the_estimators_threshold(threshold_model):
    probabilities = LogisticRegression().fit(Z, LABELS).predict_proba(Z)[:, 1]
    assert np.array_equal(classify_rows(threshold_model, "screening"), probabilities > 0.2)


def test_a_site_calibration_replaces_the_estimators_threshold(threshold_model):
    indices = np.arange(40)
    recordings = SiteRecordings(FEATURES[::2], np.empty((40, 0)), np.ones(40), indices)
    sample = SiteSample({"vowel_a": recordings}, np.zeros(40, bool), indices)
    calibrated = adapt_to_site(threshold_model, sample)
    assert calibrated.threshold == calibrated.calibration.threshold
    assert "site calibration" in calibrated.card["threshold"]
    specificity = calibrated.card["site_calibration"]["specificity"]["estimate"]
    assert 1 - classify_rows(calibrated)[::2].mean() == pytest.approx(specificity, abs=0.1)


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(SimpleImputer(), SelectKBest(k=2), KNeighborsClassifier(p=1)),
        VotingClassifier([("process", GaussianProcessClassifier())], voting="soft"),
        TunedThresholdClassifierCV(LogisticRegression(), cv=2, thresholds=9),
    ],
    ids=["selection", "voting", "tuned"],
)
def test_classes_of_scikit_learn_need_no_trust(tmp_path, estimator):
    model = create_detector(estimator)
    save_model(model, tmp_path / "m.model")
    assert np.array_equal(
        classify_rows(avdd.load_model(tmp_path / "m.model")), classify_rows(model)
    )


@pytest.mark.parametrize("function", [fetch_openml, export_graphviz, np.load])
def test_a_function_that_opens_files_needs_trust(function):
    content = skops.io.dumps(FunctionTransformer(function))
    assert find_required_modules(content) == {function.__module__}


def test_a_name_that_scikit_learn_only_imports_needs_trust():
    assert not user_estimator._is_trusted("sklearn.metrics.pairwise.Parallel")
    assert not user_estimator._is_trusted("sklearn.metrics.pairwise.partial")
