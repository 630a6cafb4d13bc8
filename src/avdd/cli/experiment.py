"""The subcommands that set up and run an experiment."""

import argparse
import json
from contextlib import chdir
from pathlib import Path

from avdd.core.errors import AvddError, raise_if_any

_DEFAULT_CONFIG = Path("config.yaml")


def add_commands(commands: argparse._SubParsersAction) -> None:
    """Add `init`, `check`, `run` and `schema` to `commands`."""
    init = commands.add_parser("init", help="write a commented config to start from")
    init.add_argument("path", nargs="?", type=Path, default=_DEFAULT_CONFIG)
    init.set_defaults(handler=_write_default_config)

    check = commands.add_parser("check", help="describe a config's corpora, and list every problem")
    check.add_argument("config", nargs="?", type=Path, help="default: config.yaml, if it exists")
    check.add_argument("--configfile", type=Path, help="the same, as `avdd run` takes it")
    check.add_argument("--directory", type=Path, default=Path(), help="the run's working directory")
    check.set_defaults(handler=_check_config)

    commands.add_parser(
        "run",
        help="run the experiment; takes every Snakemake option",
        usage="avdd run --cores 8 [TARGET ...] [--configfile FILE] [SNAKEMAKE OPTIONS]",
        description="Targets are all, tables, figures, download, a study's name, or any file under "
        "results/. Without --configfile, config.yaml is used if it exists. `--profile slurm` "
        "submits to a cluster. `snakemake --help` lists the other options.",
    )

    schema = commands.add_parser("schema", help="print the config's JSON Schema, for editors")
    schema.set_defaults(handler=_print_schema)


def _write_default_config(options: argparse.Namespace) -> None:
    from avdd.experiment.config.loading import get_workflow_root

    if options.path.exists():
        raise AvddError(f"{options.path} already exists, and is left unchanged.")
    options.path.parent.mkdir(parents=True, exist_ok=True)
    options.path.write_bytes((get_workflow_root() / "config.yaml").read_bytes())
    flag = "" if options.path == _DEFAULT_CONFIG else f" --configfile {options.path}"
    print(
        f"Wrote {options.path}. Edit it, then:\n  avdd check{flag}\n  avdd run --cores 8 all{flag}"
    )


def _check_config(options: argparse.Namespace) -> None:
    from avdd.experiment.config.loading import get_workflow_root, read_config, resolve_config
    from avdd.experiment.planning.layout import Layout
    from avdd.experiment.planning.preflight import check_corpora

    if not options.directory.is_dir():
        raise AvddError(f"{options.directory} is not a directory.")
    path, default_path = options.config or options.configfile, options.directory / _DEFAULT_CONFIG
    overrides = read_config(path or default_path) if path or default_path.exists() else {}
    workflow_root = get_workflow_root().absolute()
    with chdir(options.directory):
        result = check_corpora(resolve_config(overrides, workflow_root), Layout(workflow_root))
    print(*result.lines, sep="\n", flush=True)
    raise_if_any(result.problems)
    print("Ready to run.")


def _print_schema(_: argparse.Namespace) -> None:
    from avdd.experiment.config.loading import Config

    schema = Config.model_json_schema()
    # A user's entry may override single keys of a default corpus.
    del schema["$defs"]["CorpusSettings"]["required"]
    print(json.dumps(schema, indent=2))
