import itertools

import numpy as np
import pandas as pd
import pytest
import soxr
from clinical_support import synthesize_session
from hypothesis import given
from hypothesis import strategies as st

from avdd.audio.base import AudioSignal, UnusableAudioError
from avdd.audio.decode import load_audio
from avdd.audio.recording import Recording
from avdd.audio.segmentation import Segment
from avdd.core.sources import FileSource
from avdd.experiment.config.settings import CorpusSettings
from avdd.experiment.corpora.base import read_corpus

SESSION, INTERVALS = synthesize_session()


def compute_iou(first, second):
    starts, ends = zip(first, second, strict=True)
    return max(0, min(ends) - max(starts)) / (max(ends) - min(starts))


@pytest.mark.parametrize("order", list(itertools.permutations(["a", "i", "phrase"])))
@pytest.mark.parametrize("severity", [0, 5])
def test_tasks_are_found_in_any_order(order, severity):
    samples, expected = synthesize_session(order, severity)
    segments = Recording(AudioSignal(samples, 16000)).segments
    assert compute_iou(segments["vowel_a"], expected["a"]) > 0.85
    assert compute_iou(segments["phrase"], expected["phrase"]) > 0.85


@given(st.floats(0.05, 2), st.integers(0, 5), st.sampled_from([8000, 22050, 44100]))
def test_segments_are_invariant_to_gain_delay_and_sample_rate(gain, delay, sample_rate):
    samples = gain * soxr.resample(np.pad(SESSION, (delay * 16000, 0)), 16000, sample_rate)
    segments = Recording(AudioSignal(samples, sample_rate)).segments
    for audio_type, expected in Recording(AudioSignal(SESSION, 16000)).segments.items():
        assert segments[audio_type] == pytest.approx(expected.shift(delay), abs=0.05)


@given(st.integers(0, len(SESSION)), st.integers(0, len(SESSION)))
def test_segments_of_any_excerpt_lie_inside_it_and_are_disjoint(start, length):
    samples = SESSION[start : start + length]
    bounds = np.ravel(sorted(Recording(AudioSignal(samples, 16000)).segments.values()))
    assert (np.diff([0, *bounds, len(samples) / 16000]) >= 0).all()


@pytest.mark.parametrize(
    ("order", "expected"),
    [(["a"], {"vowel_a"}), (["i"], set()), (["phrase"], {"phrase"}), (["i", "phrase"], {"phrase"})],
)
def test_an_absent_task_is_not_invented(order, expected):
    signal = AudioSignal(synthesize_session(order)[0], 16000)
    assert set(Recording(signal).segments) == expected
    assert not Recording(signal).is_session
    with pytest.raises(UnusableAudioError, match="task not found"):
        Recording(signal).get_task(min({"vowel_a", "phrase"} - expected))


@pytest.mark.parametrize("snr_db", [20, 40])
def test_snr_is_measured_against_the_pauses(snr_db, rng):
    # White noise has 3,730 of its 8,000 Hz inside the analysed band.
    noise = rng.normal(0, 0.1 * 10 ** (-snr_db / 20) * (8000 / 3730) ** 0.5, len(SESSION))
    recording = Recording(AudioSignal(SESSION + noise.astype("f"), 16000))
    assert recording.cut(Segment(*INTERVALS["a"])).snr_db == pytest.approx(snr_db, abs=1.5)


def test_segments_agree_with_the_pvqd_annotations(data_directory):
    settings = CorpusSettings(kind="pvqd", path=str(data_directory / "corpora/pvqd"))
    sessions = read_corpus("pvqd", settings).recordings.query("audio_type == 'session'")[::4]
    timing = pd.read_csv(data_directory / "corpora/pvqd-timing.csv", index_col=0)
    timing.index = timing.index.str.strip().str.upper()
    vowel_hits, phrase_ious = [], []
    for row in sessions.itertuples():
        segments = Recording(load_audio(FileSource(row.path), int(row.visit == "NYU1015"))).segments
        times = timing.loc[row.visit].to_numpy(float)
        vowel_hits.append(times[0] <= np.mean(segments.get("vowel_a", np.nan)) <= times[1])
        phrase_ious.append(compute_iou(segments["phrase"], (min(times[4:]), max(times[4:]))))
    assert np.mean(vowel_hits) >= 0.95
    assert np.median(phrase_ious) >= 0.9
