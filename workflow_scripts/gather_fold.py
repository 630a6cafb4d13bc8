from avdd.experiment.evaluation.aggregation import concatenate_csv
from avdd.experiment.provenance.jobs import run_job

with run_job(snakemake.log[0]):
    concatenate_csv(snakemake.input.metrics, snakemake.output.metrics)
