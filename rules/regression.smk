# The regression of `targets`, and the shipped severity model.

from avdd.experiment.planning.regression_jobs import RegressionJobs

regressions = RegressionJobs(settings, get_plan)
REGRESSION_SETTINGS = settings.select(stage_settings.RegressionSettings)


rule train_regression:
    """Speaker folds, leave-site-out, the baselines and the final model of one target."""
    input:
        data=lambda w: get_training_loader(w).paths,
    output:
        model=f"{MODEL_DIRECTORY}/{{target}}/final.model",
        predictions="results/scores/{dataset}/{audio_type}/{gender}/{system}/{target}/test.parquet",
        metrics="results/scores/{dataset}/{audio_type}/{gender}/{system}/{target}/test.csv",
    log:
        "results/logs/train_regression/{dataset}/{audio_type}/{gender}/{system}/{target}.log",
    wildcard_constraints:
        target=match_any(settings.targets),
    conda:
        ENVIRONMENT
    resources:
        **get_resources(lambda plan, w: estimates.estimate_regression_job(plan, get_experiment(w))),
    params:
        **get_params(
            "train_regression",
            key=lambda w: regressions.get_key(get_experiment(w), w.target),
            loader=get_training_loader,
            feature_sets=lambda w: settings.get_system(w.system).feature_sets,
            copy_count=lambda w: settings.get_copy_count(w.system),
            settings=REGRESSION_SETTINGS,
        ),
    script:
        "../workflow_scripts/train_regression.py"


rule collect_regression:
    input:
        metrics=lambda _: regressions.expand(rules.train_regression.output.metrics),
        predictions=lambda _: regressions.expand(rules.train_regression.output.predictions),
        models=lambda _: regressions.expand(rules.train_regression.output.model),
    output:
        metrics=report("results/tables/regression.csv", category="Tables"),
        predictions="results/tables/regression_predictions.parquet",
    log:
        "results/logs/collect_regression.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **get_params(
            "collect_regression",
            depends_on=lambda _: regressions.expand(rules.train_regression.output.metrics),
        ),
    script:
        "../workflow_scripts/collect_regression.py"


rule regression:
    """The tables, figure and final models of `targets`, and no detector."""
    input:
        metrics=rules.collect_regression.output.metrics,
        predictions=rules.collect_regression.output.predictions,
    output:
        figures=get_figure_outputs("regression"),
        section="results/studies/regression.json",
    log:
        "results/logs/regression.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **get_params("write_regression_section"),
    script:
        "../workflow_scripts/write_regression_section.py"


rule pretrained:
    """Rebuild pretrained:severity; it needs the settings of docs/severity.yaml."""
    input:
        models=lambda _: regressions.expand_severity(rules.train_regression.output.model),
        metrics=rules.collect_regression.output.metrics,
    output:
        model="results/pretrained/severity.model",
    log:
        "results/logs/pretrained.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **get_params("build_pretrained"),
    script:
        "../workflow_scripts/build_pretrained.py"


REGRESSION_TABLES = (
    [*rules.collect_regression.output, *rules.list_exclusions.output] if settings.targets else []
)
REGRESSION_FIGURES = list(rules.regression.output.figures) if settings.targets else []
