"""Writing and deleting recordings, so that a crash never leaves a row without its file."""

import errno
import os
import shutil
import uuid
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings
from django.db import connection, transaction
from django.http import Http404

from avdd.clinic.web import limits
from avdd.clinic.web.measurement import ConvertedAudio
from avdd.clinic.web.models import Patient, PendingDeletion, Recording, Visit


@contextmanager
def lock_patient(patient_id: int) -> Generator[Patient]:
    """Yield a patient inside a transaction that excludes other changes to their data.

    Raises:
        Http404: If the patient has been erased.
    """
    with transaction.atomic():
        patient = Patient.objects.select_for_update().filter(pk=patient_id).first()
        if patient is None:
            raise Http404
        yield patient


def check_free_space(byte_count: int) -> None:
    """Raise OSError if writing `byte_count` bytes would leave under MIN_FREE_BYTES."""
    if shutil.disk_usage(settings.DATA_DIRECTORY).free < byte_count + limits.MIN_FREE_BYTES:
        raise OSError(errno.ENOSPC, f"under {limits.MIN_FREE_BYTES:,} bytes would stay free")


@contextmanager
def store_audio(patient: Patient, audios: Sequence[ConvertedAudio]) -> Generator[list[Recording]]:
    """Write `audios` to disk, and yield an unsaved Recording for each, with `patient` locked.

    The block saves the recordings. If it fails, their files are deleted.
    """
    recordings = [
        Recording(
            path=f"{patient.pseudonym.hex}/{uuid.uuid4().hex}.flac",
            duration_seconds=audio.duration_seconds,
            capture={"codec": audio.codec, "sample_rate": audio.sample_rate},
            problems=list(audio.problems),
        )
        for audio in audios
    ]
    check_free_space(sum(len(audio.flac) for audio in audios))
    is_commit_started = False
    try:
        for recording, audio in zip(recordings, audios, strict=True):
            write_durably(recording.absolute_path, audio.flac)
        with lock_patient(patient.pk):
            yield recordings
            is_commit_started = True
    except BaseException:
        # A commit that reports an error may still have succeeded, so its files must stay.
        if not is_commit_started:
            for recording in recordings:
                recording.absolute_path.unlink(missing_ok=True)
        raise


def write_durably(path: Path, content: bytes) -> None:
    """Replace `path` by `content` atomically, and return once both are on the disk."""
    path.parent.mkdir(exist_ok=True)
    temporary_path = settings.DATA_DIRECTORY / "tmp" / uuid.uuid4().hex
    try:
        with temporary_path.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
    if os.name == "posix":  # Windows cannot open a directory
        for directory in path.parents[:2]:
            descriptor = os.open(directory, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def delete_visit(visit: Visit) -> None:
    """Delete `visit`, and its files once the enclosing transaction commits."""
    for recording in visit.recordings.all():
        PendingDeletion.objects.create(path=recording.path)
    visit.delete()
    transaction.on_commit(run_pending_deletions)


def erase_patient(patient_id: int) -> None:
    """Delete every row and file of a patient. The audit log keeps only `patient_id`."""
    with lock_patient(patient_id) as patient:
        PendingDeletion.objects.create(path=patient.pseudonym.hex)
        patient.delete()
    run_pending_deletions()


def run_pending_deletions() -> None:
    """Delete the files of deleted rows, and the old pages in SQLite's write-ahead log."""
    deletions = list(PendingDeletion.objects.all())
    for deletion in deletions:
        path = settings.DATA_DIRECTORY / "recordings" / deletion.path
        if path.is_dir():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)
        path.with_suffix(".jpg").unlink(missing_ok=True)
    if deletions and _truncate_write_ahead_log():
        PendingDeletion.objects.filter(pk__in=[deletion.pk for deletion in deletions]).delete()


def _truncate_write_ahead_log() -> bool:
    """Return False if a reader, such as a backup, prevents it."""
    if connection.vendor != "sqlite":
        return True
    with connection.cursor() as cursor:
        # A checkpoint blocks writers while it waits for readers, so it waits only briefly.
        (timeout_ms,) = cursor.execute("PRAGMA busy_timeout").fetchone()
        cursor.execute("PRAGMA busy_timeout=1000")
        try:
            is_busy, *_ = cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        finally:
            cursor.execute(f"PRAGMA busy_timeout={timeout_ms}")
    return not is_busy
