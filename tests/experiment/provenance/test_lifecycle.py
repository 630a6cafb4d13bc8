"""Runs of a small rule graph, whose jobs write text: cohort -> fold -> table -> figures."""

import json
import os
import shutil
from pathlib import Path

import pytest

from avdd.core.errors import AvddError
from avdd.core.io import write_text
from avdd.experiment.provenance.jobs import get_force_time
from avdd.experiment.provenance.lifecycle import RunLifecycle, StudyOrigin, check_same_study
from avdd.experiment.provenance.records import Job, JobSettings, RecordStore, hash_content
from avdd.experiment.provenance.staleness import RerunReason, find_rerun_reasons

COHORT = "results/cohorts/clinic.txt"
FOLD = "results/folds/fold1.csv"
MODEL = "results/models/final.model"
TABLE = "results/tables/table.csv"
FIGURES = "results/manuscript/figures"
ORIGIN = StudyOrigin(datasets=["clinic"], is_synthetic=False, is_explicit=True)
# By output, in order: the inputs of its job, and the keys of the config that are its settings.
RULES = {
    COHORT: ([], ["labels", "comment"]),
    FOLD: ([COHORT], ["strength"]),
    MODEL: ([COHORT], ["strength", "prevalence"]),
    TABLE: ([FOLD], []),
    FIGURES: ([TABLE], []),
}
DEFAULTS = {"labels": 0, "comment": 0, "strength": 0, "prevalence": 0, "selection": 0, "code": 0}


def describe_job(output, config):
    inputs, keys = RULES[output]
    wildcards = {} if output in (TABLE, FIGURES) else {"dataset": "clinic"}
    hashes = {key: str(config[key]) for key in keys}
    params = str([hashes, config["selection"] if output == FOLD else None])
    settings = JobSettings(output, wildcards, hashes)
    return Job(settings, inputs, [output], params, str(config["code"]), output == COHORT)


def write_output(job, config):
    """Like Snakemake, this deletes a directory output first."""
    (output,) = job.outputs
    text = str(config["labels"] if output == COHORT else job.params_digest)
    shutil.rmtree(output, ignore_errors=True)
    inputs = "".join(Path(path).read_text() for path in job.inputs)
    write_text(text + inputs, f"{output}/roc.pdf" if output == FIGURES else output)


def start_run(outputs=(), forced_outputs=(), cancel_jobs=print):
    store = RecordStore(Path("results"))
    lifecycle = RunLifecycle(store, ORIGIN, cancel_jobs)
    lifecycle.start(outputs, forced_outputs, [])
    return store, lifecycle


def run_jobs(outputs=tuple(RULES), datasets=("clinic",), **overrides):
    """Bring `outputs` up to date, and return the reasons of each job and the moved files."""
    config, reasons = DEFAULTS | overrides, {}
    store, lifecycle = start_run(outputs)
    required_paths = {path for output in outputs for path in RULES[output][0]}
    for job in (describe_job(output, config) for output in outputs):
        job_reasons = find_rerun_reasons(store, job, required_paths)
        if job_reasons or not Path(job.outputs[0]).exists():
            reasons[job.outputs[0]] = job_reasons
            lifecycle.prepare_job(job)
            write_output(job, config)
            lifecycle.finish_job(job)
    moved_files = lifecycle.move_stale_outputs(
        outputs, datasets, lambda rule, _: describe_job(rule, config).settings.hashes
    )
    lifecycle.report_success([], moved_files)
    return reasons, set(moved_files)


def get_stale_path(path):
    return Path(path.replace("results/", "results/stale/"))


@pytest.fixture(autouse=True)
def finished_run(working_directory):
    run_jobs()


def test_a_copy_of_a_finished_run_has_nothing_to_do(monkeypatch):
    monkeypatch.chdir(shutil.copytree("results", "copy/results").rpartition("/")[0])
    assert run_jobs() == ({}, set())


def test_a_setting_reruns_its_job_and_those_that_read_it():
    reasons, moved_files = run_jobs(strength=1)
    assert reasons == {
        FOLD: {RerunReason.PARAMS},
        MODEL: {RerunReason.PARAMS},
        TABLE: {RerunReason.INPUT_CONTENT},
        FIGURES: {RerunReason.INPUT_CONTENT},
    }
    assert not moved_files


@pytest.mark.parametrize(
    ("outputs", "change", "expected"),
    [
        ([COHORT, FOLD, TABLE], {"strength": 1}, {MODEL, f"{FIGURES}/roc.pdf"}),
        ([], {"prevalence": 1}, {MODEL}),
        ([], {"labels": 1}, {FOLD, MODEL, TABLE, f"{FIGURES}/roc.pdf"}),
        ([COHORT], {"labels": 1}, {FOLD, MODEL, TABLE, f"{FIGURES}/roc.pdf"}),
        # The cohort is written again, with the same content.
        ([COHORT], {"comment": 1}, set()),
        ([COHORT, FOLD], {"selection": 1}, set()),
        ([COHORT, FOLD], {"code": 1}, set()),
        ([], {"labels": 1, "strength": 1, "datasets": ["demo"]}, set()),
    ],
)
def test_only_changed_data_or_settings_make_an_output_stale(outputs, change, expected):
    assert run_jobs(outputs, **change)[1] == expected
    assert all(get_stale_path(path).exists() and not Path(path).exists() for path in expected)


def test_an_output_is_still_checked_after_a_run_for_fewer_results():
    run_jobs([COHORT, FOLD], selection=1)
    assert TABLE in run_jobs([COHORT, FOLD], selection=1, strength=1)[1]


def test_moved_figures_are_rebuilt_when_the_setting_is_restored():
    run_jobs([], strength=1)
    run_jobs()
    assert Path(FIGURES, "roc.pdf").exists()


@pytest.mark.parametrize("path", [MODEL, TABLE, f"{FIGURES}/roc.pdf"])
def test_each_edit_is_kept_when_its_output_is_rebuilt(path, capsys):
    for strength in (1, 2):
        status = Path(path).stat()
        Path(path).write_text(str(strength) * status.st_size)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
        run_jobs(strength=strength)
    copies = get_stale_path(path).parent.iterdir()
    assert sorted(copy.read_text()[0] for copy in copies) == ["1", "2"]
    assert f"Your edited copy of {path} is now {get_stale_path(path)}." in capsys.readouterr().err


def test_an_edit_stays_in_place_unless_the_run_requires_its_file():
    for path in (MODEL, TABLE):
        Path(path).write_text("edited")
    assert run_jobs()[0] == {TABLE: {RerunReason.INVALID_OUTPUT}}
    assert Path(MODEL).read_text() == get_stale_path(TABLE).read_text() == "edited"


@pytest.mark.parametrize("outputs", [list(RULES), []])
def test_a_users_file_stays_in_a_directory_output(outputs):
    write_text("mine", path := Path(FIGURES, "drafts/mine.pdf"))
    for strength in (1, 2):
        run_jobs(outputs, strength=strength)
        assert path.read_text() == "mine"
    assert not [*Path("results/stale").rglob("mine*")]


def test_a_users_file_with_the_name_of_an_output_stops_the_run():
    write_text("mine", "results/report.html")
    with pytest.raises(AvddError, match=r"results/report\.html was not written by avdd"):
        start_run(["results/report.html"])


def test_the_output_of_a_killed_job_is_rebuilt_and_is_no_edit():
    RecordStore(Path("results")).mark_unfinished(describe_job(TABLE, DEFAULTS))
    Path(TABLE).write_text("half")
    assert run_jobs()[0] == {TABLE: {RerunReason.INVALID_OUTPUT}}
    assert not Path("results/stale").exists()


def test_a_truncated_record_rebuilds_its_output():
    Path(f"results/provenance/outputs/{MODEL}.json").write_text("")
    assert MODEL in run_jobs()[0]


def test_records_of_format_1_keep_edits_and_detect_new_data():
    def write_record(output, version, inputs):
        content = {"format": 1, "rule": output, "wildcards": {"dataset": "clinic"}}
        content |= {"digest": ["a", "b"], "inputs": inputs, "version": version}
        write_text(json.dumps(content), f"results/provenance/outputs/{output}.json")

    write_record(MODEL, ["c", "d"], {COHORT: [hash_content(COHORT)] * 2})
    write_record(TABLE, [hash_content(TABLE)] * 2, {FOLD: [hash_content(FOLD)] * 2})
    Path(TABLE).write_text("edited")
    assert not run_jobs([COHORT, FOLD, TABLE])[1]
    assert get_stale_path(TABLE).read_text() == "edited"
    assert MODEL in run_jobs([COHORT], labels=1)[1]


def test_a_second_run_in_one_directory_is_refused():
    _, lifecycle = start_run()
    with pytest.raises(AvddError, match="another run is using this directory"):
        start_run()
    lifecycle.report_failure()


def test_a_run_cancels_the_cluster_jobs_of_a_killed_one():
    write_text(json.dumps({"slurm_job_name": "orphans"}), "results/provenance/run.json")
    cancelled_names = []
    for _ in range(2):
        start_run(cancel_jobs=cancelled_names.append)[1].report_failure()
    assert cancelled_names == ["orphans"]


def test_only_a_forced_job_of_the_current_run_has_a_force_time():
    start_run(forced_outputs=[COHORT])[1].report_failure()
    assert get_force_time([COHORT]) >= Path(COHORT).stat().st_mtime
    assert get_force_time([FOLD]) == 0
    run_jobs()
    assert get_force_time([COHORT]) == 0


def test_only_an_explicit_config_replaces_a_study_of_real_recordings():
    demo = StudyOrigin(datasets=["demo"], is_synthetic=True)
    with pytest.raises(AvddError, match=r"--configfile mine\.yaml"):
        check_same_study(ORIGIN.model_copy(update={"config_files": ["mine.yaml"]}), demo)
    check_same_study(ORIGIN, demo.model_copy(update={"is_explicit": True}))
    check_same_study(demo, ORIGIN)
