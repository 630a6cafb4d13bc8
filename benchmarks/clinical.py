"""The figures of docs/measures.md.

Usage: python benchmarks/clinical.py {praat,batch,validity,error} CORPORA_DIRECTORY [--step N]

    praat      Agreement with the Praat program, and speed against a plain Parselmouth loop.
    batch      The wall time of `avdd assess` on sessions at 44.1 kHz, with severity.
    validity   Each measure against the clinicians' severity and its reference range.
    error      The minimal detectable changes.

CORPORA_DIRECTORY holds pvqd and svd.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import parselmouth
import soundfile
import soxr
from timing import BIN_DIRECTORY, ROOT, print_row, time_command

from avdd import assess
from avdd.audio.decode import load_audio
from avdd.audio.recording import load_recording
from avdd.audio.segmentation import Segment
from avdd.clinic.assessment.definitions import (
    COLUMN_DECIMALS,
    MEASURE_DEFINITIONS,
    MeasureDefinition,
)
from avdd.clinic.assessment.references import get_references
from avdd.core.sources import FileSource
from avdd.experiment.config.settings import CorpusSettings
from avdd.experiment.corpora.base import read_corpus

sys.path.append(str(ROOT / "tests"))
from clinical_support import PROTOCOLS_PATH, run_praat_protocols

_MAX_RETEST_DAYS = 60
_MIN_PAIR_COUNT = 10
# The 95th percentile of a centred normal distribution's magnitude, in units of its median.
_MEDIAN_TO_95_PERCENT = 1.96 / 0.6745


def read_recordings(corpora: Path, kind: str) -> pd.DataFrame:
    """Return the recordings table of the corpus `kind` in the directory `corpora`."""
    settings = CorpusSettings(kind=kind, path=str((corpora / kind).absolute()))
    manifest = read_corpus(kind, settings, ["cape_v_severity"])
    return manifest.recordings[~manifest.recordings.visit.isin(manifest.channels_by_visit)]


def assess_rows(rows: pd.DataFrame, directory: Path, severity: bool) -> pd.DataFrame:
    """Assess the table `rows`, through a file in `directory`."""
    rows.to_csv(directory / "recordings.csv", index=False)
    return assess(directory / "recordings.csv", severity=severity, channel=0)


def compare_with_praat(sessions: pd.DataFrame, directory: Path) -> None:
    """Print each measure's largest difference from Praat's, and the CPU time of both."""
    differences, seconds = [], []
    for index, path in enumerate(sessions.path):
        samples, original_rate = load_audio(FileSource(path), 0)
        sample_rate = (44_100, original_rate)[index % 2]
        samples = 0.8 * soxr.resample(samples, original_rate, sample_rate)
        soundfile.write(session_path := directory / "session.wav", samples, sample_rate)
        start_time = time.process_time()
        rows = assess(session_path, severity=False).set_index("audio_type")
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


def report_validity(sessions: pd.DataFrame, step: int, directory: Path) -> None:
    """Print each measure's correlation with severity, and how its range divides the labels.

    The vowel is measured in all `sessions`, and the sentences in every `step`th.
    """
    audio_types = np.where(np.arange(len(sessions)) % step, "vowel_a", "session")
    table = pd.DataFrame(
        {"path": sessions.path, "speaker": sessions.visit, "audio_type": audio_types}
    )
    measures = assess_rows(table, directory, severity=False)
    print(measures.reason.str.partition(":")[0].groupby(measures.audio_type).value_counts())
    rows = measures.join(sessions.set_index("visit")[["label", "cape_v_severity"]], on="speaker")
    print_row("task", "measure", "sessions", "r", "controls outside", "patients outside")
    for (audio_type, column), reference in get_references("en").items():
        if not reference.has_range:
            continue
        valid = rows[(rows.audio_type == audio_type) & rows[column].notna()]
        is_outside = ~valid[column].between(reference.lower, reference.upper)
        shares = is_outside.groupby(valid.label).mean().reindex(["healthy", "pathological"])
        correlation = valid[column].corr(valid.cape_v_severity)
        print_row(
            audio_type, column, len(valid), f"{correlation:.2f}", *map("{:.0%}".format, shares)
        )


def build_split_half_table(sessions: pd.DataFrame) -> pd.DataFrame:
    """Return a table in which each session's two halves of either task are two visits."""
    rows = []
    for session in sessions.itertuples():
        for audio_type, (start, end) in load_recording(session.path, 0).segments.items():
            margin = 0.1 * (end - start) * (audio_type == "vowel_a")
            bounds = np.linspace(start + margin, end - margin, 3).round(2)
            rows += [
                (session.path, session.visit, n, audio_type, *bounds[n : n + 2]) for n in (0, 1)
            ]
    return pd.DataFrame(rows, columns=["path", "speaker", "visit", "audio_type", "start", "end"])


def build_retest_table(recordings: pd.DataFrame) -> pd.DataFrame:
    """Return the visits that have another of the same speaker and label within the retest limit."""
    rows = recordings[recordings.audio_type.isin(["vowel_a", "phrase"]) & (recordings.defect == "")]
    rows = rows.assign(speaker=rows.speaker + rows.label, day=pd.to_datetime(rows.date))
    rows = rows.dropna(subset="day").sort_values("day")
    days = rows.groupby(["speaker", "audio_type"]).day
    is_retest = (days.diff().dt.days <= _MAX_RETEST_DAYS) | (
        -days.diff(-1).dt.days <= _MAX_RETEST_DAYS
    )
    return rows.loc[is_retest, ["path", "speaker", "date", "audio_type"]]


def compute_differences(measures: pd.DataFrame, definition: MeasureDefinition) -> pd.Series:
    """Return the absolute differences, or log ratios, between consecutive visits."""
    rows = measures[measures.audio_type == definition.audio_type].dropna(subset=definition.column)
    values = np.log(rows[definition.column]) if definition.is_ratio else rows[definition.column]
    gap_days = pd.to_datetime(rows.date).groupby(rows.speaker).diff().dt.days
    return values.groupby(rows.speaker).diff().abs()[~(gap_days > _MAX_RETEST_DAYS)].dropna()


def estimate_error(sessions: pd.DataFrame, svd: pd.DataFrame, directory: Path) -> None:
    """Print each measure's minimal detectable change within a session and between visits."""
    halves = assess_rows(build_split_half_table(sessions), directory, severity=True)
    retests = assess_rows(build_retest_table(svd), directory, severity=True)
    print_row("task", "measure", "pairs", "within a session", "pairs", "between visits")
    for definition in MEASURE_DEFINITIONS:
        if definition.detectable_change is None:
            continue
        within, between = (compute_differences(rows, definition) for rows in (halves, retests))
        # Many of the patients were in treatment, so the median keeps out their true changes.
        limits = np.array([within.quantile(0.95), _MEDIAN_TO_95_PERCENT * between.median()])
        if len(between) < _MIN_PAIR_COUNT:
            limits[1] = np.nan
        first, second = (np.exp(limits) if definition.is_ratio else limits).round(2)
        print_row(
            definition.audio_type, definition.column, len(within), first, len(between), second
        )


def main() -> None:
    """Run the benchmark that the command line names."""
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("benchmark", choices=["praat", "batch", "validity", "error"])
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
            case "validity":
                report_validity(sessions, options.step, Path(name))
            case "error":
                estimate_error(sample, read_recordings(options.corpora, "svd"), Path(name))


if __name__ == "__main__":
    main()
