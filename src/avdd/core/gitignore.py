"""Keeping patient data out of git, wherever the working directory is."""

from collections.abc import Iterable
from pathlib import Path


def write_gitignore(*directories: Path) -> None:
    """Create `directories`, each with a .gitignore that covers all of its untracked files."""
    for directory in directories:
        directory.mkdir(exist_ok=True)
        if not (directory / ".gitignore").exists():
            (directory / ".gitignore").write_text("*\n")


def extend_gitignore(directory: Path, patterns: Iterable[str]) -> None:
    """Create `directory`, and add `patterns` to its .gitignore; other files there stay visible."""
    path = directory / ".gitignore"
    directory.mkdir(exist_ok=True)
    content = path.read_bytes() if path.exists() else b""
    lines = {pattern.encode() for pattern in patterns} | (
        set() if path.exists() else {b"/.gitignore"}
    )
    if new_lines := sorted(lines - {*content.splitlines()}):
        newline = b"\r\n" if b"\r\n" in content else b"\n"
        separator = newline if content and not content.endswith(b"\n") else b""
        with path.open("ab") as file:
            file.write(separator + newline.join(new_lines) + newline)
