"""Fitting an `audio_estimator`: a user's classifier of signals, such as a neural network."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd

from avdd.audio.base import UnusableAudioError
from avdd.audio.preprocessing import PREPROCESSING_BY_NAME
from avdd.core.errors import AvddError
from avdd.experiment.config.registry import BALANCING_METHODS
from avdd.experiment.config.settings import SystemDefinition, TrainingSettings
from avdd.experiment.datasets.inspection import load_row_recording
from avdd.experiment.training.balancing.base import BalancedRows, InnerProducts, TrainingRows
from avdd.experiment.training.user_estimators import create_estimator, fit_estimator
from avdd.models.user_estimator import compute_scores


@dataclass(frozen=True)
class AudioScorer:
    """A fitted `audio_estimator`, its import name, and how it gets the signals of rows."""

    estimator: Any
    name: str
    load_signals: Callable[[pd.DataFrame], list[np.ndarray]]

    def __call__(self, signals: list[np.ndarray]) -> np.ndarray:
        """Return shape (len(signals),), positive for pathological."""
        return compute_scores(self.estimator, cast("Any", _copy_signals(signals)), self.name)


def _load_signals(rows: pd.DataFrame, system: str, settings: TrainingSettings) -> list[np.ndarray]:
    """Return what a feature set of `system` would read of each of `rows`: float32 at 16 kHz."""
    preprocessing = PREPROCESSING_BY_NAME[str(settings.system_definitions[system].preprocessing)]
    augmentation = settings.get_augmentation(system)

    def load_signal(row: Any) -> np.ndarray:
        try:
            recording = load_row_recording(row)
        except UnusableAudioError as error:
            raise AvddError(f"{row.path} changed during the run ({error}). Run again.") from None
        if row.copy_index:
            # Imported here, because scipy.fft would slow the start of every training job.
            from avdd.audio.augmentation.excerpts import simulate_recording

            seed, seconds = augmentation.seed, augmentation.excerpt_seconds
            recording = simulate_recording(recording, seed, row.copy_index, seconds)
        return recording.get_analysis_samples(row.band_rate, preprocessing).astype(np.float32)

    return [load_signal(row) for row in rows.itertuples()]


def fit_audio_estimators(
    rows: pd.DataFrame, system: str, settings: TrainingSettings
) -> Iterator[tuple[str, AudioScorer, BalancedRows, np.ndarray]]:
    """Fit `system` to the signals of `rows` under each of its balancings.

    Yields:
        The balancing, the scorer, the weighted rows, and the score of each of `rows`.
    """
    definition: SystemDefinition = settings.system_definitions[system]
    load_signals = partial(_load_signals, system=system, settings=settings)
    name, signals = str(definition.audio_estimator), load_signals(rows)
    # Only the samplers read inner products and gamma.
    training_rows = TrainingRows(
        cast("InnerProducts", None), rows.is_pathological.to_numpy(int), np.nan, demographics=rows
    )
    for balancing in settings.get_balancings(system):
        balanced = BALANCING_METHODS[balancing].load()(training_rows)
        estimator = create_estimator(definition, {}, settings.seed)
        fit_estimator(estimator, name, _copy_signals(signals), balanced)
        scorer = AudioScorer(estimator, name, load_signals)
        yield balancing, scorer, balanced, scorer(signals)


def _copy_signals(signals: list[np.ndarray]) -> list[np.ndarray]:
    """`signals` serve several estimators, and one may change them in place."""
    return [signal.copy() for signal in signals]
