"""Severity and screening at left-out PVQD sites, clean and through channels that training lacks.

Usage: python benchmarks/severity_sites.py CORPORA_DIRECTORY RUN_DIRECTORY

RUN_DIRECTORY holds a finished `snakemake pretrained --configfile docs/severity.yaml`, and
CORPORA_DIRECTORY holds rooms. WebRTC's noise suppression needs `pip install livekit`.
"""

import argparse
import os
import pickle
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import soxr
from livekit import rtc
from timing import ROOT, print_row

from avdd.audio.augmentation.channel_simulation import add_noise, apply_impulse_response
from avdd.audio.augmentation.codecs import apply_codec
from avdd.audio.bandwidth import ANALYSIS_RATE
from avdd.audio.recording import Recording, load_recording
from avdd.core.concurrency import limit_blas_threads
from avdd.experiment.config.keys import ExperimentKey
from avdd.experiment.config.loading import read_config, resolve_config
from avdd.experiment.planning.job_inputs import JobInputs
from avdd.experiment.planning.layout import create_loader
from avdd.experiment.studies.recording_conditions import Condition
from avdd.experiment.training.regressors import RegressionTrainer, iter_splits
from avdd.inference.files import map_recordings
from avdd.inference.predictor import RecordingFeatures, load_predictor

_TARGET = "cape_v_severity"
_FRAME_LENGTH = ANALYSIS_RATE // 100


def apply_webrtc(signal: np.ndarray, *_: object) -> np.ndarray:
    """Apply a browser's default noise suppression, high-pass filter and gain control."""
    module = rtc.AudioProcessingModule(
        noise_suppression=True, high_pass_filter=True, auto_gain_control=True
    )
    samples = (32767 * signal.clip(-1, 1)).astype(np.int16)
    frames = [
        rtc.AudioFrame(block.tobytes(), ANALYSIS_RATE, 1, _FRAME_LENGTH)
        for block in samples[: -(len(samples) % _FRAME_LENGTH) or None].reshape(-1, _FRAME_LENGTH)
    ]
    for frame in frames:
        module.process_stream(frame)
    return np.concatenate([frame.data for frame in frames]).astype(np.float32) / 32768


def create_conditions(corpora: Path) -> list[Condition]:
    """Return the channels. Training has no measured room, no Opus and no WebRTC."""
    paths = sorted(corpora.glob("rooms/*.flac"))
    rooms = [soxr.resample(*load_recording(path).signal, ANALYSIS_RATE) for path in paths]

    def apply_room(signal: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        changed = apply_impulse_response(signal, rooms[generator.integers(len(rooms))])
        return changed * min(signal.std() / changed.std(), 1 / np.abs(changed).max())

    def apply_room_and_opus(signal: np.ndarray, rate: int, random: Any) -> np.ndarray:
        return apply_codec(apply_room(signal, random), rate, "opus", 24_000)

    def apply_phone(signal: np.ndarray, rate: int, random: Any) -> np.ndarray:
        noisy = add_noise(apply_room(signal, random), rate, random, 30)
        return apply_codec(apply_webrtc(noisy), rate, "opus", 24_000)

    return [
        Condition("real room and Opus", apply_room_and_opus, ANALYSIS_RATE),
        Condition("WebRTC", apply_webrtc, ANALYSIS_RATE),
        Condition("room, noise, WebRTC and Opus", apply_phone, ANALYSIS_RATE),
    ]


def load_trainer() -> RegressionTrainer:
    """Return the trainer of the run in the working directory."""
    config = resolve_config(read_config(ROOT / "docs/severity.yaml"), ROOT)
    loader = create_loader(JobInputs(config, lambda: None).get_severity_data())
    key = ExperimentKey("pvqd", "phrase", "both")
    dataset = loader.load_training_dataset(key, "encoder_only", config, target=_TARGET)
    x = dataset.get_feature_matrix("phrase", dataset.rows)
    return RegressionTrainer(dataset, _TARGET, x, config.augmentation.excerpt_seconds)


def extract_sessions(predictor: Any, cases: pd.DataFrame, condition: Condition) -> list[Any]:
    """Return the features of each session under `condition`, or its error. They are cached."""

    def extract_session(row: Any) -> RecordingFeatures:
        signal = load_recording(row.path, max(row.channel, 0)).signal
        return predictor.extract_features(Recording(condition.apply(signal)))[0]

    if not (path := Path(f"{condition.display_name}.pickle")).exists():
        path.write_bytes(pickle.dumps(map_recordings(extract_session, list(cases.itertuples()))))
    return pickle.loads(path.read_bytes())


def print_intervals() -> None:
    """Print the bias at the severe end, and the coverage on either side of an estimate of 35."""
    rows = pd.read_parquet("results/tables/regression_predictions.parquet")
    print_row("evaluation", "RMSE", "bias from 50", "coverage", "below 35", "above", "width")
    for name, group in rows[rows.target == _TARGET].groupby("evaluation"):
        errors, is_low = group.prediction - group.observed, group.prediction < 35
        is_covered = group.observed.between(group.prediction_low, group.prediction_high)
        print_row(
            name,
            *np.round([np.sqrt(np.mean(errors**2)), errors[group.observed >= 50].mean()], 1),
            *(f"{is_covered[mask].mean():.0%}" for mask in (is_low | ~is_low, is_low, ~is_low)),
            f"{(group.prediction_high - group.prediction_low).mean():.1f}",
        )


def main() -> None:
    """Print the shift of severity, the screening's recalls and the declines in each channel."""
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("directory", type=Path)
    options = parser.parse_args()
    conditions = create_conditions(options.corpora)
    os.chdir(options.directory)
    limit_blas_threads()
    print_intervals()
    trainer = load_trainer()
    is_original = (trainer.dataset.rows.copy_index == 0).to_numpy()
    cases = trainer.dataset.rows[is_original]
    regressors = [
        (split.test_mask[is_original], trainer.fit_rows(split.train_mask).regressor)
        for split in iter_splits(trainer.dataset, _TARGET)
        if split.evaluation == "leave_site_out"
    ]
    thresholds = pd.read_csv("results/pretrained/screening.csv").groupby("site").threshold.first()
    predictor: Any = load_predictor("results/pretrained/severity.model", input_validation=False)

    def predict_left_out(x: np.ndarray) -> np.ndarray:
        return sum(is_site * regressor(x)[:, 0] for is_site, regressor in regressors)

    clean = predict_left_out(trainer.x[is_original])
    print_row("channel", "median shift", "mean shift", "specificity", "sensitivity", "declined")
    for condition in conditions:
        results = extract_sessions(predictor, cases, condition)
        values = predict_left_out(np.array([r.get_row(predictor.model, "phrase") for r in results]))
        errors = [predictor.estimate_features(result)[1] for result in results]
        is_positive = values > cases.site.map(thresholds)
        print_row(
            condition.display_name,
            f"{np.median(np.abs(values - clean)):.1f}",
            f"{np.mean(values - clean):+.1f}",
            f"{1 - is_positive[cases.label == 'healthy'].mean():.0%}",
            f"{is_positive[cases.label == 'pathological'].mean():.0%}",
            dict(Counter(str(error.reason) for error in errors if error)),
        )


if __name__ == "__main__":
    main()
