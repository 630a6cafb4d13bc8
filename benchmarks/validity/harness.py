"""Trained models, test recordings and their decisions, for the suites in this directory."""

import pickle
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import soundfile
import soxr
import yaml

import avdd
from avdd.audio.augmentation.channel_simulation import add_noise, apply_impulse_response
from avdd.audio.augmentation.codecs import apply_codec
from avdd.audio.recording import Recording
from avdd.experiment.config.loading import get_workflow_root
from avdd.experiment.config.settings import CorpusSettings
from avdd.experiment.corpora.base import read_corpus
from avdd.experiment.datasets.dataset import select_rows
from avdd.experiment.datasets.inspection import load_row_recording
from avdd.experiment.studies.recording_conditions import Condition
from avdd.inference.files import map_recordings
from avdd.inference.prediction import FileFeatures
from avdd.inference.predictor import DetectionPredictor, Prediction, classify_features
from avdd.models.model import Detector

AUDIO_TYPES = ("vowel_a", "phrase")
_SAMPLE_RATE = 16_000
_OPUS_BIT_RATE = 24_000


@dataclass(frozen=True)
class Workspace:
    """A working `directory`, and the `corpora` that the suites read."""

    corpora: Path
    directory: Path
    cache_directory: Path

    def run_workflow(self, dataset: str, systems: Sequence[str], balancing: str) -> None:
        """Build the fold models and the final models of both sexes, unless they are current."""
        directory = self.directory / dataset
        directory.mkdir(parents=True, exist_ok=True)
        config = {
            "datasets": [dataset],
            "corpora": {dataset: {"path": str(self.corpora / dataset)}},
            "genders": ["both"],
            "systems": list(systems),
            "balancing": [balancing],
            "studies": [],
            "cache_directory": str(self.cache_directory),
        }
        (directory / "config.yaml").write_text(yaml.safe_dump(config))
        targets = [
            f"results/models/{dataset}/{audio_type}/both/{system}/{balancing}/final.model"
            for audio_type in (AUDIO_TYPES if dataset == "svd" else AUDIO_TYPES[:1])
            for system in systems
        ]
        command = ["snakemake", *targets, "--snakefile", get_workflow_root() / "Snakefile"]
        options = ["--cores", "all", "--quiet", "rules", "--configfile", "config.yaml"]
        subprocess.run([*command, *options], cwd=directory, check=True)

    def get_model_path(self, dataset: str, audio_type: str, system: str, stem: str) -> Path:
        """Return the model file named `stem` of the one balancing that was run."""
        pattern = f"results/models/{dataset}/{audio_type}/both/{system}/*/{stem}.model"
        return next((self.directory / dataset).glob(pattern))

    def load_fold_models(self, audio_type: str, system: str) -> dict[int, Detector]:
        """Return SVD's models of `system` by fold."""
        paths = {k: self.get_model_path("svd", audio_type, system, f"fold{k}") for k in range(1, 6)}
        return {fold: avdd.load_model(path) for fold, path in paths.items()}

    def load_cases(self, audio_type: str) -> pd.DataFrame:
        """Return SVD's usable recordings, with their folds."""
        path = self.directory / f"svd/results/cohorts/svd/{audio_type}.parquet"
        return select_rows([pd.read_parquet(path)], "both")

    def read_recordings(self, name: str, audio_type: str) -> pd.DataFrame:
        """Return the labelled recordings of `audio_type` in the corpus `name`."""
        settings = CorpusSettings(kind=name, path=str(self.corpora / name))
        if name == "coswara":
            settings = CorpusSettings(kind="table", path=f"{settings.path}/recordings.csv")
        manifest = read_corpus(name, settings)
        rows = manifest.recordings.query("audio_type == @audio_type and label != ''")
        return rows.reset_index(drop=True).assign(
            channel=lambda rows: [manifest.channels_by_visit.get(each, 0) for each in rows.visit],
            is_pathological=lambda rows: rows.label == "pathological",
        )

    def extract_rows(
        self, name: str, model: Detector, rows: pd.DataFrame, condition: Condition | None = None
    ) -> list[FileFeatures]:
        """Return what `predict` extracts from `rows` under `condition`, stored under `name`."""

        def load_signal(row: Any) -> Recording:
            recording = load_row_recording(row)
            return Recording(condition.apply(recording.signal)) if condition else recording

        return self.extract_signals(
            name, model, [partial(load_signal, r) for r in rows.itertuples()]
        )

    def extract_signals(
        self, name: str, model: Detector, loaders: Sequence[Callable[[], Recording]]
    ) -> list[FileFeatures]:
        """Like `extract_rows`. Storing the result lets an interrupted suite resume."""
        path = self.directory / f"{name}-{len(loaders)}.pickle"
        if not path.exists():
            predictor = DetectionPredictor(model)
            results = map_recordings(lambda load: predictor.extract_features(load()), loaders)
            path.write_bytes(pickle.dumps(results))
        return pickle.loads(path.read_bytes())

    @cached_property
    def _impulse_responses(self) -> list[np.ndarray]:
        paths = sorted((self.corpora / "rooms").glob("*.flac"))
        return [soxr.resample(*soundfile.read(path), _SAMPLE_RATE) for path in paths]

    def create_phone_condition(self, snr_db: float | None) -> Condition:
        """Return a measured room, then any noise at `snr_db`, then Opus. Training has neither."""

        def transform(signal: np.ndarray, rate: int, generator: np.random.Generator) -> np.ndarray:
            response = self._impulse_responses[generator.integers(len(self._impulse_responses))]
            changed = apply_impulse_response(signal, response)
            if snr_db is not None:
                changed = add_noise(changed, rate, generator, snr_db)
            changed = apply_codec(changed, rate, "opus", _OPUS_BIT_RATE)
            return changed * signal.std() / changed.std()

        return Condition("real rooms and Opus", transform, _SAMPLE_RATE)


def predict_results(
    models: Detector | Sequence[Detector], results: Sequence[FileFeatures]
) -> pd.DataFrame:
    """Return the rows of `predict` for `results`, by one model or by one model each."""
    models = [models] * len(results) if isinstance(models, Detector) else models
    predictions = [
        classify_features(model, result) if isinstance(result, list) else Prediction(error=result)
        for model, result in zip(models, results, strict=True)
    ]
    rows = [
        (decision, probability, error.reason.value if error else "")
        for decision, probability, error in predictions
    ]
    return pd.DataFrame(rows, columns=["decision", "probability", "reason"])


def sample_cases(cases: pd.DataFrame, count: int) -> pd.DataFrame:
    """Return at most `count` of `cases`, half of each class."""
    return cases.sample(frac=1, random_state=0).groupby("label").head(count // 2).sort_index()


def print_row(name: str, **fractions: float) -> None:
    """Print `name` and each of `fractions` in percent."""
    values = ", ".join(f"{key} {100 * value:.1f}" for key, value in fractions.items())
    print(f"{name:<54} {values}", flush=True)
