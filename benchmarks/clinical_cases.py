"""The visits on which `assess` is checked, and a cache of their results."""

import io
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
import soxr

from avdd.audio.augmentation.channel_simulation import add_noise, apply_impulse_response
from avdd.audio.augmentation.codecs import apply_codec
from avdd.audio.base import AudioSignal
from avdd.audio.recording import load_recording
from avdd.audio.segmentation import find_runs
from avdd.clinic.assessment.assessor import Assessor
from avdd.clinic.assessment.results import METHOD_VERSION, RecordingRequest, VisitResult
from avdd.core.concurrency import get_core_count, limit_blas_threads
from avdd.core.io import write_text
from avdd.experiment.config.settings import CorpusSettings
from avdd.experiment.corpora.base import read_corpus

# It is pickled, and called in a worker process.
type RequestFactory = Callable[[], Sequence[RecordingRequest]]

_ROOM_SNR_RANGE_DB = (22, 40)
_OPUS_BIT_RATE = 24_000


def read_recordings(corpora: Path, kind: str) -> pd.DataFrame:
    """Return the recordings table of the corpus `kind` in the directory `corpora`."""
    settings = CorpusSettings(kind=kind, path=str((corpora / kind).absolute()))
    manifest = read_corpus(kind, settings, ["cape_v_severity"])
    rows = manifest.recordings
    return rows[~rows.visit.isin(manifest.channels_by_visit) & (rows.defect == "")]


def read_sessions(corpora: Path) -> pd.DataFrame:
    """Return PVQD's sessions in a seeded random order, so that any first rows are a sample."""
    sessions = read_recordings(corpora, "pvqd").query("audio_type == 'session'")
    return sessions.drop_duplicates("speaker").sample(frac=1, random_state=0)


def list_requests(rows: pd.DataFrame) -> RequestFactory:
    """Return the factory of the visit whose recordings are `rows`."""
    pairs = zip(rows.path, rows.audio_type, strict=True)
    return partial(
        list, [RecordingRequest(path, audio_type, channel=0) for path, audio_type in pairs]
    )


def encode_session(signal: AudioSignal) -> list[RecordingRequest]:
    """Return the request for `signal` as a 16-bit WAV file."""
    buffer = io.BytesIO()
    samples = signal.samples / max(1, np.abs(signal.samples).max() / 0.9)
    soundfile.write(buffer, samples, signal.sample_rate, format="WAV")
    return [RecordingRequest(buffer.getvalue())]


def simulate_room(path: str, corpora: Path, seed: int) -> list[RecordingRequest]:
    """Return the session at `path` through a measured room, noise and Opus."""
    generator = np.random.default_rng(seed)
    samples, sample_rate = load_recording(path, 0).signal
    rooms = sorted(corpora.glob("rooms/*.flac"))
    room = soxr.resample(*load_recording(rooms[seed % len(rooms)], 0).signal, sample_rate)
    samples = apply_impulse_response(samples, room / np.linalg.norm(room))
    samples = add_noise(samples, sample_rate, generator, generator.uniform(*_ROOM_SNR_RANGE_DB))
    return encode_session(
        AudioSignal(apply_codec(samples, sample_rate, "opus", _OPUS_BIT_RATE), sample_rate)
    )


def change_gain_and_pauses(path: str, seed: int) -> list[RecordingRequest]:
    """Return the session at `path` up to 12 dB softer, with longer pauses and silent ends."""
    generator = np.random.default_rng(seed)
    recording = load_recording(path, 0)
    samples, sample_rate = recording.signal
    parts, position = [np.zeros(round(generator.uniform(0.3, 2) * sample_rate))], 0
    for run in find_runs(~recording.envelope.is_active):
        if run.stop - run.start > 50:
            start, stop = (index * sample_rate // 100 for index in (run.start + 15, run.stop - 15))
            parts += [samples[position:stop], samples[start:stop][::-1]]
            position = start
    changed = np.concatenate([*parts, samples[position:], parts[0]])
    return encode_session(AudioSignal(changed * generator.uniform(0.25, 0.8), sample_rate))


def assess_cases(
    cases: Mapping[str, RequestFactory], cache_directory: Path
) -> dict[str, VisitResult]:
    """Return the result of each of `cases`, measuring those that `cache_directory` lacks."""
    paths = {name: cache_directory / f"method{METHOD_VERSION}" / f"{name}.json" for name in cases}
    pending = [name for name in cases if not paths[name].exists()]
    with ProcessPoolExecutor(get_core_count(), initializer=limit_blas_threads) as pool:
        list(pool.map(_assess_case, [cases[n] for n in pending], [paths[n] for n in pending]))
    return {name: VisitResult.from_json(path.read_bytes()) for name, path in paths.items()}


def _assess_case(create_requests: RequestFactory, path: Path) -> None:
    write_text(_get_assessor().assess_visit(create_requests()).to_json(), path)


_get_assessor = cache(Assessor)
