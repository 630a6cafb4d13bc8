"""Single-panel vector figures at the width of a journal's column."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib as mpl
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from avdd.experiment.reporting.figures import style

# 216 pt: no wider than a two-column article's column on A4 or letter paper, so never scaled down.
COLUMN_WIDTH_INCHES = 3.0
_MAX_HEIGHT_INCHES = 7.0
_SMALL_FONT_KEYS = ("xtick.labelsize", "ytick.labelsize", "legend.fontsize", "axes.titlesize")
_STYLE: Any = {
    "font.size": 8,
    **dict.fromkeys(_SMALL_FONT_KEYS, 7),
    "figure.constrained_layout.h_pad": 0.03,
    "figure.constrained_layout.w_pad": 0.03,
    "legend.columnspacing": 1.0,
    "legend.handlelength": 1.4,
    "legend.handletextpad": 0.5,
}
_TITLE_LINE_CHARACTERS = 38
_LEGEND_LINE_CHARACTERS = 54
_LEGEND_HANDLE_CHARACTERS = 6


class Panel(NamedTuple):
    """One figure, not yet drawn.

    Attributes:
        name: The start of its file name.
        rows: The rows that it shows; the first gives the experiment and the caveat.
        draw: Draws on the axes, without a title or a legend.
        height: In inches.
        system: The system that it shows, if there is a panel for each.
    """

    name: str
    rows: pd.DataFrame
    draw: Callable[[Axes], None]
    height: float = 2.6
    system: str = ""


def group_first_balancings(rows: pd.DataFrame) -> list[pd.DataFrame]:
    """Return each system's `rows` under its first balancing."""
    if rows.empty:
        return []
    by_system = (group for _, group in rows.groupby("system", sort=False))
    return [group[group.balancing == group.balancing.iloc[0]] for group in by_system]


def combine_panels(
    panels: Sequence[Panel], size: tuple[float, float], note: str | None = None, columns: int = 2
) -> Figure:
    """Return `panels` with titles in one figure, each of `size`, above a legend titled `note`."""
    figure, all_axes = style.create_panels(len(panels), size, columns)
    for axes, panel in zip(all_axes, panels, strict=True):
        panel.draw(axes)
        system = panel.system and f"{panel.system} system"
        style.set_panel_title(axes, panel.rows, system, line_length=_TITLE_LINE_CHARACTERS)
    style.add_legend(figure, note=note)
    return figure


def write_panels(panels: Iterable[Panel], output_directory: Path) -> None:
    """Write each of `panels` to `{name}_{dataset}_{audio_type}.pdf` in `output_directory`."""
    output_directory.mkdir(parents=True, exist_ok=True)
    with mpl.rc_context(_STYLE):
        for panel in panels:
            first = panel.rows.iloc[0]
            path = output_directory / f"{panel.name}_{first.dataset}_{first.audio_type}.pdf"
            style.save_figure(_create_figure(panel), [str(path)])


def _create_figure(panel: Panel) -> Figure:
    figure = Figure(
        (COLUMN_WIDTH_INCHES, min(panel.height, _MAX_HEIGHT_INCHES)), layout="constrained"
    )
    axes = figure.add_subplot()
    panel.draw(axes)
    # The manuscript's caption names the experiment; a caveat must stay on the figure.
    if caveat := panel.rows.caveat.iloc[0]:
        figure.suptitle(f"({caveat})", fontsize=7)
    handles, labels = axes.get_legend_handles_labels()
    if labels:
        widths = [len(label) + _LEGEND_HANDLE_CHARACTERS for label in labels]
        column_count = max(_LEGEND_LINE_CHARACTERS // max(widths), 1)
        if sum(widths) <= _LEGEND_LINE_CHARACTERS:
            column_count = len(labels)
        figure.legend(handles, labels, loc="outside lower center", ncols=column_count)
    return figure
