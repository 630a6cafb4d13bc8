"""Synthetic sessions, the Praat program as a reference, and PVQD's workbooks."""

import io
import subprocess
from pathlib import Path

import numpy as np
import openpyxl
import soundfile

from avdd.audio.synthesis import (
    SYNTHESIS_RATE,
    Voice,
    _synthesize_voiced_segment,
    synthesize_phrase,
)
from avdd.clinic.assessment.results import FileResult, TaskResult, Visit, VisitResult

PROTOCOLS_PATH = Path(__file__).parent / "features/clinical_protocols.praat"
RATING_HEADINGS = [f"Rater {rater} Time {time}" for time in (1, 2) for rater in range(1, 5)]


def synthesize_session(
    order=("a", "i", "phrase"), severity=0.0, seed=0, pause_seconds=0.6, vowel_seconds=2.0
):
    """Return a woman's 16 kHz session, and the (start, end) in seconds of each task in `order`."""
    rng = np.random.default_rng(seed)
    voice = Voice("female", (7, 1), *[severity] * 3)
    pause = np.zeros(round(pause_seconds * SYNTHESIS_RATE))
    parts, intervals = [pause], {}
    for task in order:
        if task == "phrase":
            samples = np.concatenate([synthesize_phrase(voice, rng) for _ in range(2)])
        else:
            samples = _synthesize_voiced_segment(voice, task, vowel_seconds, (1, 1), rng)
        start = sum(map(len, parts)) / SYNTHESIS_RATE
        intervals[task] = (start, start + len(samples) / SYNTHESIS_RATE)
        parts += [0.1 * samples / samples.std(), pause]
    session = np.concatenate(parts)
    return (session + rng.normal(0, 3e-4, len(session))).astype(np.float32), intervals


def synthesize_whisper():
    """Return 2 s of noise with the formants of /a/, between two silences."""
    noise = np.random.default_rng(0).normal(0, 1, 32000)
    frequencies = np.fft.rfftfreq(len(noise), 1 / 16000)
    formants = sum(1 / (1 + ((frequencies - hz) / 150) ** 2) for hz in (600, 1200, 2800))
    whisper = np.fft.irfft(np.fft.rfft(noise) * formants)
    return np.pad(0.05 * whisper / whisper.std(), 8000)


def synthesize_tone(contour_hz, seconds):
    """Return a perfectly periodic /a/ whose pitch moves evenly through `contour_hz`."""
    positions = np.linspace(0, len(contour_hz) - 1, round(seconds * SYNTHESIS_RATE))
    f0_hz = np.exp(np.interp(positions, range(len(contour_hz)), np.log(contour_hz)))
    phases = 2 * np.pi * np.cumsum(f0_hz) / SYNTHESIS_RATE
    samples = np.zeros(len(phases))
    for harmonic in range(1, 7000 // max(contour_hz)):
        frequencies = harmonic * f0_hz
        formants = sum(1 / (1 + ((frequencies - hz) / 200) ** 2) for hz in (750, 1200, 2600))
        samples += (0.3 + formants) / harmonic * np.sin(harmonic * phases)
    return 0.1 * samples / samples.std()


def encode_wav(samples, sample_rate=SYNTHESIS_RATE):
    """Return the content of a 16-bit WAV file."""
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, sample_rate, format="WAV")
    return buffer.getvalue()


def create_visit(vowel=None, phrase=None, **attributes):
    """Return a visit whose tasks have the given values."""
    values_by_type = {"vowel_a": vowel, "phrase": phrase}
    tasks = [TaskResult(name, values=v) for name, v in values_by_type.items() if v is not None]
    return Visit(VisitResult([FileResult("a.wav", tasks)]), **attributes)


def run_praat_protocols(vowel_path, phrase_path):
    """Return the Praat program's measures by (audio type, column)."""
    command = ["praat", "--run", "--no-pref-files", PROTOCOLS_PATH, vowel_path, phrase_path]
    stdout = subprocess.run(command, capture_output=True, text=True, check=True, timeout=600).stdout
    pairs = map(str.split, stdout.replace("--undefined--", "nan").splitlines())
    return {tuple(name.split(".")): float(value) for name, value in pairs}


def write_pvqd_workbooks(root, participants, severity_ratings=None):
    """Write both workbooks; `severity_ratings` maps an ID to its eight CAPE-V severity ratings."""
    directory = root / "Ratings Spreadsheets"
    directory.mkdir(parents=True, exist_ok=True)
    demographics = openpyxl.Workbook()
    header = ("Participant ID ", "Gender", "Age", "Diagnosis ")
    for row in [header, *participants, (None, "MEAN", 46.7, None)]:
        demographics.active.append(row)
    demographics.save(directory / "Demographics.xlsx")
    ratings = openpyxl.Workbook()
    for sheet_name in ("CAPE-V", "GRBAS"):
        ratings.create_sheet(sheet_name).append(["File", "Characteristics", *RATING_HEADINGS])
    for name, values in (severity_ratings or {}).items():
        ratings["CAPE-V"].append([name, "CAPE-V Severity", *values])
    ratings.save(directory / "Ratings_both_scales.xlsx")
