# Tables, figures and text for a paper.


rule write_audit_tables:
    input:
        STUDY_TABLES["audit"],
        rules.summarize_folds.output.summary,
    output:
        expand(
            "results/manuscript/{name}.tex",
            name=["results", "comparisons", "confounds", "subgroups"],
        ),
    log:
        "results/logs/write_audit_tables.log",
    localrule: True
    params:
        **track(),
    run:
        from avdd.experiment.reporting.manuscript.tables import write_latex_tables

        write_latex_tables(input, output)


use rule write_audit_tables as write_external_tables with:
    input:
        STUDY_TABLES["external"],
    output:
        expand("results/manuscript/{name}.tex", name=["external", "external_comparisons"]),
    log:
        "results/logs/write_external_tables.log",


rule write_methods:
    input:
        cohorts=get_all_cohorts,
        summary=select_if_detecting(rules.summarize_folds.output.summary),
        regression=rules.collect_regression.output.metrics if settings.targets else [],
    output:
        latex="results/manuscript/methods.tex",
        text="results/manuscript/methods.txt",
        bibliography="results/manuscript/references.bib",
        demographics="results/manuscript/demographics.tex",
    log:
        "results/logs/write_methods.log",
    localrule: True
    params:
        **track(
            settings=settings,
            coverage=COVERAGE,
            code=lambda _: [hash_package_file("experiment/reporting/manuscript/references.bib")],
        ),
    run:
        from avdd.experiment.reporting.manuscript.methods import MethodsPaths, write_methods

        write_methods(
            params.settings,
            dict(params.coverage),
            input.cohorts,
            input.summary,
            input.regression,
            MethodsPaths(*output),
        )


rule plot_panels:
    """Single-panel vector figures at the width of a column."""
    input:
        **{name: STUDY_TABLES[name] for name in settings.studies},
        cohorts=get_all_cohorts,
        folds=rules.summarize_folds.output.folds,
        predictions=rules.collect_predictions.output.predictions,
    output:
        figures=directory("results/manuscript/figures"),
    log:
        "results/logs/plot_panels.log",
    conda:
        ENVIRONMENT
    resources:
        **get_resources(lambda plan, _: estimates.estimate_table_job(plan, passes=20)),
    params:
        **track(
            experiments=rerun_only(lambda _: get_plan().main_experiments),
            coverage=COVERAGE,
            studies=rerun_only(settings.studies),
            code=[STUDIES[name] for name in settings.studies],
        ),
    script:
        "../workflow_scripts/plot_panels.py"


DETECTION_MANUSCRIPT = [
    *(rules.write_audit_tables.output if "audit" in settings.studies else []),
    *(rules.write_external_tables.output if settings.test_datasets else []),
    *rules.plot_panels.output,
    *rules.write_paper_tables.output,
]


rule manuscript:
    """LaTeX tables, single-panel figures, a methods paragraph and its bibliography."""
    input:
        rules.write_methods.output,
        select_if_detecting(DETECTION_MANUSCRIPT),
