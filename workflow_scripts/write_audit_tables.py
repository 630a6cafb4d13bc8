from avdd.experiment.provenance.jobs import run_job
from avdd.experiment.reporting.manuscript.tables import write_latex_tables

with run_job(snakemake.log[0]):
    write_latex_tables(snakemake.input, snakemake.output)
