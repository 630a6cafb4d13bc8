from avdd.experiment.corpora.download import download_published_list
from avdd.experiment.provenance.jobs import run_job

with run_job(snakemake.log[0]):
    download_published_list(snakemake.params.url, snakemake.output[0])
