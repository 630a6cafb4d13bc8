import pandas as pd

from avdd.core.io import write_parquet
from avdd.experiment.datasets.feature_cache import record_inspected_files
from avdd.experiment.datasets.inspection import check_channel_settings, inspect_dataset
from avdd.experiment.provenance.jobs import get_force_time, run_job

with run_job(snakemake.log[0]):
    params, force_time = snakemake.params, get_force_time(snakemake.output)
    listing = pd.read_parquet(snakemake.input.listing)
    inspected = inspect_dataset(
        listing, params.task, params.cache_directory, snakemake.threads, force_time
    )
    check_channel_settings(inspected, params.task.dataset)
    record_inspected_files(inspected, params.task, params.cache_directory)
    write_parquet(inspected, snakemake.output.inspected)
