"""The figures of docs/severity.md that the workflow does not give.

Usage: python benchmarks/severity.py {declines,svd,invariance} CORPORA_DIRECTORY [--step N]

    declines     What pretrained:severity declines, of sessions and of other sounds.
    svd          Its severity for SVD's phrases, and for Coswara's counting on phones.
    invariance   How far changes to a recording move it.

CORPORA_DIRECTORY holds pvqd, svd, svd-native, coswara and non-voice.
"""

import argparse
import math
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score
from timing import print_row

from avdd.audio.base import AudioSignal, UnusableAudioError
from avdd.audio.decode import load_audio
from avdd.audio.recording import Recording
from avdd.core.concurrency import get_core_count, limit_blas_threads, map_in_threads
from avdd.core.sources import FileSource
from avdd.experiment.config.settings import CorpusSettings
from avdd.experiment.corpora.base import read_corpus
from avdd.experiment.studies.recording_conditions import CONDITIONS
from avdd.inference.predictor import RegressionPredictor, load_severity_predictor
from avdd.models.pretrained import SCREENING_MODEL
from avdd.models.serialization import read_model_card

# Every fifth SVD phrase and every second Coswara speaker informed the design.
_SVD_DEVELOPMENT_PERIOD, _COSWARA_DEVELOPMENT_PERIOD = 5, 2
_MAX_HEALTHY_SEVERITY = 30
_CONDITION_NAMES = ("pauses", "gain_down", "aac", "resampling", "opus", "noise_20db", "noise_10db")


def load_signal(path: Path) -> AudioSignal:
    """Decode the first channel of `path` that is not silent."""
    return load_audio(FileSource(str(path)), 1 if path.name.startswith("NYU1015") else 0)


def predict_severities(
    predictor: RegressionPredictor,
    paths: Sequence[Path],
    transform: Callable[[AudioSignal], AudioSignal] = lambda signal: signal,
) -> tuple[np.ndarray, str]:
    """Return the severity of each of `paths`, NaN if declined, and a summary of the declines."""

    def predict_path(path: Path) -> tuple[float, str]:
        try:
            estimates = predictor.estimate(Recording(transform(load_signal(path))))
        except UnusableAudioError as error:
            return math.nan, error.reason
        return estimates["cape_v_severity"].value, ""

    values, reasons = zip(*map_in_threads(predict_path, paths, get_core_count(), ""), strict=True)
    counts = Counter(filter(None, reasons))
    return np.array(values), f"{counts.total()} of {len(paths)} declined {dict(counts)}"


def list_sessions(corpora: Path) -> list[Path]:
    """Return PVQD's audio files."""
    return sorted((corpora / "pvqd/Audio Files").iterdir())


def measure_declines(predictor: RegressionPredictor, corpora: Path, step: int) -> None:
    """Print the declines of PVQD's sessions, of vowels alone and of everyday sounds."""
    for name, paths in {
        "PVQD sessions": list_sessions(corpora)[::step],
        "SVD vowels": sorted(corpora.glob("svd/*/vowels/*-a_n.*"))[:: 10 * step],
        "Coswara vowels": sorted(corpora.glob("coswara/*vowel*")),
        "Everyday sounds": sorted(corpora.glob("non-voice/*.flac")),
    }.items():
        print_row(name, predict_severities(predictor, paths)[1])


def measure_other_sites(predictor: RegressionPredictor, corpora: Path, step: int) -> None:
    """Print the declines, the quartiles and the screening's recalls on SVD and on Coswara."""
    rows = read_corpus("svd", CorpusSettings(kind="svd", path=str(corpora / "svd"))).recordings
    rows = rows[rows.audio_type == "phrase"].sort_values("path")
    rows = rows[np.arange(len(rows)) % _SVD_DEVELOPMENT_PERIOD > 0][::step]
    values, declines = predict_severities(predictor, list(map(Path, rows.path)))
    print_row("SVD phrases", declines)
    rows = rows.assign(severity=values).dropna(subset="severity")
    controls = rows.severity[rows.label == "healthy"]
    print_row("controls", len(controls), np.percentile(controls, [25, 50, 75]).round())
    patients = rows.severity[rows.label == "pathological"]
    print_row("patients", len(patients), np.percentile(patients, [25, 50, 75]).round())
    threshold = read_model_card(SCREENING_MODEL)["severity_threshold"]
    print_row(
        f"AUC {roc_auc_score(rows.label == 'pathological', rows.severity):.2f}",
        f"specificity {np.mean(controls <= threshold):.0%}",
        f"sensitivity {np.mean(patients > threshold):.0%}",
    )
    paths = sorted(corpora.glob("coswara/*counting*"))
    for name, start in (("development", 0), ("test", 1)):
        values, declines = predict_severities(predictor, paths[start::_COSWARA_DEVELOPMENT_PERIOD])
        print_row(
            *(f"Coswara, {name} half", declines),
            f"{np.sum(values > _MAX_HEALTHY_SEVERITY)} above {_MAX_HEALTHY_SEVERITY}",
            f"{np.sum(values > threshold)} screened positive",
        )


def measure_invariance(predictor: RegressionPredictor, corpora: Path, step: int) -> None:
    """Print the median and the largest absolute change of severity, and the mean signed change."""

    def print_changes(name: str, changes: np.ndarray, declines: str) -> None:
        changes = changes[~np.isnan(changes)]
        statistics = (
            [np.median(abs(changes)), max(abs(changes)), changes.mean()] if len(changes) else []
        )
        print_row(name, *np.round(statistics, 2), declines)

    conditions = [CONDITIONS[name] for name in _CONDITION_NAMES]
    natives = sorted(corpora.glob("svd-native/*-phrase.wav"))
    phrases = [next(corpora.glob(f"svd/*/sentences/{path.stem}.*")) for path in natives]
    for corpus, paths in {"PVQD": list_sessions(corpora)[:: 8 * step], "SVD": phrases}.items():
        original = predict_severities(predictor, paths)[0]
        for condition in conditions:
            values, declines = predict_severities(predictor, paths, condition.apply)
            print_changes(f"{corpus}, {condition.display_name}", values - original, declines)
    values, declines = predict_severities(predictor, natives)
    print_changes("SVD, 50 kHz against 16 kHz", values - original, declines)


if __name__ == "__main__":
    measurements = {
        "declines": measure_declines,
        "svd": measure_other_sites,
        "invariance": measure_invariance,
    }
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("measurement", choices=measurements)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--step", type=int, default=1, help="use every Nth recording")
    options = parser.parse_args()
    limit_blas_threads()
    measurements[options.measurement](load_severity_predictor(), options.corpora, options.step)
