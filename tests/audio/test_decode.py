import struct
import zipfile

import numpy as np
import pytest
import soxr
from audio_files import (
    FFMPEG_FORMATS,
    quantize,
    write_container,
    write_nsp,
    write_wfdb,
    write_with_ffmpeg,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import correlate
from support import synthesize_voice, write_audio

from avdd import AvddError
from avdd.audio.bandwidth import resample_for_analysis
from avdd.audio.base import FULL_RANGE, TimeRange, UnusableAudioError
from avdd.audio.decode import load_audio, load_audio_with_codec
from avdd.audio.quality import check_quality
from avdd.core import limits
from avdd.core.sources import FileSource, find_recordings, is_audio_file

SIGNAL = synthesize_voice(kind="phrase")
SUFFIXES = [
    *(".wav", ".w64", ".rf64", ".flac", ".aiff", ".au", ".caf", ".sph", ".nsp", ".hea"),
    *(".mp3", ".ogg", ".opus", *FFMPEG_FORMATS),
]


def load_file(path, channel=None, time_range=FULL_RANGE):
    return load_audio(FileSource(str(path)), channel, time_range)


def get_duration(path):
    decoded = load_file(path)
    return len(decoded.samples) / decoded.sample_rate


def compute_similarity(decoded, expected):
    """Return the peak of the normalized cross-correlation, since some codecs add a delay."""
    samples = soxr.resample(decoded.samples, decoded.sample_rate, 16000)
    return correlate(samples, expected).max() / np.linalg.norm(samples) / np.linalg.norm(expected)


def replace_bytes(path, offset, replacement):
    content = path.read_bytes()
    path.write_bytes(content[:offset] + replacement + content[offset + len(replacement) :])


@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(max_examples=3)
@given(sample_count=st.integers(16000, 40000), start=st.floats(0, 0.5))
def test_each_container_decodes_whole_in_part_and_from_an_archive(
    tmp_path, suffix, sample_count, start
):
    signal = np.resize(SIGNAL, sample_count)
    path = write_container(tmp_path / f"a{suffix}", signal)
    decoded = load_file(path)
    assert get_duration(path) == pytest.approx(sample_count / 16000, abs=0.13)
    assert compute_similarity(decoded, signal) > 0.9
    segment = load_file(path, time_range=TimeRange(start, 0.8))
    bounds = slice(round(start * decoded.sample_rate), round(0.8 * decoded.sample_rate))
    assert np.corrcoef(segment.samples, decoded.samples[bounds])[0, 1] > 0.97
    with zipfile.ZipFile(tmp_path / "z.zip", "w") as archive:
        for file in tmp_path.glob("a.*"):
            archive.write(file, f"in/{file.name}")
    member_signal = load_audio(FileSource(str(tmp_path / "z.zip"), f"in/{path.name}"))
    assert np.array_equal(member_signal.samples, decoded.samples)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_each_truncated_container_is_detected(tmp_path, suffix):
    path = write_container(tmp_path / f"a{suffix}", np.resize(SIGNAL, 64000))
    data_path = path.with_suffix(".dat") if suffix == ".hea" else path
    content = data_path.read_bytes()

    @settings(max_examples=12)
    @given(fraction=st.floats(0.3, 0.85))
    def check_truncated_copy(fraction):
        data_path.write_bytes(content[: int(fraction * len(content))])
        with pytest.raises(UnusableAudioError, match=r"^truncated"):
            load_file(path)

    check_truncated_copy()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_corrupt_container_raises_no_other_exception(tmp_path, suffix):
    path = write_container(tmp_path / f"a{suffix}", SIGNAL[:8000])
    content = path.read_bytes()

    @settings(max_examples=15)
    @given(offset=st.integers(0, 80), replacement=st.binary(min_size=1, max_size=4))
    def check_corrupt_copy(offset, replacement):
        path.write_bytes(content[:offset] + replacement + content[offset + len(replacement) :])
        try:
            assert np.isfinite(load_file(path, 0).samples).all()
        except UnusableAudioError as error:
            assert error.reason in ("unreadable", "truncated", "empty", "missing", "too long")

    check_corrupt_copy()


@pytest.mark.parametrize("suffix", sorted(set(SUFFIXES) - {".hea"}))
def test_the_content_decides_the_format(tmp_path, suffix):
    path = write_container(tmp_path / f"a{suffix}", SIGNAL[:8000])
    expected = load_file(path).samples
    for name in ("é à.WAV", "b.m4a", "b.mp3", "b.raw", "b.dat", "no suffix"):
        path = path.rename(tmp_path / name)
        assert np.array_equal(load_file(path).samples, expected)
    assert is_audio_file(FileSource(str(path)))


@given(
    st.binary(min_size=1, max_size=300), st.sampled_from([".wav", ".m4a", ".au", ".mp3", ".hea"])
)
def test_any_bytes_are_refused_with_a_reason(tmp_path, content, suffix):
    (tmp_path / f"a{suffix}").write_bytes(content)
    with pytest.raises(UnusableAudioError):
        load_file(tmp_path / f"a{suffix}")


@given(
    subtype=st.sampled_from(["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"]),
    rate=st.integers(8000, 96000),
)
def test_wav_of_any_depth_and_rate_keeps_its_level_and_length(tmp_path, subtype, rate):
    decoded = load_file(write_audio(tmp_path / "a.wav", SIGNAL, rate, subtype=subtype))
    assert np.abs(decoded.samples - SIGNAL).max() < 0.01
    assert len(resample_for_analysis(decoded, 16000)) == pytest.approx(
        len(SIGNAL) * 16000 / rate, abs=2
    )


@pytest.mark.parametrize("data_size", [0, 8000, 2 * len(SIGNAL) + 44, 0xFFFFFFFF])
def test_a_wav_header_size_is_an_estimate(tmp_path, data_size):
    path = write_audio(tmp_path / "a.wav", SIGNAL)
    expected = load_file(path).samples
    replace_bytes(path, 4, struct.pack("<I", min(data_size + 36, 0xFFFFFFFF)))
    replace_bytes(path, 40, struct.pack("<I", data_size))
    assert np.array_equal(load_file(path).samples, expected)


@pytest.mark.parametrize("start", [b"LIST" + struct.pack("<I", 20000), b"ID3\4", bytes(20000)])
def test_metadata_after_wav_samples_is_not_audio(tmp_path, start, rng):
    path = write_audio(tmp_path / "a.wav", SIGNAL)
    path.write_bytes(path.read_bytes() + start + rng.bytes(20000))
    assert len(load_file(path).samples) == len(SIGNAL)


def test_a_cut_before_the_truncation_is_decoded(tmp_path):
    path = write_audio(tmp_path / "a.wav", SIGNAL)
    path.write_bytes(path.read_bytes()[:32044])
    assert len(load_file(path, time_range=TimeRange(0.2, 0.7)).samples) == 8000


@pytest.mark.parametrize("is_silence_first", [False, True])
def test_a_variable_bitrate_mp3_without_a_length_header_is_decoded_whole(
    tmp_path, is_silence_first, rng
):
    parts = [rng.normal(0, 0.2, 8000), np.zeros(40000)]
    signal = np.concatenate(parts[::-1] if is_silence_first else parts)
    options = {"write_xing": "0"}
    path = write_with_ffmpeg(tmp_path / "a.mp3", signal, "mp3", "libmp3lame", options, quality=2)
    assert get_duration(path) == pytest.approx(3, abs=0.13)


def test_concatenated_mp3_files_are_decoded_whole(tmp_path):
    path = write_container(tmp_path / "a.mp3", SIGNAL[:16000])
    path.write_bytes(2 * path.read_bytes())
    assert get_duration(path) == pytest.approx(2, abs=0.25)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi"])
def test_a_video_may_outlast_its_audio(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    write_with_ffmpeg(path, SIGNAL[:16000], *FFMPEG_FORMATS[suffix], video_seconds=3)
    assert get_duration(path) == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize(
    ("muxer", "codec", "options"),
    [
        ("webm", "libopus", {"live": "1"}),
        ("mp4", "aac", {"movflags": "empty_moov", "frag_duration": "300000"}),
        ("flac", "flac", {}),
    ],
)
def test_a_streamed_file_needs_no_length(tmp_path, muxer, codec, options):
    path = write_with_ffmpeg(tmp_path / "a", SIGNAL[:16000], muxer, codec, options)
    if muxer == "flac":
        replace_bytes(path, 22, bytes(4))
    assert get_duration(path) == pytest.approx(1, abs=0.1)


def test_a_stream_is_decoded_no_further_than_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_RECORDING_SECONDS", 1)
    path = write_container(tmp_path / "a.aac", np.resize(SIGNAL, 32000))
    with pytest.raises(UnusableAudioError, match=r"^too long"):
        load_file(path)
    assert len(load_file(path, time_range=TimeRange(1.0, 1.5)).samples) == 8000


def test_amr_is_decoded(tmp_path, rng):
    # Mode 7 has 31 bytes per 20 ms, and any bytes are valid parameters.
    frames = b"".join(b"\x3c" + rng.bytes(31) for _ in range(50))
    (tmp_path / "a.amr").write_bytes(b"#!AMR\n" + frames)
    assert get_duration(tmp_path / "a.amr") == 1
    (tmp_path / "a.amr").write_bytes(b"#!AMR\n" + frames[:-500])
    with pytest.raises(UnusableAudioError, match=r"^truncated"):
        load_file(tmp_path / "a.amr")


def test_an_ogg_voice_note_needs_no_end_of_stream_flag(tmp_path):
    path = write_container(tmp_path / "a.opus", SIGNAL)
    content = path.read_bytes()
    offset = content.rindex(b"OggS")
    page = bytearray(content[offset:])
    page[5], page[22:26] = 0, bytes(4)
    checksum = 0
    for byte in page:
        checksum ^= byte << 24
        for _ in range(8):
            checksum = (checksum << 1) ^ (0x104C11DB7 if checksum >> 31 else 0)
    page[22:26] = struct.pack("<I", checksum)
    replace_bytes(path, offset, page)
    assert get_duration(path) == pytest.approx(len(SIGNAL) / 16000, abs=0.03)


def test_an_unknown_codec_is_unreadable(tmp_path):
    path = write_container(tmp_path / "a.m4a", SIGNAL)
    path.write_bytes(path.read_bytes().replace(b"mp4a", b"zzzz").replace(b"esds", b"free"))
    with pytest.raises(UnusableAudioError, match=r"^unreadable.*codec"):
        load_file(path)


@pytest.mark.parametrize("subtype", ["GSM610", "G721_32"])
def test_a_codec_without_seeking_can_be_cut(tmp_path, subtype):
    path = write_audio(tmp_path / "a.wav", SIGNAL, 8000, subtype=subtype)
    segment = load_file(path, time_range=TimeRange(0.5, 1.0)).samples
    assert np.array_equal(segment, load_file(path).samples[4000:8000])


@pytest.mark.parametrize("order", [1, -1])
def test_a_silent_channel_needs_no_setting(tmp_path, order):
    path = write_audio(tmp_path / "a.wav", np.c_[SIGNAL, 0 * SIGNAL][:, ::order], subtype="FLOAT")
    assert np.allclose(load_file(path).samples, SIGNAL)


def test_nsp_channels_may_be_separate_chunks(tmp_path):
    tone = np.sin(np.arange(len(SIGNAL)) / 20) / 2
    expected = quantize(SIGNAL) / 32768
    interleaved = write_nsp(tmp_path / "ab.nsp", {b"SDAB": np.c_[tone, SIGNAL]})
    separate = write_nsp(tmp_path / "a_b.nsp", {b"SDA_": tone, b"SD_B": SIGNAL})
    for path in (interleaved, separate):
        assert np.array_equal(load_file(path, 1).samples, expected)
        with pytest.raises(UnusableAudioError, match="channels differ"):
            load_file(path)
    only_b = write_nsp(tmp_path / "b.nsp", {b"SD_B": SIGNAL})
    assert np.array_equal(load_file(only_b).samples, expected)
    separate.write_bytes(separate.read_bytes()[: -2 * len(SIGNAL) - 8])
    with pytest.raises(UnusableAudioError, match=r"^truncated"):
        load_file(separate, 1)


def test_wfdb_samples_are_relative_to_the_adc_range(tmp_path, rng):
    digital = quantize(SIGNAL)
    digital[100] = -32768
    assert np.array_equal(
        load_file(write_wfdb(tmp_path / "a.hea", digital)).samples, digital / 2**15
    )
    twelve_bit = load_file(write_wfdb(tmp_path / "a.hea", digital // 16, "200/mV 12"))
    assert np.abs(twelve_bit.samples - digital / 2**15).max() < 1e-3
    with pytest.raises(UnusableAudioError, match=r"^silent"):
        check_quality(load_file(write_wfdb(tmp_path / "a.hea", rng.integers(-3, 4, 16000))))


def test_normalized_wfdb_units_keep_their_level(tmp_path):
    path = write_wfdb(tmp_path / "a.hea", quantize(SIGNAL) + 100, "131072(100)/NU 16")
    assert np.array_equal(load_file(path).samples, quantize(SIGNAL) / 131072)


def test_a_wfdb_header_may_omit_the_length_and_name_any_signal_file(tmp_path):
    path = write_wfdb(tmp_path / "a.hea", quantize(SIGNAL), signal_name="b.raw", has_length=False)
    with zipfile.ZipFile(tmp_path / "z.zip", "w") as archive:
        for name in ("a.hea", "b.raw"):
            archive.write(tmp_path / name, f"in/{name}")
    for source in (FileSource(str(path)), FileSource(str(tmp_path / "z.zip"), "in/a.hea")):
        segment = load_audio(source, time_range=TimeRange(0.5))
        assert np.array_equal(segment.samples, quantize(SIGNAL)[8000:] / 32768)
    signature = FileSource(str(path)).get_signature()
    (tmp_path / "b.raw").write_bytes(bytes(100))
    assert FileSource(str(path)).get_signature() != signature


@pytest.mark.parametrize(
    ("field_offset", "value", "cause"),
    [(8, b"\1", "is encrypted"), (10, b"\x09", "method deflate64"), (16, b"0000", "is corrupt")],
)
def test_an_archive_that_cannot_be_extracted_has_a_named_cause(
    tmp_path, field_offset, value, cause
):
    path = tmp_path / "z.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.write(write_audio(tmp_path / "a.wav", SIGNAL), "a.wav")
    replace_bytes(path, path.read_bytes().rindex(b"PK\1\2") + field_offset, value)
    with pytest.raises(AvddError, match=rf"z\.zip.*{cause}"):
        FileSource(str(path), "a.wav").read()
    with pytest.raises(UnusableAudioError, match=f"^unreadable.*{cause}"):
        load_audio(FileSource(str(path), "a.wav"))


def test_a_directory_yields_every_file_that_may_be_a_recording(tmp_path):
    expected = ["a.flac", "b.sph", "c.webm", "d.dss", "e"]
    for name in [*expected, "notes.txt", "1-a_n-egg.egg", ".DS_Store"]:
        (tmp_path / name).write_text("content")
    assert find_recordings(tmp_path) == [str(tmp_path / name) for name in expected]
    assert not is_audio_file(FileSource(str(tmp_path / "e")))
    (tmp_path / "M\udcfcller.dss").touch()
    with pytest.raises(AvddError, match="is not UTF-8"):
        find_recordings(tmp_path)


@pytest.mark.parametrize(
    ("suffix", "expected"),
    [(".wav", "pcm_16"), (".mov", "pcm_16"), (".flac", "flac"), (".mp3", "mp3"), (".m4a", "aac")],
)
def test_the_codec_is_named(tmp_path, suffix, expected):
    path = write_container(tmp_path / f"a{suffix}", SIGNAL)
    assert load_audio_with_codec(FileSource(str(path)))[1] == expected
