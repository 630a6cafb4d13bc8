from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import create_dataset, create_demographics

from avdd.core.errors import InsufficientDataError
from avdd.experiment.config.settings import RegressionSettings
from avdd.experiment.training.regressors import iter_splits, run_regression
from avdd.models.serialization import load_model, save_model

SETTINGS = RegressionSettings(bootstrap=100)


@pytest.fixture
def dataset(tmp_path, rng):
    """`rating` follows the first feature, the age and the site; one speaker has two sites."""
    features = rng.normal(size=(180, 8))
    dataset = create_dataset(tmp_path, create_demographics(rng, 90, visit_count=2), features)
    rows = dataset.rows
    site_index = rows.speaker.str[1:].astype(int) % 3 + (rows.recording == "r00000")
    voice = dataset.get_feature_matrix("vowel_a", rows)[:, 0]
    rating = 20 * voice + 0.4 * rows.age + 8 * site_index
    raters = {f"rating_rater{n}": rating + rng.normal(0, 5, len(rows)) for n in (1, 2)}
    site = "zq" + site_index.astype(str)
    return replace(dataset, rows=rows.assign(rating=rating, site=site, **raters))


def test_a_system_is_reported_beside_its_baselines_and_the_raters(dataset):
    metrics = run_regression(dataset, "paper", "rating", SETTINGS).metrics
    rmse = metrics.set_index(["evaluation", "system"]).rmse
    test, by_site = rmse["test"], rmse["leave_site_out"]

    assert test.paper < 0.6 * test.baseline_mean
    assert max(test.baseline_age_sex, test.baseline_site) < test.baseline_mean
    assert test.rater_agreement == pytest.approx(5 * np.sqrt(2), rel=0.15)
    assert by_site.paper > test.paper
    assert by_site.baseline_site == pytest.approx(by_site.baseline_mean)


@pytest.mark.parametrize(("evaluation", "column"), [("test", "fold"), ("leave_site_out", "site")])
def test_a_test_rows_target_changes_no_prediction_of_its_split(dataset, evaluation, column):
    value = dataset.rows[column].iloc[0]
    rating = dataset.rows.rating.mask(dataset.rows[column] == value, 1000)
    tables = [
        run_regression(each, "paper", "rating", SETTINGS).predictions.drop(columns="observed")
        for each in (dataset, replace(dataset, rows=dataset.rows.assign(rating=rating)))
    ]
    is_split = (tables[0].evaluation == evaluation) & (tables[0][column] == value)
    pd.testing.assert_frame_equal(*(table[is_split] for table in tables))
    assert not tables[0].equals(tables[1])


def test_no_split_shares_a_speaker(dataset):
    splits, speakers = list(iter_splits(dataset, "rating")), dataset.rows.speaker
    assert len(splits) == 5 + 3
    for split in splits:
        assert not set(speakers[split.train_mask]) & set(speakers[split.test_mask])


def test_a_fold_with_nearly_every_speaker_is_refused(dataset):
    rows = dataset.rows.assign(fold=np.where(dataset.rows.speaker == "s0", 2, 1))
    with pytest.raises(InsufficientDataError, match="outside fold 1, only 1 speaker"):
        run_regression(replace(dataset, rows=rows), "paper", "rating", SETTINGS)


def test_a_stored_model_predicts_the_same_and_names_no_site(dataset, tmp_path):
    model = run_regression(dataset, "paper", "rating", SETTINGS).model
    save_model(model, tmp_path / "final.model")
    loaded = load_model(tmp_path / "final.model")

    x = dataset.get_feature_matrix("vowel_a", dataset.rows)
    np.testing.assert_array_equal(loaded.regressors["rating"](x), model.regressors["rating"](x))
    assert loaded.card == model.card
    assert "zq" not in str(loaded.card)
