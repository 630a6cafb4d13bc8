"""Participant flow diagrams."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from avdd.experiment.config.keys import SYNTHETIC_CAVEAT, Coverage, TaskKey
from avdd.experiment.reporting.figures import style
from avdd.experiment.reporting.figures.panels import Panel
from avdd.experiment.reporting.summaries import FlowStep, iter_flows

_LINE_INCHES = 0.15
# The x of the arrows, as a fraction of the width.
_ARROW_X = 0.12


def iter_flow_panels(
    cohorts: pd.DataFrame, coverage: Mapping[TaskKey, Coverage]
) -> Iterator[Panel]:
    """Yield a diagram per dataset and audio type of `cohorts`."""
    for rows, steps in iter_flows(cohorts, coverage):
        line_count = sum(len(step.lines) + len(step.removals) + 2 for step in steps)
        rows = rows.assign(caveat=SYNTHETIC_CAVEAT * bool((rows.kind == "demo").any()))
        yield Panel("flow", rows, partial(_draw_flow, steps=steps), _LINE_INCHES * line_count + 0.2)


def _draw_flow(axes: Axes, steps: Sequence[FlowStep]) -> None:
    """The unit of y is one line of text."""
    top = 0.0
    for index, (lines, removals) in enumerate(steps):
        if index:
            bottom = top + len(removals) + 1.5
            arrow = {
                "arrowstyle": "-|>",
                "color": style.BLACK,
                "shrinkA": 0,
                "shrinkB": 0,
                "lw": 0.8,
            }
            axes.annotate("", (_ARROW_X, bottom), (_ARROW_X, top), arrowprops=arrow)
            axes.text(_ARROW_X + 0.04, (top + bottom) / 2, "\n".join(removals), va="center", size=7)
            top = bottom
        bottom = top + len(lines) + 0.6
        axes.fill_between([0.005, 0.995], top, bottom, fc="#f3f5f7", ec=style.BLACK, lw=0.6)
        for offset, line in enumerate(lines):
            weight = "normal" if offset else "bold"
            axes.text(0.04, top + offset + 0.85, line, va="center", size=7.5, weight=weight)
        top = bottom
    axes.set(xlim=(0, 1), ylim=(top + 0.1, -0.1))
    axes.set_axis_off()
