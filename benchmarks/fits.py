"""Single fits on many rows. As a script: `fits.py FEATURES.npz ROW_COUNT`."""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from timing import check_agreement, print_row, time_command

from avdd import VoiceClassifier
from avdd.core.concurrency import limit_blas_threads
from avdd.experiment.config.registry import SYSTEMS
from avdd.experiment.evaluation.metrics import compute_metrics
from avdd.experiment.training.primal import PrimalTrainer
from avdd.experiment.training.trainer import GramTrainer

ROW_COUNT = 5000


def load_rows(results: Path, audio_type: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the features, class indices and folds of the perturbed corpus in `results`."""
    rows = pd.read_parquet(results / f"cohorts/perturbed/{audio_type}.parquet").query(
        "reason == ''"
    )
    table = pd.read_parquet(results / f"features/perturbed/{audio_type}/compare.parquet")
    x = table.set_index("recording").loc[rows.recording].to_numpy()
    return x, (rows.label == "pathological").to_numpy(int), rows.fold_both.to_numpy()


def compare_solvers(results: Path) -> None:
    """Print both solvers' UAR on held-out speakers, after training on ROW_COUNT rows."""
    limit_blas_threads()
    for audio_type in ("vowel_a", "phrase"):
        x, y, folds = load_rows(results, audio_type)
        train_indices, test_mask = np.flatnonzero(folds > 2)[:ROW_COUNT], folds <= 2
        scores = {}
        for trainer_class in (GramTrainer, PrimalTrainer):
            trainer = trainer_class(SYSTEMS["paper"], x[train_indices], [x.shape[1]])
            methods = ("none", "smote", "borderline_smote", "svm_smote", "adasyn")
            solutions = [trainer.fit(trainer.balance(name, y[train_indices])) for name in methods]
            z = trainer.scaler(x[test_mask])
            for name, scorer in zip(methods, trainer.create_scorers(solutions), strict=True):
                scores.setdefault(name, []).append(z @ scorer.weights + scorer.intercept)
        for name, (exact, primal) in scores.items():
            uars = [100 * compute_metrics(y[test_mask] == 1, s)["uar"] for s in (exact, primal)]
            agreement = np.mean((exact > 0) == (primal > 0))
            label = f"UAR, {audio_type}, {name}"
            print_row(
                label, f"exact {uars[0]:.2f}", f"primal {uars[1]:.2f}", f"{agreement:.1%} equal"
            )
            check_agreement(agreement > 0.95, f"the solvers' decisions with {name}")


def benchmark_fit_scaling(results: Path, scratch: Path) -> None:
    """Time one fit with SMOTE on ROW_COUNT rows and on ten times as many, in `scratch`."""
    x, y, _ = load_rows(results, "phrase")
    np.savez(scratch / "rows.npz", x=x, y=y)
    seconds = []
    for row_count in (ROW_COUNT, 10 * ROW_COUNT):
        timing = time_command(scratch, sys.executable, __file__, "rows.npz", row_count)
        seconds.append(float((scratch / "benchmark.log").read_text().split()[-1]))
        print_row(f"One fit, {row_count:,} rows", f"{seconds[-1]:.1f} CPU s", f"process: {timing}")
    print_row("Ten times the rows", f"{seconds[1] / seconds[0]:.1f} times")


def time_fit(path: str, row_count: int) -> float:
    """Return the CPU seconds of a fit to `row_count` rows, with classes at 1 to 2."""
    limit_blas_threads()
    stored, rng = np.load(path), np.random.default_rng(0)
    sources, labels = stored["x"], stored["y"]
    y = (np.arange(row_count) % 3 > 0).astype(int)
    class_indices = [np.flatnonzero(labels == label) for label in (0, 1)]
    x = np.empty((row_count, sources.shape[1]), np.float32)
    for row, label in zip(x, y, strict=True):
        # A real row, moved by a part of the difference between two others.
        first, second = sources[rng.integers(len(sources), size=2)]
        row[:] = sources[rng.choice(class_indices[label])] + 0.2 * (first - second)
    VoiceClassifier(balancing="smote").fit(x[:50], y[:50])  # imports the sampler
    start_time = time.process_time()
    VoiceClassifier(balancing="smote").fit(x, y)
    return time.process_time() - start_time


if __name__ == "__main__":
    print(time_fit(sys.argv[1], int(sys.argv[2])))
