import subprocess

import pytest
from support import ENVIRONMENT, ROOT, run_command

from avdd import cli

MODEL = ROOT / "tests/stored/format1.model"
RECORDING = ROOT / "tests/stored/synthetic001-1-vowel_a.flac"


def predict_to(path):
    cli.main(["predict", str(MODEL), str(RECORDING), "--output", str(path)])


@pytest.mark.parametrize(
    "content",
    [
        "path,speaker,label\na.wav,1,healthy\n",
        "speaker,fold\n1,1\n",
        "file,decision,probability,reason,my note\n",
    ],
)
def test_a_users_table_is_never_replaced(tmp_path, content):
    (tmp_path / "table.csv").write_text(content)
    with pytest.raises(SystemExit, match=r"table\.csv exists and is not an earlier output"):
        predict_to(tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_text() == content


def test_an_earlier_output_is_replaced(tmp_path):
    (tmp_path / "scores.csv").write_text("file,decision,probability,reason\nold.wav,healthy,0.1,\n")
    predict_to(tmp_path / "scores.csv")
    assert (tmp_path / "scores.csv").read_text().splitlines()[1].startswith(str(RECORDING))


def test_csv_is_not_written_under_a_workbook_name(tmp_path):
    with pytest.raises(SystemExit, match=r"CSV, not \.xlsx"):
        predict_to(tmp_path / "scores.xlsx")
    assert not list(tmp_path.iterdir())


def test_a_closed_pipe_gives_no_traceback():
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": ENVIRONMENT}
    with subprocess.Popen(["avdd", "card", MODEL], **options) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_clone_ignores_the_files_that_the_docs_have_users_create(tmp_path):
    (tmp_path / ".gitignore").write_bytes((ROOT / ".gitignore").read_bytes())
    names = ["recordings.xlsx", "mine.yaml", "scores.csv", "new.wav", "audio/001.m4a", "src/a.py"]
    names += [
        "my_features.py",
        "scripts/best.py",
        "scripts/fast.c",
        "scripts/scores.csv",
        "analysis.ipynb",
    ]
    names += ["results/mine.py", "partitions/mine.csv", ".venv/library.py"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    run_command(["git", "init", "--quiet"], cwd=tmp_path)
    stdout = run_command(["git", "ls-files", "--others", "--exclude-standard"], cwd=tmp_path)
    scripts = ["scripts/best.py", "scripts/fast.c"]
    assert stdout.split() == [".gitignore", "my_features.py", *scripts, "src/a.py"]
