"""`avdd run`: Snakemake on the packaged workflow, in the working directory."""

import argparse
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from avdd.core.errors import AvddError
from avdd.experiment.config.loading import get_workflow_root, read_config
from avdd.experiment.planning.slurm import require_slurm


def run_snakemake(arguments: Sequence[str]) -> NoReturn:
    """Replace this process by Snakemake, passing on the user's `arguments`."""
    os.execv(
        sys.executable, [sys.executable, "-m", "snakemake", *build_snakemake_arguments(arguments)]
    )


def build_snakemake_arguments(user_arguments: Sequence[str]) -> list[str]:
    """Return `user_arguments` with the Snakefile, the shipped profile and config.yaml added."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--profile")
    parser.add_argument("--executor", "-e")
    parser.add_argument("--directory", "-d", type=Path, default=Path())
    parser.add_argument("--configfile", "--configfiles", nargs="+", type=Path, default=[])
    parser.add_argument("--sdm", "--software-deployment-method", nargs="+", default=[])
    parser.add_argument("--use-conda", action="store_true")
    options, _ = parser.parse_known_args(user_arguments)
    root, arguments = get_workflow_root(), list(user_arguments)

    for path in options.configfile:
        read_config(path)
    config_arguments = []
    if not options.configfile and (default_config := options.directory / "config.yaml").exists():
        config_arguments = (
            ["--configfile", str(default_config)] if read_config(default_config) else []
        )
    if options.profile in ("slurm", "profiles/slurm") and not Path(options.profile).is_dir():
        profile_directory = str(root / "profiles" / "slurm")
        replacements = {
            options.profile: profile_directory,
            f"--profile={options.profile}": f"--profile={profile_directory}",
        }
        arguments = [
            replacements.get(argument, argument)
            if previous == "--profile" or "=" in argument
            else argument
            for previous, argument in zip(["", *user_arguments], user_arguments, strict=False)
        ]
    if "slurm" in (Path(options.profile or "").name, options.executor):
        require_slurm()
    if ("conda" in options.sdm or options.use_conda) and not shutil.which("conda"):
        raise AvddError(
            "--sdm conda needs conda. Install it from https://conda-forge.org/download/"
        )
    return [*config_arguments, "--snakefile", str(root / "Snakefile"), *arguments]
