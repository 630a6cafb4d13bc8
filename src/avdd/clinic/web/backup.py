"""Backups: a ZIP file of every row and recording, which either database engine can restore.

manifest.json names the format version and the applied migrations. Rows are restored into that
schema, and the later migrations then run on them.
"""

import itertools
import json
import os
import re
import zipfile
import zlib
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.models import DateField, Model

from avdd.clinic.web.models import Recording
from avdd.clinic.web.storage import write_durably
from avdd.core.errors import AvddError
from avdd.core.io import atomic_write

FORMAT_VERSION = 1
_APP_LABELS = ("web", "otp_totp")
_MAX_ATTEMPTS = 3
_BATCH_SIZE = 500

type MigrationKey = tuple[str, str]


class _RecordingDeletedError(Exception):
    """A recording in the snapshot was erased before its file was copied."""


def migrate_database() -> None:
    """Create the schema or bring it up to date, unless a later release has written it."""
    loader = MigrationLoader(connection)
    _check_migrations_are_known(_get_applied_migrations(loader), loader, "the database")
    call_command("migrate", verbosity=0, interactive=False)


def _get_applied_migrations(loader: MigrationLoader) -> list[MigrationKey]:
    return sorted(key for key in loader.applied_migrations if key[0] in _APP_LABELS)


def _check_migrations_are_known(
    keys: list[MigrationKey], loader: MigrationLoader, name: str
) -> None:
    if unknown := [".".join(key) for key in keys if key not in loader.graph.nodes]:
        raise AvddError(f"{name} was written by a later avdd ({unknown[0]}). Upgrade avdd.")


def _get_models(loader: MigrationLoader, keys: list[MigrationKey]) -> list[type[Model]]:
    """Return the backed-up models as they are after the migrations `keys`."""
    models = loader.project_state(keys).apps.get_models(include_auto_created=True)
    return [model for model in models if model._meta.app_label in _APP_LABELS]


def create_backup(path: Path) -> list[Path]:
    """Write one consistent state of the site to the new file `path`, while it may be running.

    Returns:
        The recordings that the database lists and the disk lacks.
    """
    if path.exists():
        raise AvddError(f"{path} exists. Name a new file, so that no backup is replaced.")
    if not path.parent.is_dir():
        raise AvddError(f"{path} cannot be written: there is no directory {path.parent}.")
    for _ in range(_MAX_ATTEMPTS):
        try:
            with atomic_write(path) as temporary_path, temporary_path.open("wb") as file:
                with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
                    missing_paths = _write_recordings(archive, _write_tables(archive))
                file.flush()
                os.fsync(file.fileno())
        except _RecordingDeletedError:
            continue
        return missing_paths
    raise AvddError("recordings were erased during each attempt at the backup. Run it again.")


@contextmanager
def _read_snapshot() -> Generator[None]:
    """Unlike transaction.atomic, this takes no write lock on SQLite."""
    isolation = "ISOLATION LEVEL REPEATABLE READ" if connection.vendor == "postgresql" else ""
    with connection.cursor() as cursor:
        cursor.execute(f"BEGIN {isolation}")
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def _write_tables(archive: zipfile.ZipFile) -> list[str]:
    """Return the path of each recording in the snapshot."""
    with _read_snapshot():
        loader = MigrationLoader(connection)
        migrations = _get_applied_migrations(loader)
        if not migrations:
            raise AvddError("the database is empty: `avdd serve` has not run on it.")
        _check_migrations_are_known(migrations, loader, "the database")
        manifest = {"format_version": FORMAT_VERSION, "migrations": migrations}
        archive.writestr("manifest.json", json.dumps(manifest))
        for model in _get_models(loader, migrations):
            with archive.open(_get_table_name(model), "w", force_zip64=True) as member:
                for row in model._base_manager.order_by("pk").values().iterator():
                    member.write(json.dumps(row, default=str).encode() + b"\n")
        return list(Recording.objects.values_list("path", flat=True))


def _get_table_name(model: type[Model]) -> str:
    return f"tables/{model._meta.db_table}.jsonl"


def _write_recordings(archive: zipfile.ZipFile, recording_paths: list[str]) -> list[Path]:
    missing_paths = []
    for recording_path in recording_paths:
        recording = Recording(path=recording_path)
        for path in (recording.absolute_path, recording.spectrogram_path):
            try:
                name = path.relative_to(settings.DATA_DIRECTORY)
                archive.write(path, name, zipfile.ZIP_STORED)
            except FileNotFoundError:
                if not Recording.objects.filter(path=recording_path).exists():
                    raise _RecordingDeletedError from None
                if path == recording.absolute_path:
                    missing_paths.append(path)
    return missing_paths


def restore_backup(path: Path) -> None:
    """Fill an empty site from the backup at `path`. After an interruption, it can run again."""
    executor = MigrationExecutor(connection)
    current_models = _get_models(executor.loader, _get_applied_migrations(executor.loader))
    site_models = [m for m in current_models if m._meta.model_name in ("user", "patient")]
    if any(model._base_manager.exists() for model in site_models):
        raise AvddError(
            f"{settings.DATA_DIRECTORY} already has accounts or patients. "
            "Restore into a new data directory with an empty database."
        )
    try:
        with zipfile.ZipFile(path) as archive:
            _restore_archive(archive, executor)
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise AvddError(f"{error.filename} cannot be opened: {error.strerror}.") from None
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError) as error:
        raise AvddError(f"{path} is not a complete avdd backup: {error}.") from None
    migrate_database()


def _restore_archive(archive: zipfile.ZipFile, executor: MigrationExecutor) -> None:
    manifest = json.loads(archive.read("manifest.json"))
    if manifest["format_version"] > FORMAT_VERSION:
        raise AvddError(f"{archive.filename} was written by a later avdd. Upgrade avdd.")
    migrations = [(app_label, name) for app_label, name in manifest["migrations"]]
    _check_migrations_are_known(migrations, executor.loader, str(archive.filename))
    for name in archive.namelist():
        if match := re.fullmatch(r"recordings/\w+/\w+\.(flac|jpg)", name):
            write_durably(settings.DATA_DIRECTORY / match[0], archive.read(name))
    executor.migrate(list(dict(migrations).items()))  # the last migration of each app
    models = _get_models(executor.loader, migrations)
    with transaction.atomic(), connection.cursor() as cursor:
        for model in models:
            model._base_manager.all().delete()
        for model in models:
            _restore_table(archive, model)
        for statement in connection.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)


def _restore_table(archive: zipfile.ZipFile, model: type[Model]) -> None:
    fields = model._meta.concrete_fields
    for field in fields:
        if isinstance(field, DateField):
            field.auto_now = field.auto_now_add = False  # they would replace the stored times
    with archive.open(_get_table_name(model)) as member:
        for rows in itertools.batched(map(json.loads, member), _BATCH_SIZE, strict=False):
            model._base_manager.bulk_create(
                model(**{field.attname: field.to_python(row[field.attname]) for field in fields})
                for row in rows
            )
