import pandas as pd
import pytest
from support import ROOT, create_demographics

from avdd.experiment.config.keys import Coverage, TaskKey
from avdd.experiment.config.loading import resolve_config
from avdd.experiment.reporting.manuscript.methods import MethodsPaths, write_methods
from avdd.experiment.reporting.summaries import iter_flows


@pytest.fixture
def cohort(rng):
    rows = create_demographics(rng, 12).assign(dataset="svd", kind="svd", audio_type="phrase")
    return rows.assign(visit=rows.recording, band_rate=16000, reason=["silent"] + [""] * 11)


@pytest.fixture
def describe_run(tmp_path, cohort):
    """Return a function from settings and a coverage to methods.tex."""

    def describe(coverage=(12, 12), **settings):
        cohort.to_parquet(tmp_path / "cohort.parquet")
        summary = pd.DataFrame([{"dataset": "svd", "audio_type": "phrase", "gender": "both"}])
        summary.assign(caveat="", note="").to_csv(tmp_path / "summary.csv")
        write_methods(
            resolve_config({"datasets": ["svd"], **settings}, ROOT),
            {TaskKey("svd", "phrase"): Coverage(*coverage)},
            [tmp_path / "cohort.parquet"],
            tmp_path / "summary.csv",
            None,
            MethodsPaths(*(tmp_path / name for name in MethodsPaths._fields)),
        )
        return (tmp_path / "latex").read_text().replace("\n", " ")

    return describe


def test_methods_say_how_much_of_a_corpus_was_used(describe_run):
    text = describe_run((2225, 15))
    assert "We used a part of the Saarbrücken" in text
    assert (
        "Of its 2,225 phrase recordings, 15 were available to us, the selection criteria removed "
        "3 and we excluded 1 (silent: 1), which left 3 healthy recordings of 3 speakers"
    ) in text
    assert "We used the Saarbrücken" in describe_run()


def test_methods_describe_the_tests_on_other_corpora(describe_run):
    text = describe_run(
        datasets=["svd", "voiced"], studies=["cross_corpus"], test_datasets=["pvqd"]
    )
    assert "In a cross-corpus test" in text
    assert "scored every recording of PVQD once" in text


def test_variance_factor_is_attributed_to_the_simulation(describe_run):
    [sentence] = [text for text in describe_run().split(". ") if "multiplied by 2" in text]
    assert "simulation" in sentence
    assert "bengio2004" not in sentence


def test_participant_flow_accounts_for_every_recording(cohort):
    [(_, steps)] = iter_flows(cohort, {TaskKey("svd", "phrase"): Coverage(20, 15)})
    assert [step.lines[1] for step in steps] == [
        "20 recordings",
        "12 recordings of 12 speakers",
        "3 healthy recordings of 3 speakers",
    ]
    assert [step.removals for step in steps[1:]] == [
        ["Not available: 5", "Removed by the selection criteria: 3"],
        ["Excluded, silent: 1"],
    ]
