"""Running a study and writing its outputs."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import chain

import pandas as pd

from avdd.core.constants import KEY_COLUMNS
from avdd.core.io import read_csv, write_csv, write_text
from avdd.experiment.config.registry import STUDIES
from avdd.experiment.reporting.figures import style
from avdd.experiment.reporting.figures.panels import Panel
from avdd.experiment.studies.base import Study, StudyInputs, StudyWithPanels


def run_study(
    name: str,
    inputs: StudyInputs,
    table_paths: Sequence[str],
    figure_paths: Sequence[str],
    section_path: str,
) -> None:
    """Run a study, and write its tables, its figure and its section of the report.

    Args:
        name: A name in `STUDIES`.
        inputs: The study's data and settings.
        table_paths: The CSV file of the study's own table, then those of its `extra_tables`.
        figure_paths: One file per format.
        section_path: The JSON file that the report reads.
    """
    study: Study = STUDIES[name].load()
    tables = study.compute_tables(inputs)
    has_results = len(tables[name]) > 0
    for table_name, path in zip((name, *STUDIES[name].extra_tables), table_paths, strict=True):
        table = tables[table_name]
        write_csv(table if len(table) else pd.DataFrame(columns=[*KEY_COLUMNS, "caveat"]), path)
    notes = sorted(set(inputs.notes))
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
