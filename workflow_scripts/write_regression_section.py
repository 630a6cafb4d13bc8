from avdd.experiment.provenance.jobs import run_job
from avdd.experiment.studies.regression import write_regression_section

with run_job(snakemake.log[0]):
    inputs, outputs = snakemake.input, snakemake.output
    write_regression_section(inputs.metrics, inputs.predictions, outputs.figures, outputs.section)
