"""Fitting a model's input validator to the training rows of a dataset."""

import numpy as np
import pandas as pd

from avdd.audio.artifacts import PAUSE_COLUMNS
from avdd.experiment.datasets.dataset import Dataset
from avdd.experiment.training.validator_fitting import ValidatorRows, fit_input_validator
from avdd.features.validation import split_validation_features
from avdd.models.input_validator import InputValidator


def fit_dataset_validator(
    dataset: Dataset, audio_type: str, rows: pd.DataFrame
) -> InputValidator | None:
    """Return the validator of the training `rows` of `dataset`, all of `audio_type`.

    It is None if `dataset` has no validation features, or too few speakers.
    """
    table = dataset.validation_features.get(audio_type)
    if table is None:
        return None
    values = table.get_values(rows.recording.tolist())
    descriptors, copy_descriptors, copy_channels = split_validation_features(values)
    if rows.copy_index.any():
        # The model is trained for other channels, so it gets no detectors of them.
        copy_channels[:] = ""
    validator_rows = ValidatorRows(
        descriptors,
        copy_descriptors,
        copy_channels,
        rows.is_pathological.to_numpy(),
        # Indices in row order keep the inner folds independent of the speakers' names.
        pd.factorize(rows.speaker)[0],
    )
    sex = get_single_sex(rows)
    other_descriptors = None
    if sex and (others := dataset.other_sex_rows) is not None:
        others = others[(others.audio_type == audio_type) & others.fold.isin(rows.fold.unique())]
        values = table.get_values(others.recording.tolist())
        other_descriptors = split_validation_features(values)[0]
    return fit_input_validator(validator_rows, sex, other_descriptors)


def get_speech_seconds(rows: pd.DataFrame) -> np.ndarray:
    """Return the duration without pauses of each of a cohort's `rows`."""
    return (rows.duration - rows[list(PAUSE_COLUMNS)].sum(axis=1)).to_numpy(float)


def get_single_sex(rows: pd.DataFrame) -> str | None:
    """Return "female" or "male" if every one of `rows` has that gender, otherwise None."""
    genders = set(rows.gender.unique())
    return genders.pop() if genders in ({"female"}, {"male"}) else None
