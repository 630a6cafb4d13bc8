"""The lines that end a run."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from avdd.core.constants import KEY_COLUMNS, LABELS
from avdd.core.io import read_csv
from avdd.experiment.provenance.ownership import STALE_DIRECTORY
from avdd.experiment.reporting.summaries import format_headlines

_OUTPUT_DESCRIPTIONS = {
    "report.html": "start here",
    "tables/summary.csv": "every result; the paper's tables are in the same directory",
    "tables/external.csv": "the results on `test_datasets`",
    "tables/members.csv": "each pool's results by member, which a pooled figure can hide",
    "tables/regression.csv": "the error of each target, beside its baselines",
    "pretrained/severity.model": "the rebuilt pretrained:severity",
    "figures/balancing.png": "Fig. 5; the other figures are in the same directory",
}


def format_run_summary(results: Path, start_time: float) -> list[str]:
    """Describe the outputs in `results` written since `start_time`."""

    def is_new(name: str) -> bool:
        return (results / name).exists() and (results / name).stat().st_mtime >= start_time

    has_new_summary = is_new("tables/summary.csv") or is_new("report.html")
    if not has_new_summary and not is_new("tables/regression.csv"):
        return []
    lines = []
    if has_new_summary and (results / "tables/summary.csv").exists():
        summary = read_csv(results / "tables/summary.csv")
        if is_new("tables/audit.csv"):
            matched = read_csv(results / "tables/audit.csv")[[*KEY_COLUMNS, "uar_matched"]]
            summary = summary.merge(matched, how="left")
        lines += format_headlines(summary)
    lines += [f"  {results / n}: {text}" for n, text in _OUTPUT_DESCRIPTIONS.items() if is_new(n)]
    excluded_path = results / "tables/excluded.csv"
    if is_new("tables/excluded.csv") and len(excluded := read_csv(excluded_path)):
        counts = " and ".join(f"{(excluded.label == label).sum():,} {label}" for label in LABELS)
        if unlabelled_count := (~excluded.label.isin(LABELS)).sum():
            counts = f"{unlabelled_count:,} unlabelled, {counts}"
        lines.append(f"  {excluded_path}: why {counts} recordings are excluded")
    return lines


def format_stale_summary(results: Path, moved_outputs: Sequence[str]) -> list[str]:
    """Describe `moved_outputs`, the former paths of the outputs now in results/stale/."""
    if not moved_outputs:
        return []
    counts = Counter(Path(output).relative_to(results).parts[0] for output in moved_outputs)
    areas = ", ".join(
        area if "." in area else f"{count:,} in {area}/" for area, count in counts.items()
    )
    return [
        f"Moved to {results / STALE_DIRECTORY}/, as their inputs have changed and this run did "
        f"not rebuild them: {areas}."
    ]
