import numpy as np
import pytest
import soxr
from support import DEFAULT_CONFIG, ROOT, synthesize_voice, write_audio

import avdd
from avdd.features.registry import DEFAULT_OPTIONS

PHRASE_PATH = ROOT / "tests/stored/synthetic001-1-phrase.flac"


def test_a_row_has_the_values_of_the_workflow():
    table = avdd.extract_features(PHRASE_PATH, "spectral")
    expected = np.load(PHRASE_PATH.with_suffix(".npz"))["spectral"]
    np.testing.assert_allclose(table.loc[str(PHRASE_PATH)], expected, atol=1e-3)
    assert table.columns[0] == "mel0_quiet_mean"


def test_an_unusable_file_keeps_its_row(tmp_path):
    with pytest.warns(UserWarning, match=r"absent\.wav has no features: missing"):
        table = avdd.extract_features([tmp_path / "absent.wav", PHRASE_PATH], "spectral")
    assert table.isna().all(axis=1).tolist() == [True, False]


def test_files_of_two_sample_rates_share_a_bandwidth(tmp_path):
    write_audio(tmp_path / "wide.wav", synthesize_voice())
    write_audio(tmp_path / "narrow.wav", soxr.resample(synthesize_voice(), 16000, 8000), 8000)
    table = avdd.extract_features(tmp_path, "spectral")
    assert table.attrs["bandwidth_hz"] == 3400
    assert np.ptp(table.mel60_loud_mean) < 0.5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"feature_set": "compar"}, "mean 'compare'"),
        ({"preprocessing": "None"}, "mean 'none'"),
        ({"bandwidth_hz": 16000}, "from 2000 to 8000"),
    ],
)
def test_an_invalid_argument_is_refused(arguments, message):
    with pytest.raises(avdd.AvddError, match=message):
        avdd.extract_features(PHRASE_PATH, **arguments)


@pytest.mark.parametrize("feature_set", DEFAULT_OPTIONS)
def test_the_default_encoders_are_those_of_the_default_config(feature_set):
    options, settings = DEFAULT_OPTIONS[feature_set], DEFAULT_CONFIG.get_encoder(feature_set)
    assert (options.model, options.layers or (0, 2)) == (settings.model, tuple(settings.layers))


def test_every_public_name_is_listed_and_importable():
    assert {"__version__", "predict", "extract_features"} <= set(dir(avdd))
    assert all(getattr(avdd, name) for name in dir(avdd))
