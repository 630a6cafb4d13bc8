"""Checks that keep a command from replacing a file that avdd did not write."""

from collections.abc import Collection, Sequence
from pathlib import Path

from avdd.core.errors import AvddError

_TEXT_SUFFIXES = ("", ".csv", ".txt")
_MAX_HEADER_BYTES = 100_000


def check_csv_output(path: Path, own_headers: Collection[Sequence[str]]) -> None:
    """Raise AvddError unless a CSV table may be written to `path`.

    Args:
        path: The output. It must have a text suffix, and be new, empty, or an earlier output.
        own_headers: The column lists by which the command's earlier outputs are recognized.
    """
    if path.is_dir():
        raise AvddError(f"{path} is a directory. Name a .csv file.")
    if path.suffix.lower() not in _TEXT_SUFFIXES:
        raise AvddError(
            f"{path}: the output is CSV, not {path.suffix}. Name a .csv file; spreadsheets open it."
        )
    if not path.exists():
        return
    if path.is_file():
        with path.open("rb") as file:
            header = file.readline(_MAX_HEADER_BYTES)
        if not header or header in {f"{','.join(names)}\n".encode() for names in own_headers}:
            return
    raise AvddError(
        f"{path} exists and is not an earlier output of this command, so it is left unchanged. "
        "Name another file."
    )
