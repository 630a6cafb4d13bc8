from avdd.experiment.evaluation.aggregation import write_exclusions
from avdd.experiment.provenance.jobs import run_job

with run_job(snakemake.log[0]):
    write_exclusions(snakemake.input.cohorts, snakemake.output.excluded)
