import pandas as pd

from avdd.core.io import write_parquet
from avdd.experiment.datasets.cache_eviction import evict_deleted_recordings
from avdd.experiment.datasets.pooling import check_channel_settings, inspect_dataset
from avdd.experiment.provenance.jobs import run_job

with run_job(snakemake.log[0]):
    params = snakemake.params
    listing = pd.read_parquet(snakemake.input.listing)
    inspected = inspect_dataset(listing, params.task, params.cache_directory, snakemake.threads)
    check_channel_settings(inspected, params.task.dataset)
    evict_deleted_recordings(inspected, params.task, params.cache_directory)
    write_parquet(inspected, snakemake.output.inspected)
