"""The `serve`, `backup`, `restore` and `reset-account` subcommands."""

import argparse
from importlib.util import find_spec
from pathlib import Path

from avdd.core.errors import AvddError

_DEFAULT_DATA_DIRECTORY = Path("avdd-data")


def add_commands(commands: argparse._SubParsersAction) -> None:
    """Add the web application's subcommands to `commands`."""
    serve = commands.add_parser("serve", help="run the clinic's web application")
    source = serve.add_mutually_exclusive_group()
    source.add_argument(
        "--demo", action="store_true", help="use a temporary directory with synthetic patients"
    )
    serve.add_argument("--host", default="127.0.0.1", help="to listen on (default: %(default)s)")
    serve.add_argument("--port", type=int, default=8000, help="to listen on (default: %(default)s)")
    serve.add_argument(
        "--public-url", metavar="URL", help="the HTTPS address of the proxy in front, for links"
    )
    backup = commands.add_parser("backup", help="write the web application's data to one file")
    backup.add_argument("file", type=Path, metavar="FILE", help="the new ZIP file")
    restore = commands.add_parser("restore", help="fill a new data directory from a backup")
    restore.add_argument("file", type=Path, metavar="FILE", help="a file of `avdd backup`")
    reset = commands.add_parser(
        "reset-account", help="print a link that sets a new password and second factor"
    )
    reset.add_argument("username", metavar="USERNAME")
    for parser in (source, backup, restore, reset):
        parser.add_argument(
            "--data",
            type=Path,
            default=_DEFAULT_DATA_DIRECTORY,
            metavar="DIRECTORY",
            help="the data directory (default: %(default)s)",
        )
    serve.set_defaults(handler=_run_server)
    backup.set_defaults(handler=_run_backup)
    restore.set_defaults(handler=_run_restore)
    reset.set_defaults(handler=_run_account_reset)


def _check_web_extra() -> None:
    if not (find_spec("django") and find_spec("django_otp")):
        raise AvddError('this command needs the `web` extra: pip install ".[web]", on Python 3.14.')


def _run_server(options: argparse.Namespace) -> None:
    _check_web_extra()
    from avdd.clinic.web.commands import serve
    from avdd.clinic.web.config import Address

    serve(options.data, Address(options.host, options.port, options.public_url), options.demo)


def _run_backup(options: argparse.Namespace) -> None:
    _check_web_extra()
    from avdd.clinic.web.commands import back_up

    back_up(options.data, options.file)


def _run_restore(options: argparse.Namespace) -> None:
    _check_web_extra()
    from avdd.clinic.web.commands import restore

    restore(options.data, options.file)


def _run_account_reset(options: argparse.Namespace) -> None:
    _check_web_extra()
    from avdd.clinic.web.commands import reset_account

    reset_account(options.data, options.username)
