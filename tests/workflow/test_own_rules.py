"""A user's rules beside ours: the example of docs/contributing.md, and a module import."""

import re

import pandas as pd
from support import (
    ROOT,
    STUDY_CONFIG,
    get_finished_rules,
    read_result,
    run_snakemake,
)

SNAKEFILE, SCRIPT = re.findall(
    r"```python\n(.*?)```", (ROOT / "docs/contributing.md").read_text(), re.DOTALL
)
OTHER_RULES = """

rule copy_model:
    input: "results/models/clinic/recording/both/paper/none/fold1.model"
    output: "results/mine/copy.model"
    run: Path(output[0]).write_bytes(Path(input[0]).read_bytes())

onsuccess:
    print("my own handler")
"""
OPTIONS = ["--cores", "2", "--workflow-profile", ROOT / "profiles/default"]
OWN_RULES = ["best_method", "count_lines", "copy_model"]


def test_own_rules_rerun_when_our_outputs_change(study):
    (study / "Snakefile").write_text(SNAKEFILE.replace("path/to/avdd", str(ROOT)) + OTHER_RULES)
    (study / "scripts").mkdir()
    (study / "scripts/best.py").write_text(SCRIPT)
    command = ["snakemake", *OWN_RULES, *OPTIONS, "--configfile", "mine.yaml"]
    assert "wc -l < results/tables/folds.csv" in run_snakemake([*command, "-p"], study)
    assert sorted(get_finished_rules(study)) == sorted(OWN_RULES)

    rows = pd.read_csv(study / "clinic.csv")
    rows.loc[0, "label"] = "pathological"
    rows.to_csv(study / "clinic.csv", index=False)
    output = run_snakemake(command, study)
    assert set(OWN_RULES) < set(get_finished_rules(study))
    best_uar = read_result(study, "summary.csv").query("evaluation == 'test'").uar.max()
    assert pd.read_csv(study / "results/mine/best.csv").uar.tolist() == [best_uar]
    assert "my own handler" in output
    assert "Moved to results/stale/" in output


def test_imported_rules_keep_a_users_edit(study):
    (study / "Snakefile").write_text(
        f"module voices:\n    snakefile: {str(ROOT / 'Snakefile')!r}\n"
        f"    config: {STUDY_CONFIG | {'balancing': ['none']}}\n\n"
        "use rule * from voices as voices_*\n"
    )
    (study / "results/tables/table3.md").write_text("edited")
    run_snakemake(["snakemake", "voices_tables", *OPTIONS], study)
    assert len(read_result(study, "predictions.parquet")) == 24
    assert (study / "results/stale/tables/table3.md").read_text() == "edited"
