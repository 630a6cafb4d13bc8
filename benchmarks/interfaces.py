"""Every other feature, through the interface that users call."""

import sys
import zipfile
from importlib.util import find_spec
from pathlib import Path

from scale import write_perturbed_corpus
from timing import (
    BIN_DIRECTORY,
    get_median,
    get_svd_config,
    print_row,
    time_command,
    time_snakemake,
)

from avdd.core.concurrency import get_core_count
from avdd.experiment.config.registry import STUDIES

AVDD = BIN_DIRECTORY / "avdd"
IMPORT_PROGRAM = "import numpy, opensmile"


def benchmark_commands(corpus: Path, scratch: Path) -> None:
    """Time each command and target on the SVD `corpus`, working in `scratch`."""
    print_row("`avdd --help`", time_command(scratch, AVDD, "--help"))
    print_row(
        "`avdd run all`, the demo",
        time_command(scratch / "demo", AVDD, "run", "-c", get_core_count(), "all"),
    )

    directory, overrides = scratch / "svd", get_svd_config(corpus)
    if (voiced := corpus.parent / "voiced").exists():
        overrides["datasets"].append("voiced")
        overrides["corpora"]["voiced"] = {"path": str(voiced)}
    time_snakemake(directory, overrides, "--dry-run")
    print_row("`avdd check`, from cold", time_command(directory, AVDD, "check"))
    studies = [name for name in STUDIES if name != "members"]  # that one needs a pool
    for target in ("features", "tables", "figures", *studies, "results/report.html", "all"):
        print_row(
            f"`snakemake {target}`, after those above", time_snakemake(directory, overrides, target)
        )

    model = directory / "results/models/svd/phrase/both/paper/none/final.model"
    audio_path = next(corpus.rglob("*-phrase.*"))
    compare_start_up(directory, model, audio_path)
    print_row(
        "`avdd predict`, the corpus",
        time_command(directory, AVDD, "predict", model, corpus, "-o", "o.csv"),
    )
    program = f"import avdd; avdd.predict({str(model)!r}, {str(audio_path)!r})"
    print_row(
        "`avdd.predict` in a new Python, one file",
        time_command(directory, sys.executable, "-c", program),
    )


def compare_start_up(directory: Path, model: Path, audio_path: Path) -> None:
    """Compare `avdd predict` on one file with the import of its libraries, in alternating runs."""
    commands = [AVDD, "predict", model, audio_path], [sys.executable, "-c", IMPORT_PROGRAM]
    pairs = [[time_command(directory, *command) for command in commands] for _ in range(7)]
    predict, imports = (get_median(list(side)) for side in zip(*pairs, strict=True))
    ratio = f"{predict.seconds / imports.seconds:.2f} times as long"
    print_row("`avdd predict`, one file", predict, f"`{IMPORT_PROGRAM}`: {imports}", ratio)


def benchmark_inputs(corpus: Path, scratch: Path) -> None:
    """Time other input sizes and systems, derived from `corpus`, working in `scratch`."""
    shapes = {
        "1,000 recordings at 48 kHz": (1000, 48000, 0),
        "5,000 recordings of 0.4 s": (5000, 16000, 0.4),
        "40 recordings of a minute at 50 kHz": (40, 50000, 60),
    }
    for name, shape in shapes.items():
        directory = scratch / str(shape[0])
        overrides = write_perturbed_corpus(corpus, directory, *shape) | {"folds": 2}
        print_row(f"Features of {name}", time_snakemake(directory, overrides, "features"))

    with zipfile.ZipFile(scratch / "svd.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in corpus.rglob("*.*"):
            archive.write(path, path.relative_to(corpus))
    print_row(
        "Features of the corpus as a zip",
        time_snakemake(scratch / "zip", get_svd_config(scratch / "svd.zip"), "features"),
    )

    for system in ["acoustic", *["encoder"] * bool(find_spec("transformers"))]:
        directory, overrides = scratch / "systems", {"systems": [system], "genders": ["both"]}
        overrides |= get_svd_config(corpus.parent / "svd-native")
        model = f"results/models/svd/phrase/both/{system}/none/final.model"
        print_row(
            f"`{system}` final model, 24 phrases at 50 kHz",
            time_snakemake(directory, overrides, model),
        )
        audio_path = next(corpus.rglob("*-phrase.*"))
        print_row(
            f"`avdd predict` with `{system}`, one file",
            time_command(directory, AVDD, "predict", model, audio_path),
        )
