from avdd.experiment.planning.layout import create_loader
from avdd.experiment.provenance.jobs import run_job
from avdd.experiment.training.jobs import write_fold

with run_job(snakemake.log[0]):
    params, system = snakemake.params, snakemake.wildcards.system
    loader = create_loader(snakemake.input)
    write_fold(loader, params.key, system, params.split, params.settings, **snakemake.output)
