import pandas as pd
import pytest
from study_support import create_inputs, simulate_corpus
from support import build_plan, create_demographics, get_clinic_config

from avdd.core.errors import AvddError
from avdd.experiment.config.keys import TaskKey
from avdd.experiment.config.settings import EmbeddingOptions
from avdd.experiment.reporting.figures.embedding import get_color_values, plot_tsne


def test_each_column_gets_a_panel(tmp_path, rng):
    options = EmbeddingOptions(color_by=["gender", "label", "age"])
    inputs = create_inputs(tmp_path, simulate_corpus(rng, 24), tsne=options)
    panels = plot_tsne(inputs.loader, inputs.experiments, inputs.settings, 1).axes
    titles = [axes.get_title("left").rpartition(", ")[2] for axes in panels[:4]]
    assert titles == ["before balancing", "after SMOTE", "by gender", "by age"]
    assert [text.get_text() for text in panels[2].get_legend().texts] == ["female", "male"]


def test_values_of_few_speakers_are_pooled():
    rows = pd.DataFrame({"speaker": [*"abcde", *"fffff", "g"], "name": [*"xxxxx", *"yyyyy", ""]})
    assert set(get_color_values(rows, "name")) == {"x", "other values", "not given"}


def test_an_identifying_column_is_refused():
    with pytest.raises(AvddError, match="'speaker' identifies speakers"):
        build_plan({"tsne": {"color_by": ["speaker"]}})


def test_any_column_of_the_table_is_read(working_directory, rng):
    rows = create_demographics(rng, 18).rename(columns={"recording": "path"})
    rows = rows.assign(path=rows.path + ".wav", Smoker=["yes", "no", ""] * 6)
    for path in rows.path:
        (working_directory / path).touch()
    rows.to_csv("clinic.csv", index=False)
    plan = build_plan(get_clinic_config() | {"tsne": {"color_by": ["smoker", "smokes"]}})
    assert plan.get_recordings(TaskKey("clinic", "recording")).smoker.tolist() == [*rows.Smoker]
    assert plan.problems == ["config: tsne.color_by: no corpus has the column 'smokes'."]
