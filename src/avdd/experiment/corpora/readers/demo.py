"""A synthetic corpus generated from a seed. Its scores say nothing about real voices."""

from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from avdd.core.constants import HEALTHY, PATHOLOGICAL
from avdd.core.io import PathLike, atomic_write
from avdd.experiment.config.settings import CorpusSettings
from avdd.experiment.corpora.manifest import Corpus, Manifest, build_recordings_table

AUDIO_TYPES = ("vowel_a", "phrase")
# How much each diagnosis raises jitter, shimmer and breath noise.
DIAGNOSES = {
    "vocal fold nodules": (0.7, 0.7, 1.4),
    "laryngitis": (0.8, 1.5, 0.7),
    "functional dysphonia": (1.5, 0.7, 0.6),
}


def read_demo(corpus: Corpus) -> Manifest:
    """Return the manifest of the synthetic `corpus`, whose audio need not exist yet."""
    rows = [
        {**row, "path": f"{corpus.settings.path}/{row['recording']}.flac"}
        for row in _generate_rows(corpus.settings)
    ]
    return Manifest(build_recordings_table(rows))


def write_demo_audio(settings: CorpusSettings, output_directory: PathLike) -> None:
    """Write the recordings that `settings` describe to `output_directory`, as FLAC."""
    import soundfile

    from avdd.audio.synthesis import (
        SYNTHESIS_RATE,
        Voice,
        synthesize_phrase,
        synthesize_vowel,
    )

    for row in _generate_rows(settings):
        voice = Voice(row["gender"], row["speaker_seed"], *row["roughness"])
        synthesize = synthesize_vowel if row["audio_type"] == "vowel_a" else synthesize_phrase
        signal = synthesize(voice, np.random.default_rng(row["recording_seed"]))
        with atomic_write(Path(output_directory, f"{row['recording']}.flac")) as temporary_path:
            soundfile.write(temporary_path, signal, SYNTHESIS_RATE, format="FLAC")


def _generate_rows(settings: CorpusSettings) -> Iterator[dict[str, Any]]:
    for speaker_index in range(settings.speakers):
        seed = (settings.seed, speaker_index)
        rng = np.random.default_rng(seed)
        is_pathological = speaker_index % 3 > 0
        diagnosis = list(DIAGNOSES)[rng.integers(len(DIAGNOSES))]
        age = float(np.clip(rng.normal(50 if is_pathological else 42, 15), 18, 85).round())
        # The classes overlap in severity, and perturbation increases with age in both.
        severity = rng.normal(1.6 if is_pathological else 0, 0.7)
        roughness = (
            severity * np.array(DIAGNOSES[diagnosis] if is_pathological else 1.0) + (age - 45) / 80
        )
        speaker = f"synthetic{speaker_index + 1:03}"
        for visit in range(1, 3 if rng.random() < 0.1 else 2):
            visit_date = date(2020, 1, 1) + timedelta(days=int(rng.integers(700)))
            for task_index, audio_type in enumerate(AUDIO_TYPES):
                yield {
                    "recording": f"{speaker}-{visit}-{audio_type}",
                    "speaker": speaker,
                    "visit": f"{speaker}-{visit}",
                    "gender": "female" if speaker_index % 2 else "male",
                    "age": age,
                    "date": visit_date.isoformat(),
                    "audio_type": audio_type,
                    "label": PATHOLOGICAL if is_pathological else HEALTHY,
                    "diagnosis": diagnosis if is_pathological else "",
                    "roughness": roughness + rng.normal(0, 0.35, 3),
                    "speaker_seed": (*seed, 9),
                    "recording_seed": (*seed, visit, task_index),
                }
