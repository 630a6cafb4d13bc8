import numpy as np
import pandas as pd
import pytest
from study_support import compute_tables, create_inputs, simulate_corpus

from avdd.core.errors import AvddError
from avdd.experiment.config.loading import get_workflow_root, resolve_config
from avdd.experiment.config.settings import SystemDefinition
from avdd.experiment.evaluation import confounds
from avdd.experiment.reporting.manuscript import tables as manuscript
from avdd.experiment.studies.audit import analysis

KEYS = {"dataset": "sim", "audio_type": "phrase", "gender": "both", "caveat": ""}


def create_estimate(name, value, margin):
    return {name: value, f"{name}_low": value - margin, f"{name}_high": value + margin}


@pytest.fixture
def small_corpus_tables():
    """The model's UAR is 67.1%, and the CIs are so wide that age's includes chance."""
    method = KEYS | {"system": "paper", "balancing": "none", "note": ""}
    for name in ("uar", "auc", "sensitivity", "specificity", "uar_matched"):
        method |= create_estimate(name, 0.671, 0.15)
    uars = {"age": 0.69, "sex": 0.48, "duration": 0.66, "loudness": 0.55}
    predictors = [
        KEYS
        | {"predictor": name}
        | create_estimate("uar", uar, 0.2)
        | create_estimate("auc", uar, 0.2)
        | create_estimate("lead_over_model", uar - 0.671, 0.2)
        for name, uar in uars.items()
    ]
    return {
        "audit": pd.DataFrame([method]),
        "summary": pd.DataFrame([method | {"evaluation": "test"}]),
        "confounds": pd.DataFrame(predictors),
        "comparisons": pd.DataFrame(),
    }


def test_opening_names_age_sex_and_every_rival(small_corpus_tables):
    [finding] = analysis.format_findings(small_corpus_tables)
    assert "69.0% from age alone and 48.0% from sex alone" in finding
    assert "no higher than age alone (69.0%)" in finding
    assert "not clearly better than duration alone (66.0%)" in finding
    assert "loudness" not in finding


def test_result_table_has_age_sex_and_every_rival(small_corpus_tables):
    table = manuscript.build_result_table(small_corpus_tables).to_frame().set_index("Method")
    assert table.index[1:].tolist() == ["age alone", "sex alone", "duration alone"]
    assert table.UAR["age alone"] == "69.0 [49.0, 89.0]"


@pytest.mark.parametrize(("class_offset", "age_offset", "sign"), [(1, 0, 1), (0, 70, -1)])
def test_audio_is_tested_against_age_and_sex(tmp_path, rng, class_offset, age_offset, sign):
    rows, x = simulate_corpus(rng, 60, class_offset)
    rows["age"] += age_offset * (rows.label == "pathological")
    inputs = create_inputs(tmp_path, (rows, x), fold_count=2, balancing=("none",))
    comparisons = compute_tables("audit", inputs)["comparisons"]
    assert comparisons[["against", "metric"]].values.tolist() == [
        ["age_and_sex", "uar"],
        ["age_and_sex", "auc"],
    ]
    assert comparisons.significant.all()
    assert (np.sign(comparisons.difference) == sign).all()


@pytest.mark.parametrize(
    ("baseline", "expected"), [(None, ["own", "paper"]), ("own", ["paper", "own"])]
)
def test_systems_are_compared_with_the_baseline(tmp_path, rng, baseline, expected):
    rows, x = simulate_corpus(rng, 30)
    inputs = create_inputs(
        tmp_path,
        (rows.assign(age=np.nan, gender=""), x),
        fold_count=2,
        balancing=("none",),
        systems=("own", "paper"),
        system_definitions={"own": SystemDefinition(feature_sets=["compare"])},
        baseline=baseline,
    )
    comparisons = compute_tables("audit", inputs)["comparisons"]
    assert comparisons[["system", "against"]].values.tolist() == [expected]


def test_baseline_must_be_one_of_the_systems():
    with pytest.raises(AvddError, match="baseline: unknown value 'acoustic'"):
        resolve_config({"baseline": "acoustic"}, get_workflow_root())


def test_confound_classifier_detects_date_batches_but_not_noise(rng):
    days = rng.uniform(0, 1000, 1000)
    is_pathological, folds = days // 100 % 2 == 0, np.arange(1000) % 3
    accuracies = [
        ((confounds.score_predictor(values, is_pathological, folds) > 0) == is_pathological).mean()
        for values in (days, rng.permutation(days))
    ]
    assert accuracies[0] > 0.95
    assert accuracies[1] < 0.56


def test_audit_presents_one_method_on_a_corpus_without_metadata(tmp_path, rng):
    rows, x = simulate_corpus(rng, 30)
    corpus = rows.assign(age=np.nan, gender=""), x
    tables = compute_tables("audit", create_inputs(tmp_path, corpus, balancing=("none",)))
    assert [name for name, table in tables.items() if len(table)] == ["audit"]
    assert [len(table.rows) for table in analysis.build_display_tables(tables)] == [1, 0, 0]
    assert "the corpus gives no ages" in next(analysis.format_findings(tables))
    assert [panel.name for panel in analysis.iter_panels(tables)] == ["uar"]
