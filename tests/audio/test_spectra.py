"""The shared spectral helpers, against values that were stored before they were shared."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT

from avdd.audio.artifacts import measure_artifacts
from avdd.audio.preprocessing import STANDARD_PREPROCESSING
from avdd.audio.recording import load_recording
from avdd.audio.spectra import compute_spectra, get_hann_window, split_frames
from avdd.features.base import extract_feature_vector, load_extractor
from avdd.features.spec import ExtractorOptions

PHRASE_PATH = ROOT / "tests/stored/synthetic001-1-phrase.flac"
EXPECTED = dict(np.load(PHRASE_PATH.with_suffix(".npz")))


@pytest.mark.parametrize("feature_set", ["spectral", "validation"])
def test_features_equal_their_stored_values(feature_set):
    extractor = load_extractor(feature_set, ExtractorOptions(preprocessing=STANDARD_PREPROCESSING))
    values = extract_feature_vector(extractor, load_recording(PHRASE_PATH), 16000)
    np.testing.assert_allclose(values, EXPECTED[feature_set], atol=1e-3)


def test_the_envelope_equals_its_stored_values():
    band_db = load_recording(PHRASE_PATH).envelope.band_db
    np.testing.assert_allclose(band_db.mean(axis=0), EXPECTED["envelope"], atol=1e-4)


def test_artifacts_equal_their_stored_values():
    measures = measure_artifacts(load_recording(PHRASE_PATH))
    np.testing.assert_allclose(list(measures.values()), EXPECTED["artifacts"], atol=1e-4)


@given(st.integers(4, 64), st.integers(1, 80))
def test_spectra_equal_those_of_a_loop_over_frames(frame_length, hop_length):
    samples = np.random.default_rng(0).standard_normal(200, np.float32)
    window, starts = get_hann_window(frame_length), range(0, 201 - frame_length, hop_length)
    expected = [np.fft.rfft(samples[start : start + frame_length] * window) for start in starts]
    spectra = compute_spectra(split_frames(samples, frame_length, hop_length), window)
    np.testing.assert_allclose(spectra, expected, atol=1e-5)
