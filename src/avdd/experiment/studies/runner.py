"""Running a study and writing its outputs."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import chain, product
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from avdd.core.constants import KEY_COLUMNS
from avdd.core.errors import InsufficientDataError
from avdd.core.io import PathLike, read_csv, write_csv, write_parquet, write_text
from avdd.experiment.config.registry import STUDIES
from avdd.experiment.reporting.figures import style
from avdd.experiment.reporting.figures.panels import Panel
from avdd.experiment.studies import regression
from avdd.experiment.studies.base import (
    INSUFFICIENT_DATA,
    FoldArrays,
    FoldStudy,
    Presentation,
    Study,
    StudyInputs,
    StudyWithPanels,
    Tables,
    write_fold_arrays,
)


def run_study_fold(name: str, inputs: StudyInputs, fold: int, path: PathLike) -> None:
    """Write to `path` the study's `compute_fold` of each system, on the experiment of `inputs`."""
    study: FoldStudy = STUDIES[name].load()
    scope, settings = study.SCOPE, inputs.settings
    arrays_by_system: dict[str, FoldArrays] = {}
    for key, system in product(inputs.select_experiments(scope), inputs.select_systems(scope)):
        dataset = inputs.loader.load_dataset(
            key,
            settings.get_system(system).feature_sets,
            copy_count=settings.get_copy_count(system) if scope.includes_copies else 0,
        )
        if fold in dataset.folds:
            try:
                arrays_by_system[system] = study.compute_fold(dataset, system, settings, fold)
            except InsufficientDataError:
                arrays_by_system[system] = {INSUFFICIENT_DATA: np.array(True)}
    write_fold_arrays(arrays_by_system, path)


def run_study(
    name: str,
    inputs: StudyInputs,
    table_paths: Sequence[str],
    figure_paths: Sequence[str],
    section_path: str,
) -> None:
    """Summarize a study, and write its tables, its figure and its section of the report.

    Args:
        name: A name in `STUDIES`.
        inputs: The study's data and settings.
        table_paths: The study's own table and its `extra_tables`, each in a file of its name.
        figure_paths: One file per format.
        section_path: The JSON file that the report reads.
    """
    study: Study = STUDIES[name].load()
    tables = study.summarize(inputs)
    for path in map(Path, table_paths):
        table = tables[path.stem]
        write_table = write_parquet if path.suffix == ".parquet" else write_csv
        write_table(table if len(table) else pd.DataFrame(columns=[*KEY_COLUMNS, "caveat"]), path)
    present_study(name, study, tables, inputs.notes, figure_paths, section_path)


def write_regression_section(
    metrics_path: str, predictions_path: str, figure_paths: Sequence[str], section_path: str
) -> None:
    """Present the regression, whose two tables come from the jobs that also write its models."""
    predictions = pd.read_parquet(predictions_path)
    tables = {"regression": read_csv(metrics_path), "regression_predictions": predictions}
    notes = regression.iter_notes(tables)
    present_study(
        "regression", cast("Presentation", regression), tables, notes, figure_paths, section_path
    )


def present_study(
    name: str,
    study: Presentation,
    tables: Tables,
    notes: Iterable[str],
    figure_paths: Sequence[str],
    section_path: str,
) -> None:
    """Write the figure and the report's section of the `tables` of the study `name`."""
    has_results, notes = len(tables[name]) > 0, sorted(set(notes))
    if has_results:
        figure = study.plot_results(tables)
    else:
        figure = style.create_placeholder([study.TITLE, *notes])
    style.save_figure(figure, figure_paths)
    section = {
        "name": name,
        "title": study.TITLE,
        "description": study.DESCRIPTION,
        "has_results": has_results,
        "notes": notes,
        "findings": list(study.format_findings(tables)) if has_results else [],
        "tables": list(map(asdict, study.build_display_tables(tables))) if has_results else [],
    }
    write_text(json.dumps(section, indent=1), section_path)


def iter_study_panels(table_paths: Mapping[str, list[str]]) -> Iterator[Panel]:
    """Yield the panels of the studies in `table_paths`, from the CSV files that each wrote."""
    for name, paths in table_paths.items():
        study = STUDIES[name].load()
        if isinstance(study, StudyWithPanels):
            names = chain([name], STUDIES[name].extra_tables)
            tables = dict(zip(names, map(read_csv, paths), strict=True))
            if len(tables[name]):
                yield from study.iter_panels(tables)
