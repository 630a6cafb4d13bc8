import numpy as np
import pandas as pd
import pytest
from support import build_plan, get_clinic_config

from avdd.experiment.config import limits
from avdd.experiment.datasets.dataset import select_rows


@pytest.fixture
def plan_table(working_directory):
    def plan(targets=("rating",), overrides=None, **columns):
        speakers = [f"s{index}" for index in range(30)]
        table = {"path": [f"{name}.wav" for name in speakers], "speaker": speakers}
        pd.DataFrame(table | {"rating": range(30)} | columns).to_csv("clinic.csv", index=False)
        return build_plan(get_clinic_config() | {"targets": list(targets)} | (overrides or {}))

    return plan


def test_a_table_without_labels_plans_only_the_regression(plan_table):
    plan = plan_table()
    assert (plan.problems, plan.experiments) == ([], [])
    assert plan.regressions == [(("clinic", "recording", "both"), "rating")]


def test_a_sex_with_too_few_ratings_is_skipped_with_a_note(plan_table):
    plan = plan_table(sex=["f"] * 22 + ["m"] * 8, label=["healthy", "pathological"] * 15)
    assert [key.experiment.gender for key in plan.regressions] == ["female", "both"]
    assert any("recording male is skipped: it has 8 speakers" in note for note in plan.notes)
    assert plan.experiments


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"targets": ["rating", "vhi"]}, "no corpus has 'vhi'"),
        ({"targets": ["loudness"], "loudness": range(30)}, "a name that avdd uses itself"),
        ({"targets": ["rating", "speaker"]}, "a name that avdd uses itself"),
        ({"rating": [*range(5), *[None] * 25]}, "it has 5 speakers, and needs 20"),
        ({"rating": 3}, "all its values are equal"),
        ({"rating": ["mild"] * 30}, "the rating 'mild' is not a number"),
    ],
)
def test_an_unusable_target_stops_the_run(plan_table, arguments, message):
    assert message in " ".join(plan_table(**arguments).problems)


def test_too_many_rows_are_refused(plan_table, monkeypatch):
    monkeypatch.setattr(limits, "MAX_REGRESSION_ROWS", 29)
    assert "regression takes at most 29" in plan_table().problems[0]


def test_detectors_take_the_labelled_rows_and_regressions_the_rated_ones():
    cohort = pd.DataFrame({"label": ["healthy", "", "pathological"], "rating": [1, 2, np.nan]})
    cohort = cohort.assign(reason="", fold_both=1)
    assert select_rows([cohort], "both").label.tolist() == ["healthy", "pathological"]
    assert select_rows([cohort], "both", "rating").rating.tolist() == [1, 2]
