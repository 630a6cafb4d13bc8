from avdd.experiment.provenance.jobs import run_job
from avdd.experiment.studies.fold_jobs import SingleFoldInputs, run_study_fold

with run_job(snakemake.log[0]):
    params, wildcards = snakemake.params, snakemake.wildcards
    inputs = SingleFoldInputs(
        params.loader, [params.key], params.settings, fold=int(wildcards.fold)
    )
    run_study_fold(wildcards.study, inputs, snakemake.output.results)
