from avdd.experiment.evaluation.predictions import write_recording_tables
from avdd.experiment.provenance.jobs import run_job

with run_job(snakemake.log[0]):
    params = snakemake.params
    write_recording_tables(
        params.loader,
        params.experiments,
        snakemake.input.predictions,
        params.prevalence,
        (snakemake.output.recordings, snakemake.output.misclassified),
    )
