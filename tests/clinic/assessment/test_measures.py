import re

import numpy as np
import pytest
import soxr
from clinical_support import encode_wav, synthesize_session, synthesize_tone, synthesize_whisper
from hypothesis import given
from hypothesis import strategies as st

from avdd.audio.augmentation.channel_simulation import apply_room
from avdd.audio.base import AudioSignal
from avdd.audio.recording import load_recording
from avdd.clinic.assessment.analysis import analyze_visit, check_recording
from avdd.clinic.assessment.equipment import measure_decay
from avdd.clinic.assessment.results import Cause, RecordingRequest, VisitResult

pytest.importorskip("parselmouth")
RATE = 16_000
VOWEL = synthesize_session(["a"])[0]
PHRASE = synthesize_session(["phrase"])[0]


def measure(samples, audio_type="vowel_a", sample_rate=RATE, silence=None, **options):
    requests = [RecordingRequest(encode_wav(samples, sample_rate), audio_type, **options)]
    if silence is not None:
        requests.append(RecordingRequest(encode_wav(silence), "silence"))
    return [task for task in analyze_visit(requests).result.tasks if task.segment]


def join_with_pauses(*parts):
    samples = np.concatenate([np.pad(part, RATE // 2) for part in parts])
    return samples + np.random.default_rng(0).normal(0, 1e-4, len(samples))


def insert_dropouts(samples):
    samples = samples.copy()
    for start in (16_000, 24_000, 32_000):
        samples[start : start + 368] = 0
    return samples


@pytest.mark.parametrize(
    ("samples", "cause", "invalid_column", "valid_column"),
    [
        (
            VOWEL + np.random.default_rng(0).normal(0, 0.03, len(VOWEL)),
            Cause.TOO_NOISY,
            "cpps_db",
            "f0_mean_hz",
        ),
        (np.clip(8 * VOWEL, -1, 1), Cause.CLIPPED, "shimmer_local_percent", "cpps_db"),
        (0.5 * np.clip(8 * VOWEL, -1, 1), Cause.CLIPPED, "shimmer_local_percent", "cpps_db"),
        (insert_dropouts(VOWEL), Cause.DROPOUTS, "voice_break_count", "f0_mean_hz"),
        (synthesize_whisper(), Cause.APERIODIC, "jitter_local_percent", "cpps_db"),
        (synthesize_whisper() / 80, Cause.APERIODIC, "jitter_local_percent", "cpps_db"),
        (
            soxr.resample(soxr.resample(VOWEL, RATE, 8000), 8000, RATE),
            Cause.NARROW_BAND,
            "cpps_db",
            "hnr_db",
        ),
    ],
)
def test_a_spoiled_measure_is_withheld(samples, cause, invalid_column, valid_column):
    (task,) = measure(samples)
    assert [reason.code for reason in task.reasons] == [cause]
    assert task.values.keys() & {invalid_column, valid_column} == {valid_column}


@pytest.mark.parametrize("mains_hz", [49.95, 60.03])
def test_mains_hum_and_dc_offset_are_removed(mains_hz):
    phases = 2 * np.pi * mains_hz * np.arange(len(PHRASE)) / RATE
    hum = sum(0.004 * np.sin(harmonic * phases + harmonic) for harmonic in (2, 4, 6, 8, 10))
    (expected,), (task,) = (measure(samples, "phrase") for samples in (PHRASE, PHRASE + hum + 0.1))
    assert ([note.code for note in task.notes], expected.notes) == ([Cause.HUM], [])
    for column, tolerance in {"f0_mean_hz": 1, "cpps_db": 0.3, "hnr_db": 0.5}.items():
        assert task.values[column] == pytest.approx(expected.values[column], abs=tolerance)


def test_a_headset_stored_at_48_khz_gets_the_indices_of_its_own_rate():
    session = synthesize_session(["a", "phrase"], severity=2)[0]
    (_, expected), (_, task) = (
        measure(soxr.resample(session, RATE, rate), "session", rate) for rate in (RATE, 48_000)
    )
    assert task.values["bandwidth_hz"] == 8000
    assert task.values["avqi"] == pytest.approx(expected.values["avqi"], abs=0.4)


def test_a_recording_of_silence_gives_the_noise_of_the_visit(rng):
    noisy_vowel = VOWEL[RATE : 2 * RATE] + rng.normal(0, 0.03, RATE)
    assert measure(noisy_vowel)[0].reasons == []
    assert measure(noisy_vowel, silence=np.zeros(RATE))[0].reasons == []
    (task,) = measure(noisy_vowel, silence=rng.normal(0, 0.03, RATE))
    assert [reason.code for reason in task.reasons] == [Cause.TOO_NOISY]


def test_noisy_sentences_without_a_pause_are_not_rated(rng):
    samples = PHRASE[10_000:-10_000] + rng.normal(0, 0.035, len(PHRASE) - 20_000)
    analysis = analyze_visit([RecordingRequest(encode_wav(samples), "phrase", 0, None)])
    assert (analysis.result.tasks[0].reasons[0].code, analysis.phrases) == (Cause.TOO_NOISY, [])


def test_a_vowel_that_fades_is_not_its_own_noise():
    samples = synthesize_tone([180] * 2, 3)
    (task,) = measure(samples * np.geomspace(1, 0.1, len(samples)))
    assert (task.reasons, "snr_db" in task.values) == ([], False)


@pytest.mark.parametrize("f0_hz", [58, 68, 130, 659, 880])
def test_any_voices_pitch_is_found(f0_hz):
    (task,) = measure(join_with_pauses(synthesize_tone([f0_hz] * 2, 1.5)))
    assert task.values["f0_mean_hz"] == pytest.approx(f0_hz, rel=0.01)


def test_a_subharmonic_halves_the_pitch_only_in_the_users_range():
    samples = synthesize_tone([220] * 2, 1.5)
    samples = join_with_pauses(
        samples * (1 + 0.25 * np.sin(np.arange(len(samples)) * 2 * np.pi * 110 / RATE))
    )
    for pitch_range, expected in ((None, 220), ((75, 600), 110)):
        (task,) = measure(samples, pitch_range=pitch_range)
        assert task.values["f0_mean_hz"] == pytest.approx(expected, rel=0.01)


def test_every_repetition_is_measured_and_no_glide():
    glide, vowel = synthesize_tone([150, 300], 4), synthesize_tone([200] * 2, 3)
    first, second = measure(join_with_pauses(glide, vowel, vowel[: 2 * RATE]), "session")
    assert first.segment == pytest.approx((5.5, 8.5), abs=0.04)
    assert (first.notes, [note.code for note in second.notes]) == ([], [Cause.SHORT_VOWEL])


@pytest.mark.parametrize(("seconds", "final_gain"), [(2.5, 1), (21.3, 0.02)])
def test_phonation_time_is_that_of_the_best_trial(seconds, final_gain):
    trial = synthesize_tone([140, 130], seconds)
    trial *= np.geomspace(1, final_gain, len(trial))
    source = encode_wav(join_with_pauses(trial[: len(trial) // 2], trial))
    result = analyze_visit([RecordingRequest(source, "max_phonation")]).result
    assert len(result.tasks) == 2
    assert result.get_value("max_phonation", "max_phonation_seconds") == pytest.approx(
        seconds, abs=0.2
    )


@pytest.mark.parametrize("contour_hz", [[65, 400], [250, 1100, 140]])
def test_a_glide_gives_its_ends(contour_hz):
    (task,) = measure(join_with_pauses(synthesize_tone(contour_hz, 3)), "glide")
    ratios = np.array(
        [task.values["f0_min_hz"] / min(contour_hz), task.values["f0_max_hz"] / max(contour_hz)]
    )
    assert np.abs(12 * np.log2(ratios)).max() < 1


@pytest.mark.parametrize(
    ("visit", "expected_hz"), [(1529, 200), (1340, 236), (1931, 197), (2188, 158)]
)
def test_real_vowels_are_not_halved(data_directory, visit, expected_hz):
    """Praat's standard range halves these. Each expected F0 is within 15% of the phrase's."""
    path = data_directory / f"corpora/svd/{visit}/vowels/{visit}-a_n.flac"
    result = analyze_visit([RecordingRequest(path, "vowel_a")]).result
    assert result.get_value("vowel_a", "f0_mean_hz") == pytest.approx(expected_hz, rel=0.03)


def test_a_soft_real_vowel_is_a_voice(data_directory):
    path = data_directory / "corpora/pvqd/Audio Files/BL05_ENSS.flac"
    (task,) = analyze_visit([RecordingRequest(path, "vowel_a", 18.8, 21.8)]).result.tasks
    assert (task.reasons, "cpps_db" in task.values) == ([], True)


def test_noise_suppression_is_not_the_voice():
    samples = synthesize_tone([180] * 2, 3.5)
    gains = np.interp(np.arange(len(samples)) / RATE, [1.2, 1.4], [1, 0.3])
    (task,) = measure(join_with_pauses(samples * gains))
    assert [reason.code for reason in task.reasons] == [Cause.NOISE_SUPPRESSION]
    assert "cpps_db" not in task.values


def test_a_room_lowers_the_decay(rng):
    reverberant = apply_room(PHRASE, RATE, rng)
    dry_db, wet_db = (measure_decay(AudioSignal(x, RATE)) for x in (PHRASE, reverberant))
    assert dry_db - wet_db > 4


def test_a_demonstrated_vowel_is_not_measured_as_the_patients():
    samples = join_with_pauses(synthesize_tone([220] * 2, 2), synthesize_tone([120] * 2, 2))
    assert {task.reasons[0].code for task in measure(samples)} == {Cause.SECOND_SPEAKER}
    (task,) = measure(samples, start=3.7, end=5.3)
    assert task.values["f0_mean_hz"] == pytest.approx(120, abs=1)


def test_spoken_instructions_are_noticed(data_directory):
    patient, clinician = (
        load_recording(
            data_directory / f"corpora/pvqd/Audio Files/{name} ENSS.flac", 0
        ).signal.samples
        for name in ("BL04", "BL02")
    )
    patient, clinician = patient[: 17 * RATE], clinician[: 7 * RATE]
    assert check_recording(RecordingRequest(encode_wav(patient), "phrase"), []) == []
    (remark,) = check_recording(
        RecordingRequest(encode_wav(np.r_[clinician, patient]), "phrase"), []
    )
    assert remark.code == Cause.SECOND_SPEAKER
    assert re.search(r"from [01]\.\d to 6\.\d s", remark.message)


@given(
    st.sampled_from(["session", "vowel_a", "phrase", "max_phonation", "glide", "silence"]),
    st.integers(0, len(PHRASE) - 1),
    st.integers(1, 20_000),
    st.sampled_from([4000, 8000, 16_000]),
    st.sampled_from([0, 0.001, 1, 30]),
)
def test_any_excerpt_gets_a_value_or_a_reason(audio_type, start, length, sample_rate, gain):
    samples = np.clip(gain * np.r_[PHRASE, VOWEL][start : start + length], -1, 1)
    source = encode_wav(samples, sample_rate)
    result = analyze_visit([RecordingRequest(source, audio_type)], playback=True).result
    assert not result.has_cause(Cause.ANALYSIS_FAILED)
    assert all(task.values or task.reasons for task in result.tasks)
    assert VisitResult.from_json(result.to_json()) == result
