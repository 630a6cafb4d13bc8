from avdd.experiment.evaluation.aggregation import collect_regression_tables
from avdd.experiment.provenance.jobs import run_job

with run_job(snakemake.log[0]):
    inputs, outputs = snakemake.input, snakemake.output
    collect_regression_tables(
        inputs.metrics, inputs.predictions, outputs.metrics, outputs.predictions
    )
