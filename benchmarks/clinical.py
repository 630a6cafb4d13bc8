"""The agreement of `avdd assess` with Praat, and its speed, for docs/measures.md.

Usage: python benchmarks/clinical.py {praat,batch} CORPORA_DIRECTORY [--step N]

    praat      Agreement with the Praat program, and speed against a plain Parselmouth loop.
    batch      The wall time of `avdd assess` on sessions at 44.1 kHz, with severity.

CORPORA_DIRECTORY holds pvqd.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import parselmouth
import soundfile
import soxr
from clinical_cases import read_recordings
from timing import BIN_DIRECTORY, ROOT, print_row, time_command

from avdd import assess
from avdd.audio.decode import load_audio
from avdd.audio.segmentation import Segment
from avdd.clinic.assessment.definitions import (
    COLUMN_DECIMALS,
)
from avdd.core.sources import FileSource

sys.path.append(str(ROOT / "tests"))
from clinical_support import PROTOCOLS_PATH, run_praat_protocols


def compare_with_praat(sessions: pd.DataFrame, directory: Path) -> None:
    """Print each measure's largest difference from Praat's, and the CPU time of both."""
    differences, seconds = [], []
    for index, path in enumerate(sessions.path):
        samples, original_rate = load_audio(FileSource(path), 0)
        sample_rate = (44_100, original_rate)[index % 2]
        samples = 0.8 * soxr.resample(samples, original_rate, sample_rate)
        soundfile.write(session_path := directory / "session.wav", samples, sample_rate)
        start_time = time.process_time()
        rows = assess(session_path, severity=False, pitch_range=(75, 600))
        rows = rows.drop_duplicates("audio_type").set_index("audio_type")
        own_seconds = time.process_time() - start_time
        task_paths = [str(directory / f"{name}.wav") for name in rows.index]
        for row, task_path in zip(rows.itertuples(), task_paths, strict=True):
            task = Segment(row.start, row.end).extract_signal(
                load_audio(FileSource(str(session_path)))
            )
            soundfile.write(task_path, *task, subtype="FLOAT")
        start_time = time.process_time()
        parselmouth.praat.run_file(str(PROTOCOLS_PATH), *task_paths, capture_output=True)
        seconds.append((sample_rate, own_seconds, time.process_time() - start_time))
        for (audio_type, column), value in run_praat_protocols(*task_paths).items():
            differences.append((column, abs(rows.loc[audio_type, column] - value)))
    print_row("measure", "last digit shown", "largest difference")
    for column, largest in pd.DataFrame(differences).groupby(0, sort=False)[1].max().items():
        print_row(column, 10 ** -COLUMN_DECIMALS[column], f"{largest:.4f}")
    columns = ["sample_rate", "assess_cpu_seconds", "parselmouth_cpu_seconds"]
    print(pd.DataFrame(seconds, columns=columns).groupby("sample_rate").mean().round(1))


def time_batch(sessions: pd.DataFrame, directory: Path) -> None:
    """Print the time and memory of one `avdd assess` command on all `sessions`."""
    for row in sessions.itertuples():
        samples, sample_rate = load_audio(FileSource(row.path), 0)
        samples = 0.8 * soxr.resample(samples, sample_rate, 44_100)
        soundfile.write(directory / f"{row.visit}.wav", samples, 44_100)
    paths = sorted(directory.glob("*.wav"))
    timing = time_command(directory, BIN_DIRECTORY / "avdd", "assess", *paths)
    rated_count = pd.read_csv(directory / "assessment/measures.csv").severity.count()
    print(f"{len(paths)} sessions, {rated_count} rated: {timing}")
    print(f"{timing.seconds / len(paths):.2f} s per session")


def main() -> None:
    """Run the benchmark that the command line names."""
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("benchmark", choices=["praat", "batch"])
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--step", type=int, default=1, help="use every Nth PVQD session")
    options = parser.parse_args()
    sessions = read_recordings(options.corpora, "pvqd").query("audio_type == 'session'")
    sample = sessions.iloc[:: options.step]
    with tempfile.TemporaryDirectory() as name:
        match options.benchmark:
            case "praat":
                compare_with_praat(sample, Path(name))
            case "batch":
                time_batch(sample, Path(name))


if __name__ == "__main__":
    main()
