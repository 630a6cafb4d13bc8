"""Models of format 2, with the outputs that the release which wrote them gave."""

import pandas as pd
import pytest
from support import ROOT

import avdd

STORED = ROOT / "tests/stored"


@pytest.mark.parametrize("name", ["detector", "calibrated", "estimator", "regression", "combined"])
def test_a_model_of_format_2_gives_its_stored_predictions(name):
    stored = pd.read_csv(STORED / "format2_predictions.csv")
    expected = stored[stored.model == name]
    predictions = avdd.predict(
        STORED / f"format2_{name}.model", [STORED / file for file in expected.file]
    )
    for column in predictions.columns.drop(["file", "reason"]):
        assert predictions[column].tolist() == pytest.approx(
            expected[column].tolist(), abs=1e-6, nan_ok=True
        )
    reasons = [table.reason.fillna("").str.partition(":")[0] for table in (predictions, expected)]
    assert reasons[0].tolist() == reasons[1].tolist()
