from dataclasses import replace

import numpy as np
import pytest
from imblearn.over_sampling import ADASYN, SMOTE, SVMSMOTE, BorderlineSMOTE
from imblearn.pipeline import make_pipeline
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator
from support import ALL_BALANCINGS, create_dataset, create_demographics

from avdd import VoiceClassifier
from avdd.experiment.config.registry import BALANCING_METHODS, SYSTEMS
from avdd.experiment.config.settings import SmoteSettings
from avdd.experiment.evaluation.metrics import compute_metrics
from avdd.experiment.training.fit import score_cases, train_system
from avdd.experiment.training.primal import PrimalTrainer
from avdd.experiment.training.trainer import GramTrainer, fit_svm

PAPER_SVM = {"kernel": "poly", "degree": 1, "C": 1, "gamma": "scale"}
SAMPLERS = {
    "smote": SMOTE,
    "borderline_smote": BorderlineSMOTE,
    "svm_smote": SVMSMOTE,
    "adasyn": ADASYN,
}


def create_overlapping_classes(rng, row_count=240, column_count=400):
    y = (np.arange(row_count) % 3 > 0).astype(int)
    x = (rng.normal(size=(row_count, 8)) + 0.4 * y[:, None]) @ rng.normal(size=(8, column_count))
    return (x + rng.normal(size=x.shape)) * rng.lognormal(0, 2, column_count), y


def balance_rows(x, y, method, trainer_class=GramTrainer, **context):
    return trainer_class(SYSTEMS["paper"], x, [x.shape[1]]).balance(method, y, **context)


@pytest.mark.parametrize("method", ["none", "class_weight", *SAMPLERS])
@pytest.mark.parametrize("column_count", [20, 400])
def test_scores_equal_a_plain_pipeline(rng, method, column_count):
    x, y = create_overlapping_classes(rng, column_count=column_count)
    x_train, x_test = x[:180], x[180:]
    steps = [SAMPLERS[method](random_state=3)] if method in SAMPLERS else []
    svc = SVC(**PAPER_SVM, class_weight="balanced" if method == "class_weight" else None)
    plain = make_pipeline(StandardScaler(), *steps, svc).fit(x_train, y[:180])
    classifier = VoiceClassifier(balancing=method, random_state=3).fit(x_train, y[:180])
    expected = plain.decision_function(x_test.clip(x_train.min(axis=0), x_train.max(axis=0)))
    assert classifier.rows_added_ == svc.shape_fit_[0] - 180
    assert (classifier.rows_added_ > 0) == (method in SAMPLERS)
    assert classifier.decision_function(x_test) == pytest.approx(expected, abs=5e-3)


def test_ridge_system_equals_scikit_learn_ridge(rng):
    x, y = create_overlapping_classes(rng, column_count=30)
    weights = rng.uniform(size=len(y)) * (np.arange(len(y)) >= 5)
    trainer = GramTrainer(SYSTEMS["acoustic"], x, [24, 6])
    solution = trainer.fit(replace(trainer.balance("none", y), weights=weights))
    [scorer] = trainer.create_scorers([solution])
    # Clipped z-scores, with half of the variance in each block, and the penalty 1 / gamma.
    z = StandardScaler().fit_transform(x).clip(-3, 3) * np.repeat(
        np.sqrt([15 / 24, 15 / 6]), [24, 6]
    )
    plain = Ridge(alpha=30 * z.var()).fit(z, 2 * y - 1, sample_weight=weights)
    assert scorer(x) == pytest.approx(plain.predict(z))


def test_zero_weight_rows_do_not_change_the_svm(rng):
    x, y = rng.normal(size=(40, 9)), np.arange(40) % 2
    dual, intercept = fit_svm(x @ x.T, y, (np.arange(40) >= 6).astype(float))
    plain = SVC(kernel="linear").fit(x[6:], y[6:])
    assert x @ x.T @ dual + intercept == pytest.approx(plain.decision_function(x), abs=1e-2)


@pytest.mark.parametrize("method", BALANCING_METHODS)
@pytest.mark.parametrize(
    ("minority_size", "majority_size", "separation"),
    [(1, 9, 0), (3, 9, 0), (276, 290, 0), (20, 60, 50), (9, 9, 0)],
)
@pytest.mark.parametrize("trainer_class", [GramTrainer, PrimalTrainer])
def test_balancing_method_contract(
    rng, method, minority_size, majority_size, separation, trainer_class
):
    y = np.repeat([0, 1], [minority_size, majority_size])
    x = rng.normal(size=(len(y), 12)) + separation * y[:, None]
    rows = balance_rows(x, y, method, trainer_class)
    assert (
        len(rows.y) == rows.mixing_matrix.shape[0] == len(y) + rows.added_count - rows.removed_count
    )
    assert BALANCING_METHODS[method].resamples or not (rows.added_count or rows.removed_count)
    assert rows.weights is None or (rows.weights.shape == rows.y.shape and rows.weights.min() >= 0)
    assert (rows.mixing_matrix != balance_rows(x, y, method, trainer_class).mixing_matrix).nnz == 0
    assert np.allclose(rows.mixing_matrix.sum(axis=1), 1)
    assert rows.mixing_matrix @ y == pytest.approx(rows.y)
    assert rows.compute_kernel(x @ x.T) == pytest.approx(
        (rows.mixing_matrix @ x) @ (rows.mixing_matrix @ x).T
    )
    if method in SAMPLERS and not rows.added_count:
        assert rows.note.startswith("none added: ")
    assert np.isfinite(VoiceClassifier(balancing=method).fit(x, y).decision_function(x)).all()


def test_smote_under_follows_its_ratios(rng):
    x, y = create_overlapping_classes(rng)
    assert np.bincount(balance_rows(x, y, "smote_under").y).tolist() == [120, 120]
    ratios = SmoteSettings(over=0.25, under=0.8)
    assert np.bincount(balance_rows(x, y, "smote_under", smote=ratios).y).tolist() == [100, 125]


def test_nearly_constant_column_gives_bounded_scores(rng):
    x, y = create_overlapping_classes(rng)
    x[:, 0] = 0
    x[0, 0] = 1e-22
    fitted = VoiceClassifier().fit(x, y)
    x[:, 0] = 1
    assert np.abs(fitted.decision_function(x)).max() < 10


@pytest.mark.parametrize("system", ["paper", "acoustic"])
def test_estimator_passes_scikit_learn_checks(system):
    check_estimator(VoiceClassifier(system, "smote"), on_skip=None)


def test_fitted_weights_do_not_depend_on_test_rows(tmp_path, rng):
    rows, (x, _) = create_demographics(rng, 240), create_overlapping_classes(rng)
    first = create_dataset(tmp_path / "a", rows, x)
    test_mask = (first.rows.fold == 1).to_numpy()
    x[test_mask] = rng.normal(9, 9, x[test_mask].shape)
    second = create_dataset(tmp_path / "b", rows, x)
    second.rows.loc[test_mask, ["is_pathological", "age"]] = [True, 99]
    results = [train_system(each, ~test_mask, "paper", ALL_BALANCINGS) for each in (first, second)]
    for name in BALANCING_METHODS:
        assert np.array_equal(*(each[name].scorers["vowel_a"].weights for each in results))


def test_identifiable_speakers_with_random_labels_score_at_chance(tmp_path, rng):
    x = np.repeat(rng.normal(size=(300, 200)), 3, axis=0) + rng.normal(0, 0.1, (900, 200))
    dataset = create_dataset(tmp_path, create_demographics(rng, 300, 3), x)
    scores = []
    for fold in dataset.folds:
        test_mask = dataset.rows.fold == fold
        trained = train_system(dataset, ~test_mask, "paper", ALL_BALANCINGS)
        scores.append(score_cases(dataset, test_mask, trained))
    for name in BALANCING_METHODS:
        score = np.nansum([fold_scores[name] for fold_scores in scores], axis=0)
        assert compute_metrics(dataset.cases.is_pathological.to_numpy(), score)[
            "uar"
        ] == pytest.approx(0.5, abs=0.08)
