"""No run leaves a stale output in place, or loses a file that is not its own.

tests/experiment/provenance has the cases; these check that the rules reach them.
"""

import shutil

import numpy as np
import pandas as pd
from support import (
    ROOT,
    STUDY_CONFIG,
    STUDY_MODELS,
    STUDY_TARGETS,
    read_result,
    run_command,
    run_snakemake,
    run_workflow,
    write_clinic_corpus,
)

from avdd import load_model

FINAL_MODEL = f"{STUDY_MODELS}/none/final.model"
LISTING = "results/audio/clinic/recording/listing.parquet"


def get_stale_path(study, output):
    return study / output.replace("results/", "results/stale/")


def swap_labels(directory):
    rows = pd.read_csv(directory / "clinic.csv")
    rows["label"] = rows.label.map({"healthy": "pathological", "pathological": "healthy"})
    rows.to_csv(directory / "clinic.csv", index=False)
    return rows.set_index("speaker").label


def test_outputs_of_old_labels_are_rebuilt_or_moved(study):
    shutil.rmtree(study / ".snakemake")
    old_model = (study / FINAL_MODEL).read_bytes()
    labels = swap_labels(study)
    output = run_workflow(study, STUDY_CONFIG | {"balancing": ["smote"]}, "tables")
    predictions = read_result(study, "predictions.parquet")
    assert predictions.label.tolist() == labels[predictions.speaker].tolist()
    assert {path.name for path in study.glob("results/models/**/*.model")} == {
        f"fold{fold}.model" for fold in (1, 2, 3)
    }
    assert get_stale_path(study, FINAL_MODEL).read_bytes() == old_model
    assert load_model(get_stale_path(study, FINAL_MODEL))
    assert "Moved to results/stale/" in output and "5 in models/" in output


def test_a_copy_is_judged_by_its_own_records(study):
    shutil.rmtree(study / ".snakemake")
    assert "Nothing to be done" in run_workflow(study, STUDY_CONFIG, *STUDY_TARGETS)

    swap_labels(study)
    run_workflow(study, STUDY_CONFIG, "features", "--dry-run")
    assert not (study / "results/stale").exists()
    output = run_workflow(study, STUDY_CONFIG, "features")
    assert "Nothing to be done" in output and "Moved to results/stale/" in output
    assert not [*study.glob("results/models/**/*.model"), *study.glob("results/tables/*")]


def test_rebuilding_a_fold_with_fewer_balancings_moves_nothing(study):
    target = "results/folds/clinic/recording/both/fold1.csv"
    run_workflow(study, STUDY_CONFIG | {"balancing": ["none"]}, target)
    assert set(pd.read_csv(study / target).balancing) == {"none"}
    assert not (study / "results/stale").exists()


def test_a_run_for_fewer_results_moves_only_what_a_later_edit_outdates(study):
    rows = pd.read_csv(study / "clinic.csv")
    rows.assign(vhi=rows.index * 7 % 24, room=["a", "b"] * 12).to_csv(
        study / "clinic.csv", index=False
    )
    # The IDs of the recordings are paths from the table's directory.
    recordings = pd.read_parquet(study / "results/cohorts/clinic/recording.parquet").recording
    features = pd.DataFrame({"recording": recordings, "x": np.random.default_rng(0).random(24)})
    features.to_csv(study / "features.csv", index=False)
    fewer = STUDY_CONFIG | {
        "folds": 2,
        "balancing": ["none"],
        "systems": ["mine"],
        "feature_sets": {"imported": {"table": "features.csv"}},
        "system_definitions": {"mine": {"feature_sets": ["imported"]}},
    }
    more = fewer | {"repeats": 2, "targets": ["vhi"], "tsne": {"color_by": ["room"]}}
    models = [FINAL_MODEL.replace("paper/none", f"mine/{name}") for name in ("none", "vhi")]
    run_workflow(study, more, *models)
    # The first target leaves the cohort as it is, and the second writes it with fewer columns.
    for target in (LISTING, "results/cohorts/clinic/recording.parquet"):
        assert "Moved to" not in run_workflow(study, fewer, target)

    rows.assign(vhi=rows.index, room="a").to_csv(study / "clinic.csv", index=False)
    run_workflow(study, more, LISTING)
    assert not (study / models[1]).exists()


def test_a_withdrawal_reaches_an_audio_type_that_is_not_run(tmp_path):
    rows = write_clinic_corpus(tmp_path, 12).assign(audio_type=["vowel_a"] * 6 + ["phrase"] * 6)
    rows.to_csv(tmp_path / "clinic.csv", index=False)
    config = STUDY_CONFIG | {"folds": 2}
    features = "results/features/clinic/phrase/spectral.parquet"
    run_workflow(tmp_path, config, features)
    (tmp_path / rows.path[11]).unlink()
    rows[:11].to_csv(tmp_path / "clinic.csv", index=False)
    run_workflow(
        tmp_path, config | {"audio_types": ["vowel_a"]}, LISTING.replace("recording", "vowel_a")
    )
    chunks = tmp_path.glob("results/cache/*/features/*/*.npz")
    assert sum(len(np.load(path)["keys"]) for path in chunks) == 5
    assert get_stale_path(tmp_path, features).exists()


def test_a_new_estimator_parameter_moves_the_final_model_of_that_system(study):
    def get_config(**parameters):
        definition = {"feature_sets": ["compare"], "estimator": "sklearn.svm:LinearSVC"}
        definitions = {"mine": definition | {"parameters": parameters}}
        return STUDY_CONFIG | {"systems": ["mine"], "system_definitions": definitions}

    own_model = FINAL_MODEL.replace("paper", "mine")
    run_workflow(study, get_config(C=1), own_model)
    run_workflow(study, get_config(C=0.01), "tables")
    assert get_stale_path(study, own_model).exists()
    assert not (study / own_model).exists()
    assert (study / FINAL_MODEL).exists()


def test_a_users_text_and_figures_in_the_manuscript_are_kept(study):
    figures, methods = study / "results/manuscript/figures", "results/manuscript/methods.tex"
    figures.mkdir()
    (figures / "mine.pdf").write_text("mine")
    (study / methods).write_text("Approved by the ethics committee.")
    config = STUDY_CONFIG | {"methods_text": "The committee approved it."}
    assert f"Your edited copy of {methods}" in run_workflow(study, config, "manuscript")
    assert get_stale_path(study, methods).read_text() == "Approved by the ethics committee."
    assert "The committee approved it." in (study / methods).read_text()
    assert len([*figures.glob("*.pdf")]) > 1

    swap_labels(study)
    run_workflow(study, config, "features")
    assert [path.read_text() for path in figures.glob("*.pdf")] == ["mine"]
    assert [*study.glob("results/stale/manuscript/figures/roc_*.pdf")]


def test_a_forgotten_config_stops_the_run(study):
    summary = (study / "results/tables/summary.csv").read_bytes()
    command = ["snakemake", "--cores", "1", "--snakefile", ROOT / "Snakefile", "tables"]
    assert "mine.yaml" in run_snakemake(command, study, succeeds=False).splitlines()[-1]
    assert (study / "results/tables/summary.csv").read_bytes() == summary


def test_a_users_files_in_results_are_kept_and_visible_to_git(study):
    names = ["report.html", "tables/mine.csv", "models/mine.model", ".notes.tmp"]
    for name in names:
        (study / "results" / name).write_text("mine")
    output = run_workflow(study, STUDY_CONFIG, "all", succeeds=False)
    assert "results/report.html was not written by avdd" in output

    run_workflow(study, STUDY_CONFIG, "tables")
    assert {(study / "results" / name).read_text() for name in names} == {"mine"}
    run_command(["git", "init", "--quiet"], cwd=study)
    command = ["git", "ls-files", "--others", "--exclude-standard"]
    # The report has the name of an output, and so is ignored.
    expected = ["clinic.csv", "mine.yaml", *(f"results/{name}" for name in names[1:])]
    assert run_command(command, cwd=study).split() == sorted(expected)
