import numpy as np
import pytest
import soxr
from support import get_clinic_config, synthesize_voice, write_audio, write_clinic_corpus

from avdd import cli
from avdd.audio.artifacts import NOISE_SPECTRUM_COLUMNS, measure_artifacts
from avdd.audio.augmentation.channel_simulation import apply_filter
from avdd.audio.base import AudioSignal
from avdd.audio.recording import Recording

RATE = 16000


def test_pauses_and_noise_are_measured_as_they_were_added(rng):
    voice = synthesize_voice()
    clean = np.r_[np.zeros(RATE), voice, np.zeros(RATE // 2), voice, np.zeros(2 * RATE)]
    noise = rng.normal(0, voice.std() / 100, len(clean))
    measures = measure_artifacts(Recording(AudioSignal(clean + noise, RATE)))
    pauses = [measures[name] for name in ("leading_pause", "inner_pauses", "trailing_pause")]
    assert pauses == pytest.approx([1, 0.5, 2], abs=0.1)
    assert measures["speech_to_floor_db"] == pytest.approx(40, abs=1)
    assert measures["noise_floor_db"] == pytest.approx(20 * np.log10(noise.std()), abs=1)

    rumble = apply_filter(noise, RATE, lambda hz: 1 / (1 + hz / 100))
    treble = NOISE_SPECTRUM_COLUMNS[-1]
    assert (
        measure_artifacts(Recording(AudioSignal(clean + rumble, RATE)))[treble]
        < measures[treble] - 10
    )


def test_bandwidth_is_that_before_upsampling(rng):
    voice = synthesize_voice() + rng.normal(0, 0.003, len(synthesize_voice()))
    upsampled = soxr.resample(soxr.resample(voice, RATE, 11025), 11025, RATE)
    assert measure_artifacts(Recording(AudioSignal(voice, RATE)))["cutoff_hz"] == RATE / 2
    assert measure_artifacts(Recording(AudioSignal(upsampled, RATE)))["cutoff_hz"] == pytest.approx(
        5500, abs=300
    )


def test_check_names_the_artifacts_that_predict_the_label(working_directory, capsys):
    table = write_clinic_corpus(working_directory, 36)
    table["path"] = table.path.where(table.label == "healthy", table.path + ".flac")
    for index, row in table.iterrows():
        pause_length = RATE // 2 * (row.label == "pathological")
        write_audio(working_directory / row.path, np.pad(synthesize_voice(index), pause_length))
    table.to_csv("clinic.csv", index=False)
    (working_directory / "config.yaml").write_text(str(get_clinic_config()))
    cli.main(["check"])
    stdout = capsys.readouterr().out
    for name in ("pause length", "codec"):
        assert f"{name} alone predicts the label with a UAR of 100.0%" in stdout
    assert "sex alone" not in stdout
    assert stdout.endswith("Ready to run.\n")
