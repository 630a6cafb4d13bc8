"""The `avdd` command. Each subcommand imports what it needs, so that `--help` is immediate."""

import argparse
import os
import sys
from collections.abc import Sequence

from avdd import __version__
from avdd.cli import assessment, experiment, inference, web
from avdd.core.errors import exit_on_user_error
from avdd.core.installation import require_full_package

_DESCRIPTION = "Automatic voice disorder detection. A research tool, not a medical device."


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line `arguments`, by default those of this process."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    with exit_on_user_error():
        if arguments and arguments[0] in ("init", "check", "run", "schema"):
            require_full_package(f"`avdd {arguments[0]}`", "snakemake")
        if arguments[:1] == ["run"] and arguments[1:] not in (["-h"], ["--help"]):
            from avdd.experiment.planning.launcher import run_snakemake

            run_snakemake(arguments[1:])
        options = _create_parser().parse_args(arguments)
        try:
            options.handler(options)
            sys.stdout.flush()
        except BrokenPipeError:
            # The reader, such as `head`, has exited. Python flushes stdout again at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="avdd", description=_DESCRIPTION, suggest_on_error=True)
    parser.add_argument("--version", action="version", version=f"avdd {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    assessment.add_commands(commands)
    experiment.add_commands(commands)
    inference.add_commands(commands)
    web.add_commands(commands)
    return parser
