from avdd.experiment.corpora.readers.demo import write_demo_audio
from avdd.experiment.provenance.jobs import run_job

with run_job(snakemake.log[0]):
    write_demo_audio(snakemake.params.corpus, snakemake.output.audio)
