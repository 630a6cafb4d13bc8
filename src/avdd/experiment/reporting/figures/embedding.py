"""The paper's Fig. 4."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.decomposition import KernelPCA
from sklearn.manifold import TSNE

from avdd.core.concurrency import map_in_threads
from avdd.core.formatting import get_display_name
from avdd.experiment.config.keys import ExperimentKey
from avdd.experiment.config.registry import WEIGHTS_ONLY
from avdd.experiment.config.settings import SystemStudySettings
from avdd.experiment.datasets.dataset import Dataset
from avdd.experiment.datasets.loader import DatasetLoader
from avdd.experiment.reporting.figures import style
from avdd.experiment.training.fit import balance_rows, create_gram_trainer

# Further points would only overplot.
_MAX_POINTS = 1500
_CLASS_STYLES = {False: ("healthy", style.BLUE, "o"), True: ("pathological", style.ORANGE, "^")}


def plot_tsne(
    loader: DatasetLoader,
    experiments: Sequence[ExperimentKey],
    settings: SystemStudySettings,
    threads: int,
) -> Figure:
    """Return the first fold's training rows of each experiment, before and after balancing."""
    if not settings.systems:
        return style.create_placeholder(["t-SNE is skipped: outside predictions have no features"])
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
    figure, panels = style.create_panels(2 * len(datasets), (4.2, 3.4))
    for index, points in enumerate(embeddings):
        before, after = panels[2 * index : 2 * index + 2]
        marker_size = float(np.clip(9000 / len(points), 9, 26))
        _draw_points(before, points[~points.is_synthetic], marker_size)
        _draw_points(after, points[points.is_retained], marker_size)
        before.sharex(after)
        before.sharey(after)
        style.set_panel_title(before, points, "before balancing")
        style.set_panel_title(after, points, f"after {get_display_name(balancing)}")
    style.add_legend(
        figure, 3, "t-SNE of one fold's training rows. Each pair of panels shares one embedding."
    )
    return figure


def compute_embedding(
    dataset: Dataset, system: str, balancing: str, settings: SystemStudySettings
) -> pd.DataFrame:
    """Return t-SNE coordinates of the first fold's training rows and of their synthetic rows.

    Returns:
        `x`, `y`, `is_pathological`, `is_synthetic`, `is_retained` (by balancing), and the keys.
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
