"""How well `avdd assess` finds the pitch and a second speaker, for docs/measures.md.

Usage: python benchmarks/clinical_detectors.py {pitch,speakers} CORPORA_DIRECTORY [OPTIONS]

    pitch      The F0 of SVD's healthy vowels, against their phrases and against YIN.
    speakers   PVQD's sessions with another speaker of the same site spliced in, scored by a model
               that was fitted on other speakers. --write rebuilds the shipped model.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
from clinical_cases import read_recordings, read_sessions
from scipy import linalg
from timing import print_row

from avdd.audio.base import AudioSignal
from avdd.audio.recording import Recording, load_recording
from avdd.audio.segmentation import Segment
from avdd.clinic.assessment.analysis import analyze_visit
from avdd.clinic.assessment.equipment import clean_audio
from avdd.clinic.assessment.location import locate_tasks
from avdd.clinic.assessment.results import RecordingRequest
from avdd.clinic.assessment.second_speaker import (
    MODEL_PATH,
    Chunks,
    SpeakerModel,
    are_different_speakers,
    extract_chunks,
    score_chunks,
)
from avdd.core.concurrency import limit_blas_threads
from avdd.core.constants import SESSION_TASKS
from avdd.features.praat.pitch import track_pitch

_FALSE_ALARM_RATE = 0.015
_FOLD_COUNT = 5
_SPLICE_SECONDS = (3, 6)
_YIN_THRESHOLD = 0.15
# A ratio beyond this many octaves counts as an error of an octave.
_OCTAVE_TOLERANCE = 0.7

# A session's speech, whether its vowels are of two speakers, and each task's first segment.
type Analysis = tuple[Chunks, bool, dict[str, Segment]]


def estimate_yin_f0(signal: AudioSignal) -> float:
    """Return the median F0 by YIN (de Cheveigné and Kawahara 2002), from 50 to 1,000 Hz."""
    samples, rate = signal
    length, estimates = rate // 50, []
    for start in range(0, len(samples) - 3 * length, 2 * length):
        windows = np.lib.stride_tricks.sliding_window_view(
            samples[start : start + 3 * length], 2 * length
        )
        differences = ((windows[1:] - windows[0]) ** 2).sum(axis=1)
        normalized = differences * np.arange(1, length + 1) / (np.cumsum(differences) + 1e-20)
        normalized[: rate // 1000] = 1
        lag = np.argmax(normalized <= max(_YIN_THRESHOLD, normalized.min()))
        estimates.append(rate / (1 + lag + normalized[lag : lag + lag // 4 + 1].argmin()))
    return float(np.median(estimates))


def measure_pitch(vowel_path: str, phrase_path: str | None) -> tuple[float, float, float]:
    """Return the F0 that `assess` gives a vowel, that of YIN, and the median of its phrase."""
    result = analyze_visit([RecordingRequest(vowel_path, "vowel_a")]).result
    f0_hz = result.get_value("vowel_a", "f0_mean_hz") or np.nan
    phrase_hz = np.nan
    if phrase_path:
        phrase_hz = np.median(track_pitch(load_recording(phrase_path).signal).get_voiced())
    return f0_hz, estimate_yin_f0(load_recording(vowel_path).signal), phrase_hz


def check_pitch(corpora: Path, size: int | None, pool: ProcessPoolExecutor) -> None:
    """Print how many vowels get an F0, and how many of those are an octave off."""
    rows = read_recordings(corpora, "svd").query("label == 'healthy'")
    phrases = rows[rows.audio_type == "phrase"].set_index("visit").path
    vowels = rows[rows.audio_type == "vowel_a"].sample(frac=1, random_state=0).iloc[:size]
    values = np.array(list(pool.map(measure_pitch, vowels.path, map(phrases.get, vowels.visit))))
    octaves = np.abs(np.log2(values[:, 1:] / values[:, :1]))
    # Without a phrase, YIN alone decides.
    is_error = (octaves[:, 0] > _OCTAVE_TOLERANCE) & ~(octaves[:, 1] <= _OCTAVE_TOLERANCE)
    print_row("vowels", "without an F0", "an octave from YIN", "and from the phrase")
    without_f0 = vowels.visit[np.isnan(values[:, 0])].tolist()
    yin_count = (octaves[:, 0] > _OCTAVE_TOLERANCE).sum()
    print_row(len(vowels), without_f0, yin_count, vowels.visit[is_error].tolist())


def analyze_signal(signal: AudioSignal) -> Analysis:
    """Locate the tasks of the session `signal`, and describe their speakers as `assess` does."""
    audio = clean_audio(Recording(signal), None)
    tasks = locate_tasks(
        RecordingRequest(""), SESSION_TASKS, audio, Segment(0, audio.recording.duration)
    )
    segments = {task.audio_type: task.segment for task in reversed(tasks) if task.segment}
    vowels = [task.segment for task in tasks if task.segment and task.audio_type == "vowel_a"]
    return (
        extract_chunks(audio, segments["phrase"]),
        are_different_speakers(audio, vowels),
        segments,
    )


def analyze_session(path: str) -> Analysis:
    """Return `analyze_signal` of the file `path`."""
    return analyze_signal(load_recording(path, 0).signal)


def analyze_splice(
    path: str, segment: Segment, other_path: str, other_segment: Segment
) -> Analysis:
    """Analyze the session `path` with another's segment before its own, at the same level."""
    signal = load_recording(path, 0).signal
    inserted = other_segment.extract_signal(load_recording(other_path, 0).signal).samples
    inserted = inserted * segment.extract_signal(signal).samples.std() / inserted.std()
    before, after = np.split(signal.samples, [round(segment.start * signal.sample_rate)])
    samples = np.concatenate([before, np.pad(inserted, signal.sample_rate // 2), after])
    return analyze_signal(AudioSignal(samples, signal.sample_rate))


def fit_model(sessions: Sequence[Chunks], sites: Sequence[str]) -> SpeakerModel:
    """Fit the model; its threshold comes from scores of held-out sessions."""
    folds = np.arange(len(sessions)) % _FOLD_COUNT
    scores = []
    for fold in range(_FOLD_COUNT):
        indices = np.flatnonzero(folds != fold)
        model = fit_covariances([sessions[i] for i in indices], [sites[i] for i in indices])
        scores += [score_chunks(sessions[i], model)[0] for i in np.flatnonzero(folds == fold)]
    threshold = np.quantile(scores, 1 - _FALSE_ALARM_RATE)
    return replace(fit_covariances(sessions, sites), threshold=float(threshold))


def fit_covariances(sessions: Sequence[Chunks], sites: Sequence[str]) -> SpeakerModel:
    """Speakers are compared within their site, since a clinician shares the patient's room."""
    residuals, means = [], defaultdict(list)
    for chunks, site in zip(sessions, sites, strict=True):
        if (count := len(chunks.segments)) > 2:
            means[site].append(mean := np.average(chunks.features, axis=0, weights=chunks.weights))
            scales = np.sqrt(chunks.weights * count / (count - 1))
            residuals.append((chunks.features - mean) * scales[:, None])
    centered_means = [np.array(group) - np.mean(group, axis=0) for group in means.values()]
    between, within = (np.cov(np.concatenate(rows).T) for rows in (centered_means, residuals))
    variances, projection = linalg.eigh(between, within)
    return SpeakerModel(projection, np.maximum(variances, 0), np.inf)


def check_speakers(
    corpora: Path, size: int | None, writes_model: bool, pool: ProcessPoolExecutor
) -> None:
    """Print the share of unchanged and of spliced sessions in which a second speaker is noticed."""
    sessions = read_sessions(corpora).reset_index(drop=True)
    analyses = list(pool.map(analyze_session, sessions.path))
    chunks, sites = [analysis[0] for analysis in analyses], sessions.site.tolist()
    if writes_model:
        model = fit_model(chunks, sites)
        fields = {name: np.round(value, 4).tolist() for name, value in vars(model).items()}
        MODEL_PATH.write_text(json.dumps(fields) + "\n")
    folds = sessions.groupby("site").cumcount().to_numpy() % _FOLD_COUNT
    models = [
        fit_model([chunks[i] for i in indices], [sites[i] for i in indices])
        for indices in (np.flatnonzero(folds != fold) for fold in range(_FOLD_COUNT))
    ]

    def print_rate(name: str, indexed: Sequence[tuple[int, Analysis]]) -> None:
        count = sum(
            has_two_vowels or score_chunks(speech, models[folds[i]])[0] > models[folds[i]].threshold
            for i, (speech, has_two_vowels, _) in indexed
        )
        print_row(name, f"{count} of {len(indexed)}", f"{count / len(indexed):.1%}")

    print_rate("unchanged", list(enumerate(analyses)))
    generator = np.random.default_rng(0)
    for audio_type in SESSION_TASKS:
        rows = sessions[[audio_type in analysis[2] for analysis in analyses]]
        splices = {}
        for index in rows.index[:size]:
            is_peer = (rows.site == sites[index]) & (folds[rows.index] == folds[index])
            other = generator.choice(rows.index[is_peer & (rows.index != index)])
            start, end = analyses[other][2][audio_type]
            patient_segment = analyses[index][2][audio_type]
            if audio_type == "phrase":
                end = min(end, start + generator.uniform(*_SPLICE_SECONDS))
            else:
                patient_segment = Segment(max(patient_segment.start - 1, 0), patient_segment.end)
            splices[index] = (
                rows.path[index],
                patient_segment,
                rows.path[other],
                Segment(start, end),
            )
        results = pool.map(analyze_splice, *zip(*splices.values(), strict=True))
        print_rate(f"another speaker's {audio_type}", list(zip(splices, results, strict=True)))


def main() -> None:
    """Run the benchmark that the command line names."""
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("benchmark", choices=["pitch", "speakers"])
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--size", type=int, help="the number of vowels or splices; by default, all")
    parser.add_argument("--write", action="store_true", help="rebuild the second-speaker model")
    options = parser.parse_args()
    with ProcessPoolExecutor(initializer=limit_blas_threads) as pool:
        if options.benchmark == "pitch":
            check_pitch(options.corpora, options.size, pool)
        else:
            check_speakers(options.corpora, options.size, options.write, pool)


if __name__ == "__main__":
    main()
