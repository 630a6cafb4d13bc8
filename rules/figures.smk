# The paper's figures.

TSNE_SYSTEMS = settings.trained_systems[:1]
TSNE_FEATURE_SETS = [
    name for system in TSNE_SYSTEMS for name in settings.get_system(system).feature_sets
]


rule plot_balancing:
    """Fig. 5: each metric under each balancing."""
    input:
        folds=rules.summarize_folds.output.folds,
    output:
        get_figure_outputs("balancing"),
    log:
        "results/logs/plot_balancing.log",
    localrule: True
    params:
        **track(experiments=rerun_only(lambda _: get_plan().main_experiments)),
    run:
        from avdd.core.io import read_csv
        from avdd.experiment.reporting.figures.performance import plot_balancing
        from avdd.experiment.reporting.figures.style import save_figure

        save_figure(plot_balancing(read_csv(input.folds), params.experiments), output)


rule plot_tsne:
    """Fig. 4: the training rows before and after balancing."""
    input:
        unpack(lambda _: jobs.get_features(get_plan().single_type_experiments, TSNE_FEATURE_SETS)),
    output:
        get_figure_outputs("tsne"),
    log:
        "results/logs/plot_tsne.log",
    # Its process then runs beside the folds, which share one interpreter lock.
    priority: 1
    conda:
        ENVIRONMENT
    resources:
        **get_resources(lambda plan, _: estimates.estimate_tsne_job(plan)),
    params:
        **track(
            experiments=rerun_only(lambda _: get_plan().single_type_experiments),
            settings=jobs.select_settings(stage_settings.EmbeddingSettings, TSNE_SYSTEMS),
            code=lambda _: jobs.training_code,
        ),
    script:
        "../workflow_scripts/plot_tsne.py"


FIGURES = [*rules.plot_balancing.output, *rules.plot_tsne.output]
