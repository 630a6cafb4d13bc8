from avdd.experiment.provenance.jobs import run_job
from avdd.experiment.studies.base import StudyInputs
from avdd.experiment.studies.runner import run_study_fold

with run_job(snakemake.log[0]):
    params, wildcards = snakemake.params, snakemake.wildcards
    inputs = StudyInputs(params.loader, [params.key], params.settings)
    run_study_fold(wildcards.study, inputs, int(wildcards.fold), snakemake.output.results)
