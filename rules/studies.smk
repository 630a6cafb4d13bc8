# One rule per study, named after it, and the report.

COVERAGE = rerun_only(lambda _: list(get_plan().coverage.items()))
STUDY_TABLES = {
    name: [f"results/tables/{table}.csv" for table in (name, *entry.extra_tables)]
    for name, entry in STUDIES.items()
}
# The others' own jobs only summarize, and leave the remaining cores to other jobs.
THREADED_STUDIES = ["audit", "robustness", "cross_corpus", "external"]


rule run_study_fold:
    """The fits of one fold of a study."""
    input:
        unpack(lambda w: jobs.get_study_data(w.study, [get_experiment(w)])),
    output:
        results=layout.STUDY_FOLD,
    log:
        "results/logs/run_study_fold/{study}/{dataset}/{audio_type}/{gender}/fold{fold}.log",
    wildcard_constraints:
        study="|".join(STUDIES),
        fold="|".join(map(str, jobs.folds)),
    resources:
        **get_resources(
            lambda plan, w: estimates.estimate_study_fold_job(plan, w.study, get_experiment(w))
        ),
    params:
        **track(
            experiments=lambda w: [get_experiment(w)],
            settings=lambda w: jobs.get_study_settings(w.study),
            user_estimators=lambda w: jobs.hash_study_estimators(w.study),
            code=lambda w: [STUDIES[w.study], *jobs.training_code],
        ),
    run:
        from avdd.experiment.studies.runner import run_study_fold

        run_study_fold(
            wildcards.study,
            create_study_inputs(input, params, threads),
            int(wildcards.fold),
            output.results,
        )


for study, entry in STUDIES.items():
    reads_predictions = entry.reads == "predictions" or entry.reuses_predictions

    rule:
        name:
            study
        input:
            unpack(lambda _, study=study: jobs.get_study_inputs(study)),
            predictions=rules.collect_predictions.output.predictions if reads_predictions else [],
            # The study's section refers its reader to these.
            recordings=rules.list_recordings.output if study == "error_analysis" else [],
        output:
            tables=[report(path, category="Studies") for path in STUDY_TABLES[study]],
            parquet_tables=[f"results/tables/{name}.parquet" for name in entry.parquet_tables],
            figures=get_figure_outputs(study),
            section=f"results/studies/{study}.json",
        log:
            f"results/logs/{study}.log",
        threads: get_core_count() if study in THREADED_STUDIES else 1
        resources:
            **get_resources(lambda plan, _, study=study: estimates.estimate_study_job(plan, study)),
        params:
            **track(
                study=study,
                experiments=rerun_only(lambda _, study=study: jobs.get_study_experiments(study)),
                settings=jobs.get_study_settings(study),
                user_estimators=lambda _, study=study: jobs.hash_study_estimators(study),
                code=lambda _, entry=entry: [entry, *jobs.training_code],
            ),
        run:
            from avdd.experiment.studies.runner import run_study

            run_study(
                params.study,
                create_study_inputs(input, params, threads),
                [*output.tables, *output.parquet_tables],
                output.figures,
                output.section,
            )


rule write_report:
    input:
        cohort_paths=get_all_cohorts,
        folds_path=select_if_detecting(rules.summarize_folds.output.folds),
        summary_path=select_if_detecting(rules.summarize_folds.output.summary),
        methods_path="results/manuscript/methods.txt",
        section_paths=lambda _: [f"results/studies/{name}.json" for name in get_report_sections()],
        image_paths=lambda _: [f"results/figures/{name}.png" for name in get_report_figures()],
    output:
        page="results/report.html",
    log:
        "results/logs/write_report.log",
    localrule: True
    params:
        **track(
            notes=rerun_only(lambda _: get_plan().notes),
            kinds=settings.corpus_kinds,
            coverage=COVERAGE,
            config_yaml=rerun_only(lambda _: format_redacted_config(settings)),
            code=lambda _: [hash_package_file("experiment/reporting/page.html")],
        ),
    run:
        from avdd.experiment.reporting.html import write_report

        write_report(
            **input,
            notes=params.notes,
            kinds=params.kinds,
            coverage=dict(params.coverage),
            config_yaml=params.config_yaml,
            output_path=output.page,
        )
