"""avdd beside the plain script, Nkululeko, and Snakemake's own start-up."""

import re
import shutil
import sys
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from plain import AUDIO_TYPES
from sklearn.model_selection import KFold
from timing import (
    BIN_DIRECTORY,
    ROOT,
    Timing,
    check_agreement,
    get_median,
    get_svd_config,
    print_row,
    time_command,
    time_snakemake,
)

from avdd import VoiceClassifier
from avdd.core.concurrency import get_core_count
from avdd.experiment.config.settings import CorpusSettings, EncoderSettings
from avdd.experiment.corpora.base import read_corpus

AS_RECORDED = {"preprocessing": "none"}  # the peers do not preprocess
PLAIN_SCRIPT = [sys.executable, ROOT / "benchmarks/plain.py"]
ENCODER_PHRASE_COUNT = 300
GPU_BATCH_SIZE = 32
# One run of each side is too noisy for a ratio, so they alternate.
PAIR_COUNT = 3

# A linear kernel with this C is the paper's SVM on z-scores.
NKULULEKO_CONFIG = """[EXP]
root = ./
name = phrase
[DATA]
databases = ['svd']
svd = ./files.csv
svd.type = csv
target = label
labels = ['healthy', 'pathological']
[FEATS]
type = ['os']
set = ComParE_2016
scale = standard
[MODEL]
type = svm
kernel = linear
C_val = 0.000157
logo = 5
n_jobs = {cores}
"""


def compare_alternately(
    label: str, peer_name: str, time_pair: Callable[[int], tuple[Timing, Timing]]
) -> None:
    """Print the medians of `time_pair(index)`, which times avdd and then its peer."""
    pairs = []
    for index in range(PAIR_COUNT):
        pairs.append(time_pair(index))
        print(label, *pairs[-1], sep="; ", file=sys.stderr)
    avdd_timing, peer_timing = (get_median(list(side)) for side in zip(*pairs, strict=True))
    ratio = f"{peer_timing.seconds / avdd_timing.seconds:.1f} times as fast"
    print_row(label, avdd_timing, f"{peer_name}: {peer_timing}", ratio)


def benchmark_plain_script(corpus: Path, scratch: Path) -> None:
    """Compare with plain.py on the SVD `corpus`, working in `scratch`."""
    overrides = get_svd_config(corpus) | AS_RECORDED
    features = time_snakemake(scratch / "features", overrides, "features")
    print_row("Features from cold, without preprocessing", features)
    # The plain script takes its file lists from the cohorts.
    cohort_paths = [f"results/cohorts/svd/{name}.parquet" for name in AUDIO_TYPES]
    shutil.copytree(scratch / "features", scratch / "cohorts")
    time_snakemake(scratch / "cohorts", overrides, *cohort_paths)
    compare_alternately("Features from cold", "plain loop", partial(time_features, corpus, scratch))
    compare_alternately("The grid", "plain script", partial(time_grid, overrides, scratch))
    compare_start_up(overrides, scratch)


def _time_plain_script(step: str, scratch: Path) -> Timing:
    output = scratch / "plain"
    return time_command(output, *PLAIN_SCRIPT, step, scratch / "cohorts/results", output)


def time_features(corpus: Path, scratch: Path, index: int) -> tuple[Timing, Timing]:
    """Time both sides' features. avdd's are preprocessed, and include its validators'."""
    timing = time_snakemake(scratch / f"standard{index}", get_svd_config(corpus), "features")
    peer_timing = _time_plain_script("features", scratch)
    for name in AUDIO_TYPES:
        actual = pd.read_parquet(scratch / f"features/results/features/svd/{name}/compare.parquet")
        expected = pd.read_parquet(scratch / f"plain/{name}.parquet")
        actual = actual.set_index("recording").loc[expected.index]
        check_agreement(np.array_equal(actual, expected), f"{name} features")
    return timing, peer_timing


def time_grid(overrides: dict, scratch: Path, index: int) -> tuple[Timing, Timing]:
    """Time both sides' fits, on the features in `scratch`."""
    directory = shutil.copytree(scratch / "features", scratch / f"grid{index}")
    timing = time_snakemake(directory, overrides, "tables")
    peer_timing = _time_plain_script("grid", scratch)
    keys = ["audio_type", "gender", "fold", "balancing", "evaluation"]
    merged = pd.read_csv(scratch / "plain/grid.csv").merge(
        pd.read_csv(directory / "results/tables/folds.csv"), on=keys
    )
    differences = (merged.uar_x - merged.uar_y).abs()
    print(f"{(differences < 1e-9).sum()} of 300 UARs are equal", file=sys.stderr)
    check_agreement(
        len(merged) == 300 and differences.mean() < 0.001 and differences.max() < 0.02,
        "the grid's UARs",
    )
    return timing, peer_timing


def compare_start_up(overrides: dict, scratch: Path) -> None:
    """Compare the smallest runs in the first grid's directory with Snakemake's own start-up."""
    directory, results = scratch / "grid0", scratch / "grid0/results"
    (scratch / "Snakefile").write_text('rule one:\n    output: touch("one")\n')
    startup = get_median(
        [time_command(scratch, BIN_DIRECTORY / "snakemake", "--cores", 1) for _ in range(3)]
    )
    idle = get_median([time_snakemake(directory, overrides, "tables") for _ in range(3)])
    rebuilds = []
    for _ in range(3):
        for path in results.glob("[fms]*/svd/phrase/both/**/fold3.*"):
            path.unlink()
        rebuilds.append(
            time_snakemake(directory, overrides, "results/folds/svd/phrase/both/fold3.csv")
        )
    for label, avdd_timing in (
        ("Rebuilding one fold", get_median(rebuilds)),
        ("Nothing to do", idle),
    ):
        print_row(
            label,
            avdd_timing,
            f"start-up: {startup}",
            f"{avdd_timing.seconds / startup.seconds:.1f} times as long",
        )


def benchmark_encoder(corpus: Path, scratch: Path) -> None:
    """Compare with a plain transformers loop on a sample of the phrases of `corpus`."""
    import torch
    import transformers
    from encoder import compare_with_plain_loop

    rows = read_corpus("svd", CorpusSettings(kind="svd", path=str(corpus))).recordings
    rows = rows.query("defect == '' and audio_type == 'phrase'")
    rows = rows.sample(ENCODER_PHRASE_COUNT, random_state=0)
    signals = [soundfile.read(path, dtype="float32")[0] for path in rows.path]
    load_model = partial(transformers.AutoModel.from_pretrained, EncoderSettings().model)
    transformers.logging.set_verbosity_error()
    batch_sizes = {"cpu": 1} | ({"cuda": GPU_BATCH_SIZE} if torch.cuda.is_available() else {})
    for device, precision in product(batch_sizes, ("float32", "bfloat16")):
        result = compare_with_plain_loop(
            load_model, signals, device, get_core_count(), batch_sizes[device], precision
        )
        is_equal = []
        for train, test in KFold(5).split(signals):
            classifier = VoiceClassifier("encoder_only", "class_weight")
            classifier.fit(result.plain_features[train], rows.label.iloc[train])
            decisions = (classifier.predict(x[test]) for x in result[2:])
            is_equal.extend(np.equal(*decisions))
        print_row(
            f"Encoder on {device} in {precision} ({sum(is_equal)} of {len(is_equal)} decisions "
            f"equal, features within {np.abs(result.features - result.plain_features).max():.0e})",
            f"{result.seconds:.1f} s",
            f"plain loop: {result.plain_seconds:.1f} s",
            f"{result.plain_seconds / result.seconds:.1f} times as fast",
        )
        check_agreement(np.mean(is_equal) >= 0.99, f"the encoder's decisions on {device}")


def benchmark_nkululeko(corpus: Path, scratch: Path, python: Path | None) -> None:
    """Compare with the Nkululeko of `python`, or else install one in `scratch`."""
    if python is None:
        time_command(scratch, sys.executable, "-m", "venv", "nkululeko-env")
        python = scratch / "nkululeko-env/bin/python"
        time_command(scratch, python, "-m", "pip", "install", "nkululeko")
    single_experiment = {"audio_types": ["phrase"], "genders": ["both"], "balancing": ["none"]}
    overrides = get_svd_config(corpus) | AS_RECORDED | single_experiment
    compare_alternately(
        "One experiment from cold",
        "Nkululeko",
        lambda index: _time_experiment_pair(overrides, scratch / f"run{index}", python),
    )


def _time_experiment_pair(overrides: dict, scratch: Path, python: Path) -> tuple[Timing, Timing]:
    avdd_timing = time_snakemake(scratch / "one", overrides, "tables")
    directory, results = scratch / "nkululeko", scratch / "one/results"
    directory.mkdir()
    rows = pd.read_parquet(results / "cohorts/svd/phrase.parquet").query("reason == ''")
    rows = rows.rename(columns={"path": "file", "fold_both": "fold"})
    rows[["file", "speaker", "gender", "label", "fold"]].to_csv(
        directory / "files.csv", index=False
    )
    (directory / "exp.ini").write_text(NKULULEKO_CONFIG.format(cores=get_core_count()))
    peer_timing = time_command(
        directory, python, "-m", "nkululeko.nkululeko", "--config", "exp.ini"
    )
    peer_uar = float(
        re.findall(r"folds: mean (\S+),", (directory / "benchmark.log").read_text())[-1]
    )
    uar = pd.read_csv(results / "tables/summary.csv").uar[0]
    check_agreement(abs(uar - peer_uar) < 0.02, f"UAR {uar:.3f} against Nkululeko's {peer_uar}")
    return avdd_timing, peer_timing
