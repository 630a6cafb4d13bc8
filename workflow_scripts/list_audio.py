from avdd.core.io import write_parquet
from avdd.experiment.provenance.jobs import run_job

with run_job(snakemake.log[0]):
    write_parquet(snakemake.params.listing, snakemake.output.listing)
