import numpy as np
import pandas as pd
import pytest
from support import ROOT, create_demographics, write_datasets

from avdd.experiment.config.keys import ExperimentKey
from avdd.experiment.config.loading import resolve_config
from avdd.experiment.config.settings import AuditSettings
from avdd.experiment.studies import members
from avdd.experiment.studies.base import StudyInputs


def test_every_run_with_a_pool_reports_its_members():
    corpora = {"pooled": {"kind": "pool", "members": ["svd", "voiced"]}}
    for dataset, expected in (("pooled", ("members",)), ("svd", ())):
        config = {"datasets": [dataset], "corpora": corpora, "studies": []}
        assert resolve_config(config, ROOT).studies == expected


def test_members_show_what_the_pooled_result_hides(tmp_path, rng):
    rows = create_demographics(rng, 90)
    rows["site"] = np.where(rows.index < 30, "good", "bad")
    rows.loc[(rows.index >= 60) & (rows.label == "pathological"), "site"] = "patients"
    key = ExperimentKey("pooled", "vowel_a", "both")
    loader = write_datasets(tmp_path, {"pooled": (rows, np.zeros((90, 1)))})
    cohort = pd.read_parquet(loader.paths[0])
    cohort.assign(fold_repeat2=cohort.fold_both).to_parquet(loader.paths[0])
    correct_scores = np.where(rows.label == "pathological", 1.0, -1.0)
    # The second repeat calls every speaker of one member pathological.
    repeats = {1: correct_scores, 2: np.where(rows.site == "bad", 1.0, correct_scores)}
    predictions = pd.concat(rows.assign(repeat=r, score=scores) for r, scores in repeats.items())
    path = tmp_path / "predictions.parquet"
    predictions.assign(**key._asdict(), system="paper", balancing="none").to_parquet(path)

    tables = members.summarize(StudyInputs(loader, [key], AuditSettings(), 1, path))
    table = tables["members"].set_index("member")
    assert table.recall_healthy.to_dict() == pytest.approx(
        {"good": 1, "bad": 0.5, "patients": np.nan}, nan_ok=True
    )
    assert table.uar.to_dict() == pytest.approx(
        {"good": 1, "bad": 0.75, "patients": np.nan}, nan_ok=True
    )
    [finding] = members.format_findings(tables)
    assert "specificity 50.0" in finding
    assert len(members.plot_results(tables).axes[0].get_yticks()) == 3
