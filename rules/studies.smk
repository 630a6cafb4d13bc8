# One rule per study, named after it, and the report.

STUDY_TABLES = {
    name: [f"results/tables/{table}.csv" for table in (name, *entry.extra_tables)]
    for name, entry in STUDIES.items()
}


rule run_study_fold:
    """The fits of one fold of a study."""
    input:
        data=lambda w: jobs.create_study_loader(w.study, get_experiment(w)).paths,
    output:
        results="results/studies/{study}/{dataset}/{audio_type}/{gender}/fold{fold}.npz",
    log:
        "results/logs/run_study_fold/{study}/{dataset}/{audio_type}/{gender}/fold{fold}.log",
    wildcard_constraints:
        study="|".join(STUDIES),
    conda:
        ENVIRONMENT
    resources:
        **get_resources(
            lambda plan, w: estimates.estimate_study_fold_job(plan, w.study, get_experiment(w))
        ),
    params:
        **get_params(
            "run_study_fold",
            key=get_experiment,
            loader=lambda w: jobs.create_study_loader(w.study, get_experiment(w)),
            settings=lambda w: jobs.get_study_settings(w.study),
            depends_on=lambda w: jobs.get_study_dependencies(w.study),
        ),
    script:
        "../workflow_scripts/run_study_fold.py"


for study, entry in STUDIES.items():
    reads_predictions = entry.reads == "predictions" or entry.reuses_predictions

    rule:
        name:
            study
        input:
            data=lambda _, study=study: jobs.create_study_loader(study).paths,
            predictions=rules.collect_predictions.output if reads_predictions else [],
            folds=lambda _, study=study: list(jobs.get_study_fold_paths(study).values()),
            models=lambda _, study=study: list(jobs.get_study_model_paths(study).values()),
            # The study's section refers its reader to these.
            recordings=rules.list_recordings.output if study == "error_analysis" else [],
        output:
            tables=[report(path, category="Studies") for path in STUDY_TABLES[study]],
            figures=get_figure_outputs(study),
            section=f"results/studies/{study}.json",
        log:
            f"results/logs/{study}.log",
        conda:
            ENVIRONMENT
        threads: get_core_count()
        resources:
            **get_resources(lambda plan, _, study=study: estimates.estimate_study_job(plan, study)),
        params:
            **get_params(
                "run_study",
                study=study,
                loader=lambda _, study=study: jobs.create_study_loader(study),
                experiments=lambda _, study=study: jobs.get_study_experiments(study),
                folds=lambda _, study=study: list(jobs.get_study_fold_paths(study).items()),
                models=lambda _, study=study: list(jobs.get_study_model_paths(study).items()),
                settings=jobs.get_study_settings(study),
                depends_on=lambda _, study=study: jobs.get_study_dependencies(study),
            ),
        script:
            "../workflow_scripts/run_study.py"


rule write_report:
    input:
        cohorts=lambda _: jobs.create_loader(get_plan().all_experiments).paths,
        folds=select_if_detecting(rules.summarise_folds.output.folds),
        summary=select_if_detecting(rules.summarise_folds.output.summary),
        methods="results/manuscript/methods.txt",
        sections=lambda _: [f"results/studies/{name}.json" for name in get_report_sections()],
        images=lambda _: [f"results/figures/{name}.png" for name in get_report_figures()],
        vector_figures=lambda _: [f"results/figures/{name}.pdf" for name in get_report_sections()],
        study_tables=lambda _: [
            path for name in get_report_studies() for path in STUDY_TABLES[name]
        ],
    output:
        page="results/report.html",
    log:
        "results/logs/write_report.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **get_params(
            "write_report",
            figure_names=lambda _: get_report_figures(),
            notes=lambda _: get_plan().notes,
            kinds=CORPUS_KINDS,
            config_yaml=lambda _: format_redacted_config(settings),
            depends_on=lambda _: [hash_package_file("experiment/reporting/page.html")],
        ),
    script:
        "../workflow_scripts/write_report.py"
