import pandas as pd

from avdd.core.io import write_parquet
from avdd.experiment.datasets.cohort import add_repeat_folds, select_cohort
from avdd.experiment.provenance.jobs import run_job

with run_job(snakemake.log[0]):
    params = snakemake.params
    inspected = pd.read_parquet(snakemake.input.inspected)
    cohort = select_cohort(
        params.recordings, inspected, params.partition, params.lists_directory, params.max_excluded
    )
    write_parquet(add_repeat_folds(cohort, params.later_repeats), snakemake.output.cohort)
