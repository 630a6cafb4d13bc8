from avdd.experiment.provenance.jobs import run_job
from avdd.experiment.training.regressors import build_severity_model
from avdd.models.serialization import load_model, save_model

with run_job(snakemake.log[0]):
    models = [load_model(path) for path in snakemake.input.models]
    save_model(build_severity_model(models), snakemake.output.model)
