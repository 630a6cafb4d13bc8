"""The tables of `feature_sets`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from support import build_plan, create_demographics

from avdd.core.errors import AvddError
from avdd.experiment.config.keys import TaskKey
from avdd.experiment.corpora.manifest import build_recordings_table
from avdd.experiment.datasets.feature_import import DatasetOrigins, import_feature_table

CLINIC = DatasetOrigins("clinic", target_columns=["vhi"])


def import_recordings(path, recordings, origins=CLINIC):
    cohort = build_recordings_table({"recording": name} for name in recordings)
    cohort = cohort.set_index("recording").loc[recordings].reset_index().assign(reason="")
    return import_feature_table(path, "mine", cohort, origins)


@pytest.fixture
def cohort(rng):
    return create_demographics(rng, 30).assign(vhi=rng.uniform(0, 40, 30), reason="")


def import_with_column(directory, cohort, name, values):
    noise = np.random.default_rng(1).normal(size=len(cohort))
    table = cohort[["recording"]].assign(noise=noise, **{name: values})
    table.to_csv(directory / "a.csv", index=False)
    return import_feature_table(directory / "a.csv", "mine", cohort, CLINIC)


@given(
    arrays(np.float32, (3, 2), elements=st.floats(width=32, allow_nan=False, allow_infinity=False)),
    st.sampled_from(["a.csv", "a.parquet"]),
)
def test_table_is_read_in_the_order_of_the_recordings(tmp_path, values, name):
    table = pd.DataFrame(values, pd.Index(["007", "b", "unused"], name="recording"), ["x_0", "x_1"])
    (table.to_csv if name == "a.csv" else table.to_parquet)(tmp_path / name)
    features = import_recordings(tmp_path / name, ["b", "007"])
    assert features.columns == ["x_0", "x_1"]
    np.testing.assert_array_equal(features.values, values[[1, 0]])


def test_a_grouped_number_follows_its_column(tmp_path):
    (tmp_path / "a.csv").write_text("recording;x;y\na;1,200;1,200\nb;0.5;0,5\n")
    values = import_recordings(tmp_path / "a.csv", ["a", "b"]).values
    np.testing.assert_allclose(values, [[1200, 1.2], [0.5, 0.5]])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Unnamed: 0", np.arange(30) // 2),
        ("id", np.arange(30) + 1),
        ("after_filtering", np.arange(30) ** 2),
        ("after_sorting", np.arange(30) * 7 % 31),
        ("after_concatenation", np.arange(30) % 15),
    ],
)
def test_a_row_index_is_dropped_with_a_note(tmp_path, cohort, capsys, name, values):
    assert import_with_column(tmp_path, cohort, name, values).columns == ["noise"]
    assert "is a row index" in capsys.readouterr().err


@pytest.mark.parametrize("maximum", [2, 30, 50_000])
def test_an_integer_feature_is_kept(tmp_path, cohort, rng, maximum):
    features = import_with_column(tmp_path, cohort, "count", rng.integers(maximum, size=30))
    assert features.columns == ["noise", "count"]


@pytest.mark.parametrize(
    ("name", "expression"),
    [
        ("x", "vhi"),
        ("x", "3 - vhi / 40"),
        ("x", "age * 12"),
        ("x", "label == 'healthy'"),
        ("VHI", "age % 3"),
        ("Sex", "age % 3"),
    ],
)
def test_a_column_of_the_recordings_table_is_refused(tmp_path, cohort, name, expression):
    with pytest.raises(AvddError, match=f"(?i)the column '{name}', which .* no feature"):
        import_with_column(tmp_path, cohort, name, cohort.eval(expression) * 1.0)


def plan_two_corpora(datasets, **settings):
    """Return the plan of `datasets`. The corpora north and south both have the ID `0.wav`."""
    for site in ("north", "south"):
        Path(site).mkdir(exist_ok=True)
        rows = [
            f"{index or ''}{site * bool(index) or 0}.wav,{site}{index},{'np'[index % 2]}"
            for index in range(4)
        ]
        Path(site, "t.csv").write_text("\n".join(["path,speaker,label", *rows]))
    corpora = {site: {"kind": "table", "path": f"{site}/t.csv"} for site in ("north", "south")}
    corpora["pooled"] = {"kind": "pool", "members": list(corpora)}
    return build_plan({"datasets": datasets, "corpora": corpora, "folds": 2, **settings})


def plan_origins(dataset, datasets):
    return plan_two_corpora(datasets).get_origins(TaskKey(dataset, "recording"))


def test_outside_predictions_of_two_corpora_need_a_dataset_column(working_directory):
    settings = {
        "systems": ["mine"],
        "system_definitions": {"mine": {"predictions": "a.csv", "threshold": 0}},
    }
    Path("a.csv").write_text("recording,fold,score\n0.wav,1,1\n")
    [problem] = plan_two_corpora(["north", "south"], **settings).problems
    assert "a.csv needs a `dataset` column" in problem
    assert not plan_two_corpora(["north"], **settings).problems
    Path("a.csv").write_text("dataset,recording,fold,score\nnorth,0.wav,1,1\n")
    assert not plan_two_corpora(["north", "south"], **settings).problems


@pytest.mark.parametrize(
    ("datasets", "recording"), [(["pooled"], "south:0.wav"), (["south", "north"], "0.wav")]
)
def test_an_id_of_two_corpora_needs_a_dataset_column(working_directory, datasets, recording):
    origins = plan_origins(datasets[0], datasets)
    Path("a.csv").write_text("recording,x\n0.wav,1\n")
    with pytest.raises(AvddError, match=f"needs a `dataset` column.*: {recording}"):
        import_recordings(Path("a.csv"), [recording], origins)
    Path("a.csv").write_text("dataset,recording,x\nnorth,0.wav,1\nsouth,0.wav,2\n")
    assert import_recordings(Path("a.csv"), [recording], origins).values.tolist() == [[2]]


def test_unambiguous_ids_serve_a_pool_without_a_dataset_column(working_directory):
    Path("a.csv").write_text("recording,x\nsouth:0.wav,1\n1north.wav,2\n")
    recordings = ["south:0.wav", "north:1north.wav"]
    features = import_recordings(Path("a.csv"), recordings, plan_origins("pooled", ["pooled"]))
    assert features.values.tolist() == [[1], [2]]


def test_the_rows_of_a_corpus_serve_its_selection(tmp_path):
    (tmp_path / "a.csv").write_text("dataset,recording,x\nfirst,a,1\nsecond,a,2\n")
    origins = DatasetOrigins("adults", [("adults", ""), ("first", "")])
    assert import_recordings(tmp_path / "a.csv", ["a"], origins).values.tolist() == [[1]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("recording,x\na,1\n", "lacks 1 recording: b"),
        ("recording,x\na.wav,1\nb.wav,2\n", "Its IDs look like 'a.wav'"),
        ("recording,x\na,1\nb,\n", "no finite number in the column 'x' for 1 recording: b"),
        ("recording;x\na;1,200\nb;950\n", "could be 1200 or 1.2"),
        ("recording,x,Label\na,1,0\nb,2,1\n", "the column 'label', which is no feature"),
        ("recording,dataset,x\na,clinic,1\nb,other,2\n", "lacks 1 recording: b"),
        ("file,x\na,1\nb,2\n", "'recording'"),
    ],
)
def test_invalid_table_is_refused(tmp_path, text, expected):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(AvddError, match=expected):
        import_recordings(tmp_path / "a.csv", ["a", "b"])
