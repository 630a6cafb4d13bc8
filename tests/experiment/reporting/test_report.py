import re

import pytest
from study_support import create_inputs, simulate_corpus, write_predictions
from support import ROOT

from avdd.core.io import read_csv, write_csv
from avdd.experiment.config.keys import Coverage, TaskKey
from avdd.experiment.config.loading import resolve_config
from avdd.experiment.config.settings import CorpusSettings
from avdd.experiment.evaluation.aggregation import summarize_folds
from avdd.experiment.reporting.figures import style
from avdd.experiment.reporting.html import write_report
from avdd.experiment.studies.runner import run_study

ORACLE_SUMMARY = "<details><summary>Oracle tables"


@pytest.fixture
def render_report(working_directory, rng):
    """Return a function from the names of studies to the report of a simulated SVD."""
    corpora = {"datasets": ["sim0"], "corpora": {"sim0": CorpusSettings(kind="svd")}}
    inputs = create_inputs(working_directory, simulate_corpus(rng, 30, 3), **corpora)
    write_csv(folds := write_predictions(inputs), "folds.csv")
    write_csv(summarize_folds(folds), "summary.csv")
    (working_directory / "methods.txt").touch()

    def render(*studies):
        for name in studies:
            run_study(name, inputs, [f"{name}.csv"], [f"{name}.png"], f"{name}.json")
        style.save_figure(style.create_placeholder([]), ["balancing.png", "tsne.png"])
        write_report(
            list(inputs.loader.cohort_paths.values()),
            "folds.csv",
            "summary.csv",
            "methods.txt",
            [f"{name}.json" for name in studies],
            [f"{name}.png" for name in (*studies, "balancing", "tsne")],
            notes=[],
            kinds={"sim0": "svd"},
            coverage={TaskKey("sim0", "vowel_a"): Coverage(2225, 30)},
            config_yaml="",
            output_path="report.html",
        )
        return (working_directory / "report.html").read_text()

    return render


def test_a_reproduction_opens_with_the_published_numbers(render_report):
    page = render_report("reproduction")
    first_table = re.findall("<td>(.*?)</td>", page.partition("</table>")[0])
    assert first_table[1] == "30 of 2,041 (1%)"
    assert first_table[3:5] == ["65.7", "+34.3"]
    assert read_csv("reproduction.csv").uar_difference[0] == pytest.approx(0.343)
    assert ORACLE_SUMMARY not in page


def test_other_reports_fold_the_oracle_tables_away(render_report):
    page = render_report()
    assert page.index("Table 3.") < page.index(ORACLE_SUMMARY) < page.index("Table 4.")


@pytest.mark.parametrize(("partition", "expected"), [("published", True), ("speaker", False)])
def test_the_published_lists_imply_the_reproduction(partition, expected):
    config = resolve_config({"datasets": ["svd"], "partition": partition}, ROOT)
    assert ("reproduction" in config.studies) == expected
