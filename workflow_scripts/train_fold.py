from avdd.core.io import write_csv, write_parquet
from avdd.experiment.provenance.jobs import run_job
from avdd.experiment.training.cross_validation import train_split
from avdd.models.serialization import save_model

with run_job(snakemake.log[0]):
    params = snakemake.params
    system = snakemake.wildcards.system
    dataset = params.loader.load_training_dataset(params.key, system, params.settings)
    result = train_split(dataset, system, params.split, params.settings)
    for model, path in zip(result.models.values(), snakemake.output.models, strict=True):
        save_model(model, path)
    write_parquet(result.predictions, snakemake.output.predictions)
    write_csv(result.metrics, snakemake.output.metrics)
