"""Leave-one-speaker-out and a fixed partition, through to the report; and the example notebook."""

import json
from contextlib import chdir

import pytest
from support import ROOT, get_clinic_config, read_result, run_workflow, write_clinic_corpus

CONFIG = {"genders": ["both"], "balancing": ["none"], "bootstrap": 100, "audio_types": ["vowel_a"]}


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """The runs share it, and so the features."""
    directory = tmp_path_factory.mktemp("designs")
    table = write_clinic_corpus(directory, 18).assign(audio_type="vowel_a")
    table["split"] = ["train"] * 6 + ["validation"] * 6 + ["test"] * 6
    table.to_csv(directory / "clinic.csv", index=False)
    return directory


def run_design(directory, overrides, *targets):
    corpora = {"demo": get_clinic_config()["corpora"]["clinic"]}
    run_workflow(directory, CONFIG | {"corpora": corpora} | overrides, *targets)
    summary = read_result(directory, "summary.csv").query("evaluation == 'test'")
    assert summary.uar.item() == pytest.approx(read_result(directory, "audit.csv").uar.item())
    return summary.iloc[0], read_result(directory, "recordings.csv")


def test_a_fixed_partition_reports_its_test_rows(directory):
    summary, recordings = run_design(directory, {"partition": "fixed"}, "all")
    assert summary.n == 6
    assert sorted(recordings.speaker) == [f"zq{index:03}" for index in range(12, 18)]
    assert ((recordings.probability > 0.5) == (recordings.predicted == "pathological")).all()
    assert "trained and tested once" in (directory / "results/manuscript/methods.tex").read_text()


@pytest.mark.filterwarnings("ignore:A single label", "ignore:y_pred contains")
def test_leave_one_speaker_out_serves_the_report_and_the_notebook(directory):
    targets = ["audit", "operating_points", "results/tables/recordings.csv", "tables"]
    summary, recordings = run_design(directory, {"folds": "leave_one_speaker_out"}, *targets)
    assert summary.n == recordings.fold.nunique() == 18

    namespace = {}
    with chdir(directory):
        for cell in json.loads((ROOT / "docs/example.ipynb").read_text())["cells"]:
            if cell["cell_type"] == "code":
                exec("".join(cell["source"]), namespace)
    assert len(namespace["paper"]["test_score"]) == 18
    assert namespace["metrics"].n.item() == 18
    assert len(namespace["features"]) == 3
