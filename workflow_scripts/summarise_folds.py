from avdd.experiment.evaluation.aggregation import write_fold_tables
from avdd.experiment.provenance.jobs import run_job

with run_job(snakemake.log[0]):
    write_fold_tables(snakemake.input.metrics, snakemake.output.folds, snakemake.output.summary)
