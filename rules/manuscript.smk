# Tables, figures and text for a paper.

MANUSCRIPT_STUDY_TABLES = {name: STUDY_TABLES[name] for name in settings.studies}


rule write_audit_tables:
    input:
        STUDY_TABLES["audit"],
        rules.summarise_folds.output.summary,
    output:
        expand("results/manuscript/{name}.tex", name=["results", "comparisons", "confounds", "subgroups"]),
    log:
        "results/logs/write_audit_tables.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **get_params("write_audit_tables"),
    script:
        "../workflow_scripts/write_audit_tables.py"


rule write_methods:
    input:
        cohorts=lambda _: jobs.create_loader(get_plan().all_experiments).paths,
        summary=select_if_detecting(rules.summarise_folds.output.summary),
        regression=rules.collect_regression.output.metrics if settings.targets else [],
    output:
        latex="results/manuscript/methods.tex",
        text="results/manuscript/methods.txt",
        bibliography="results/manuscript/references.bib",
        demographics="results/manuscript/demographics.tex",
    log:
        "results/logs/write_methods.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **get_params(
            "write_methods",
            settings=settings,
            depends_on=lambda _: [hash_package_file("experiment/reporting/manuscript/references.bib")],
        ),
    script:
        "../workflow_scripts/write_methods.py"


rule plot_panels:
    """Single-panel vector figures at the width of a column."""
    input:
        folds=rules.summarise_folds.output.folds,
        predictions=rules.collect_predictions.output.predictions,
        study_tables=[path for paths in MANUSCRIPT_STUDY_TABLES.values() for path in paths],
    output:
        figures=directory("results/manuscript/figures"),
    log:
        "results/logs/plot_panels.log",
    conda:
        ENVIRONMENT
    resources:
        **get_resources(lambda plan, _: estimates.estimate_table_job(plan, passes=20)),
    params:
        **get_params(
            "plot_panels",
            experiments=lambda _: get_plan().main_experiments,
            table_paths=MANUSCRIPT_STUDY_TABLES,
            depends_on=[STUDIES[name] for name in settings.studies],
        ),
    script:
        "../workflow_scripts/plot_panels.py"


DETECTION_MANUSCRIPT = [
    *(rules.write_audit_tables.output if "audit" in settings.studies else []),
    *rules.plot_panels.output,
    *rules.write_paper_tables.output,
]


rule manuscript:
    """LaTeX tables, single-panel figures, a methods paragraph and its bibliography."""
    input:
        rules.write_methods.output,
        select_if_detecting(DETECTION_MANUSCRIPT),
