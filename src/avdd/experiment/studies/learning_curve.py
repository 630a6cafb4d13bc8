"""UAR by the number of training speakers in each class. The module implements `FoldStudy`."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from avdd.core.errors import InsufficientDataError
from avdd.core.formatting import get_display_name
from avdd.experiment.config.settings import SystemStudySettings
from avdd.experiment.datasets.dataset import Dataset
from avdd.experiment.evaluation.bootstrap import SpeakerBootstrap, summarize_replicates
from avdd.experiment.reporting import display
from avdd.experiment.reporting.figures import style
from avdd.experiment.studies import base
from avdd.experiment.studies.base import FoldArrays, Row, Scope, StudyInputs, Tables
from avdd.experiment.training.fit import score_fold

TITLE = "Learning curve: the effect of sample size"
DESCRIPTION = (
    "Models are trained on random subsets of the training speakers and evaluated on the whole "
    "test fold. The gain from the last doubling of a class is the best estimate for the next "
    "doubling, which will usually gain less."
)
SCOPE = Scope()
_DRAW_COUNT = 3
_MIN_CLASS_SPEAKERS = 2
_SIZE_FRACTIONS = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)
_HEALTHY_FRACTIONS = (0.1, 0.25, 0.5, 0.75, 0.9)


class _Design(NamedTuple):
    """A training subset: the fraction of the speakers that is kept or, for `ratio`, healthy."""

    experiment: str
    fraction: float

    def count_speakers(self, healthy: int, pathological: int) -> tuple[int, int]:
        """Return the speakers per class to train on, from the available counts of each class."""
        ratio_total = min(healthy, pathological) / max(_HEALTHY_FRACTIONS)
        sizes = {
            "size": (healthy * self.fraction, pathological * self.fraction),
            "ratio": (ratio_total * self.fraction, ratio_total * (1 - self.fraction)),
            "half_healthy": (healthy * self.fraction, pathological),
            "half_pathological": (healthy, pathological * self.fraction),
        }[self.experiment]
        return round(sizes[0]), round(sizes[1])


_FULL_DESIGN = _Design("size", 1)
_DESIGNS = [
    *(_Design("size", fraction) for fraction in _SIZE_FRACTIONS),
    *(_Design("ratio", fraction) for fraction in _HEALTHY_FRACTIONS),
    _Design("half_healthy", 0.5),
    _Design("half_pathological", 0.5),
]


def _select_balancings(settings: SystemStudySettings) -> tuple[str, str]:
    return "none", next((name for name in settings.balancing if name != "none"), "smote")


def compute_fold(
    dataset: Dataset, system: str, settings: SystemStudySettings, fold: int
) -> FoldArrays:
    """Train each design that has _MIN_CLASS_SPEAKERS in both classes, and score `fold`.

    Returns:
        `speaker_counts`, shape (designs, classes); and `scores`, shape (designs, draws,
        balancings, cases), which is NaN outside `fold`.
    """
    settings = settings.model_copy(update={"balancing": _select_balancings(settings)})
    test_mask = dataset.rows.fold == fold
    is_patient = dataset.rows[~test_mask].groupby("speaker", sort=False).is_pathological.any()
    class_speakers = [is_patient.index[is_patient == label].to_numpy() for label in (False, True)]
    rng = np.random.default_rng([settings.seed, fold])
    permutations = [list(map(rng.permutation, class_speakers)) for _ in range(_DRAW_COUNT)]
    speaker_counts = [design.count_speakers(*map(len, class_speakers)) for design in _DESIGNS]
    scores = np.full((len(_DESIGNS), _DRAW_COUNT, 2, len(dataset.cases)), np.nan)
    for design, counts, design_scores in zip(_DESIGNS, speaker_counts, scores, strict=True):
        if min(counts) < _MIN_CLASS_SPEAKERS:
            if design.experiment.startswith("half"):
                raise InsufficientDataError(f"fold {fold} has too few speakers to halve a class")
            continue
        draws = []
        for healthy, pathological in permutations[:1] if design == _FULL_DESIGN else permutations:
            speakers = [*healthy[: counts[0]], *pathological[: counts[1]]]
            train_mask = ~test_mask & dataset.rows.speaker.isin(speakers)
            draws.append(score_fold(dataset, train_mask, test_mask, system, settings))
        design_scores[:] = draws
    return {"speaker_counts": np.array(speaker_counts), "scores": scores}


def summarize(inputs: StudyInputs[SystemStudySettings]) -> Tables:
    """Return `learning_curve`: one row per training subset, without and with balancing."""
    rows: list[Row] = []
    for system, dataset, folds in inputs.iter_fold_results(SCOPE):
        rows += _iter_design_rows(dataset, system, inputs.settings, folds)
    return {"learning_curve": base.create_table(rows)}


def _iter_design_rows(
    dataset: Dataset, system: str, settings: SystemStudySettings, folds: Sequence[FoldArrays]
) -> Iterator[Row]:
    bootstrap = SpeakerBootstrap(dataset.cases, settings.seed)
    scores = base.merge_scores(fold["scores"] for fold in folds)
    accuracies = ((scores > 0) == dataset.cases.is_pathological.to_numpy()).mean(axis=1)
    speaker_counts = np.array([fold["speaker_counts"] for fold in folds])
    trained_indices = np.flatnonzero(
        speaker_counts.min(axis=(0, 2)) >= _MIN_CLASS_SPEAKERS
    ).tolist()
    for balancing_index, balancing in enumerate(_select_balancings(settings)):
        uars = {i: bootstrap.compute_uar(accuracies[i, balancing_index]) for i in trained_indices}
        full_uar = uars[_DESIGNS.index(_FULL_DESIGN)]
        for index, uar in uars.items():
            healthy, pathological = speaker_counts[:, index].mean(axis=0)
            yield {
                **base.get_key_columns(dataset, system=system, balancing=balancing),
                "experiment": _DESIGNS[index].experiment,
                "speakers": healthy + pathological,
                "healthy_speakers": healthy,
                "pathological_speakers": pathological,
                **summarize_replicates("uar", uar),
                **bootstrap.summarize_difference("gain_from_all", full_uar - uar),
            }


def format_findings(tables: Tables) -> Iterator[str]:
    """Yield a paragraph per experiment and system, on the last doubling with balancing."""
    format_gain = partial(display.format_estimate, column="gain_from_all")
    for rows in base.group_by_experiment(tables["learning_curve"], "system"):
        balanced = rows[rows.balancing != "none"]
        both = balanced[balanced.experiment == "size"].iloc[-2]
        healthy, pathological = balanced.iloc[-2], balanced.iloc[-1]
        yield (
            f"{display.format_subject(both)}: the last doubling changed UAR by "
            f"{format_gain(both)} points for all speakers, {format_gain(healthy)} for healthy "
            f"speakers alone, and {format_gain(pathological)} for patients alone. "
            + _format_recommendation(both, healthy, pathological)
        )


def _format_recommendation(both: pd.Series, healthy: pd.Series, pathological: pd.Series) -> str:
    """Each argument is the row in which that class, or both, is halved."""
    needs_healthy, needs_patients = (row.gain_from_all_low > 0 for row in (healthy, pathological))
    if needs_healthy != needs_patients:
        return f"Record more speakers, {'healthy ones' if needs_healthy else 'patients'} first."
    if needs_healthy or both.gain_from_all_low > 0:
        return "Record more speakers of both classes."
    return "These data show no significant gain from more speakers of the same population."


def build_display_tables(tables: Tables) -> Iterator[display.Table]:
    """Yield the table of every training subset."""
    yield display.tabulate_rows(
        "UAR by the number of training speakers, in percent (95% CI)",
        tables["learning_curve"],
        {
            "Method": display.format_method,
            "Experiment": lambda row: get_display_name(row.experiment),
            "Healthy": lambda row: f"{row.healthy_speakers:.0f}",
            "Patients": lambda row: f"{row.pathological_speakers:.0f}",
            "UAR": "uar",
        },
    )


def plot_results(tables: Tables) -> Figure:
    """Return a panel by sample size and a panel by class ratio, per experiment and system."""
    groups = base.group_by_experiment(tables["learning_curve"], "system")
    figure, panels = style.create_panels(2 * len(groups), (4.4, 2.7))
    for index, rows in enumerate(groups):
        size_axes, ratio_axes = panels[2 * index : 2 * index + 2]
        ratio_axes.sharey(size_axes)
        for axes, experiment in ((size_axes, "size"), (ratio_axes, "ratio")):
            curves = rows[rows.experiment == experiment].groupby("balancing", sort=False)
            for marker, (balancing, curve) in zip(style.MARKERS, curves, strict=False):
                healthy_percent = 100 * curve.healthy_speakers / curve.speakers
                x = curve.speakers if experiment == "size" else healthy_percent
                color = style.BALANCING_COLORS[str(balancing)]
                label = get_display_name(str(balancing))
                axes.plot(x, 100 * curve.uar, marker=marker, c=color, ms=4, label=label)
                low, high = 100 * curve.uar_low, 100 * curve.uar_high
                axes.fill_between(x, low, high, fc=color, alpha=0.18)
            style.draw_chance_line(axes)
            axes.grid()
            style.set_panel_title(axes, rows, rows.system.iloc[0])
        counts = rows.speakers[rows.experiment == "size"].unique()
        size_axes.set(xscale="log", xlabel="Training speakers", ylabel="Test UAR (%)")
        size_axes.set_xticks(counts, [f"{count:.0f}" for count in counts])
        size_axes.minorticks_off()
        total = rows.speakers[rows.experiment == "ratio"].mean()
        ratio_axes.set(xlabel=f"Healthy speakers (% of {total:.0f} in training)", xlim=(0, 100))
    style.add_legend(figure, 3, "Bands are 95% CIs.")
    return figure
