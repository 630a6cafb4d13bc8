"""The files of an assessment's output directory, all of which name patients."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

from avdd.clinic.assessment.tables import CHANGE_COLUMNS, MEASURE_COLUMNS
from avdd.core.errors import AvddError
from avdd.core.outputs import check_csv_output

MEASURES_FILE_NAME = "measures.csv"
CHANGES_FILE_NAME = "changes.csv"
# In the head of page.html.
_PAGE_MARKER = b'<meta name="generator" content="avdd assess">'
_MAX_STEM_LENGTH = 50
_IGNORE_PATTERNS = (
    f"# avdd assess: patient data\n/*.html\n/{MEASURES_FILE_NAME}\n/{CHANGES_FILE_NAME}\n"
)


def get_page_name(speaker: str) -> str:
    """Return the file name of the page of `speaker`, with a hash if characters were replaced."""
    stem = re.sub(r"[^\w .,()+-]|^[ .]", "_", speaker)[:_MAX_STEM_LENGTH]
    if stem != speaker:
        stem += "-" + hashlib.sha256(speaker.encode(errors="replace")).hexdigest()[:8]
    return f"{stem}.html"


def prepare_output_directory(directory: Path, speakers: Iterable[str]) -> None:
    """Create `directory`, and make git ignore the outputs in it.

    Raises:
        AvddError: If it cannot be created, or if a table or the page of one of `speakers` would
            replace a file that avdd did not write.
    """
    try:
        check_csv_output(directory / MEASURES_FILE_NAME, [MEASURE_COLUMNS])
        check_csv_output(directory / CHANGES_FILE_NAME, [CHANGE_COLUMNS])
        for speaker in speakers:
            _check_page_output(directory / get_page_name(speaker))
        directory.mkdir(parents=True, exist_ok=True)
        _extend_gitignore(directory / ".gitignore")
    except OSError as error:
        raise AvddError(f"{directory} cannot be the output directory: {error.strerror}.") from None


def _check_page_output(path: Path) -> None:
    if path.exists() and not (path.is_file() and _PAGE_MARKER in path.read_bytes()):
        raise AvddError(
            f"{path} exists and is not an earlier output of this command, so it is left "
            "unchanged. Name another output directory."
        )


def _extend_gitignore(path: Path) -> None:
    """List only the outputs, since the directory may also hold files that the user tracks."""
    if not path.exists():
        path.write_text(f"{_IGNORE_PATTERNS}/.gitignore\n")
    elif _IGNORE_PATTERNS.encode() not in path.read_bytes():
        with path.open("a") as file:
            file.write(f"\n{_IGNORE_PATTERNS}")
