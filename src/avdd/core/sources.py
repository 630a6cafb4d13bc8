"""File discovery in directories and zip archives. Archives are read in place."""

import errno
import io
import lzma
import os
import re
import threading
import zipfile
import zlib
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, NamedTuple

from avdd.core import limits
from avdd.core.errors import AvddError

AUDIO_SUFFIXES = (
    *(".wav", ".wave", ".w64", ".rf64", ".flac", ".aif", ".aiff", ".aifc", ".au", ".caf"),
    *(".sph", ".nsp", ".hea", ".mp3", ".m4a", ".aac", ".ogg", ".oga", ".opus", ".amr", ".wma"),
    *(".mp4", ".m4v", ".mov", ".3gp", ".3ga", ".3gpp", ".webm", ".weba", ".mkv", ".mka", ".avi"),
)
# Documents, images and annotations; WFDB signal files; SVD's laryngograph signals.
_NON_RECORDING_SUFFIXES = (
    *(".txt", ".csv", ".tsv", ".md", ".json", ".xml", ".yaml", ".yml", ".html", ".log", ".ini"),
    *(".xlsx", ".xls", ".ods", ".doc", ".docx", ".pdf", ".png", ".jpg", ".jpeg", ".db", ".model"),
    *(".textgrid", ".lab", ".dat", ".egg"),
)
_AUDIO_SIGNATURE = re.compile(
    rb"(?s)RIFF.{4}(WAVE|AVI )|RF64|riff|fLaC|OggS|FORM(DS16|.{4}AIF)|NIST_1A|caff|\.snd|#!AMR"
    rb"|ID3|\xff[\xe2\xe3\xf0-\xfb]|.{4}ftyp(?!hei|avif|mif)|\x1a\x45\xdf\xa3|\x30\x26\xb2\x75"
)
_MAX_WFDB_HEADER_BYTES = 1_000_000
_ENCRYPTED_FLAG = 1
# Windows uses this method for large archives, and zipfile lacks it.
_DEFLATE64 = 9

_archive_lock = threading.Lock()


class FileSource(NamedTuple):
    """A file on disk, or a member of the archive at `path`."""

    path: str
    member: str = ""

    def __str__(self) -> str:
        return f"{self.path}:{self.member}" if self.member else self.path

    @property
    def name(self) -> str:
        """The last path component."""
        return (self.member or self.path).replace("\\", "/").rpartition("/")[2]

    @property
    def stem(self) -> str:
        """The name without its suffix."""
        return self.name.rpartition(".")[0]

    @property
    def suffix(self) -> str:
        """The suffix in lower case, with its dot."""
        return "." + self.name.rpartition(".")[2].lower()

    def with_suffix(self, suffix: str) -> FileSource:
        """Return the sibling file with `suffix`, in the letter case of this file's suffix."""
        suffix = suffix.upper() if self.name.rpartition(".")[2].isupper() else suffix
        new_name = (self.member or self.path).rpartition(".")[0] + suffix
        return FileSource(self.path, new_name) if self.member else FileSource(new_name)

    def exists(self) -> bool:
        """Return whether the file exists."""
        try:
            self.size()
        except OSError, ValueError:
            return False
        return True

    def size(self) -> int:
        """Return the uncompressed size in bytes, or raise FileNotFoundError."""
        return self._get_member_info().file_size if self.member else Path(self.path).stat().st_size

    def open(self) -> BinaryIO:
        """Return a seekable binary file with the content."""
        return io.BytesIO(self.read()) if self.member else Path(self.path).open("rb")

    def read(self) -> bytes:
        """Return the content.

        Raises:
            AvddError: If it exceeds MAX_MEMBER_BYTES, or cannot be extracted from its archive.
        """
        if self.size() > limits.MAX_MEMBER_BYTES:
            raise AvddError(
                f"{self} exceeds the limit of {limits.MAX_MEMBER_BYTES / 1e9:g} GB per file."
            )
        if not self.member:
            return Path(self.path).read_bytes()
        info = self._get_member_info()
        if info.flag_bits & _ENCRYPTED_FLAG:
            raise AvddError(f"{self.path} is encrypted. Extract it with its password.")
        try:
            return open_archive(self.path).read(info)
        except NotImplementedError:
            method = "deflate64" if info.compress_type == _DEFLATE64 else info.compress_type
            raise AvddError(
                f"{self.path} uses the unsupported compression method {method}. Extract it."
            ) from None
        except zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError:
            raise AvddError(f"{self} is corrupt. Download or copy the archive again.") from None

    def _get_member_info(self) -> zipfile.ZipInfo:
        try:
            return open_archive(self.path).getinfo(self.member)
        except KeyError:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(self)) from None

    def find_signal_files(self) -> list[FileSource]:
        """Return the sibling files that this WFDB header names, through any segments' headers."""
        record_name, *names = self._read_first_fields() or [""]
        if "/" not in record_name:
            return [self._get_sibling(name) for name in dict.fromkeys(names)]
        headers = [self._get_sibling(f"{name}.hea") for name in dict.fromkeys(names)]
        segments = [
            file for file in headers if file.exists() and not file.is_multi_segment_header()
        ]
        return [*headers, *(file for segment in segments for file in segment.find_signal_files())]

    def is_multi_segment_header(self) -> bool:
        """Return whether this WFDB header lists segments, and not signals."""
        return any("/" in name for name in self._read_first_fields()[:1])

    def _read_first_fields(self) -> list[str]:
        if self.size() > _MAX_WFDB_HEADER_BYTES:
            raise AvddError(f"{self} is too large for a WFDB header.")
        return re.findall(r"(?m)^[ \t]*([^#\s]\S*)", os.fsdecode(self.read()))

    def _get_sibling(self, name: str) -> FileSource:
        sibling = (self.member or self.path).removesuffix(self.name) + Path(name).name
        return FileSource(self.path, sibling) if self.member else FileSource(sibling)

    def get_signature(self) -> str:
        """Return text that changes whenever the content may have, without reading any audio."""
        try:
            signal_files = self.find_signal_files() if self.suffix == ".hea" else []
        except OSError, ValueError, AvddError:
            signal_files = []
        return ";".join(file._get_own_signature() for file in [self, *signal_files])

    def _get_own_signature(self) -> str:
        try:
            if self.member:
                info = self._get_member_info()
                return f"{info.file_size}:{info.CRC}"
            status = os.stat(self.path)  # noqa: PTH116 (three times as fast as pathlib)
        except OSError, ValueError:
            return "missing"
        # Copying can restore a file's modification time, but not its change time.
        return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def is_audio_file(source: FileSource) -> bool:
    """Return whether the file `source` has the suffix or the first bytes of an audio format."""
    if source.suffix in (*AUDIO_SUFFIXES, *_NON_RECORDING_SUFFIXES):
        return source.suffix in AUDIO_SUFFIXES
    if not source.member and not Path(source.path).is_file():
        return False
    with source.open() as file:
        return bool(_AUDIO_SIGNATURE.match(file.read(16)) and _check_file_name(source))


def find_recordings(directory: Path) -> list[str]:
    """Return the sorted paths below `directory`, without documents, images and annotations.

    A file of an unknown type is included, so that it is decoded or refused with a reason.
    """
    files = (file for file in walk_files(directory) if file.suffix not in _NON_RECORDING_SUFFIXES)
    return sorted(_check_file_name(file).path for file in files)


def walk_files(root: Path) -> Iterator[FileSource]:
    """Yield each visible file below `root` in a fixed order, following each symlink once."""
    if root.is_file():
        yield FileSource(str(root))
        return
    visited_targets = {root.resolve()}
    pending_directories = [str(root)]
    while pending_directories:
        directory = pending_directories.pop()
        try:
            entries = sorted(os.scandir(directory), key=lambda entry: entry.name)
        except OSError as error:
            raise AvddError(f"{directory} cannot be listed: {error.strerror}.") from None
        for entry in entries:
            if entry.name.startswith((".", "~$", "__MACOSX")):
                continue
            if not entry.is_dir():
                source = FileSource(entry.path)
                yield _check_file_name(source) if source.suffix in AUDIO_SUFFIXES else source
            elif not entry.is_symlink():
                pending_directories.append(entry.path)
            elif (target := Path(entry.path).resolve()) not in visited_targets:
                visited_targets.add(target)
                pending_directories.append(entry.path)


def _check_file_name(source: FileSource) -> FileSource:
    if re.search("[\udc80-\udcff]", source.path):
        raise AvddError(f"the name {os.fsencode(source.path)!r} is not UTF-8 text. Rename it.")
    return source


def find_files(root: Path) -> list[FileSource]:
    """Return the files below `root`, followed by the members of its zip archives."""
    disk_files = list(walk_files(root))
    members = [
        FileSource(file.path, name)
        for file in disk_files
        if file.suffix == ".zip"
        for name in sorted(open_archive(file.path).namelist())
    ]
    return disk_files + [source for source in members if not source.name.startswith((".", "~$"))]


def open_archive(path: str) -> zipfile.ZipFile:
    """Return the zip archive at `path`, which is cached until the file changes."""
    status = Path(path).stat()
    with _archive_lock:
        return _open_archive_cached(path, status.st_ino, status.st_ctime_ns)


@lru_cache(maxsize=100)
def _open_archive_cached(path: str, *_version: int) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile, OSError, NotImplementedError:
        raise AvddError(f"{path} is not a complete zip archive. Download it again.") from None
    if sum(info.file_size for info in archive.infolist()) > limits.MAX_ARCHIVE_BYTES:
        raise AvddError(
            f"{path} unpacks to over the limit of {limits.MAX_ARCHIVE_BYTES / 1e9:g} GB."
        )
    return archive
