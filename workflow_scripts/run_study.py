from avdd.experiment.provenance.jobs import run_job
from avdd.experiment.studies.base import StudyInputs
from avdd.experiment.studies.runner import run_study

with run_job(snakemake.log[0]):
    params = snakemake.params
    output = snakemake.output
    inputs = StudyInputs(
        params.loader,
        params.experiments,
        params.settings,
        snakemake.threads,
        *snakemake.input.predictions,
        fold_paths=dict(params.folds),
        model_paths=dict(params.models),
    )
    run_study(params.study, inputs, output.tables, output.figures, output.section)
