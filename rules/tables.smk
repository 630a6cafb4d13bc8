# The tidy tables, and the paper's.

PAPER_TABLES = {
    (f"table{number}", suffix): f"results/tables/table{number}.{suffix}"
    for number in (1, 3, 4, 5)
    for suffix in ("csv", "md", "tex")
}


rule summarize_folds:
    input:
        metrics=lambda _: jobs.expand_folds(rules.gather_fold.output.metrics),
    output:
        folds="results/tables/folds.csv",
        summary="results/tables/summary.csv",
    log:
        "results/logs/summarize_folds.log",
    localrule: True
    params:
        **track(),
    run:
        from avdd.experiment.evaluation.aggregation import write_fold_tables

        write_fold_tables(input.metrics, output.folds, output.summary)


rule collect_predictions:
    input:
        predictions=lambda _: jobs.expand_folds(rules.train_fold.output.predictions),
    output:
        predictions="results/tables/predictions.parquet",
    log:
        "results/logs/collect_predictions.log",
    localrule: True
    params:
        **track(),
    run:
        from avdd.experiment.evaluation.aggregation import write_predictions

        write_predictions(input.predictions, output.predictions)


rule list_exclusions:
    input:
        cohorts=get_all_cohorts,
    output:
        excluded="results/tables/excluded.csv",
    log:
        "results/logs/list_exclusions.log",
    localrule: True
    params:
        **track(),
    run:
        from avdd.experiment.evaluation.aggregation import write_exclusions

        write_exclusions(input.cohorts, output.excluded)


rule list_recordings:
    """Every test prediction with its metadata, and the recordings that all models get wrong."""
    input:
        unpack(lambda _: jobs.get_cohorts(get_plan().experiments)),
        predictions=rules.collect_predictions.output.predictions,
    output:
        recordings="results/tables/recordings.csv",
        misclassified="results/tables/misclassified.csv",
    log:
        "results/logs/list_recordings.log",
    localrule: True
    params:
        **track(
            experiments=rerun_only(lambda _: get_plan().experiments),
            prevalence=settings.prevalence,
        ),
    run:
        from avdd.experiment.evaluation.predictions import write_recording_tables

        write_recording_tables(
            create_loader(input),
            params.experiments,
            input.predictions,
            params.prevalence,
            (output.recordings, output.misclassified),
        )


rule write_paper_tables:
    """Tables 1, 3, 4 and 5."""
    input:
        folds=rules.summarize_folds.output.folds,
        summary=rules.summarize_folds.output.summary,
    output:
        [report(path, category="Tables") for path in PAPER_TABLES.values()],
    log:
        "results/logs/write_paper_tables.log",
    localrule: True
    params:
        **track(kinds=settings.corpus_kinds),
    run:
        from avdd.experiment.reporting.paper_tables import write_paper_tables

        write_paper_tables(
            input.folds, input.summary, params.kinds, dict(zip(PAPER_TABLES, output))
        )


TABLES = [
    *rules.summarize_folds.output,
    *rules.collect_predictions.output,
    *rules.list_exclusions.output,
    *rules.write_paper_tables.output,
]
