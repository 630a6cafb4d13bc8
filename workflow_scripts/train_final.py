import pandas as pd

from avdd.experiment.provenance.jobs import run_job
from avdd.experiment.training.detectors import train_final_models
from avdd.models.serialization import save_model

with run_job(snakemake.log[0]):
    params = snakemake.params
    system = snakemake.wildcards.system
    dataset = params.loader.load_training_dataset(params.key, system, params.settings)
    predictions = pd.concat(map(pd.read_parquet, snakemake.input.predictions))
    models = train_final_models(dataset, system, predictions, params.settings)
    for model, path in zip(models.values(), snakemake.output.models, strict=True):
        save_model(model, path)
