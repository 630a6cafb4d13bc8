from avdd.experiment.datasets.partitions import save_partitions
from avdd.experiment.provenance.jobs import run_job

with run_job(snakemake.log[0]):
    params = snakemake.params
    save_partitions(params.partition, snakemake.output.partition)
