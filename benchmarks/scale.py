"""Larger corpora, made by perturbing real recordings."""

import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
import soxr
from fits import benchmark_fit_scaling, compare_solvers
from timing import print_row, time_snakemake

from avdd.core.concurrency import get_core_count, map_in_threads
from avdd.experiment.config.settings import CorpusSettings
from avdd.experiment.corpora.base import read_corpus

# Short clips keep extraction, which is linear, from hiding the growth of the other stages.
CLIP_SECONDS = 0.7
STAGES = ("features", "tables", "all")


def write_perturbed_corpus(
    corpus: Path, directory: Path, size: int, rate: int = 16000, seconds: float = 0
) -> dict:
    """Write `size` copies of recordings of `corpus` to `directory`, and return their config.

    Each has another speed, level and noise, and keeps its source's speaker. It has the sample
    rate `rate`, and lasts `seconds` unless that is 0.
    """
    sources = read_corpus("svd", CorpusSettings(kind="svd", path=str(corpus))).recordings.query(
        "defect == ''"
    )
    shuffled = sources.sample(frac=1, random_state=0)
    rows = shuffled.iloc[np.arange(size) % len(sources)].reset_index(drop=True)
    directory.mkdir(parents=True)

    def write_copy(index: int) -> str:
        rng = np.random.default_rng([index, zlib.crc32(rows.recording[index].encode())])
        signal, source_rate = soundfile.read(rows.path[index])
        signal = soxr.resample(signal, source_rate * rng.uniform(0.95, 1.05), rate)
        signal = np.resize(signal, int(seconds * rate) or len(signal)) * rng.uniform(0.4, 0.9)
        noise = rng.normal(0, signal.std() * rng.uniform(0.005, 0.05), len(signal))
        soundfile.write(directory / f"{index}.flac", signal + noise, rate)
        return f"{index}.flac"

    paths = list(map_in_threads(write_copy, range(size), get_core_count(), "Perturbing"))
    metadata = rows[["speaker", "label", "gender", "age", "date", "audio_type", "diagnosis"]]
    pd.DataFrame({"path": paths}).join(metadata).to_csv(directory / "table.csv", index=False)
    return {
        "datasets": ["perturbed"],
        "corpora": {"perturbed": {"kind": "table", "path": "table.csv"}},
    }


def benchmark_scaling(corpus: Path, scratch: Path) -> None:
    """Time `all` on 2,000 and 20,000 perturbed copies of `corpus`, then single fits."""
    totals = []
    for size in (2000, 20000):
        directory = scratch / str(size)
        overrides = write_perturbed_corpus(corpus, directory, size, seconds=CLIP_SECONDS)
        timings = {target: time_snakemake(directory, overrides, target) for target in STAGES}
        print_row(f"{size:,} recordings", *(f"{name}: {each}" for name, each in timings.items()))
        totals.append(np.sum([(each.seconds, each.cpu_seconds) for each in timings.values()], 0))
    wall_ratio, cpu_ratio = totals[1] / totals[0]
    print_row("Ten times the data", f"{wall_ratio:.1f} times", f"CPU: {cpu_ratio:.1f} times")
    benchmark_fit_scaling(directory / "results", scratch)
    compare_solvers(directory / "results")
