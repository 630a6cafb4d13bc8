"""Each change reruns what depends on it, and no more."""

import os
import shutil

import pandas as pd
import pytest
from support import (
    ENVIRONMENT,
    ROOT,
    STUDY_CONFIG,
    build_command,
    get_clinic_config,
    get_finished_rules,
    get_planned_rules,
    read_result,
    run_command,
    run_workflow,
    synthesize_voice,
    write_audio,
    write_clinic_corpus,
    write_user_module,
)

FOLD_TARGET = "results/folds/clinic/recording/both/fold2.csv"
AUDIO_RULES = {"inspect_audio", "extract_features"}
WEIGHTED_FEATURES = """
    from pathlib import Path

    def extract(signal, sample_rate):
        return {"weight": float(Path("weights.txt").read_text())}
"""


def test_a_deleted_fold_is_rebuilt_alone_with_the_same_content(study):
    contents = {path: path.read_bytes() for path in study.glob("results/[fms]*/**/fold2.*")}
    for path in contents:
        path.unlink()
    run_workflow(study, STUDY_CONFIG, FOLD_TARGET)
    assert get_finished_rules(study) == ["train_fold", "gather_fold"]
    assert all(path.read_bytes() == content for path, content in contents.items())


def test_forcing_a_folds_target_retrains_it(study):
    output = run_workflow(study, STUDY_CONFIG, "--force", FOLD_TARGET)
    assert get_finished_rules(study) == ["train_fold", "gather_fold"]
    # The console has the progress, and only the log has each job.
    assert "2 of 2 steps" in output and "train_fold" not in output


def test_an_edited_output_is_rebuilt_only_if_it_is_requested(study):
    # An input of a target rule, an output of one, and a model that neither needs.
    names = ["tables/table3.md", "manuscript/methods.tex", "models/*/*/*/*/none/final.model"]
    paths = [next(study.glob(f"results/{name}")) for name in names]
    expected = [paths[0].read_text(), paths[1].read_text(), "edited"]
    for path in paths:
        path.write_text("edited")
    run_workflow(study, STUDY_CONFIG, "tables", "write_methods")
    assert [path.read_text() for path in paths] == expected
    assert [path.read_text() for path in study.glob("results/stale/*/*")] == ["edited"] * 2

    paths[0].write_text("edited")
    run_workflow(study, STUDY_CONFIG, f"results/{names[0]}")
    assert paths[0].read_text() == expected[0]


def test_forcing_extraction_replaces_the_cached_features(study):
    feature_sets = {"mine": {"function": f"{write_user_module(study, WEIGHTED_FEATURES)}:extract"}}
    config = STUDY_CONFIG | {"feature_sets": feature_sets, "shard_size": 12}
    target = "results/features/clinic/recording/mine.parquet"

    def extract_weights(*options):
        run_workflow(study, config, target, *options)
        return set(pd.read_parquet(study / target).weight)

    (study / "weights.txt").write_text("1")
    assert extract_weights() == {1}
    (study / "weights.txt").write_text("2")
    assert extract_weights("--forceall") == {2}
    (study / target).unlink()
    assert extract_weights() == {2}


@pytest.mark.parametrize("cores", [1, 8])
def test_cores_and_shards_change_no_prediction(study, cores):
    expected = read_result(study, "predictions.parquet")
    shutil.rmtree(study / "results")
    run_workflow(study, STUDY_CONFIG | {"shard_size": 12 * cores}, "tables", cores=cores)
    assert read_result(study, "predictions.parquet").equals(expected)


def test_only_changed_audio_is_extracted(tmp_path):
    rows = write_clinic_corpus(tmp_path)
    config = STUDY_CONFIG | {"balancing": ["none"]}
    run_workflow(tmp_path, config, "features", "results/partitions/clinic.csv")
    partition_path = tmp_path / "partitions/clinic_3folds_seed0.csv"
    first_partition = pd.read_csv(partition_path)

    replaced_path = tmp_path / rows.path[1]
    status = replaced_path.stat()
    write_audio(replaced_path, synthesize_voice(1, 2.0)[::-1])
    os.utime(replaced_path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert "extracted 1 recordings, reused 23" in run_workflow(tmp_path, config, "features")

    write_audio(tmp_path / "audio/new.wav", synthesize_voice(99))
    (tmp_path / "audio/=1+1.wav").touch()
    rows.loc[2] = ["audio/new.wav", "=2+2", "healthy", "male", 30]
    rows.loc[99] = ["audio/=1+1.wav", "zq001", "pathological", "female", 21.5]
    rows.to_csv(tmp_path / "clinic.csv", index=False)
    output = run_workflow(tmp_path, config, "tables")
    assert "extracted 1 recordings, reused 23" in output
    assert "0 of 9 healthy and 1 of 16 pathological recordings are excluded" in output
    assert read_result(tmp_path, "excluded.csv").reason.tolist() == ["empty"]
    assert "zq002" not in set(read_result(tmp_path, "predictions.parquet").speaker)
    assert pd.read_csv(partition_path).iloc[:-1].equals(first_partition)
    assert pd.read_csv(partition_path).speaker.iloc[-1] == "'=2+2"


def test_labels_balancings_and_partition_edits_rerun_only_the_folds(study):
    rows = pd.read_csv(study / "clinic.csv")
    rows.loc[0, "label"] = "pathological"
    rows.to_csv(study / "clinic.csv", index=False)
    partition_path = study / "partitions/clinic_3folds_seed0.csv"
    partition = pd.read_csv(partition_path).assign(fold=lambda table: table.fold % 3 + 1)
    partition.to_csv(partition_path, index=False, sep=";")
    saved_bytes = partition_path.read_bytes()

    run_workflow(study, STUDY_CONFIG | {"balancing": ["adasyn"]}, "tables")
    assert not AUDIO_RULES & {*get_finished_rules(study)}
    predictions = read_result(study, "predictions.parquet").set_index("speaker")
    assert set(predictions.balancing) == {"adasyn"}
    assert predictions.label["zq000"] == "pathological"
    assert predictions.fold[partition.speaker].tolist() == partition.fold.tolist()
    assert partition_path.read_bytes() == saved_bytes


def test_a_dry_run_lists_each_job_of_a_new_balancing(study):
    config = STUDY_CONFIG | {"balancing": ["none", "smote", "adasyn"]}
    output = run_workflow(study, config, "tables", "--dry-run")
    assert output.count("rule train_fold:") == 3
    assert not AUDIO_RULES & get_planned_rules(output)


def test_an_edit_to_code_reruns_its_stage(study, tmp_path):
    # copy2 keeps the dates of the source files, and so their compiled copies stay valid.
    package = shutil.copytree(ROOT / "src/avdd", tmp_path / "edited/avdd")
    command = [*build_command(study, STUDY_CONFIG, "tables"), "--dry-run"]
    environment = ENVIRONMENT | {"PYTHONPATH": str(package.parent)}

    def plan_rules_after_edit(module):
        with (package / module).open("a") as file:
            file.write("# edited\n")
        return get_planned_rules(run_command(command, env=environment))

    rules = plan_rules_after_edit("experiment/training/balancing/resampling.py")
    assert rules & {"train_fold", "select_cohort", *AUDIO_RULES} == {"train_fold"}
    rules = plan_rules_after_edit("features/opensmile_backend.py")
    assert rules & AUDIO_RULES == {"extract_features"}


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"fold": 3}, "Did you mean 'folds'?"),
        (get_clinic_config(path="gone.csv"), "gone.csv does not exist"),
        ({"folds": 12}, "too few speakers"),
    ],
)
def test_a_bad_config_ends_with_its_cause(study, overrides, message):
    output = run_workflow(study, STUDY_CONFIG | overrides, "all", succeeds=False)
    assert message in output.splitlines()[-1]


def test_a_failed_job_gives_its_cause_once_and_keeps_earlier_results(study):
    summary = (study / "results/tables/summary.csv").read_bytes()
    rows = pd.read_csv(study / "clinic.csv")
    for index in (0, 3, 6):
        rows.loc[index, "path"] = f"empty{index}.wav"
        (study / rows.path[index]).touch()
    rows.to_csv(study / "clinic.csv", index=False)
    output = run_workflow(study, STUDY_CONFIG, "tables", succeeds=False)
    assert output.count("3 of 8 healthy recordings cannot be used (3 empty)") == 1
    assert (study / "results/tables/summary.csv").read_bytes() == summary
