"""The decisions of `avdd predict` on test recordings under changed conditions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from avdd.audio.base import AudioSignal, UnusableAudioError
from avdd.core.concurrency import map_in_threads
from avdd.core.constants import HEALTHY, PATHOLOGICAL
from avdd.experiment.datasets.inspection import load_recording
from avdd.experiment.studies.robustness.conditions import Condition
from avdd.features.base import Extractor
from avdd.inference.scoring import (
    NO_DECISION,
    Prediction,
    decline,
    extract_recording_features,
    load_model_extractors,
    predict_visit,
    select_tasks,
)
from avdd.models.model import Model


@dataclass(frozen=True)
class FoldModels:
    """The models of one experiment of a single audio type, which share each extraction.

    Attributes:
        models: By fold, then by system and balancing.
        encoder: The location of the model behind the `encoder` feature set.
    """

    models: Mapping[int, Mapping[tuple[str, str], Model]]
    encoder: str | None = None

    @cached_property
    def _front_end(self) -> tuple[Model, Sequence[Extractor]]:
        models = list(next(iter(self.models.values())).values())
        specs = {spec.name: spec for model in models for spec in model.feature_sets}
        if self.encoder and (spec := specs.get("encoder")):
            specs["encoder"] = replace(spec, options=replace(spec.options, model=self.encoder))
        union = replace(models[0], feature_sets=list(specs.values()))
        return union, load_model_extractors(union)

    def predict_signal(self, signal: AudioSignal, fold: int) -> dict[tuple[str, str], Prediction]:
        """Return the prediction for `signal` of each model of `fold`."""
        union, extractors = self._front_end
        try:
            tasks = select_tasks(union, signal)
            visit = [extract_recording_features(union, extractors, task) for task in tasks]
        except UnusableAudioError as error:
            return dict.fromkeys(self.models[fold], decline(error))
        return {method: predict_visit(model, visit) for method, model in self.models[fold].items()}

    def predict_cases(
        self,
        cases: pd.DataFrame,
        conditions: Mapping[str, Condition | None],
        seed: int,
        threads: int,
    ) -> pd.DataFrame:
        """Predict each of `cases` under each of `conditions`, with the models of its `fold`.

        Returns:
            `case` (the label in the index of `cases`), `condition`, `system`, `balancing`,
            `decision`, and `reason` without its detail. A condition of None changes nothing.
        """

        def predict_case(case: Any) -> list[tuple[Any, ...]]:
            signal, rows = load_recording(case), []
            for name, condition in conditions.items():
                changed = condition.apply(signal, seed) if condition else signal
                for method, prediction in self.predict_signal(changed, case.fold).items():
                    reason = prediction.reason.partition(":")[0]
                    rows.append((case.Index, name, *method, prediction.decision, reason))
            return rows

        _ = self._front_end  # loaded once, before the threads start
        results = map_in_threads(predict_case, list(cases.itertuples()), threads, "Rescoring")
        columns = ["case", "condition", "system", "balancing", "decision", "reason"]
        return pd.DataFrame([row for rows in results for row in rows], columns=columns)


def compute_credit(decisions: np.ndarray, is_pathological: np.ndarray) -> np.ndarray:
    """Return 1 for each correct one of `decisions`, 0 for an error, and 0.5 for a decline."""
    is_correct = decisions == np.where(is_pathological, PATHOLOGICAL, HEALTHY)
    return np.where(decisions == NO_DECISION, 0.5, is_correct)
