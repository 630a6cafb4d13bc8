import pandas as pd
import pytest
from support import QUICK_CONFIG, get_clinic_config, read_result, run_workflow, write_clinic_corpus

from avdd.core.errors import AvddError
from avdd.experiment.evaluation.aggregation import summarize_folds
from avdd.experiment.evaluation.metrics import ALL_METRICS


@pytest.fixture(scope="module")
def repeated_run(tmp_path_factory):
    """Three repeats, where fold 3 of the first repeat's stored partition has only patients."""
    directory = tmp_path_factory.mktemp("repeats")
    rows = write_clinic_corpus(directory)
    folds = (rows.index // 3 % 3 + 1).where(rows.label != "healthy", rows.index // 3 % 2 + 1)
    (directory / "partitions").mkdir()
    partition = rows[["speaker"]].assign(fold=folds)
    partition.to_csv(directory / "partitions/clinic_3folds_seed0.csv", index=False)
    config = QUICK_CONFIG | get_clinic_config() | {"repeats": 3}
    return directory, config, run_workflow(directory, config, "tables")


def test_summary_is_the_mean_of_the_folds_with_both_classes(repeated_run):
    directory, _, stdout = repeated_run
    folds, summary = (
        read_result(directory, name).query("evaluation == 'test' and balancing == 'none'")
        for name in ("folds.csv", "summary.csv")
    )
    assert folds.uar.isna().tolist() == [False, False, True] + [False] * 6
    expected = folds[folds.uar.notna()][ALL_METRICS].mean()
    assert summary.iloc[0][ALL_METRICS].tolist() == pytest.approx(expected.tolist())
    note = "only the 8 of 9 folds with both classes are averaged"
    assert summary.note.tolist() == [note]
    assert note in stdout
    assert note in (directory / "results/tables/table3.md").read_text()


def test_a_repeat_equals_a_run_with_its_seed(repeated_run):
    directory, config, _ = repeated_run
    repeated = read_result(directory, "predictions.parquet")
    assert (repeated.groupby(["repeat", "balancing", "recording"]).size() == 1).all()
    assert (repeated.groupby("recording").fold.nunique() > 1).any()
    run_workflow(directory, config | {"repeats": 1, "seed": 2}, "tables")
    pd.testing.assert_frame_equal(
        repeated[repeated["repeat"] == 3].assign(repeat=1).reset_index(drop=True),
        read_result(directory, "predictions.parquet"),
    )


def test_a_partition_without_any_complete_fold_is_refused(repeated_run):
    folds = read_result(repeated_run[0], "folds.csv").assign(uar=float("nan"))
    with pytest.raises(AvddError, match="clinic recording, gender 'both': no test fold holds both"):
        summarize_folds(folds)
