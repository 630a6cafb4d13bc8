import pandas as pd

from avdd.core.io import write_parquet
from avdd.experiment.datasets.feature_cache import evict_deleted_recordings, record_inspected_files
from avdd.experiment.datasets.inspection import check_channel_settings, inspect_dataset
from avdd.experiment.provenance.jobs import run_job

with run_job(snakemake.log[0]):
    params = snakemake.params
    listing = pd.read_parquet(snakemake.input.listing)
    inspected = inspect_dataset(listing, params.task, params.cache_directory, snakemake.threads)
    check_channel_settings(inspected, params.task.dataset)
    record_inspected_files(inspected, params.task, params.cache_directory)
    evict_deleted_recordings(params.cache_directory)
    write_parquet(inspected, snakemake.output.inspected)
