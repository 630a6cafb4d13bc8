import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal as dsp
from support import synthesize_voice

from avdd.audio.base import AudioSignal
from avdd.audio.preprocessing import (
    MIN_OUTPUT_SECONDS,
    STANDARD_PREPROCESSING,
    find_speech_intervals,
)
from avdd.audio.recording import Recording
from avdd.audio.synthesis import Voice, synthesize_phrase, synthesize_vowel

RATE = 16000
voices = st.builds(
    synthesize_voice, st.integers(0, 50), st.floats(0, 6), st.sampled_from(["vowel", "phrase"])
).map(lambda signal: signal.astype(np.float32))


def prepare(samples, sample_rate=RATE):
    return Recording(AudioSignal(samples, sample_rate)).get_analysis_samples(
        RATE, STANDARD_PREPROCESSING
    )


def count_speech_seconds(signal):
    return sum(end - start for start, end in find_speech_intervals(signal, RATE)) / RATE


@settings(max_examples=10)
@given(voices, st.integers(0, 30000), st.integers(0, 30000), st.sampled_from([16000, 44100]))
def test_leading_and_trailing_zeros_change_no_sample(voice, before, after, sample_rate):
    voice = soxr.resample(voice, RATE, sample_rate)
    padded = np.pad(voice, (before, after))
    assert np.array_equal(prepare(padded, sample_rate), prepare(voice, sample_rate))


@settings(max_examples=10)
@given(voices, st.floats(-40, 6))
def test_gain_changes_only_rounding(voice, gain_db):
    scaled = voice * np.float32(10 ** (gain_db / 20))
    assert prepare(scaled) == pytest.approx(prepare(voice), abs=1e-6)


@settings(max_examples=10)
@given(voices, st.floats(-0.2, 0.2))
def test_output_has_no_offset_and_the_target_level(voice, offset):
    output = Recording(AudioSignal(voice + offset, RATE)).speech.samples
    assert abs(output.mean()) < 0.01 * output.std()
    assert 20 * np.log10(output.std()) == pytest.approx(STANDARD_PREPROCESSING.level_dbfs, abs=0.01)
    # An offset is a step at each end of the file, which keeps up to 0.05 s more there.
    assert len(output) == pytest.approx(
        len(Recording(AudioSignal(voice, RATE)).speech.samples), abs=0.1 * RATE
    )


@settings(max_examples=10)
@given(voices, st.integers(7000, 60000))
def test_the_length_of_a_long_inner_pause_changes_no_sample(voice, pause_length):
    reference = np.r_[voice, np.zeros(6000, np.float32), voice]
    longer = np.r_[voice, np.zeros(pause_length, np.float32), voice]
    assert np.array_equal(prepare(longer), prepare(reference))


@pytest.mark.parametrize("kind", ["vowel", "phrase"])
@pytest.mark.parametrize("event", ["none", "click", "breath"])
def test_noisy_pauses_with_a_click_or_a_breath_are_removed(kind, event, rng):
    voice = synthesize_voice(3, 1.0, kind)
    pause = rng.normal(0, 1e-3, 9000)
    if event == "click":
        pause[5000:5040] = rng.uniform(-0.95, 0.95, 40)
    elif event == "breath":
        band = dsp.butter(2, (800, 2500), "bandpass", fs=RATE, output="sos")
        breath = dsp.sosfilt(band, rng.normal(size=5000))
        pause[2500:7500] += 0.2 * voice.std() * np.hanning(5000) * breath / breath.std()
    padded = np.r_[pause, voice, pause[::-1]]
    assert np.array_equal(
        Recording(AudioSignal(padded, RATE)).speech.samples,
        Recording(AudioSignal(voice, RATE)).speech.samples,
    )


def test_pauses_are_removed_at_a_low_snr(rng):
    voice = synthesize_voice()
    padded = np.pad(voice, RATE)
    noisy = padded + rng.normal(0, voice.std() * 10 ** (-15 / 20), len(padded))
    assert count_speech_seconds(noisy) == pytest.approx(len(voice) / RATE, abs=0.1)


@pytest.mark.parametrize("kind", ["vowel", "phrase"])
@pytest.mark.parametrize(("severity", "gain"), [(12.0, 1.0), (6.0, 1.0), (0.0, 1e-3)])
def test_whispered_rough_and_quiet_voices_are_kept(kind, severity, gain):
    speaker = Voice("female", (1, 2), min(severity, 6), min(severity, 6), severity)
    synthesize = synthesize_vowel if kind == "vowel" else synthesize_phrase
    voice = gain * synthesize(speaker, np.random.default_rng(0))
    assert count_speech_seconds(np.pad(voice, RATE)) > 0.85 * len(voice) / RATE


@pytest.mark.parametrize("amplitude", [0.0, 0.9])
def test_silence_and_a_lone_click_give_a_finite_signal_of_the_minimum_length(amplitude):
    signal = np.zeros(RATE, np.float32)
    signal[100] = amplitude
    output = Recording(AudioSignal(signal, RATE)).speech.samples
    assert find_speech_intervals(signal, RATE) == []
    assert len(output) == MIN_OUTPUT_SECONDS * RATE
    assert np.isfinite(output).all()


def test_a_weak_steady_ending_is_no_noise_floor_if_the_speech_dips_below_it(rng):
    vowel = synthesize_voice()[4000:10000]
    fricative = rng.normal(0, 0.2 * vowel.std(), 6000)
    signal = np.r_[vowel, 0.08 * vowel[:3000], 0.2 * vowel, fricative]
    assert count_speech_seconds(signal) > 0.9 * len(signal) / RATE
