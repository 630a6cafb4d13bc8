from avdd.experiment.provenance.jobs import run_job
from avdd.experiment.reporting.html import write_report

with run_job(snakemake.log[0]):
    params = snakemake.params
    inputs = snakemake.input
    images = dict(zip(params.figure_names, inputs.images, strict=True))
    write_report(
        inputs.cohorts,
        inputs.folds or None,
        inputs.summary or None,
        inputs.methods,
        inputs.sections,
        images,
        params.notes,
        params.kinds,
        params.config_yaml,
        snakemake.output.page,
    )
