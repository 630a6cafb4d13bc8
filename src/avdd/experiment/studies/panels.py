"""Collecting the single-panel figures of a run."""

from collections.abc import Iterator, Mapping
from itertools import chain

from avdd.core.io import read_csv
from avdd.experiment.config.registry import STUDIES
from avdd.experiment.reporting.figures.panels import Panel
from avdd.experiment.studies.base import StudyWithPanels


def iter_study_panels(table_paths: Mapping[str, list[str]]) -> Iterator[Panel]:
    """Yield the panels of the studies in `table_paths`, from the CSV files that each wrote."""
    for name, paths in table_paths.items():
        study = STUDIES[name].load()
        if isinstance(study, StudyWithPanels):
            names = chain([name], STUDIES[name].extra_tables)
            tables = dict(zip(names, map(read_csv, paths), strict=True))
            if len(tables[name]):
                yield from study.iter_panels(tables)
