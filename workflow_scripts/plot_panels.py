from pathlib import Path

import pandas as pd

from avdd.core.io import read_csv
from avdd.experiment.provenance.jobs import run_job
from avdd.experiment.reporting.figures.flow import iter_flow_panels
from avdd.experiment.reporting.figures.panels import write_panels
from avdd.experiment.reporting.figures.performance import iter_balancing_panels, iter_roc_panels
from avdd.experiment.studies.runner import iter_study_panels

with run_job(snakemake.log[0]):
    params = snakemake.params
    cohorts = pd.concat(map(pd.read_parquet, snakemake.input.cohorts))
    panels = [
        *iter_flow_panels(cohorts, dict(params.coverage)),
        *iter_balancing_panels(read_csv(snakemake.input.folds), params.experiments),
        *iter_roc_panels(snakemake.input.predictions, params.experiments),
        *iter_study_panels({name: snakemake.input[name] for name in params.studies}),
    ]
    write_panels(panels, Path(snakemake.output.figures))
