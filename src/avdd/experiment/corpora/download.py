"""Downloading public corpora from their publishers, and verifying their archives."""

import hashlib
import json
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from avdd.core.concurrency import create_progress_bar
from avdd.core.errors import AvddError, raise_if_any
from avdd.core.io import PathLike, atomic_write
from avdd.core.sources import FileSource, open_archive
from avdd.experiment.config.settings import CorpusSettings
from avdd.experiment.corpora.transfer import fetch_json, fetch_size, resume_download

SVD_URL = "https://zenodo.org/api/records/16874898"
VOICED_URL = "https://physionet.org/content/voiced/get-zip/1.0.0/"
CREDITS = {
    "svd": "Saarbrücken Voice Database, by Manfred Pützer and William J. Barry. Licence: CC BY 4.0",
    "voiced": "VOICED, by Cesari et al. 2018, from PhysioNet. Licence: ODC-By 1.0",
}
_VOICED_ARCHIVE_NAME = "voiced-database-1.0.0.zip"
_NO_DOWNLOAD_REASONS = {
    "avfad": "its authors provide it on request",
    "pvqd": "get its archive from https://data.mendeley.com/datasets/9dz247gnyb",
}


@dataclass(frozen=True)
class RemoteArchive:
    """An archive's address and file name, with its size in bytes and its MD5 if published."""

    url: str
    name: str
    size: int | None = None
    md5: str | None = None


def download_published_list(url: str, path: PathLike) -> None:
    """Save the authors' test list at `url` as `path`, or raise AvddError if it is not one."""
    content = fetch_json(url, "meta_data")
    with atomic_write(path) as temporary_path:
        temporary_path.write_text(json.dumps(content))


def download_corpus(name: str, settings: CorpusSettings) -> None:
    """Verify the archives that the corpus `name` has at `settings.path`, and fetch the others.

    Raises:
        AvddError: If a transfer fails, or an archive is corrupt. Existing files are never replaced.
    """
    if settings.kind not in CREDITS:
        reason = _NO_DOWNLOAD_REASONS.get(settings.kind, "it needs none")
        print(f"{name}: no download; {reason}.", file=sys.stderr)
        return
    directory = Path(settings.path).expanduser()
    if directory.is_file():
        open_archive(str(directory))
        print(f"{name}: no download; its path is the archive {directory}.", file=sys.stderr)
        return
    if settings.kind == "svd":
        archives = _list_zenodo_archives(settings.url or SVD_URL)
    else:
        url, is_present = settings.url or VOICED_URL, (directory / _VOICED_ARCHIVE_NAME).exists()
        archives = [
            RemoteArchive(url, _VOICED_ARCHIVE_NAME, None if is_present else fetch_size(url))
        ]
    missing = [archive for archive in archives if not (directory / archive.name).exists()]
    size = sum(archive.size or 0 for archive in missing)
    amount = "size unknown" if missing and not size else _format_size(size)
    print(f"{CREDITS[settings.kind]}.", file=sys.stderr)
    print(
        f"{len(missing)} of {len(archives)} archives to fetch, {amount}: {directory}",
        file=sys.stderr,
    )
    _check_existing_archives([archive for archive in archives if archive not in missing], directory)
    directory.mkdir(parents=True, exist_ok=True)
    partial_size = sum(path.stat().st_size for path in directory.glob("*.part"))
    if size - partial_size > shutil.disk_usage(directory).free:
        raise AvddError(f"{directory} has too little free space for {amount}.")
    with create_progress_bar(name, size, unit="B", unit_scale=True, initial=partial_size) as bar:
        for archive in missing:
            partial_path = directory / f"{archive.name}.part"
            resume_download(archive.url, partial_path, archive.size, bar.update)
            _finalize_download(archive, partial_path, directory / archive.name)
    print(f"{name} is ready. Its archives are read in place, without extraction.", file=sys.stderr)


def _format_size(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size > 1e9 else f"{size / 1e6:.1f} MB"


def _list_zenodo_archives(url: str) -> list[RemoteArchive]:
    """data.zip repeats the audio of the others without their metadata, so it is omitted."""
    try:
        archives = [
            RemoteArchive(
                f"{url}/files/{quote(entry['key'])}/content",
                entry["key"],
                int(entry["size"]),
                entry["checksum"].removeprefix("md5:"),
            )
            for entry in fetch_json(url, "files")["files"]
            if entry["key"].endswith(".zip") and entry["key"] != "data.zip"
        ]
    except KeyError, TypeError, ValueError:
        archives = []
    if not archives or any(re.search(r"[/\\]", archive.name) for archive in archives):
        raise AvddError(f"{url} does not list archives as a Zenodo record does.")
    return archives


def _check_existing_archives(archives: list[RemoteArchive], directory: Path) -> None:
    raise_if_any(
        [
            f"{directory / archive.name} {defect}. Delete or move it, and run again."
            for archive in archives
            if (defect := _find_defect(archive, directory / archive.name))
        ]
    )


def _finalize_download(archive: RemoteArchive, partial_path: Path, path: Path) -> None:
    if defect := _find_defect(archive, partial_path):
        partial_path.unlink()
        raise AvddError(f"the download of {path} {defect}, and was discarded. Run again.")
    partial_path.replace(path)


def _find_defect(archive: RemoteArchive, path: Path) -> str:
    """Return how the file `path` differs from `archive`, or an empty string."""
    if archive.size and (size := path.stat().st_size) != archive.size:
        return f"has {size:,} bytes instead of {archive.size:,}"
    if archive.md5:
        with path.open("rb") as file:
            is_intact = hashlib.file_digest(file, "md5").hexdigest() == archive.md5
    else:
        is_intact = _verify_members(str(path))
    return "" if is_intact else "fails its checksum"


def _verify_members(path: str) -> bool:
    """PhysioNet publishes no digest of an archive, but packs one for each of its members."""
    try:
        digests = {
            name: hashlib.sha256(FileSource(path, name).read()).hexdigest()
            for name in open_archive(path).namelist()
        }
        for listing in (name for name in digests if name.endswith("SHA256SUMS.txt")):
            for line in FileSource(path, listing).read().decode().splitlines():
                expected_digest, name = line.split(maxsplit=1)
                if digests.get(str(PurePosixPath(listing).parent / name)) != expected_digest:
                    return False
    except AvddError, ValueError:
        return False
    return bool(digests)
