"""What `avdd serve`, `backup`, `restore` and `reset-account` do.

Django's models can be imported only after `configure_django`, hence the local imports.
"""

import shutil
import socket
import sys
import tempfile
from collections.abc import Generator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import DatabaseError
from filelock import FileLock, Timeout

from avdd.clinic.web import config
from avdd.clinic.web.config import Address
from avdd.core.errors import AvddError, format_root_cause, format_suggestion
from avdd.features.praat.backend import import_parselmouth

_ADDRESS_FILE_NAME = "base_url"


def serve(directory: Path, address: Address, is_demo: bool = False) -> None:
    """Run the web application on the data directory `directory`, or on a temporary one."""
    import_parselmouth()
    with ExitStack() as stack:
        listener = stack.enter_context(_bind_socket(address))
        address = replace(address, port=listener.getsockname()[1])
        if is_demo:
            directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="avdd-demo-")))
        stack.enter_context(_open_site(directory, address, is_exclusive=True))
        from avdd.clinic.web import backup, demo, server

        shutil.rmtree(directory / "tmp")  # what a killed server left
        (directory / "tmp").mkdir()
        (directory / _ADDRESS_FILE_NAME).write_text(address.base_url, "utf-8")
        backup.migrate_database()
        if is_demo:
            username, password = demo.create_demo_site()
            print(f"The demo's patients are synthetic. Log in as {username}, password {password}")
        server.run_server(listener)


def back_up(directory: Path, path: Path) -> None:
    """Write a backup of the data directory `directory` to `path`."""
    _check_site_exists(directory)
    with _open_site(directory, Address()):
        from avdd.clinic.web import access, backup

        missing_paths = backup.create_backup(path)
        for missing_path in missing_paths:
            print(f"avdd: {missing_path} is missing.", file=sys.stderr)
        access.log_event(None, "backup created")
        if missing_paths:
            raise AvddError(f"{path} was written without {len(missing_paths)} missing recordings.")
    print(f"Wrote {path}. It holds patient data, and is not encrypted.")


def restore(directory: Path, path: Path) -> None:
    """Restore the backup at `path` into the new data directory `directory`."""
    if not path.is_file():
        raise AvddError(f"there is no backup file {path}.")
    with _open_site(directory, Address(), is_exclusive=True):
        from avdd.clinic.web import backup

        backup.restore_backup(path)
    print(f"Restored {path}. Start it with `avdd serve --data {directory}`.")


def reset_account(directory: Path, username: str) -> None:
    """Print a link that gives `username` a new password and second factor."""
    _check_site_exists(directory)
    with _open_site(directory, Address()):
        from avdd.clinic.web import access, accounts
        from avdd.clinic.web.models import User

        user = User.objects.filter(username=User.normalize_username(username)).first()
        if user is None:
            usernames = User.objects.values_list("username", flat=True)
            hint = format_suggestion(username, usernames)
            raise AvddError(f"there is no account '{username}'. {hint}")
        if not user.is_active:
            raise AvddError(
                f"the account '{username}' is deactivated. An administrator restores it."
            )
        if (address_path := directory / _ADDRESS_FILE_NAME).exists():
            settings.BASE_URL = address_path.read_text("utf-8")
        print(f"Set a new password at {accounts.reset_account(user)}")
        access.log_event(None, "account reset", detail=user.username)


def _check_site_exists(directory: Path) -> None:
    if not config.is_data_directory(directory):
        raise AvddError(f"{directory} is not a data directory of `avdd serve`. Give it as --data.")


def _bind_socket(address: Address) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        return socket.create_server((address.host, address.port), family=family)
    except (OSError, OverflowError) as error:
        raise AvddError(
            f"cannot listen on --host {address.host} --port {address.port}: {error}."
        ) from None


@contextmanager
def _open_site(directory: Path, address: Address, is_exclusive: bool = False) -> Generator[None]:
    """Set up Django on `directory`, and report a database failure as an AvddError."""
    with ExitStack() as stack:
        try:
            config.configure_django(directory, address)
            config.keep_files_private(directory)
            if is_exclusive:
                stack.enter_context(FileLock(directory / "server.lock", timeout=0))
            yield
        except Timeout:
            raise AvddError(f"`avdd serve` is running on {directory}.") from None
        except (DatabaseError, ImproperlyConfigured) as error:
            cause = format_root_cause(error)
            raise AvddError(f"the database of {directory} cannot be used: {cause}.") from None
