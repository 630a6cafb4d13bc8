from avdd.experiment.provenance.jobs import run_job
from avdd.experiment.reporting.paper_tables import write_paper_tables

with run_job(snakemake.log[0]):
    params = snakemake.params
    output_paths = dict(zip(params.output_keys, snakemake.output, strict=True))
    write_paper_tables(snakemake.input.folds, snakemake.input.summary, params.kinds, output_paths)
