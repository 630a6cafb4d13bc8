from avdd.experiment.provenance.jobs import run_job
from avdd.experiment.reporting.manuscript.methods import MethodsPaths, write_methods

with run_job(snakemake.log[0]):
    inputs, output_paths = snakemake.input, MethodsPaths(*snakemake.output)
    table_paths = inputs.summary or None, inputs.regression or None
    write_methods(snakemake.params.settings, inputs.cohorts, *table_paths, output_paths)
