"""The optional fields of a WFDB header, as header(5) defines them."""

import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from avdd.audio.base import FULL_RANGE, TimeRange, UnusableAudioError
from avdd.audio.decode import load_audio
from avdd.core.sources import FileSource

DIGITAL = np.random.default_rng(0).integers(-20000, 20000, 4800)
EXPECTED = (DIGITAL / 32768).astype("f")


def write_record(directory, header, digital=DIGITAL, name="a", prefix=b""):
    (directory / f"{name}.dat").write_bytes(prefix + digital.astype("<i2").tobytes())
    (directory / f"{name}.hea").write_text(header)
    return FileSource(str(directory / f"{name}.hea"))


@given(st.sampled_from([1, 2, 3, 48]), st.booleans(), st.integers(0, 2000), st.integers(2001, 4800))
def test_samples_per_frame_multiply_the_rate(tmp_path, frame_length, has_length, start, stop):
    length = len(DIGITAL) // frame_length if has_length else ""
    header = f"a 1 {8000 / frame_length:.6f} {length}\na.dat 16x{frame_length} 200/mV 16\n"
    signal = load_audio(write_record(tmp_path, header), None, TimeRange(start / 8000, stop / 8000))
    assert signal.sample_rate == 8000
    assert np.array_equal(signal.samples, EXPECTED[start:stop])


@pytest.mark.parametrize(
    ("header", "prefix", "first_index"),
    [
        ("a 1 8000/100(5) 4800 13:05:00 25/4/1989\na.dat 16 200/mV 16\n", b"", 0),
        ("# note\r\na 1 8e3 4800\r\n\r\na.dat 16 0 16 0 0 0 0 voice signal\r\n", b"", 0),
        ("a 1 8000 4800\na.dat 16+6 200/mV 16\n", b"header", 0),
        ("a 1 8000 4800\na.dat 16:100 200/mV 16\n", b"", 100),
        ("a 1 4000 2400\na.dat 16x2:100+2 200/mV 16\n", b"..", 100),
        ("a 2 8000 4800\n~ 0\na.dat 16 200/mV 16\n", b"", 0),
    ],
    ids=["counter_and_date", "comment", "byte_offset", "skew", "all_modifiers", "null_signal"],
)
def test_optional_fields_give_the_same_samples(tmp_path, header, prefix, first_index):
    signal = load_audio(write_record(tmp_path, header, prefix=prefix))
    assert signal.sample_rate == 8000
    assert np.array_equal(signal.samples, EXPECTED[first_index:])


def test_each_signal_has_its_own_rate(tmp_path):
    frames = np.column_stack([DIGITAL[:2400], DIGITAL.reshape(-1, 2)])
    header = "a 2 4000 2400\na.dat 16 200/mV 16\na.dat 16x2 200/mV 16\n"
    source = write_record(tmp_path, header, frames)
    for channel, (rate, expected) in enumerate([(4000, EXPECTED[:2400]), (8000, EXPECTED)]):
        assert load_audio(source, channel).sample_rate == rate
        assert np.array_equal(load_audio(source, channel).samples, expected)
    for channel, reason in ((None, "channels differ"), (2, "no such channel")):
        with pytest.raises(UnusableAudioError, match=reason):
            load_audio(source, channel)


@pytest.fixture
def multi_segment_source(tmp_path):
    for name, digital in zip("bc", np.split(DIGITAL, 2), strict=True):
        write_record(tmp_path, f"{name} 1 8000 2400\n{name}.dat 16 200/mV 16\n", digital, name)
    (tmp_path / "a.hea").write_text("a/2 1 8000 4800\nb 2400\nc 2400\n")
    return FileSource(str(tmp_path / "a.hea"))


def test_segments_are_joined(multi_segment_source, tmp_path):
    with zipfile.ZipFile(tmp_path / "z.zip", "w") as archive:
        for path in tmp_path.glob("[abc].*"):
            archive.write(path, f"in/{path.name}")
    for source in (multi_segment_source, FileSource(str(tmp_path / "z.zip"), "in/a.hea")):
        for time_range, start in ((FULL_RANGE, 0), (TimeRange(0.25), 2000)):
            assert np.array_equal(load_audio(source, None, time_range).samples, EXPECTED[start:])


def test_the_signature_covers_the_signal_of_a_segment(multi_segment_source, tmp_path):
    signature = multi_segment_source.get_signature()
    (tmp_path / "c.dat").write_bytes(bytes(10))
    assert multi_segment_source.get_signature() != signature


@pytest.mark.parametrize("name", ["~", "a", "absent"])
def test_a_segment_without_signals_is_refused(multi_segment_source, tmp_path, name):
    (tmp_path / "a.hea").write_text(f"a/2 1 8000 4800\nb 2400\n{name} 2400\n")
    with pytest.raises(UnusableAudioError, match=f"segment {name} is a gap"):
        load_audio(multi_segment_source)
