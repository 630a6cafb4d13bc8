from avdd.core.io import read_csv
from avdd.experiment.provenance.jobs import run_job
from avdd.experiment.reporting.figures.performance import plot_balancing
from avdd.experiment.reporting.figures.style import save_figure

with run_job(snakemake.log[0]):
    figure = plot_balancing(read_csv(snakemake.input.folds), snakemake.params.experiments)
    save_figure(figure, snakemake.output)
