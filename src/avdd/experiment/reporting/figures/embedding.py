"""The paper's Fig. 4."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.decomposition import KernelPCA
from sklearn.manifold import TSNE

from avdd.core.concurrency import map_in_threads
from avdd.core.formatting import get_display_name
from avdd.experiment.config.keys import ExperimentKey
from avdd.experiment.config.registry import WEIGHTS_ONLY
from avdd.experiment.config.settings import EmbeddingSettings
from avdd.experiment.datasets.dataset import Dataset
from avdd.experiment.datasets.loader import DatasetLoader
from avdd.experiment.reporting.figures import style
from avdd.experiment.training.fit import balance_rows, create_gram_trainer

# Further points would only overplot.
_MAX_POINTS = 1500
# A rarer value could identify a speaker, so those are pooled.
_MIN_CATEGORY_SPEAKERS = 5
_MAX_CATEGORY_COUNT = 7
_CLASS_STYLES = {False: ("healthy", style.BLUE, "o"), True: ("pathological", style.ORANGE, "^")}


def plot_tsne(
    loader: DatasetLoader,
    experiments: Sequence[ExperimentKey],
    settings: EmbeddingSettings,
    threads: int,
) -> Figure:
    """Return the first fold's training rows of each experiment, before and after balancing."""
    if not settings.systems:
        return style.create_placeholder(["t-SNE is skipped: no system has features"])
    system = settings.systems[0]
    balancing = next((name for name in settings.balancing if name not in WEIGHTS_ONLY), "smote")
    feature_sets = settings.get_system(system).feature_sets
    datasets = [loader.load_dataset(key, feature_sets) for key in experiments]
    embeddings = map_in_threads(
        lambda dataset: compute_embedding(dataset, system, balancing, settings),
        datasets,
        threads,
        "t-SNE",
    )
    columns = [name for name in settings.tsne.color_by if name != "label"]
    has_labels = "label" in settings.tsne.color_by
    figure, panels = style.create_panels(
        (2 * has_labels + len(columns)) * len(datasets), (4.2, 3.4)
    )
    # The panels of the labels come first, so that each pair shares a line.
    embeddings, free_axes = list(embeddings), iter(panels)
    for points in embeddings if has_labels else []:
        before, after = next(free_axes), next(free_axes)
        _draw_points(before, points[~points.is_synthetic], _get_marker_size(points))
        _draw_points(after, points[points.is_retained], _get_marker_size(points))
        before.sharex(after)
        before.sharey(after)
        style.set_panel_title(before, points, "before balancing")
        style.set_panel_title(after, points, f"after {get_display_name(balancing)}")
    style.add_legend(
        figure, 3, "t-SNE of one fold's training rows. A corpus's task has one embedding."
    )
    for dataset, points in zip(datasets, embeddings, strict=True):
        real_points = points[~points.is_synthetic]
        rows = dataset.rows.loc[real_points.row_index]
        for column, axes in zip(columns, free_axes, strict=False):
            _draw_column(axes, real_points, get_color_values(rows, column))
            style.set_panel_title(axes, points, f"by {get_display_name(column)}")
    return figure


def get_color_values(rows: pd.DataFrame, column: str) -> pd.Series:
    """Return `column` of `rows` as numbers, or as categories of which none names a speaker."""
    values = rows[column] if column in rows else pd.Series("", rows.index)
    texts = values.fillna("").astype(str)
    numbers = pd.to_numeric(texts, "coerce")
    if column == "date":
        dates = pd.to_datetime(texts.replace("", None))
        numbers = dates.dt.year + dates.dt.dayofyear / 366
    if numbers.notna().equals(texts != "") and numbers.nunique() > _MAX_CATEGORY_COUNT:
        return numbers
    counts = rows.speaker.groupby(texts).nunique().drop("", errors="ignore")
    shown = counts[counts >= _MIN_CATEGORY_SPEAKERS].nlargest(_MAX_CATEGORY_COUNT).index
    return texts.where(texts.isin(shown), "other values").where(texts != "", "not given")


def _get_marker_size(points: pd.DataFrame) -> float:
    return float(np.clip(9000 / len(points), 9, 26))


def _draw_column(axes: Axes, points: pd.DataFrame, values: pd.Series) -> None:
    size = _get_marker_size(points)
    if pd.api.types.is_numeric_dtype(values):
        colormap = colormaps["viridis"].with_extremes(bad=style.GREY)
        dots = axes.scatter(
            points.x, points.y, size, values, cmap=colormap, lw=0, plotnonfinite=True
        )
        axes.figure.colorbar(dots, ax=axes)
    else:
        groups, series_styles = points.groupby(values.to_numpy()), style.iter_series_styles()
        handles = [
            axes.scatter(group.x, group.y, size, color, marker=marker, lw=0)
            for (_, group), (color, marker) in zip(groups, series_styles, strict=False)
        ]
        labels = [style.shorten_label(str(name), 24) for name, _ in groups]
        axes.legend(
            handles, labels, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2, fontsize=8
        )
    axes.set(xticks=[], yticks=[])


def compute_embedding(
    dataset: Dataset, system: str, balancing: str, settings: EmbeddingSettings
) -> pd.DataFrame:
    """Return t-SNE coordinates of the first fold's training rows and of their synthetic rows.

    Returns:
        `x`, `y`, `is_pathological`, `is_synthetic`, `is_retained` (by balancing), `row_index`
        (in `dataset.rows`, or -1) and the keys.
    """
    rows, seed = dataset.rows[dataset.rows.fold != dataset.folds[0]], settings.seed
    if len(rows) > _MAX_POINTS:
        rows = rows.sample(_MAX_POINTS, random_state=seed)
    trainer = create_gram_trainer(dataset, rows, settings.get_system(system))
    y = rows.is_pathological.to_numpy(int)
    balanced = balance_rows(trainer, balancing, y, rows, settings)
    real_count = len(balanced.y) - balanced.added_count
    pca = KernelPCA(min(50, len(y) - 1), kernel="precomputed", random_state=seed)
    components = pca.fit_transform(trainer.gram)
    components = np.vstack([components, balanced.mixing_matrix[real_count:] @ components])
    perplexity = min(30, (len(components) - 1) / 3)
    init = "pca" if components.shape[1] > 1 else "random"
    tsne = TSNE(init=init, perplexity=perplexity, max_iter=500, angle=0.7, random_state=seed)
    points = pd.DataFrame(tsne.fit_transform(components), columns=["x", "y"])
    is_synthetic = points.index >= len(y)
    return points.assign(
        **dataset.key_columns,
        caveat=dataset.caveat,
        is_pathological=np.concatenate([y, balanced.y[real_count:]]) == 1,
        is_synthetic=is_synthetic,
        row_index=[*rows.index, *[-1] * balanced.added_count],
        is_retained=is_synthetic | points.index.isin(balanced.mixing_matrix[:real_count].indices),
    )


def _draw_points(axes: Axes, points: pd.DataFrame, marker_size: float) -> None:
    for _, rows in points.groupby(["is_synthetic", "is_pathological"]):
        is_pathological, line_width = bool(rows.is_pathological.iloc[0]), 0.0
        label, color, marker = _CLASS_STYLES[is_pathological]
        if rows.is_synthetic.iloc[0]:
            label, color = f"{label}, synthetic", style.BLACK
            marker, line_width = "+x"[is_pathological], 0.7
        axes.scatter(rows.x, rows.y, marker_size, color, marker=marker, lw=line_width, label=label)
    patient_count = points.is_pathological.sum()
    counts = f"{len(points) - patient_count} healthy, {patient_count} pathological"
    axes.set(xticks=[], yticks=[], xlabel=counts)
