from avdd.experiment.provenance.jobs import run_job
from avdd.experiment.reporting.figures.embedding import plot_tsne
from avdd.experiment.reporting.figures.style import save_figure

with run_job(snakemake.log[0]):
    params = snakemake.params
    figure = plot_tsne(params.loader, params.experiments, params.settings, snakemake.threads)
    save_figure(figure, snakemake.output)
