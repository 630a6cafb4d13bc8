from avdd.experiment.provenance.jobs import run_job
from avdd.experiment.reporting.manuscript.tables import write_audit_tables

with run_job(snakemake.log[0]):
    inputs = snakemake.input
    write_audit_tables(inputs.audit, inputs.comparisons, inputs.summary, snakemake.output)
