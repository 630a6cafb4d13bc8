from pathlib import Path

import pandas as pd

from avdd.experiment.datasets.feature_store import write_features
from avdd.experiment.datasets.user_tables import import_feature_table
from avdd.experiment.provenance.jobs import run_job

with run_job(snakemake.log[0]):
    wildcards = snakemake.wildcards
    inspected = pd.read_parquet(snakemake.input.inspected)
    recordings = inspected.recording[inspected.reason == ""].tolist()
    features = import_feature_table(
        Path(snakemake.input.table),
        wildcards.feature_set,
        wildcards.dataset,
        recordings,
        snakemake.params.origins,
    )
    write_features(features, snakemake.output.features)
