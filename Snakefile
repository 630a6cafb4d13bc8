# Automatic voice disorder detection. config.yaml lists the settings; README.md says how to start.

from snakemake.utils import min_version

min_version("9.27")


include: "rules/common.smk"
include: "rules/corpora.smk"
include: "rules/features.smk"
include: "rules/models.smk"
include: "rules/own_methods.smk"
include: "rules/tables.smk"
include: "rules/figures.smk"
include: "rules/regression.smk"
include: "rules/studies.smk"
include: "rules/manuscript.smk"


rule all:
    """Everything that the config asks for."""
    default_target: True
    input:
        rules.write_report.output,
        rules.write_methods.output,
        select_if_detecting(DETECTION_MANUSCRIPT),
        select_if_detecting(rules.list_recordings.output),
        select_if_detecting(TABLES),
        get_regression_tables,
        select_if_detecting(FIGURES),
        REGRESSION_FIGURES,
        lambda _: [f"results/figures/{name}.pdf" for name in get_report_sections()],
        lambda _: [path for name in get_report_studies() for path in STUDY_TABLES[name]],
        lambda _: jobs.get_fold_models(),
        lambda _: jobs.get_models(get_plan().experiments, ["final"]),
        lambda _: jobs.get_all_features(),


rule tables:
    """The tidy tables and the paper's Tables 1, 3, 4 and 5: no figures, no studies."""
    input:
        rules.external.output.tables if settings.test_datasets else [],
        select_if_detecting(TABLES),
        get_regression_tables,
        lambda _: jobs.get_fold_models(),


rule figures:
    """The paper's Figs. 4 and 5."""
    input:
        select_if_detecting(FIGURES),
        REGRESSION_FIGURES,


rule features:
    """The features of the configured systems, and nothing after them."""
    input:
        lambda _: jobs.get_all_features(),
