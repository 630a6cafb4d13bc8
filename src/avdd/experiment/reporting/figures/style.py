"""The colors, fonts and layout that all figures share."""

import math
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib as mpl
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from avdd.core.formatting import format_title
from avdd.core.io import atomic_write
from avdd.experiment.config.registry import BALANCING_METHODS
from avdd.experiment.reporting.display import format_test_dataset

# Okabe and Ito's palette, which stays distinct under the common kinds of color blindness.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
GREY, BLACK = "#999999", "#222222"
PALETTE = [BLUE, ORANGE, GREEN, "#CC79A7", "#56B4E9", RED, "#F0E442", BLACK]
MARKERS = "os^Dv<>P"
BALANCING_COLORS = dict(zip(BALANCING_METHODS, [GREY, *PALETTE * 3], strict=False))

mpl.rcParams.update(
    {
        "figure.constrained_layout.h_pad": 0.09,
        "figure.constrained_layout.w_pad": 0.09,
        "font.size": 9,
        "axes.titlesize": 9.5,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "grid.color": "#e4e4e4",
        "legend.frameon": False,
        "pdf.fonttype": 42,
        "text.parse_math": False,  # a diagnosis may contain a dollar sign
    }
)


def iter_series_styles() -> Iterator[tuple[str, str]]:
    """Yield a color and a marker per series, without end."""
    return zip(cycle(PALETTE), cycle(MARKERS[:-1]))


def create_panels(
    count: int, size: tuple[float, float] = (4.4, 3.0), columns: int = 2
) -> tuple[Figure, list[Axes]]:
    """Return a figure and its `count` axes in `columns` columns, each of `size` in inches."""
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    figure = Figure((max(size[0] * columns, 6), size[1] * rows + 0.6), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def plot_groups(
    groups: Sequence[pd.DataFrame],
    draw_panel: Callable[[Axes, pd.DataFrame], None],
    size: tuple[float, float] = (4.4, 3.0),
    format_subtitle: Callable[[Any], str] = lambda row: "",
) -> Figure:
    """Return a figure with one titled panel per table in `groups`, above a shared legend.

    Args:
        groups: Each panel's rows, whose first gives the experiment in its title.
        draw_panel: Draws one table on its axes.
        size: Of one panel, in inches.
        format_subtitle: Returns the end of a title, from the first row.
    """
    figure, panels = create_panels(len(groups), size)
    for axes, rows in zip(panels, groups, strict=True):
        draw_panel(axes, rows)
        set_panel_title(axes, rows, format_subtitle(rows.iloc[0]))
    add_legend(figure)
    return figure


def set_panel_title(axes: Axes, rows: pd.DataFrame, *extra: str, line_length: int = 52) -> None:
    """Title `axes` with the experiment of `rows`, the names `extra` and the caveat."""
    first = rows.iloc[0]
    title = format_title(first.dataset, first.audio_type, first.gender, *extra)
    text = textwrap.fill(title + format_test_dataset(first), line_length)
    axes.set_title(f"{text}\n({first.caveat})" if first.caveat else text, loc="left")


def add_legend(figure: Figure, columns: int = 4, note: str | None = None) -> None:
    """Add one legend for all panels below them, in at most `columns`, titled `note`."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    if not entries:
        return
    columns = min(columns, int(figure.get_figwidth() / 1.7))
    title = note and textwrap.fill(note, int(figure.get_figwidth() * 15))
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns, title=title)


def draw_chance_line(axes: Axes, level: float = 50, vertical: bool = False) -> None:
    """Draw a dotted line at the chance `level`, in percent."""
    line = axes.axvline if vertical else axes.axhline
    line(level, color=GREY, linestyle=":", linewidth=1.2, label="chance")


def get_error_bars(rows: pd.DataFrame, name: str) -> list[pd.Series]:
    """Return the lower and upper error bar lengths of the column `name` of `rows`, in percent."""
    lengths = (rows[name] - rows[f"{name}_low"], rows[f"{name}_high"] - rows[name])
    return [100 * length.clip(lower=0) for length in lengths]


def shorten_label(label: str, max_length: int = 36) -> str:
    """Return `label`, with an ellipsis for its middle if it is longer than `max_length`."""
    half = max_length // 2
    return label if len(label) <= max_length else f"{label[:half]}…{label[1 - half :]}"


def create_placeholder(lines: Sequence[str]) -> Figure:
    """Return a figure that shows only the text `lines`."""
    figure = Figure((7, 0.6 + 0.4 * len(lines)))
    figure.text(0.03, 0.5, "\n".join(textwrap.fill(line, 100) for line in lines), va="center")
    return figure


def save_figure(figure: Figure, paths: Iterable[str]) -> None:
    """Write `figure` to each of `paths`, in the format of its suffix."""
    for path in paths:
        file_format = Path(path).suffix[1:]
        metadata = {"CreationDate": None} if file_format == "pdf" else None
        with atomic_write(path) as temporary_path:
            figure.savefig(temporary_path, format=file_format, dpi=170, metadata=metadata)
        figure.set_layout_engine("none")  # laid out once, for every format
