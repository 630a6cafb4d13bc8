import pandas as pd

from avdd.experiment.datasets.extraction import Extraction, extract_features
from avdd.experiment.datasets.feature_store import write_features
from avdd.experiment.provenance.jobs import get_force_time, run_job

with run_job(snakemake.log[0]):
    params, force_time = snakemake.params, get_force_time(snakemake.output)
    extraction = Extraction(
        params.task,
        snakemake.wildcards.feature_set,
        params.options,
        params.cache_directory,
        augmentation=params.augmentation,
        companions=params.companions,
    )
    inspected = pd.read_parquet(snakemake.input.inspected)
    features = extract_features(extraction, inspected, snakemake.threads, discard_before=force_time)
    write_features(features, snakemake.output.features)
