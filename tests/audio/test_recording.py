import pickle

import numpy as np
import pytest
import soxr
from clinical_support import synthesize_session
from support import synthesize_voice, write_audio

from avdd.audio import recording as recording_module
from avdd.audio.base import AudioSignal, DeclineReason, UnusableAudioError
from avdd.audio.preprocessing import STANDARD_PREPROCESSING
from avdd.audio.recording import Recording, load_recording
from avdd.audio.segmentation import Segment

RATE = 16000


def create_recording(samples):
    return Recording(AudioSignal(samples.astype("f"), RATE))


@pytest.mark.parametrize("suffix", ["wav", "flac", "mp3"])
def test_bytes_decode_like_their_file(tmp_path, suffix):
    path = write_audio(tmp_path / f"voice.{suffix}", synthesize_voice())
    from_path, from_bytes = load_recording(path), load_recording(path.read_bytes())
    assert np.array_equal(from_path.signal.samples, from_bytes.signal.samples)
    assert from_path.codec == from_bytes.codec != ""


@pytest.mark.parametrize(("content", "reason"), [(b"", "empty"), (b"not audio", "unreadable")])
def test_invalid_bytes_are_declined(content, reason):
    with pytest.raises(UnusableAudioError, match=reason):
        load_recording(content)


def test_speech_is_located_once_for_all_consumers(monkeypatch):
    calls, find_intervals = [], recording_module.find_speech_intervals
    monkeypatch.setattr(
        recording_module,
        "find_speech_intervals",
        lambda *arguments: calls.append(arguments) or find_intervals(*arguments),
    )
    recording = create_recording(synthesize_voice())
    recording.check_is_voice()
    assert recording.bandwidth_hz == RATE / 2
    for band_rate in (8000, RATE):
        recording.get_analysis_samples(band_rate, STANDARD_PREPROCESSING)
    assert len(calls) == 1


def test_a_part_without_pauses_has_the_noise_of_its_session(rng):
    samples, intervals = synthesize_session()
    session = create_recording(samples + rng.normal(0, 0.025, len(samples)))
    start, end = intervals["a"]
    vowel = session.cut(Segment(start, end)).cut(Segment(0.2, end - start - 0.2))
    assert np.isnan(Recording(vowel.signal).snr_db)
    with pytest.raises(UnusableAudioError, match=r"too noisy: its SNR is 1\d\.\d dB"):
        vowel.check_snr()


def test_a_recording_of_the_room_gives_the_snr_that_pauses_give(rng):
    samples = synthesize_session()[0]
    noisy, room = samples + rng.normal(0, 0.003, len(samples)), rng.normal(0, 0.003, RATE)
    recording = create_recording(noisy)
    recording.noise_db = create_recording(room).envelope.estimate_background_db()
    assert recording.snr_db == pytest.approx(create_recording(noisy).snr_db, abs=0.5)


def test_noise_in_the_pauses_does_not_hide_a_narrow_bandwidth(rng):
    narrow = soxr.resample(soxr.resample(synthesize_voice(), RATE, 8000), 8000, RATE)
    pause = rng.normal(0, narrow.std() / 50, RATE)
    assert create_recording(np.r_[pause, narrow, pause]).bandwidth_hz == 4000


@pytest.mark.parametrize("gain", [1, 0.1, 32767])
def test_clipping_does_not_depend_on_a_later_gain(gain):
    voice = synthesize_voice()
    voice = voice / np.quantile(np.abs(voice), 0.97)
    assert create_recording(gain * voice.clip(-1, 1)).clipped_percent == pytest.approx(3, abs=0.1)
    assert create_recording(gain * voice / np.abs(voice).max()).clipped_percent < 0.05


def test_an_error_keeps_its_reason_and_parameters_when_pickled():
    error = UnusableAudioError(DeclineReason.TOO_SHORT, "{seconds:.1f} s", seconds=0.12)
    restored = pickle.loads(pickle.dumps(error))
    assert restored.reason is DeclineReason.TOO_SHORT
    assert str(restored) == "too short: 0.1 s"


def test_braces_in_a_detail_without_parameters_stay_text():
    assert UnusableAudioError(DeclineReason.UNREADABLE, "{a}.wav").detail == "{a}.wav"
