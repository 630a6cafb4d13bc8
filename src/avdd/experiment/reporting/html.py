"""The self-contained HTML report. Users share it, so it holds no speaker ID and no path."""

import base64
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import jinja2
import pandas as pd

from avdd.core.formatting import format_title
from avdd.core.io import read_csv, write_text
from avdd.experiment.config.keys import SHARED_SPEAKERS_CAVEAT, Coverage, TaskKey
from avdd.experiment.reporting.display import Table, format_html, tabulate_frame
from avdd.experiment.reporting.paper_tables import build_paper_tables
from avdd.experiment.reporting.summaries import (
    format_fold_notes,
    format_headlines,
    iter_flows,
    summarize_corpora,
    summarize_exclusions,
)


def write_report(
    cohort_paths: Sequence[str],
    folds_path: str | None,
    summary_path: str | None,
    methods_path: str,
    section_paths: Sequence[str],
    image_paths: Sequence[str],
    notes: Sequence[str],
    kinds: Mapping[str, str],
    coverage: Mapping[TaskKey, Coverage],
    config_yaml: str,
    output_path: str,
) -> None:
    """Write report.html.

    Args:
        cohort_paths: The cohort file of each dataset and audio type.
        folds_path: tables/folds.csv; None, like `summary_path`, if the run has only regression.
        summary_path: tables/summary.csv.
        methods_path: The methods paragraph, as plain text.
        section_paths: The JSON file of each study.
        image_paths: The PNG files, each named after its figure.
        notes: The plan's notes.
        kinds: The corpus kind of each dataset.
        coverage: How much of each corpus is on disk.
        config_yaml: The settings, without paths.
        output_path: The file to write.
    """
    cohorts = pd.concat(map(pd.read_parquet, cohort_paths))
    studies = [json.loads(Path(path).read_bytes()) for path in section_paths]
    for study in studies:
        study["tables"] = [Table(**fields) for fields in study["tables"]]
    sections = {study["name"]: study for study in studies if study["has_results"]}
    audit, reproduction = sections.get("audit"), sections.get("reproduction")
    caveats, headlines, tables = set(), [], {}
    if folds_path and summary_path:
        summary = read_csv(summary_path)
        caveats, headlines = set(summary.caveat), format_headlines(summary)
        if audit:
            headlines = [*audit["findings"], *(f"{note}." for note in format_fold_notes(summary))]
        headlines += sections.get("external", {}).get("findings", [])
        tables = build_paper_tables(read_csv(folds_path), summary, kinds)
    flows = [
        (format_title(rows.dataset.iloc[0], rows.audio_type.iloc[0]), steps)
        for rows, steps in iter_flows(cohorts, coverage)
    ]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("avdd.experiment", "reporting"),
        autoescape=True,
        trim_blocks=True,
    )
    page = environment.get_template("page.html").render(
        datasets=list(cohorts.dataset.unique()),
        has_synthetic_voices=(cohorts.kind == "demo").any(),
        has_shared_speakers=SHARED_SPEAKERS_CAVEAT in caveats,
        has_audit=audit is not None,
        headlines=headlines,
        corpora=tabulate_frame("Corpora", summarize_corpora(cohorts)),
        exclusions=tabulate_frame("Exclusions", summarize_exclusions(cohorts)),
        format_html=format_html,
        notes=notes,
        tables=tables,
        flows=flows,
        reproduction=reproduction,
        studies=[study for study in studies if study is not reproduction],
        images={
            Path(path).stem: base64.b64encode(Path(path).read_bytes()).decode()
            for path in image_paths
        },
        image_widths={Path(path).stem: _read_png_width(path) for path in image_paths},
        methods=Path(methods_path).read_text(encoding="utf-8"),
        config=config_yaml,
    )
    write_text(page, output_path)


def _read_png_width(path: str) -> int:
    with Path(path).open("rb") as file:
        # The signature and the IHDR chunk's length and type take 16 bytes; the width follows.
        return int.from_bytes(file.read(20)[16:])
