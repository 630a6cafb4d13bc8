import pytest

from avdd.core.gitignore import extend_gitignore


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"*.bak\r\n/a\r\n", b"*.bak\r\n/a\r\n/b\r\n"),
        (b"caf\xe9", b"caf\xe9\n/a\n/b\n"),
        (None, b"/.gitignore\n/a\n/b\n"),
    ],
)
def test_patterns_are_appended_once_in_the_files_own_line_endings(content, expected, tmp_path):
    if content:
        (tmp_path / ".gitignore").write_bytes(content)
    for _ in range(2):
        extend_gitignore(tmp_path, ["/b", "/a"])
        assert (tmp_path / ".gitignore").read_bytes() == expected
