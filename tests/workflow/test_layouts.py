"""Every layout of one corpus gives the same predictions."""

import shutil
from pathlib import Path

import openpyxl
import pytest
from support import (
    QUICK_CONFIG,
    get_clinic_config,
    read_result,
    run_workflow,
    write_clinic_corpus,
)

from avdd import cli


def test_five_layouts_give_the_same_predictions(tmp_path):
    rows = write_clinic_corpus(tmp_path).assign(audio_type="vowel_a")
    rows.to_csv(tmp_path / "clean.csv", index=False)

    variant = rows[::-1].assign(
        path=rows.path.str.replace("/", "\\"),
        label=" " + rows.label.str.upper(),
        gender=rows.gender.str[0],
    )
    text = variant.rename(columns={"gender": "Sex"}).to_csv(index=False, sep=";", decimal=",")
    (tmp_path / "europe.csv").write_text(f"Stimmen 2024;;\n\n{text};;;;;\n", "utf-8-sig")

    workbook = openpyxl.Workbook()
    for line in [["Voices"], list(rows), *rows.to_numpy().tolist()]:
        workbook.active.append(line)
    workbook.save(tmp_path / "book.xlsx")

    overview = [
        "AufnahmeID,AufnahmeTyp,AufnahmeDatum,SprecherID,Geburtsdatum,Geschlecht,Pathologien"
    ]
    for visit, row in enumerate(rows.itertuples(), 5000):
        label = row.label.replace("healthy", "n")[0]
        overview.append(f"{visit},{label},2000-01-01,{row.speaker},1970-01-01,{row.gender[0]},")
        for copy_path in (
            f"svd/{visit}/vowels/{visit}-a_n.wav",
            f"sorted/{row.label}/{row.speaker}_a.WAV",
        ):
            (tmp_path / copy_path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(tmp_path / row.path, tmp_path / copy_path)
    (tmp_path / "svd/overview.csv").write_text("\n".join(overview))

    corpora = {
        "one": {"kind": "svd", "path": "svd"},
        "two": {"kind": "table", "path": "clean.csv"},
        "three": {"kind": "table", "path": "europe.csv"},
        "four": {"kind": "table", "path": "book.xlsx"},
        "five": {"kind": "folders", "path": "sorted", "pattern": "{speaker}_*"},
    }
    (tmp_path / "partitions").mkdir()
    for name in corpora:
        partition = rows[["speaker"]].assign(fold=rows.index // 3 % 3 + 1)
        partition.to_csv(tmp_path / f"partitions/{name}_3folds_seed0.csv", index=False)
    run_workflow(tmp_path, QUICK_CONFIG | {"datasets": list(corpora), "corpora": corpora}, "tables")
    predictions = read_result(tmp_path, "predictions.parquet")
    scores = predictions.pivot(index=["speaker", "balancing"], columns="dataset", values="score")
    assert scores.shape == (48, 5)
    assert scores.eq(scores.one, axis=0).all(axis=None)


def test_check_lists_every_problem_and_extracts_nothing(working_directory, capsys):
    rows = write_clinic_corpus(working_directory)
    Path("config.yaml").write_text(str(get_clinic_config()))
    cli.main(["check"])
    stdout = capsys.readouterr().out
    assert "clinic: 24 speakers, 24 recordings" in stdout
    assert "Ready to run" in stdout

    Path("partitions").mkdir()
    single_class_folds = rows[["speaker"]].assign(fold=1 + rows.index % 3)
    single_class_folds.to_csv("partitions/clinic_5folds_seed0.csv", index=False)
    with pytest.raises(SystemExit, match="every usable healthy"):
        cli.main(["check"])

    rows.loc[1, "label"], rows.loc[2, "gender"] = "maybe", "?!x1"
    rows.to_csv("clinic.csv", index=False)
    Path(rows.path[4]).write_text("not audio")
    with pytest.raises(SystemExit, match=r"(?s)row 3: unknown label 'maybe'.*row 4: unknown sex"):
        cli.main(["check", "config.yaml"])
    assert "zq004.wav: unreadable" in capsys.readouterr().out
    assert not list(working_directory.rglob("compare*"))
