from avdd.core.io import write_csv, write_parquet
from avdd.experiment.provenance.jobs import run_job
from avdd.experiment.training.regressors import run_regression
from avdd.models.serialization import save_model

with run_job(snakemake.log[0]):
    params = snakemake.params
    target = snakemake.wildcards.target
    dataset = params.loader.load_dataset(
        params.key, params.feature_sets, target=target, copy_count=params.copy_count
    )
    result = run_regression(dataset, snakemake.wildcards.system, target, params.settings)
    write_parquet(result.predictions, snakemake.output.predictions)
    write_csv(result.metrics, snakemake.output.metrics)
    save_model(result.model, snakemake.output.model)
