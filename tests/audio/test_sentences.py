import numpy as np
import pytest
from support import synthesize_voice

from avdd.audio.base import AudioSignal, UnusableAudioError
from avdd.audio.recording import Recording
from avdd.audio.sentences import check_is_sentences

RATE = 16000


def join_parts(parts, pause_seconds, noise_rms=3e-4):
    pause = np.zeros(round(pause_seconds * RATE))
    samples = np.concatenate([piece for part in parts for piece in (part, pause)])
    noise = np.random.default_rng(0).normal(0, noise_rms, len(samples))
    return Recording(AudioSignal((samples + noise).astype(np.float32), RATE))


def synthesize_word(seconds):
    return synthesize_voice()[RATE // 10 :][: round(seconds * RATE)]


@pytest.mark.parametrize("noise_rms", [3e-4, 0])
def test_sentences_pass_even_with_digital_silence_between_them(noise_rms):
    check_is_sentences(join_parts([synthesize_voice(kind="phrase")] * 6, 0.8, noise_rms))


def test_broken_speech_passes_if_it_is_grouped_into_sentences():
    sentence = join_parts([synthesize_word(0.3)] * 4, 0.2).signal.samples
    check_is_sentences(join_parts([sentence] * 6, 1))


@pytest.mark.parametrize("word_count", [1, 20])
def test_isolated_words_are_declined(word_count):
    with pytest.raises(UnusableAudioError, match=r"isolated words: .*read whole sentences"):
        check_is_sentences(join_parts([synthesize_word(0.35)] * word_count, 0.3))


def test_gated_speech_is_declined():
    with pytest.raises(UnusableAudioError, match=r"gated: .*turn off noise suppression"):
        check_is_sentences(join_parts([synthesize_word(0.7)] * 10, 0.15, noise_rms=0))
