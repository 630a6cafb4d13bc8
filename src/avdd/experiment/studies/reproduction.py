"""This run's `paper` system beside Table 3 of Ribas et al. The module implements `Study`."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from avdd.core.formatting import format_percent, format_title, get_display_name
from avdd.experiment.config.keys import SHARED_SPEAKERS_CAVEAT
from avdd.experiment.config.settings import ReproductionSettings
from avdd.experiment.evaluation.bootstrap import SpeakerBootstrap
from avdd.experiment.evaluation.comparisons import CaseEvaluator, summarize_metrics
from avdd.experiment.evaluation.metrics import PAPER_METRICS
from avdd.experiment.evaluation.predictions import read_method_scores
from avdd.experiment.evaluation.published_results import (
    CITATION,
    PUBLISHED_METRICS,
    PUBLISHED_RECORDING_COUNTS,
)
from avdd.experiment.reporting import display
from avdd.experiment.reporting.figures import style
from avdd.experiment.reporting.figures.panels import Panel
from avdd.experiment.studies import base
from avdd.experiment.studies.base import Row, StudyInputs, Tables

TITLE = f"Reproduction: this run beside {CITATION}"
DESCRIPTION = (
    "The paper's system without balancing, beside the paper's Table 3. The CI is this run's; the "
    "paper gives none. Where only a part of a corpus was present, the models were trained and "
    "tested on that part, so the figures are not expected to be equal."
)
# Each metric's name in PAPER_METRICS.
_METRICS = {"uar": "uar", "sensitivity": "recall_pathological", "specificity": "recall_healthy"}


def summarize(inputs: StudyInputs[ReproductionSettings]) -> Tables:
    """Return `reproduction`: one row per experiment of the paper's Table 3."""
    settings, rows = inputs.settings, []
    for key in inputs.experiments:
        task = (settings.corpus_kinds[key.dataset], key.audio_type)
        if (values := PUBLISHED_METRICS["test"].get((*task, key.gender))) is None:
            continue
        dataset = inputs.loader.load_dataset(key)
        scores = read_method_scores(inputs.predictions_path, dataset).get(("paper", "none"))
        if scores is None:
            continue
        bootstrap = SpeakerBootstrap(
            dataset.cases, settings.seed, settings.bootstrap, dataset.repeat_folds
        )
        replicates = CaseEvaluator(dataset.cases, bootstrap).resample(scores)
        published = dict(zip(PAPER_METRICS, np.divide(values, 100).round(4), strict=True))
        row: Row = base.get_key_columns(dataset, system="paper", balancing="none")
        row |= summarize_metrics({name: replicates[name] for name in _METRICS})
        row |= {f"{name}_published": published[column] for name, column in _METRICS.items()}
        row["uar_difference"] = replicates["uar"][0] - published["uar"]
        rows.append(
            row
            | {"n": len(dataset.cases), "n_published": PUBLISHED_RECORDING_COUNTS[task][key.gender]}
        )
    if not rows:
        inputs.notes.append("it needs the `paper` system and the balancing `none`, on SVD or AVFAD")
    return {"reproduction": base.create_table(rows)}


def format_findings(tables: Tables) -> Iterator[str]:
    """Yield a sentence per corpus."""
    for name, rows in tables["reproduction"].groupby("dataset", sort=False):
        is_covered = rows.uar_published.between(rows.uar_low, rows.uar_high)
        shares = (rows.n / rows.n_published).agg(["min", "max"])
        present = " to ".join(dict.fromkeys(format_percent(share, 0) for share in shares))
        yield (
            f"{get_display_name(str(name))}: the published UAR lies within this run's 95% CI in "
            f"{is_covered.sum()} of {len(rows)} experiments, with {present}% of the paper's "
            "recordings present."
        )


def build_display_tables(tables: Tables) -> Iterator[display.Table]:
    """Yield the one table."""

    def format_pair(row: Any, name: str) -> str:
        return " / ".join(format_percent(getattr(row, n)) for n in (name, f"{name}_published"))

    yield display.tabulate_rows(
        "This run beside the paper's Table 3, in percent",
        tables["reproduction"],
        {
            "Present": lambda row: (
                f"{row.n:,} of {row.n_published:,} ({row.n / row.n_published:.0%})"
            ),
            "UAR, this run (95% CI)": "uar",
            "UAR, published": "uar_published",
            "Difference": lambda row: f"{100 * row.uar_difference:+z.1f}",
            "Sensitivity, this run / published": partial(format_pair, name="sensitivity"),
            "Specificity, this run / published": partial(format_pair, name="specificity"),
        },
    )


def iter_panels(tables: Tables) -> Iterator[Panel]:
    """Yield a panel per corpus and audio type."""
    for _, rows in tables["reproduction"].groupby(["dataset", "audio_type"], sort=False):
        yield Panel("reproduction", rows, partial(_draw_uars, rows=rows), 1.1 + 0.3 * len(rows))


def plot_results(tables: Tables) -> Figure:
    """Return one panel with both UARs of every experiment."""
    rows = tables["reproduction"]
    figure, [axes] = style.create_panels(1, (7, 0.5 + 0.36 * len(rows)))
    _draw_uars(axes, rows)
    style.add_legend(figure)
    return figure


def _draw_uars(axes: Axes, rows: pd.DataFrame) -> None:
    positions, errors = np.arange(len(rows)), style.get_error_bars(rows, "uar")
    axes.errorbar(
        100 * rows.uar,
        positions,
        xerr=errors,
        fmt="o",
        c=style.BLUE,
        lw=1,
        ms=4,
        label="this run (95% CI)",
    )
    axes.plot(
        100 * rows.uar_published, positions, "D", c=style.ORANGE, ms=4, zorder=3, label=CITATION
    )
    labels = [
        f"{format_title(row.dataset, row.audio_type, row.gender)}\n"
        f"{row.n / row.n_published:.0%} present"
        + ", speakers shared"
        * (row.caveat == SHARED_SPEAKERS_CAVEAT)
        for row in display.iter_rows(rows)
    ]
    axes.set_yticks(positions, labels)
    axes.set(xlabel="Test UAR (%)", ylim=(len(rows) - 0.5, -0.5))
    axes.set_xlim(min(50, axes.get_xlim()[0]), 100)
    axes.grid(axis="x")
