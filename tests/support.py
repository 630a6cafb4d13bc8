"""Small corpora, simulated datasets and workflow runs that the tests share."""

import atexit
import hashlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import textwrap
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import soundfile
import yaml

from avdd.audio.artifacts import ARTIFACT_COLUMNS
from avdd.audio.synthesis import Voice, synthesize_phrase, synthesize_vowel
from avdd.core.io import read_csv, write_parquet
from avdd.core.sources import FileSource
from avdd.experiment.config.keys import ExperimentKey, TaskKey
from avdd.experiment.config.loading import resolve_config
from avdd.experiment.config.registry import BALANCING_METHODS
from avdd.experiment.config.settings import TrainingSettings
from avdd.experiment.corpora.manifest import build_recordings_table
from avdd.experiment.datasets.cohort import build_cohort
from avdd.experiment.datasets.feature_store import FeatureTable, write_features
from avdd.experiment.datasets.inspection import UNSELECTED_REASON, inspect_audio
from avdd.experiment.datasets.loader import DatasetLoader
from avdd.experiment.datasets.partitions import extend_partition
from avdd.experiment.planning.layout import Layout
from avdd.experiment.planning.plan import create_plan
from avdd.features.spec import ExtractorOptions, FeatureSetSpec

ROOT = Path(__file__).parents[1]
DEFAULT_CONFIG = resolve_config({}, ROOT)
ALL_BALANCINGS = TrainingSettings(balancing=tuple(BALANCING_METHODS))
QUICK_CONFIG = {"genders": ["both"], "balancing": ["none", "smote"], "folds": 3, "studies": []}
# The config and the targets of the `study` fixture.
STUDY_CONFIG = QUICK_CONFIG | {
    "datasets": ["clinic"],
    "corpora": {"clinic": {"kind": "table", "path": "clinic.csv"}},
}
STUDY_MODELS = "results/models/clinic/recording/both/paper"
STUDY_TARGETS = ["tables", f"{STUDY_MODELS}/none/final.model", "results/manuscript/methods.tex"]
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}


def synthesize_voice(index=0, severity=0.0, kind="vowel"):
    """Return a 16 kHz vowel or phrase of synthetic speaker `index`; even indices are male."""
    speaker = Voice(("male", "female")[index % 2], (7, index), *[severity] * 3)
    synthesize = {"vowel": synthesize_vowel, "phrase": synthesize_phrase}[kind]
    return synthesize(speaker, np.random.default_rng(index))


def write_audio(path, signal, sample_rate=16000, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, signal, sample_rate, **options)
    return path


def write_clinic_corpus(directory, speaker_count=24):
    """Write one vowel per speaker and clinic.csv below `directory`, and return that table."""
    rows = []
    for index in range(speaker_count):
        is_pathological = index % 3 > 0
        path = f"audio/zq{index:03}.wav"
        write_audio(directory / path, synthesize_voice(index, 2.0 * is_pathological))
        rows.append(
            {
                "path": path,
                "speaker": f"zq{index:03}",
                "label": "pathological" if is_pathological else "healthy",
                "gender": ("male", "female")[index % 2],
                "age": 20.5 + index,
            }
        )
    table = pd.DataFrame(rows)
    table.to_csv(directory / "clinic.csv", index=False)
    return table


def get_clinic_config(kind="table", path="clinic.csv", **corpus_settings):
    corpus = {"kind": kind, "path": path, **corpus_settings}
    return {"datasets": ["clinic"], "corpora": {"clinic": corpus}}


def build_plan(overrides):
    """Return the plan of the config `overrides` in the working directory."""
    return create_plan(resolve_config(overrides, ROOT), Layout(ROOT))


def build_command(directory, config, *targets, cores=2):
    directory.mkdir(parents=True, exist_ok=True)
    config_path = directory / "mine.yaml"
    # Importing opensmile turns PyYAML's sorting off, which would change the file between runs.
    config_path.write_text(yaml.safe_dump(config, sort_keys=False))
    options = ["--cores", str(cores), "--directory", directory, "--configfile", config_path]
    return ["snakemake", *targets, "--snakefile", ROOT / "Snakefile", *options]


def run_command(arguments, succeeds=True, **options):
    """Return stdout and stderr together, after checking the exit status against `succeeds`."""
    process = subprocess.run(
        arguments,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        **{"env": ENVIRONMENT, "timeout": 600, **options},
    )
    return check_output(process.returncode, process.stdout, succeeds)


def check_output(exit_status, output, succeeds):
    assert (exit_status == 0) == succeeds, output[-4000:]
    assert "Traceback" not in output, output[-4000:]
    return output


def restore_signal_handling():
    """A `preexec_fn`: under `nohup` or `&`, a child would inherit these signals as ignored."""
    for signal_number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(signal_number, signal.SIG_DFL)


@cache
def start_snakemake_server():
    command = [sys.executable, ROOT / "tests/snakemake_server.py"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    server = subprocess.Popen(command, env=ENVIRONMENT, text=True, **pipes)
    atexit.register(server.communicate)
    return server


def fork_snakemake(command, directory, kill_pattern=None):
    """Run `command` in tests/snakemake_server.py, and return its exit status and its output.

    The run gets SIGKILL when it has all but renamed a file that matches the glob `kill_pattern`.
    """
    server = start_snakemake_server()
    with tempfile.NamedTemporaryFile("r") as log:
        request = {"arguments": command[1:], "directory": directory, "log_path": log.name}
        request["kill_pattern"] = kill_pattern
        print(json.dumps(request, default=str), file=server.stdin, flush=True)
        process_id = int(server.stdout.readline())
        try:
            return int(server.stdout.readline()), log.read()
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(process_id, signal.SIGKILL)
            server.stdout.readline()
            raise


def run_snakemake(command, directory, succeeds=True):
    """Like `run_command` for a Snakemake `command`, without the start-up of any process."""
    return check_output(*fork_snakemake(command, directory), succeeds)


def run_workflow(directory, config, *targets, cores=2, succeeds=True):
    command = build_command(directory, config, *targets, cores=cores)
    return run_snakemake(command, directory, succeeds)


def get_finished_rules(directory):
    """Return the rule of each job that the latest run in `directory` finished."""
    log = max(directory.glob(".snakemake/log/*.log")).read_text()
    return re.findall(r"Finished jobid: \d+ \(Rule: (\w+)\)", log)


def get_planned_rules(dry_run_output):
    return set(re.findall(r"^(?:local)?(?:rule|checkpoint) (\w+):$", dry_run_output, re.MULTILINE))


def read_result(directory, name):
    path = directory / "results/tables" / name
    return pd.read_parquet(path) if path.suffix == ".parquet" else read_csv(path)


def create_demographics(rng, speaker_count=200, visit_count=1):
    """Return simulated rows: a third healthy, with ages independent of the label."""
    speaker_index = np.repeat(np.arange(speaker_count), visit_count)
    return pd.DataFrame(
        {
            "recording": [f"r{index:05}" for index in range(len(speaker_index))],
            "speaker": [f"s{index}" for index in speaker_index],
            "label": np.where(speaker_index % 3 > 0, "pathological", "healthy"),
            "gender": np.where(speaker_index % 2, "female", "male"),
            "age": rng.uniform(18, 80, speaker_count)[speaker_index],
        }
    )


def create_spectral_hashes(names):
    """Equal `names` stand for one take, and different names for different takes."""
    return [hashlib.sha512(name.encode()).hexdigest() for name in names]


def write_datasets(directory, corpora, fold_count=5):
    """Store `{dataset: (rows, features)}` as `vowel_a` and `compare`, and return their loader."""
    cohort_paths, feature_paths = {}, {}
    for name, (demographics, features) in corpora.items():
        records = demographics.assign(visit=demographics.recording).to_dict("records")
        rows = build_recordings_table(records)
        rows = rows.assign(dataset=name, kind="table", audio_type="vowel_a", channel=0)
        rows = rows.assign(pool_member=rows.site, global_speaker=f"{name}:" + rows.speaker)
        inspected = rows[["recording"]].assign(
            digest=name + rows.recording,
            spectral_hash=create_spectral_hashes(name + rows.recording),
            rate=16000,
            band_rate=16000,
            duration=1.0,
            loudness=-20.0,
            codec="flac",
            **dict.fromkeys(ARTIFACT_COLUMNS, 0.0),
            reason="",
            detail="",
        )
        task = TaskKey(name, "vowel_a")
        cohort_paths[task] = str(directory / name / "cohort.parquet")
        feature_paths[task, "compare"] = str(directory / name / "compare.parquet")
        partition = extend_partition({}, rows, fold_count, 0)
        write_parquet(build_cohort(rows, inspected, partition), cohort_paths[task])
        columns = [f"c{index}" for index in range(features.shape[1])]
        spec = FeatureSetSpec("compare", ExtractorOptions(), len(columns))
        table = FeatureTable(list(rows.recording), columns, features.astype("f"), spec)
        write_features(table, feature_paths[task, "compare"])
    shared_band_paths = {
        (*key, partner): path for key, path in feature_paths.items() for partner in corpora
    }
    return DatasetLoader(cohort_paths, feature_paths, shared_band_paths)


def create_dataset(directory, rows, features):
    loader = write_datasets(directory, {"sim": (rows, features)})
    return loader.load_dataset(ExperimentKey("sim", "vowel_a", "both"), ["compare"])


def inspect_files(*paths, channel=-1):
    listing = pd.DataFrame({"recording": [path.name for path in paths], "path": map(str, paths)})
    stamps = [FileSource(str(path)).get_signature() for path in paths]
    listing = listing.assign(
        member="", start=np.nan, end=np.nan, segment="", defect="", channel=channel
    )
    return inspect_audio(
        listing.assign(signature=stamps), TaskKey("x", "y"), Path("results/cache"), 1
    ).set_index("recording")


def inspect_without_audio(listing):
    """Return the table of `inspect_dataset` if every file holds another usable recording."""
    audio = (listing.path + listing.member + listing.segment).tolist()
    return listing.assign(
        digest=audio,
        spectral_hash=create_spectral_hashes(audio),
        reason=np.where(listing.is_selected, "", UNSELECTED_REASON),
        detail="",
    )


def write_avfad_workbook(path, speakers):
    book = openpyxl.Workbook()
    book.active.title = "AVFAD"
    dimension = "CMVD-I Dimension 1"
    book.active.append(
        ["File ID ", "Age", "Sex ", f"{dimension} (numeric system) ", f"{dimension} (word system)"]
    )
    for name, sex, code in speakers:
        book.active.append([f"{name} ", 40, f"{sex} ", code, "Nodules " if code else "Normal"])
    book.save(path)


def write_user_module(directory, source):
    """Write `source` as a module in `directory`, and return its name, which no other test has."""
    name = f"user_{uuid.uuid4().hex}"
    (directory / f"{name}.py").write_text(textwrap.dedent(source))
    return name
