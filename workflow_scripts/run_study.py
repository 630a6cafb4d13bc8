from avdd.experiment.provenance.jobs import run_job
from avdd.experiment.studies.base import StudyInputs
from avdd.experiment.studies.fold_jobs import StoredFoldInputs
from avdd.experiment.studies.runner import run_study

with run_job(snakemake.log[0]):
    params = snakemake.params
    output = snakemake.output
    arguments = (
        params.loader,
        params.experiments,
        params.settings,
        snakemake.threads,
        *snakemake.input.predictions,
    )
    if params.folds:
        inputs = StoredFoldInputs(*arguments, fold_paths=dict(params.folds))
    else:
        inputs = StudyInputs(*arguments)
    run_study(params.study, inputs, output.tables, output.figures, output.section)
