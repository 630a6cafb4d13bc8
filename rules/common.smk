# The config, the lazily built plan, and the helpers that rules share.
#
# A short job is a `run:` body of one call, which shares the imports of Snakemake's process. A long
# one is a `script:`. docs/contributing.md explains `track`.

import math
import sys
import time
from importlib.util import find_spec
from pathlib import Path

if not find_spec("avdd"):
    sys.exit("avdd is not installed beside this Snakemake. In its directory, run: pip install -e .")

from avdd.experiment.planning import snakemake_tuning

snakemake_tuning.tune_process()

from avdd.core.concurrency import get_core_count
from avdd.core.fingerprint import hash_package_file
from avdd.experiment.config import settings as stage_settings
from avdd.experiment.config.keys import GENDERS, ExperimentKey, Shard, get_base_name
from avdd.experiment.config.redaction import format_redacted_config
from avdd.experiment.config.registry import STUDIES, SYSTEMS
from avdd.experiment.corpora.manifest import AUDIO_COLUMNS
from avdd.experiment.datasets.dataset import get_columns
from avdd.experiment.datasets.loader import hash_cohort_columns
from avdd.experiment.datasets.published import PUBLISHED_LISTS_URL
from avdd.experiment.planning import resources as estimates
from avdd.experiment.planning.job_inputs import JobInputs
from avdd.experiment.planning.layout import Layout, create_loader, create_study_inputs
from avdd.experiment.planning.own_methods import get_file_signature, hash_user_estimators, match_any
from avdd.experiment.planning.plan import get_feature_sets
from avdd.experiment.planning.snakemake_hooks import WorkflowRun
from avdd.experiment.provenance.parameters import create_hash_param, rerun_only, track

layout = Layout(Path(str(workflow.current_basedir)).parent)
invocation = WorkflowRun(
    workflow, config, layout, logger, WorkflowError, lambda: checkpoints.download.get()
)
settings, get_plan = invocation.settings, invocation.get_plan
jobs = JobInputs(settings, get_plan)

HAS_ENCODER = bool(settings.audio_systems) or any(
    map(settings.get_encoder, get_feature_sets(settings))
)
ENVIRONMENT = f"../envs/{'encoder' if HAS_ENCODER else 'avdd'}.yaml"


wildcard_constraints:
    dataset="[^/]+",
    partner="[^/]+",
    audio_type="[^/]+",
    gender="|".join(GENDERS),
    system=match_any(
        [*SYSTEMS, *settings.system_definitions],
        [*settings.outside_systems, *settings.audio_systems],
    ),
    feature_set=match_any(settings.all_feature_sets, settings.table_feature_sets),
    variant=r"(\.augmented)?",
    fold="|".join(jobs.splits),
    shard=r"\d+",
    shard_count=r"\d+",


def get_task(wildcards):
    return jobs.get_task(wildcards.dataset, wildcards.audio_type)


def get_experiment(wildcards):
    return ExperimentKey(wildcards.dataset, wildcards.audio_type, wildcards.gender)


def get_partition(wildcards):
    return get_plan().corpora[wildcards.dataset].partition


def get_listing(wildcards):
    return get_plan().get_listing(get_task(wildcards))


def get_recordings(wildcards):
    return get_plan().corpora[wildcards.dataset].all_recordings[get_task(wildcards).audio_type]


def get_training_data(wildcards):
    return jobs.get_training_data([get_experiment(wildcards)], [wildcards.system])


def get_all_cohorts(wildcards):
    return list(dict.fromkeys(jobs.get_cohorts(get_plan().all_experiments).values()))


def get_model_pattern(method, stem):
    return layout.MODEL.replace("{method}", method).replace("{stem}", stem)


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


def get_companions(wildcards, input=None):
    """On one machine, a task's first job decodes its audio for the other feature sets too.

    Snakemake does not track a param that takes `input`, so another system reruns no extraction.
    """
    if not invocation.is_local:
        return []
    return jobs.get_companions(wildcards.feature_set, bool(wildcards.variant))


def get_extraction_threads(wildcards):
    # Jobs with companions must not run concurrently, or each would extract every feature set.
    return workflow.cores if get_companions(wildcards) else get_core_count()


def get_augmentation(wildcards):
    return jobs.get_augmentation(wildcards.feature_set) if wildcards.get("variant") else None


def get_feature_table(wildcards):
    return settings.feature_sets[get_base_name(wildcards.feature_set)].table


def get_figure_outputs(name):
    paths = (f"results/figures/{name}.{suffix}" for suffix in ("png", "pdf"))
    return [report(path, category="Figures") for path in paths]


def select_if_detecting(values):
    """Return an input function of `values`, which is empty if no corpus has both classes."""
    return lambda _: values if get_plan().experiments else []


def get_regression_tables(wildcards):
    if not settings.targets:
        return []
    models = jobs.expand_regressions(rules.train_regression.output.model)
    return [*rules.collect_regression.output, *rules.list_exclusions.output, *models]


def get_report_studies():
    return settings.studies if get_plan().experiments else ()


def get_report_sections():
    return [*(["regression"] if settings.targets else []), *get_report_studies()]


def get_report_figures():
    return [*(["balancing", "tsne"] if get_plan().experiments else []), *get_report_sections()]
