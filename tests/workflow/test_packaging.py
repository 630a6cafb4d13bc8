import re
import shutil
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from support import (
    ENVIRONMENT,
    ROOT,
    build_command,
    get_planned_rules,
    run_command,
    run_snakemake,
    run_workflow,
)

from avdd import AvddError, cli
from avdd.experiment.planning import slurm
from avdd.experiment.planning.launcher import build_snakemake_arguments


@pytest.mark.parametrize("name", ["avdd", "encoder"])
def test_conda_and_pip_request_the_same_versions(name):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    environment = yaml.safe_load((ROOT / f"envs/{name}.yaml").read_text())
    _python, _pip, _immutables, *conda, pip = environment["dependencies"]
    extra = [
        requirement
        for group in ("clinical", name)
        for requirement in project["optional-dependencies"].get(group, [])
    ]
    assert sorted(conda + pip["pip"]) == sorted({*project["dependencies"], *extra})
    assert environment["channels"] == ["conda-forge"]


def test_the_workflow_passes_snakemakes_lint(tmp_path):
    assert "good condition" in run_command(["avdd", "run", "--lint"], cwd=tmp_path)


def test_a_retry_requests_more_memory_and_time(tmp_path):
    def get_requests(attempt):
        stdout = run_workflow(tmp_path, {}, "all", "--dry-run", "--attempt", str(attempt))
        return sorted(map(int, re.findall(r"(?:mem_mb|runtime)=(\d+)", stdout)))

    first = get_requests(1)
    assert len(first) > 60
    assert get_requests(2) == pytest.approx([2 * amount for amount in first], abs=1)


def test_a_short_job_runs_without_the_default_profile(tmp_path):
    target = "results/partitions/demo.csv"
    run_workflow(tmp_path, {}, target, "--workflow-profile", "none")
    assert (tmp_path / target).exists()
    assert "Nothing to be done" in run_workflow(tmp_path, {}, target)


def test_snakemake_takes_nested_options_and_refuses_a_repeated_key(tmp_path):
    arguments = [*build_command(tmp_path, {}, "features"), "--dry-run"]
    run_snakemake([*arguments, "--config", "smote={neighbours: 3}", "prevalence=1e-3"], tmp_path)
    (tmp_path / "mine.yaml").write_text("folds: 3\nfolds: 4\n")
    assert "'folds' is on lines 1 and 2" in run_snakemake(arguments, tmp_path, succeeds=False)


def test_a_target_or_directory_named_download_changes_no_other_job(tmp_path):
    def plan_rules(directory, *targets):
        return get_planned_rules(run_workflow(directory, {}, *targets, "--dry-run"))

    assert {"download", "extract_features"} <= plan_rules(tmp_path, "download", "features")
    rules = plan_rules(tmp_path / "download", "tables")
    assert "train_fold" in rules and "download" not in rules


def test_init_writes_the_defaults_once(working_directory):
    cli.main(["init"])
    assert Path("config.yaml").read_text() == (ROOT / "config.yaml").read_text()
    with pytest.raises(SystemExit, match="already exists"):
        cli.main(["init"])
    assert build_snakemake_arguments(["all"])[:2] == ["--configfile", "config.yaml"]


def test_help_imports_nothing_heavy():
    program = "import sys, avdd.cli; print({'numpy', 'snakemake'} & {*sys.modules})"
    assert run_command([sys.executable, "-c", program]).strip() == "set()"


def test_a_missing_tool_is_named(working_directory, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    with pytest.raises(AvddError, match=r"sbatch was not found.*slurm-client"):
        build_snakemake_arguments(["--profile", "slurm"])
    with pytest.raises(AvddError, match="needs conda"):
        build_snakemake_arguments(["all", "--sdm", "conda"])
    monkeypatch.setattr(slurm, "find_spec", lambda name: None)
    with pytest.raises(AvddError, match="pip install snakemake-executor-plugin-slurm"):
        build_snakemake_arguments(["--profile=slurm"])


def test_snakemake_itself_names_a_missing_sbatch(tmp_path):
    arguments = [*build_command(tmp_path, {}, "all"), "--profile", ROOT / "profiles/slurm"]
    (tmp_path / "which").symlink_to(shutil.which("which"))
    without_slurm = ENVIRONMENT | {"PATH": f"{Path(sys.executable).parent}:{tmp_path}"}
    assert "sbatch was not found" in run_command(arguments, succeeds=False, env=without_slurm)


def test_it_runs_from_a_python_whose_path_has_a_space(tmp_path):
    (tmp_path / "My Projects").symlink_to(sys.prefix)
    python = tmp_path / "My Projects" / Path(sys.executable).relative_to(sys.prefix)
    config = {"corpora": {"demo": {"speakers": 15}}}
    run_command([python, "-m", *build_command(tmp_path / "run", config, "results/synthetic/demo")])
    assert any(tmp_path.glob("run/results/synthetic/demo/*.flac"))
