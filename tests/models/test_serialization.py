import io
import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT

import avdd
from avdd import cli
from avdd.models.serialization import save_model

STORED = ROOT / "tests/stored"
FORMAT_2_NAMES = ["detector", "calibrated", "estimator", "regression", "combined"]


def forge_model(path, members=None, edit_header=lambda header: None):
    with zipfile.ZipFile(STORED / "format2_detector.model") as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
    edit_header(header := json.loads(contents["model.json"]))
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (
            contents | {"model.json": json.dumps(header)} | (members or {})
        ).items():
            archive.writestr(name, content)
    return path


def create_array_header(shape, dtype="<f8"):
    buffer = io.BytesIO()
    header = {"descr": dtype, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(buffer, header)
    return buffer.getvalue() + bytes(64)


@pytest.mark.parametrize(
    ("version", "name"),
    [*((2, name) for name in FORMAT_2_NAMES), (3, "detector"), (3, "regression")],
)
def test_a_stored_model_gives_its_predictions_in_the_current_format_too(tmp_path, version, name):
    expected = pd.read_csv(STORED / f"format{version}_predictions.csv").query("model == @name")
    path = STORED / f"format{version}_{name}.model"
    save_model(avdd.load_model(path), tmp_path / "new.model")
    files = [STORED / file for file in expected.file]
    predictions = avdd.predict(path, files)
    assert avdd.predict(tmp_path / "new.model", files).equals(predictions)
    for column in predictions.columns.drop(["file", "reason"]):
        assert predictions[column].tolist() == pytest.approx(
            expected[column].tolist(), abs=1e-6, nan_ok=True
        )
    reasons = [table.reason.fillna("").str.partition(":")[0] for table in (predictions, expected)]
    assert reasons[0].tolist() == reasons[1].tolist()


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((10**12,), "<f8"),
        ((10**30,), "<f8"),
        ((-1,), "<f8"),
        ((8,), "<f8"),
        ((8,), "<U2"),
        ((8,), "O"),
    ],
)
def test_a_forged_array_shape_is_refused(tmp_path, shape, dtype):
    path = forge_model(tmp_path / "m", {"vowel_a/mean.npy": create_array_header(shape, dtype)})
    with pytest.raises(avdd.AvddError, match="damaged"):
        avdd.load_model(path)


@pytest.mark.parametrize(
    ("edit_header", "message"),
    [
        (lambda header: header["front_end"][0].update(width=10**12), "of shape"),
        (lambda header: header["front_end"][0].update(name="spectral"), "columns"),
        (lambda header: header["parts"].clear(), "parts"),
        (lambda header: header["parts"]["vowel_a"].update(band_rate="wide"), "band_rate"),
        (lambda header: header["calibration"].update(slope=0), "slope"),
    ],
)
def test_a_forged_header_is_refused(tmp_path, edit_header, message):
    with pytest.raises(avdd.AvddError, match=f"damaged.*{message}"):
        avdd.predict(forge_model(tmp_path / "m", edit_header=edit_header), [])


@given(position=st.floats(0, 0.999), is_truncated=st.booleans())
def test_a_damaged_model_is_refused_or_has_the_same_weights(tmp_path, position, is_truncated):
    content = bytearray((STORED / "format1.model").read_bytes())
    index = int(position * len(content))
    content[index] ^= 0xFF
    (tmp_path / "m").write_bytes(content[:index] if is_truncated else content)
    expected = avdd.load_model(STORED / "format1.model").audio_type_models["vowel_a"].scorer
    x = np.zeros((1, len(expected.weights)))
    try:
        scorer = avdd.load_model(tmp_path / "m").audio_type_models["vowel_a"].scorer
    except avdd.AvddError as error:
        assert "damaged" in str(error) or "too large" in str(error)
    else:
        assert scorer(x) == expected(x)


def test_a_newer_model_or_a_pickle_is_refused(tmp_path):
    forge_model(tmp_path / "new", edit_header=lambda header: header.update(format=99))
    (tmp_path / "pickled").write_bytes(pickle.dumps({}))
    for name, message in (("new", "Upgrade avdd"), ("pickled", "not an avdd model")):
        with pytest.raises(SystemExit, match=message):
            cli.main(["predict", str(tmp_path / name), "a.wav"])
