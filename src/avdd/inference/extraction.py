"""`avdd.extract_features`: the features of audio files, as the workflow computes them."""

import warnings
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from avdd.audio.bandwidth import ANALYSIS_RATE, select_corpus_band_rate
from avdd.audio.base import UnusableAudioError
from avdd.audio.preprocessing import PREPROCESSING_BY_NAME
from avdd.audio.quality import MIN_SAMPLE_RATE
from avdd.audio.recording import Recording
from avdd.core.errors import AvddError, format_suggestion
from avdd.core.io import PathLike
from avdd.features.base import extract_feature_vector, load_extractor
from avdd.features.registry import DEFAULT_OPTIONS, FEATURE_SETS
from avdd.features.spec import ExtractorOptions
from avdd.inference.files import expand_directories, load_file, map_recordings


def extract_features(
    files: PathLike | Iterable[PathLike],
    feature_set: str = "compare",
    *,
    preprocessing: str = "standard",
    bandwidth_hz: int | None = None,
    channel: int | None = None,
    encoder: str | None = None,
) -> pd.DataFrame:
    """Compute a built-in feature set of each file.

    Args:
        files: Audio files, and directories that are searched recursively.
        feature_set: "compare", "egemaps", "spectral", "clinical", "encoder" or "whisper".
        preprocessing: "standard" or "none", as in the config.
        bandwidth_hz: Every file is low-passed to it. The default is what the workflow would choose
            for a corpus of `files`, so that their sample rates are no confound.
        channel: The microphone's channel, from 0.
        encoder: The Hugging Face name or the directory of the encoder.

    Returns:
        One row per file, indexed by its path; `attrs["bandwidth_hz"]` has the bandwidth. An
        unusable file gives a UserWarning and a row of NaN.

    Raises:
        AvddError: If an argument is invalid, or the feature set cannot be loaded.
    """
    for name, valid_names in ((feature_set, FEATURE_SETS), (preprocessing, PREPROCESSING_BY_NAME)):
        if name not in valid_names:
            raise AvddError(f"unknown value '{name}'. {format_suggestion(name, valid_names)}")
    if bandwidth_hz is not None and not MIN_SAMPLE_RATE <= 2 * bandwidth_hz <= ANALYSIS_RATE:
        raise AvddError(
            f"bandwidth_hz must be from {MIN_SAMPLE_RATE // 2} to {ANALYSIS_RATE // 2}."
        )
    options = DEFAULT_OPTIONS.get(feature_set, ExtractorOptions())
    options = replace(
        options, model=encoder or options.model, preprocessing=PREPROCESSING_BY_NAME[preprocessing]
    )
    extractor = load_extractor(feature_set, options)
    paths = [path for path, _ in expand_directories(files)]

    def load_usable(path: str) -> Recording:
        recording = load_file(path, channel)
        recording.check_quality()
        return recording

    def measure_rates(path: str) -> tuple[int, int]:
        recording = load_usable(path)
        return recording.signal.sample_rate, recording.effective_rate

    def extract_file(path: str) -> np.ndarray:
        recording = load_usable(path)
        recording.check_bandwidth(band_rate)
        return extract_feature_vector(extractor, recording, band_rate)

    if bandwidth_hz is None:
        rates = map_recordings(measure_rates, paths, "Checking")
        band_rate = select_corpus_band_rate([pair for pair in rates if isinstance(pair, tuple)])
    else:
        band_rate = 2 * bandwidth_hz
    values = np.full((len(paths), len(extractor.columns)), np.nan, np.float32)
    for index, result in enumerate(map_recordings(extract_file, paths, "Extracting")):
        if isinstance(result, UnusableAudioError):
            warnings.warn(f"{paths[index]} has no features: {result}", stacklevel=2)
        else:
            values[index] = result
    table = pd.DataFrame(values, pd.Index(paths, name="file"), extractor.columns)
    table.attrs["bandwidth_hz"] = band_rate // 2
    return table
