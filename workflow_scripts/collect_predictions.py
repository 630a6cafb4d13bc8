from avdd.experiment.evaluation.aggregation import write_predictions
from avdd.experiment.provenance.jobs import run_job

with run_job(snakemake.log[0]):
    write_predictions(snakemake.input.predictions, snakemake.output.predictions)
