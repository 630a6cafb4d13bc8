import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal as dsp
from support import synthesize_voice

from avdd.audio.artifacts import measure_artifacts
from avdd.audio.augmentation.channel_simulation import (
    add_noise,
    apply_random_channel,
    apply_telephone_band,
    create_generator,
    synthesize_impulse_response,
)
from avdd.audio.augmentation.codecs import apply_codec
from avdd.audio.base import AudioSignal, UnusableAudioError
from avdd.audio.recording import Recording

RATE = 16000
VOICE = synthesize_voice(kind="phrase").astype(np.float32)


@given(st.floats(0, 60), st.integers(0, 100))
def test_added_noise_has_the_requested_snr(snr_db, seed):
    noise = add_noise(VOICE, RATE, np.random.default_rng(seed), snr_db) - VOICE
    assert 20 * np.log10(VOICE.std() / noise.std()) == pytest.approx(snr_db, abs=0.05)


@given(st.integers(0, 100))
def test_a_synthetic_room_has_unit_energy_and_decays(seed):
    response = synthesize_impulse_response(RATE, np.random.default_rng(seed))
    assert np.sum(response**2) == pytest.approx(1)
    assert 0 < np.sum(response[len(response) // 2 :] ** 2) < 0.005


@pytest.mark.parametrize("codec", ["mp3", "aac", "opus"])
def test_a_codec_distorts_the_voice_and_keeps_its_level(codec):
    decoded = apply_codec(0.01 * VOICE, RATE, codec, 32000) / 0.01
    similarity = dsp.correlate(decoded, VOICE).max() / np.linalg.norm(decoded)
    assert 0.9 < similarity / np.linalg.norm(VOICE) < 0.9999
    assert np.linalg.norm(decoded) == pytest.approx(np.linalg.norm(VOICE), rel=0.15)


def test_a_copy_depends_only_on_the_samples_and_the_seed():
    first, repeated, other = (
        apply_random_channel(VOICE, RATE, create_generator(VOICE.copy(), seed))
        for seed in (0, 0, 1)
    )
    assert np.array_equal(first, repeated)
    assert not np.array_equal(first, other)


def test_artifacts_are_those_that_were_added(rng):
    vowel = synthesize_voice()
    signal = np.r_[np.zeros(RATE), vowel, np.zeros(RATE // 2), vowel, np.zeros(2 * RATE)]
    measures = measure_artifacts(
        Recording(AudioSignal(signal + rng.normal(0, 1e-3, len(signal)), RATE))
    )
    pauses = [measures[name] for name in ("leading_pause", "inner_pauses", "trailing_pause")]
    assert pauses == pytest.approx([1, 0.5, 2], abs=0.08)
    assert measures["noise_floor_db"] == pytest.approx(-60, abs=1)
    assert measures["speech_to_floor_db"] == pytest.approx(60 + 20 * np.log10(vowel.std()), abs=1)
    assert measures["cutoff_hz"] == 8000
    assert (
        3400
        < measure_artifacts(Recording(AudioSignal(apply_telephone_band(VOICE, RATE), RATE)))[
            "cutoff_hz"
        ]
        <= 4000
    )
    assert np.isnan(measure_artifacts(Recording(AudioSignal(vowel, RATE)))["noise_floor_db"])


@given(st.integers(0, 50), st.floats(0, 6), st.sampled_from(["vowel", "phrase"]))
def test_voices_pass_the_voice_check(index, severity, kind):
    assert (
        Recording(AudioSignal(synthesize_voice(index, severity, kind), RATE)).check_is_voice()
        is None
    )


@pytest.mark.parametrize(
    ("sound", "expected_message"),
    [
        ("click", "sustained sound"),
        ("surf", "noise without formants"),
        ("whistle", "high-pitched"),
        ("tone", "pure tone"),
    ],
)
def test_other_sounds_fail_the_voice_check(sound, expected_message, rng):
    time = np.arange(2 * RATE) / RATE
    signal = {
        "click": rng.normal(size=len(time)) * np.exp(-45 * time),
        "surf": rng.normal(size=len(time)) * (1.1 + np.sin(2 * np.pi * time)),
        "whistle": sum(np.sin(2 * np.pi * 1100 * n * time) / n for n in (1, 2, 3)),
        "tone": np.sin(2 * np.pi * 220 * time),
    }[sound]
    with pytest.raises(UnusableAudioError, match=expected_message):
        Recording(AudioSignal(0.1 * signal, RATE)).check_is_voice()
