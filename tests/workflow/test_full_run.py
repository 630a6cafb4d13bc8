"""The outputs of a run with each kind of study. One file holds its tests, so it is built once."""

import json
import re
import shutil
import subprocess

import pandas as pd
import pytest
from browser_support import start_browser
from latex_support import compile_article, needs_latex
from support import (
    QUICK_CONFIG,
    build_command,
    read_result,
    run_command,
    run_workflow,
    synthesize_voice,
    write_audio,
    write_clinic_corpus,
)

import avdd
from avdd.experiment.config.registry import STUDIES

# test_study_contract.py runs the others, whose rules have the inputs of one of these.
RUN_STUDIES = [
    "audit",
    "error_analysis",
    "robustness",
    "feature_importance",
    "cross_corpus",
    "diagnosis",
]
MARKUP_DIAGNOSIS = "<img src=x onerror=alert(1)>$\\x$"
needs_poppler = pytest.mark.skipif(not shutil.which("pdftohtml"), reason="poppler is not installed")


@pytest.fixture(scope="module")
def full_run(tmp_path_factory):
    """The directory and config of a run with RUN_STUDIES, on a small clinic's table."""
    directory = tmp_path_factory.mktemp("private")
    rows = write_clinic_corpus(directory, 36)
    rows[["path", "speaker", "label"]][:12].to_csv(directory / "bare.csv", index=False)
    rows.assign(diagnosis=["", MARKUP_DIAGNOSIS, "=1+1"] * 12).to_csv(
        directory / "clinic.csv", index=False
    )
    (directory / rows.path[1]).write_text("not audio")
    # A patient with a healthy voice, whom every model misclassifies.
    write_audio(directory / rows.path[2], synthesize_voice(2))
    corpora = {
        name: {"kind": "table", "path": str(directory / f"{name}.csv")}
        for name in ("clinic", "bare")
    }
    config = QUICK_CONFIG | {
        "datasets": list(corpora),
        "corpora": corpora,
        "studies": RUN_STUDIES,
    }
    config |= {"diagnosis": {"min_speakers": 5}, "bootstrap": 200, "folds": 2}
    config |= {"robustness": {"max_speakers": 10}}
    run_workflow(directory, config, "all")
    return directory, config


@pytest.mark.parametrize("name", RUN_STUDIES)
def test_study_writes_tables_a_figure_and_a_section(name, full_run):
    directory, _ = full_run
    for table_name in (name, *STUDIES[name].extra_tables):
        assert "zq0" not in read_result(directory, f"{table_name}.csv").to_csv()
    assert (directory / f"results/figures/{name}.pdf").read_bytes().startswith(b"%PDF")
    section = json.loads((directory / f"results/studies/{name}.json").read_text())
    assert section["has_results"] == (len(read_result(directory, f"{name}.csv")) > 0)
    assert section["findings"] if section["has_results"] else section["notes"]


@needs_latex
def test_every_latex_file_and_figure_fits_a_two_column_article(full_run, tmp_path):
    results = full_run[0] / "results"
    paths = sorted(results.glob("*/*.tex"))
    assert {"results", "comparisons", "demographics", "methods", "table1", "table5"} < {
        path.stem for path in paths
    }
    for path in paths:
        assert path.stem == "methods" or rf"\label{{tab:{path.stem}}}" in path.read_text()
        assert "zq0" not in path.read_text()
    shutil.copy(results / "manuscript/references.bib", tmp_path)
    body = [rf"\input{{{path}}}" for path in paths]
    body += [
        rf"\par\noindent\includegraphics{{{path}}}" for path in results.glob("*/figures/*.pdf")
    ]
    body.append(r"\bibliographystyle{plain}\bibliography{references}")
    assert "undefined" not in compile_article(tmp_path, "\n".join(body), with_bibliography=True)


@needs_poppler
def test_panels_have_text_of_at_least_7_points(full_run):
    paths = list((full_run[0] / "results/manuscript/figures").glob("*_clinic_*.pdf"))
    kinds = {path.name.partition("_")[0] for path in paths}
    assert {"uar", "roc", "calibration", "confusion", "balancing", "importance", "flow"} <= kinds
    for path in paths:
        command = ["pdftohtml", "-xml", "-stdout", "-zoom", "1", path]
        layout = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        assert 'width="216"' in layout
        assert "<image" not in layout
        assert min(map(int, re.findall(r'<fontspec id="\d+" size="(\d+)"', layout))) >= 7


def test_methods_paragraph_describes_the_run(full_run):
    text = (full_run[0] / "results/manuscript/methods.txt").read_text()
    for expected in (
        "12 healthy recordings of 12 speakers and 23 pathological recordings of 23 speakers",
        "we excluded 1 (unreadable: 1)",
        "6,373 ComParE",
        "2-fold cross-validation",
        "scikit-learn 1.",
    ):
        assert expected in text
    assert "designed on SVD" not in text
    bibliography = (full_run[0] / "results/manuscript/references.bib").read_text()
    assert "chawla2002" in bibliography
    assert "he2008" not in bibliography


def test_error_tables_agree_with_the_predictions(full_run):
    directory, _ = full_run
    rows = read_result(directory, "recordings.csv")
    assert rows.score.tolist() == pytest.approx(read_result(directory, "predictions.parquet").score)
    assert (rows.is_correct == ((rows.score > 0) == (rows.label == "pathological"))).all()
    assert rows.probability.corr(rows.score) > 0.8
    assert all(map(str.endswith, rows.path, rows.recording, strict=True))
    errors = rows[~rows.is_correct].groupby(["dataset", "balancing"]).size()
    counts = read_result(directory, "error_analysis.csv").set_index(["dataset", "balancing"])
    assert (counts.false_positives + counts.false_negatives).to_dict() == errors.to_dict()
    is_ever_correct = rows.groupby(["dataset", "recording"]).is_correct.any()
    misclassified = read_result(directory, "misclassified.csv").set_index(["dataset", "recording"])
    assert len(misclassified) > 0
    assert set(misclassified.index) == set(is_ever_correct.index[~is_ever_correct])


def test_a_loaded_model_names_its_features(full_run):
    results = full_run[0] / "results"
    model = avdd.load_model(results / "models/clinic/recording/both/paper/none/final.model")
    features = pd.read_parquet(results / "features/clinic/recording/compare.parquet")
    classifier = model.classifier()
    assert classifier.feature_names_in_.tolist() == features.columns[1:].tolist()
    assert classifier.coef_.shape == (1, 6373)


def test_report_lists_missing_metadata_and_holds_no_identifier(full_run):
    directory, config = full_run
    page = re.sub(r"base64,[^\"]+", "", (directory / "results/report.html").read_text())
    for expected in ("the corpus gives no ages", "the corpus gives no diagnoses", "unreadable"):
        assert expected in page
    assert "of clinic are not trained on for bare" in page
    assert "&lt;img src=x" in page
    for forbidden in ("zq0", directory.name, "<img src=x"):
        assert forbidden not in page
    assert not re.search(r"\bnan\b", page)
    assert "'=1+1" in set(read_result(directory, "diagnosis.csv").group)
    assert "Nothing to be done" in run_workflow(directory, config, "all")


def test_snakemake_report_holds_no_identifier(full_run):
    directory, config = full_run
    run_command(
        [*build_command(directory, config, "all"), "--report", directory / "snakemake.html"]
    )
    page = re.sub(r"base64,[^\"']+", "", (directory / "snakemake.html").read_text())
    assert "table3.csv" in page
    assert "zq0" not in page
    assert directory.name not in page


def test_report_renders_offline_at_laptop_and_phone_widths(full_run):
    url = (full_run[0] / "results/report.html").as_uri()
    with start_browser() as browser:
        for width in (1280, 375):
            screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
            browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
            browser.get_log("performance")
            browser.get(url)
            browser.execute_script(
                "document.querySelectorAll('details').forEach(d => d.open = true)"
            )
            assert browser.execute_script("return document.documentElement.scrollWidth") <= width
            assert browser.execute_script("return [...document.images].every(i => i.naturalWidth)")
            events = " ".join(entry["message"] for entry in browser.get_log("performance"))
            assert url in events
            assert not re.search(r'"url":"(https?|wss?|ftp):', events)
            assert browser.get_log("browser") == []
