import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import synthesize_voice

from avdd.audio.augmentation.channel_simulation import add_noise
from avdd.audio.augmentation.excerpts import get_clean_copy_index, simulate_excerpt
from avdd.audio.augmentation.voice_processing import suppress_noise
from avdd.audio.base import AudioSignal
from avdd.audio.recording import Recording

RATE = 16000


@pytest.fixture(scope="module")
def sentences():
    pause = np.zeros(2 * RATE)
    parts = [part for n in range(4) for part in (pause, synthesize_voice(n, kind="phrase"))]
    return AudioSignal(np.concatenate(parts).astype(np.float32), RATE)


@given(st.integers(0, 1000))
def test_an_excerpt_holds_its_duration_of_speech_whatever_the_pauses(sentences, seed):
    excerpt = simulate_excerpt(sentences, seed, 2, mean_seconds=2)
    assert 0.8 < len(Recording(excerpt).speech.samples) / RATE < 3.1


def test_copies_are_seeded_and_every_third_keeps_its_channel(sentences):
    copies = [simulate_excerpt(sentences, 0, index, 2).samples for index in range(1, 7)]
    is_clean = [copy.tobytes() in sentences.samples.tobytes() for copy in copies]
    assert is_clean == [False, True, False] * 2
    assert len({copy.tobytes() for copy in copies}) == 6
    np.testing.assert_array_equal(simulate_excerpt(sentences, 0, 1, 2).samples, copies[0])


@pytest.mark.parametrize("copy_index", [1, 3, 4, 6])
def test_a_copy_is_the_excerpt_of_its_clean_copy(sentences, copy_index):
    copy, clean = (
        Recording(simulate_excerpt(sentences, 0, index, 2)).envelope.level_db
        for index in (copy_index, get_clean_copy_index(copy_index))
    )
    assert 0 <= len(copy) - len(clean) < 90
    assert np.corrcoef(copy[: len(clean)], clean)[0, 1] > 0.5


@given(st.integers(0, 1000))
def test_noise_suppression_lowers_the_pauses_more_than_the_speech(sentences, seed):
    rng = np.random.default_rng(seed)
    noisy = add_noise(sentences.samples[: 4 * RATE], RATE, rng, 20)
    suppressed = suppress_noise(noisy, RATE, rng)
    assert suppressed[:RATE].std() < 0.8 * noisy[:RATE].std()
    assert suppressed.std() > 0.9 * noisy.std()
