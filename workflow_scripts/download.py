from avdd.experiment.corpora.download import download_corpus
from avdd.experiment.provenance.jobs import run_job

with run_job(snakemake.log[0]):
    for name, corpus in snakemake.params.corpora.items():
        download_corpus(name, corpus)
