"""Byte-level access to files, the chunks that WAV and NSP share, and the pages of Ogg."""

import os
import re
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

# A streaming recorder writes 0, or at least this size, and never corrects it.
PLACEHOLDER_SIZE = 0x7FFF0000
_FIRST_CHUNK_OFFSET = 12
_MAX_CHUNK_COUNT = 10_000
_MAX_PAGE_SIZE = 65_307
_PAGE_HEADER_SIZE = 27


class Chunk(NamedTuple):
    """A chunk's four-byte identifier, and the offset and declared size of its payload."""

    identifier: bytes
    offset: int
    size: int


def read_bytes(file: BinaryIO, offset: int, size: int) -> bytes:
    """Return at most `size` bytes of `file`, from `offset`."""
    file.seek(offset)
    return file.read(size)


def get_file_size(file: BinaryIO) -> int:
    """Return the size of `file` in bytes."""
    return file.seek(0, os.SEEK_END)


def iterate_chunks(file: BinaryIO) -> Iterator[Chunk]:
    """Yield the chunks of `file`, up to its end or the first bytes that are no chunk header."""
    offset = _FIRST_CHUNK_OFFSET
    for _ in range(_MAX_CHUNK_COUNT):
        header = read_bytes(file, offset, 8)
        if not re.fullmatch(rb"(?s)[ -~]{4}.{4}", header):
            return
        size = int.from_bytes(header[4:], "little")
        yield Chunk(header[:4], offset + 8, size)
        offset += 8 + size + size % 2


class LastPage(NamedTuple):
    """Android and Telegram write complete last pages without the end-of-stream flag."""

    is_complete: bool
    has_end_flag: bool


def inspect_last_page(file: BinaryIO) -> LastPage:
    """Return the state of the last page of the Ogg stream in `file`."""
    tail = read_bytes(file, max(get_file_size(file) - _MAX_PAGE_SIZE, 0), _MAX_PAGE_SIZE)
    page = tail[tail.rfind(b"OggS\0") :]
    if len(page) < _PAGE_HEADER_SIZE:
        return LastPage(is_complete=False, has_end_flag=False)
    header_size = _PAGE_HEADER_SIZE + page[26]
    page_size = header_size + sum(page[_PAGE_HEADER_SIZE:header_size])
    has_end_flag = bool(page[5] & 4)
    is_complete = len(page) == page_size or (len(page) > page_size and has_end_flag)
    return LastPage(is_complete, has_end_flag)
