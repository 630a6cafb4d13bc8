from avdd.core.io import write_csv, write_parquet
from avdd.experiment.provenance.jobs import run_job
from avdd.experiment.training.cross_validation import evaluate_outside_split

with run_job(snakemake.log[0]):
    params, wildcards = snakemake.params, snakemake.wildcards
    dataset = params.loader.load_dataset(params.key)
    result = evaluate_outside_split(dataset, wildcards.system, params.split, params.definition)
    write_parquet(result.predictions, snakemake.output.predictions)
    write_csv(result.metrics, snakemake.output.metrics)
