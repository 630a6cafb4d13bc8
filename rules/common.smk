# The config, the lazily built plan, and the helpers that rules share.

import math
import sys
import time
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

if not find_spec("avdd"):
    sys.exit("avdd is not installed beside this Snakemake. In its directory, run: pip install -e .")

from avdd.experiment.planning import snakemake_tuning

snakemake_tuning.tune_process(logger)

from avdd.experiment.config import settings as stage_settings
from avdd.core.concurrency import get_core_count
from avdd.core.constants import GENDERS
from avdd.core.errors import exit_on_user_error
from avdd.core.fingerprint import hash_package_file
from avdd.experiment.config.keys import ExperimentKey, Shard, TaskKey
from avdd.experiment.config.redaction import format_redacted_config
from avdd.experiment.config.registry import CORPUS_READERS, STUDIES, SYSTEMS
from avdd.features.registry import FEATURE_SETS
from avdd.experiment.datasets.published import PUBLISHED_LISTS_URL
from avdd.experiment.planning import resources as estimates
from avdd.experiment.planning.in_process import ScriptRunner
from avdd.experiment.planning.job_inputs import JobInputs
from avdd.experiment.provenance.job_params import track_params
from avdd.experiment.planning.layout import Layout
from avdd.experiment.planning.own_methods import get_file_signature, match_any
from avdd.experiment.planning.plan import get_feature_sets
from avdd.experiment.planning.snakemake_hooks import WorkflowRun

layout = Layout(Path(str(workflow.current_basedir)).parent)
invocation = WorkflowRun(workflow, config, layout, lambda: checkpoints.download.get())
settings, get_plan = invocation.settings, invocation.get_plan
jobs = JobInputs(settings, layout, get_plan)

SCRIPTS = layout.workflow_root / "workflow_scripts"
HAS_ENCODER = any(map(settings.get_encoder, get_feature_sets(settings)))
ENVIRONMENT = f"../envs/{'encoder' if HAS_ENCODER else 'avdd'}.yaml"
# A selection's results cannot be compared with those published for its kind of corpus.
CORPUS_KINDS = {
    name: "selection" if corpus.has_selection else corpus.kind
    for name, corpus in settings.corpora_in_use.items()
}
# Short jobs, whose run time would be mostly Python's start-up.
IN_PROCESS_SCRIPTS = """
    fetch_published_list list_audio copy_partition select_cohort train_fold gather_fold
    train_final summarise_folds collect_predictions list_exclusions write_paper_tables
    run_study_fold import_features import_predictions
    train_regression collect_regression build_pretrained
    list_recordings write_audit_tables write_methods
""".split()
script = ScriptRunner(script, SCRIPTS, IN_PROCESS_SCRIPTS, invocation.records, WorkflowError)


wildcard_constraints:
    dataset="[^/]+",
    partner="[^/]+",
    audio_type="[^/]+",
    gender="|".join(GENDERS),
    system=match_any([*SYSTEMS, *settings.system_definitions], settings.outside_systems),
    feature_set=match_any([*FEATURE_SETS, *settings.feature_sets], settings.table_feature_sets),
    variant=r"(\.augmented)?",
    fold="|".join(jobs.splits),
    shard=r"\d+",
    shard_count=r"\d+",


def get_task(wildcards):
    task = TaskKey(wildcards.dataset, wildcards.audio_type)
    with exit_on_user_error():
        get_plan().get_recordings(task)
    return task


def get_experiment(wildcards):
    return ExperimentKey(wildcards.dataset, wildcards.audio_type, wildcards.gender)


def get_training_loader(wildcards):
    return jobs.create_training_loader([get_experiment(wildcards)], [wildcards.system])


def get_params(script_name, **params):
    return track_params(SCRIPTS / f"{script_name}.py", **params)


def get_resources(estimate):
    """Request memory and time from `estimate(plan, wildcards)`; both double with each retry."""
    return {
        "mem_mb": lambda w, attempt: estimate(get_plan(), w).get_memory_request(attempt),
        "runtime": lambda w, attempt: estimate(get_plan(), w).get_runtime_request(attempt),
        # Limits a Slurm submission to one job at a time; see profiles/slurm.
        "job_slots": 1,
    }


def get_core_share():
    return math.ceil(get_core_count() / len(get_plan().tasks))


def get_figure_outputs(name):
    paths = (f"results/figures/{name}.{suffix}" for suffix in ("png", "pdf"))
    return [report(path, category="Figures") for path in paths]


def select_if_detecting(values):
    """Return an input function of `values`, which is empty if no corpus has both classes."""
    return lambda _: values if get_plan().experiments else []


def get_report_studies():
    return settings.studies if get_plan().experiments else ()


def get_report_sections():
    return [*(["regression"] if settings.targets else []), *get_report_studies()]


def get_report_figures():
    return [*(["balancing", "tsne"] if get_plan().experiments else []), *get_report_sections()]


def start_run():
    invocation.start()
    if any(job.rule.name == "train_fold" for job in workflow.dag.needrun_jobs()):
        script.preload("train_fold")
