from avdd.experiment.planning.layout import create_loader
from avdd.experiment.provenance.jobs import run_job
from avdd.experiment.reporting.figures.embedding import plot_tsne
from avdd.experiment.reporting.figures.style import save_figure

with run_job(snakemake.log[0]):
    params, loader = snakemake.params, create_loader(snakemake.input)
    figure = plot_tsne(loader, params.experiments, params.settings, snakemake.threads)
    save_figure(figure, snakemake.output)
