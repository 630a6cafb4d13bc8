import numpy as np
import pytest
import soxr
from audio_files import write_container
from hypothesis import given
from hypothesis import strategies as st
from support import inspect_files, synthesize_voice, write_audio

from avdd import AvddError
from avdd.audio.bandwidth import resample_for_analysis, select_corpus_band_rate
from avdd.audio.decode import FULL_RANGE, AudioSignal, load_audio
from avdd.audio.duplicates import HASH_BITS, compute_spectral_hash, group_duplicates
from avdd.core.sources import FileSource
from avdd.experiment.datasets.inspection import check_channel_setting

SIGNAL = synthesize_voice(kind="phrase")


def load_file(path, channel=None, time_range=FULL_RANGE):
    return load_audio(FileSource(str(path)), channel, time_range)


def test_each_invalid_file_has_its_reason_and_a_whisper_passes(working_directory, rng):
    (working_directory / "empty.wav").touch()
    (working_directory / "unreadable.wav").write_text("not audio")
    click = np.zeros(16000)
    click[8000] = 0.9
    paths = [
        write_audio(working_directory / "empty-header.wav", np.zeros(0)),
        write_audio(
            working_directory / "unreadable-nan.wav", np.append(SIGNAL, np.nan), subtype="FLOAT"
        ),
        write_audio(working_directory / "silent.wav", rng.normal(0.2, 1e-4, 16000)),
        write_audio(working_directory / "silent-click.wav", click),
        write_audio(working_directory / "too short.wav", SIGNAL[:1500]),
        write_audio(working_directory / "too long.flac", np.zeros(16 * 60 * 4000, "int16"), 4000),
        write_audio(working_directory / "-whisper.wav", 0.05 * synthesize_voice(severity=12)),
    ]
    inspected = inspect_files(
        working_directory / "empty.wav",
        working_directory / "unreadable.wav",
        working_directory / "missing.wav",
        *paths,
    )
    assert list(inspected.reason) == [name.split(".")[0].split("-")[0] for name in inspected.index]


def test_channels_are_selected_and_never_mixed(working_directory):
    other = np.sin(np.arange(len(SIGNAL)) / 20) / 2
    dual_mono = write_audio(working_directory / "twin.wav", np.c_[SIGNAL, SIGNAL])
    stereo = write_audio(working_directory / "pair.wav", np.c_[other, SIGNAL])
    assert np.array_equal(load_file(stereo, 1).samples, load_file(dual_mono).samples)
    with pytest.raises(AvddError, match=r"pair\.wav.*corpora\.x\.channel"):
        check_channel_setting(inspect_files(dual_mono, stereo), "x")


def test_full_scale_does_not_overflow():
    square = np.sign(np.sin(np.arange(8000) / 10)).astype("f")
    assert resample_for_analysis(AudioSignal(square, 8000), 8000).max() * 32768 <= 32767


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({50000: 9, 44100: 9}, 16000),
        ({16000: 99}, 16000),
        ({8000: 99}, 8000),
        ({8000: 30, 48000: 70}, 6800),
        ({16000: 50, 50000: 50}, 13600),
        ({8000: 1, 16000: 99}, 16000),
    ],
)
def test_a_corpus_shares_one_band(counts, expected):
    assert (
        select_corpus_band_rate([(r, r) for r, n in counts.items() for _ in range(n)]) == expected
    )


def test_a_narrowband_outlier_is_excluded_even_if_upsampled(working_directory):
    narrow = soxr.resample(soxr.resample(SIGNAL, 16000, 8000), 8000, 44100)
    wide = [write_audio(working_directory / f"{n}.wav", synthesize_voice(n)) for n in range(40)]
    inspected = inspect_files(write_audio(working_directory / "narrow.wav", narrow, 44100), *wide)
    assert list(inspected.reason) == ["too narrow"] + [""] * 40


@given(
    index=st.integers(0, 99),
    suffix=st.sampled_from(["wav", "mp3", "m4a"]),
    rate=st.sampled_from([8000, 22050, 44100]),
    gain=st.floats(0.1, 1),
)
def test_a_duplicate_is_found_at_any_rate_gain_and_codec(tmp_path, index, suffix, rate, gain):
    original, other = (synthesize_voice(n, 1.0, "phrase") for n in (index, index + 2))
    reencoded = load_file(write_container(tmp_path / f"copy.{suffix}", gain * original)).samples
    signals = [(original, 16000), (other, 16000), (soxr.resample(reencoded, 16000, rate), rate)]
    groups = group_duplicates([compute_spectral_hash(AudioSignal(*decoded)) for decoded in signals])
    assert groups.tolist() == [0, 1, 0]


def test_duplicate_groups_are_transitive_across_blocks(rng):
    bits = rng.random((1200, HASH_BITS)) < 0.5
    # The last is a copy of both of these, which are too far apart to be copies of each other.
    bits[[3, 700]] = bits[-1]
    bits[3, :100], bits[700, -100:] = ~bits[3, :100], ~bits[700, -100:]
    groups = group_duplicates([np.packbits(row).tobytes().hex() for row in bits])
    assert np.flatnonzero(groups != np.arange(1200)).tolist() == [700, 1199]
    assert groups[700] == groups[1199] == 3
