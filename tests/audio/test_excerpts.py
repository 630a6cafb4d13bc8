import numpy as np
import pytest
import soxr
from hypothesis import given
from hypothesis import strategies as st
from support import synthesize_voice

from avdd.audio.augmentation.excerpts import CLEAN_COPY_INDEX, CODEC_COPY_INDEX, simulate_excerpt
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
    excerpt = simulate_excerpt(sentences, seed, 3, mean_seconds=2)
    assert 0.8 < len(Recording(excerpt).speech.samples) / RATE < 3.1


def test_copies_are_seeded_and_only_the_third_keeps_its_channel(sentences):
    copies = [simulate_excerpt(sentences, 0, index, 2).samples for index in range(1, 7)]
    is_clean = [copy.tobytes() in sentences.samples.tobytes() for copy in copies]
    assert is_clean == [False, False, True, False, False, False]
    assert len({copy.tobytes() for copy in copies}) == 6
    np.testing.assert_array_equal(simulate_excerpt(sentences, 0, 1, 2).samples, copies[0])


@pytest.mark.parametrize("sample_rate", [RATE, 44100])
def test_the_codec_copy_is_aligned_with_the_clean_one(sentences, sample_rate):
    signal = AudioSignal(soxr.resample(sentences.samples, RATE, sample_rate), sample_rate)
    clean, encoded = (
        soxr.resample(*simulate_excerpt(signal, 0, index, 2), 4000)
        for index in (CLEAN_COPY_INDEX, CODEC_COPY_INDEX)
    )
    assert len(encoded) == pytest.approx(len(clean), abs=1)
    assert 0.9 < np.corrcoef(clean[:3000], encoded[:3000])[0, 1] < 0.9999
