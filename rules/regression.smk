# The regression of `targets`, and the shipped models.

from avdd.experiment.planning.job_inputs import SEVERITY_SYSTEM


rule train_regression:
    """Speaker folds, leave-site-out, the baselines and the final model of one target."""
    input:
        unpack(get_training_data),
    output:
        model=get_model_pattern("{target}", "final"),
        predictions="results/scores/{dataset}/{audio_type}/{gender}/{system}/{target}/test.parquet",
        metrics="results/scores/{dataset}/{audio_type}/{gender}/{system}/{target}/test.csv",
    log:
        "results/logs/train_regression/{dataset}/{audio_type}/{gender}/{system}/{target}.log",
    wildcard_constraints:
        target=match_any(settings.targets),
    resources:
        **get_resources(lambda plan, w: estimates.estimate_regression_job(plan, get_experiment(w))),
    params:
        **track(
            key=lambda w: jobs.get_regression_key(get_experiment(w), w.target),
            features=lambda w: jobs.get_feature_selection(w.system),
            settings=lambda w: jobs.get_regression_settings(w.system),
        ),
    run:
        from avdd.experiment.training.jobs import write_regression

        write_regression(
            create_loader(input),
            params.key,
            wildcards.system,
            params.features,
            params.settings,
            **output,
        )


rule collect_regression:
    input:
        metrics=lambda _: jobs.expand_regressions(rules.train_regression.output.metrics),
        predictions=lambda _: jobs.expand_regressions(rules.train_regression.output.predictions),
    output:
        metrics=report("results/tables/regression.csv", category="Tables"),
        predictions="results/tables/regression_predictions.parquet",
    log:
        "results/logs/collect_regression.log",
    localrule: True
    params:
        **track(),
    run:
        from avdd.experiment.evaluation.aggregation import collect_regression_tables

        collect_regression_tables(
            input.metrics, input.predictions, output.metrics, output.predictions
        )


rule regression:
    """The tables, figure and final models of `targets`, and no detector."""
    input:
        metrics=rules.collect_regression.output.metrics,
        predictions=rules.collect_regression.output.predictions,
        models=lambda _: jobs.expand_regressions(rules.train_regression.output.model),
    output:
        figures=get_figure_outputs("regression"),
        section="results/studies/regression.json",
    log:
        "results/logs/regression.log",
    localrule: True
    params:
        **track(),
    run:
        from avdd.experiment.studies.runner import write_regression_section

        write_regression_section(
            input.metrics, input.predictions, output.figures, output.section
        )


rule pretrained:
    """Rebuild the pretrained models; it needs the settings of docs/severity.yaml."""
    input:
        unpack(lambda _: jobs.get_severity_data()),
        models=lambda _: jobs.get_severity_models(),
        metrics=rules.collect_regression.output.metrics,
    output:
        severity="results/pretrained/severity.model",
        screening="results/pretrained/screening.model",
        screening_predictions="results/pretrained/screening.csv",
    log:
        "results/logs/pretrained.log",
    localrule: True
    params:
        **track(settings=lambda _: jobs.get_regression_settings(SEVERITY_SYSTEM)),
    run:
        from avdd.experiment.training.jobs import write_pretrained_models

        write_pretrained_models(input.models, create_loader(input), params.settings, **output)


REGRESSION_FIGURES = list(rules.regression.output.figures) if settings.targets else []
