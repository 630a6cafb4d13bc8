"""The family and the frequency of each feature column, from its name."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from avdd.experiment.datasets.feature_store import FeatureTable
from avdd.features.registry import ENCODER_FEATURE_SETS

# Nearly every voice has its F0 above this, so energy below it comes from the room or equipment.
MAX_SUB_VOICE_HZ = 75
SUB_VOICE_BAND = "0 to 75 Hz"
_BAND_EDGES_HZ = (0, MAX_SUB_VOICE_HZ, 300, 1000, 2000, 4000, 8000)
# A user's feature set of at most this many columns is analysed column by column.
_MAX_SEPARATE_COLUMNS = 16

# The first pattern that a column of a built-in feature set matches gives its family.
_FAMILY_PATTERNS = {
    "energy below F0": r"^low\d",
    "log-mel spectrum": r"^mel\d",
    "cepstral peak": r"^cepstrum_|^cpps",
    "auditory spectrum": r"^audSpec_Rfilt",
    "MFCCs": r"^mfcc",
    "jitter and shimmer": r"jitter|shimmer",
    "harmonicity and voicing": r"HNR|hnr|^voicing|Harmonicity|^logRelF0|unvoiced_|voice_break",
    "F0": r"^F0|f0_",
    "formants": r"^F[123]",
    "timing": r"PerSec|SegmentLength",
    "loudness and energy": r"^audspec|RMSenergy|^loudness|^equivalentSoundLevel",
    "spectral shape": r"",
}
_NAMED_FEATURE_SETS = ("compare", "egemaps", "spectral", "clinical")
# ComParE's auditory spectrum: 26 mel bands from 20 to 8,000 Hz.
_AUDITORY_CENTERS_HZ = np.geomspace(700 + 20, 700 + 8000, 26 + 2)[1:-1] - 700
# `spectral`: 64 mel bands from 50 to 8,000 Hz, and the first bins of a 2,048-point transform.
_MEL_CENTERS_HZ = np.geomspace(700 + 50, 700 + 8000, 64 + 2)[1:-1] - 700
_LOW_BIN_WIDTH_HZ = 16_000 / 2048


def describe_columns(tables: Sequence[FeatureTable]) -> pd.DataFrame:
    """Return a row per column of `tables`, in order.

    Returns:
        `feature_set`, `feature`, `family`, `frequency_hz` (the centre of the column's band; NaN
        if it has none) and `frequency`, the name of the wider band that holds it.
    """
    columns = pd.DataFrame(
        [
            (table.spec.name, name, _get_family(table, name), _get_frequency(table.spec.name, name))
            for table in tables
            for name in table.columns
        ],
        columns=["feature_set", "feature", "family", "frequency_hz"],
    )
    band_names = [f"{low:,} to {high:,} Hz" for low, high in pairwise(_BAND_EDGES_HZ)]
    bands = pd.cut(columns.frequency_hz, _BAND_EDGES_HZ, right=False, labels=band_names)
    return columns.assign(frequency=bands)


def get_group_masks(columns: pd.DataFrame) -> dict[tuple[str, str], np.ndarray]:
    """Return masks over the result of `describe_columns`, by grouping and group name."""
    return {
        (grouping, str(name)): columns.index.isin(rows.index)
        for grouping in ("family", "frequency")
        for name, rows in columns.groupby(grouping, observed=True)
    }


def _get_family(table: FeatureTable, column: str) -> str:
    feature_set = table.spec.name
    if feature_set in _NAMED_FEATURE_SETS:
        return next(name for name, regex in _FAMILY_PATTERNS.items() if re.search(regex, column))
    if feature_set in ENCODER_FEATURE_SETS:
        return f"{feature_set} {column.partition('_')[0]}"
    is_separate = len(table.columns) <= _MAX_SEPARATE_COLUMNS
    return f"{feature_set}: {column}" if is_separate else feature_set


def _get_frequency(feature_set: str, column: str) -> float:
    if feature_set not in _NAMED_FEATURE_SETS:
        return math.nan
    if match := re.match(r"low(\d+)_", column):
        return int(match[1]) * _LOW_BIN_WIDTH_HZ
    if match := re.match(r"mel(\d+)_", column):
        return _MEL_CENTERS_HZ[int(match[1])]
    if match := re.match(r"audSpec_Rfilt\w*\[(\d+)]", column):
        return _AUDITORY_CENTERS_HZ[int(match[1])]
    if match := re.search(r"(?:fband|slopeU?V)(\d+)-(\d+)", column):
        return (int(match[1]) + int(match[2])) / 2
    return math.nan
