"""What every registered study guarantees."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from study_support import compute_tables, create_inputs, run_prerequisites, simulate_corpus

from avdd.core.constants import EXPERIMENT_COLUMNS
from avdd.core.errors import AvddError
from avdd.core.io import read_csv
from avdd.experiment.config import settings
from avdd.experiment.config.registry import STUDIES
from avdd.experiment.studies.base import FoldStudy, Study, read_fold_arrays
from avdd.experiment.studies.runner import run_study

FOLD_STUDIES = [name for name, entry in STUDIES.items() if entry.has_fold_jobs]


def create_corpus(rng, speaker_count=45):
    rows, x = simulate_corpus(rng, speaker_count, 1, 8)
    rows["diagnosis"] = np.array(["", "nodules", "laryngitis"])[rows.index % 3]
    return rows.assign(speaker="zq" + rows.speaker, site=np.where(rows.index % 2, "a", "b")), x


def create_study_inputs(directory, *corpora):
    grouping = settings.DiagnosisGrouping(min_speakers=5)
    return create_inputs(directory, *corpora, fold_count=2, balancing=("none",), diagnosis=grouping)


@pytest.mark.parametrize("name", STUDIES)
def test_entry_says_whether_the_study_has_fold_jobs(name):
    study = STUDIES[name].load()
    assert isinstance(study, Study)
    assert isinstance(study, FoldStudy) == STUDIES[name].has_fold_jobs


# `robustness` reads audio, so tests/workflow/test_full_run.py runs it.
@pytest.mark.parametrize("name", [name for name in STUDIES if name != "robustness"])
def test_study_writes_keyed_tables_and_a_section_without_speakers(name, tmp_path, rng):
    entry = STUDIES[name]
    corpora = [create_corpus(rng) for _ in range(2 if "band" in entry.reads else 1)]
    inputs = create_study_inputs(tmp_path, *corpora)
    run_prerequisites(name, inputs)
    corpora = {"sim0": settings.CorpusSettings(kind="svd")}
    config = inputs.settings.model_copy(update={"datasets": ["sim0"], "corpora": corpora})
    config = config.model_copy(update={"test_datasets": ["sim1"] * (name == "external")})
    inputs = replace(inputs, settings=config.select(getattr(settings, entry.settings)))
    paths = [tmp_path / f"{table}.csv" for table in (name, *entry.extra_tables)]
    run_study(name, inputs, paths, [], tmp_path / "section.json")

    for table in map(read_csv, paths):
        assert table.columns[:3].tolist() == EXPERIMENT_COLUMNS
        assert table.columns[-1] == "caveat"
        assert "zq" not in table.to_csv()
        for low in table.filter(regex="_low$"):
            rows = table.dropna(subset=(metric := low.removesuffix("_low")))
            assert rows[metric].between(rows[low], rows[f"{metric}_high"]).all(), metric
    text = (tmp_path / "section.json").read_text()
    section = json.loads(text)
    assert section["findings"]
    assert all(": " in line for line in [section["title"], *section["findings"]])
    assert not re.search(r"zq|\bnan\b", text)
    for table in section["tables"]:
        assert all(len(row) == len(table["columns"]) for row in table["rows"])


@pytest.mark.parametrize("name", FOLD_STUDIES)
def test_summary_fits_nothing(name, tmp_path, rng, monkeypatch):
    inputs = create_study_inputs(tmp_path, create_corpus(rng))
    run_prerequisites(name, inputs)
    monkeypatch.delattr("avdd.models.linear.Scaler.fit")
    assert len(STUDIES[name].load().summarize(inputs)[name])


def test_a_dataset_with_too_few_speakers_gets_a_note(tmp_path, rng):
    inputs = create_study_inputs(tmp_path, create_corpus(rng), create_corpus(rng, 9))
    assert set(compute_tables("learning_curve", inputs)["learning_curve"].dataset) == {"sim0"}
    assert inputs.notes == ["sim1 vowel_a has too few speakers for this study"]


def test_fold_file_is_never_unpickled(tmp_path):
    np.savez(tmp_path / "fold.npz", **{"paper/scores": np.array([{}])})
    with pytest.raises(AvddError, match=r"fold\.npz cannot be read"):
        read_fold_arrays(tmp_path / "fold.npz", "paper")


def test_truncated_fold_file_is_refused(tmp_path):
    (tmp_path / "fold.npz").write_bytes(b"PK")
    with pytest.raises(AvddError, match=r"fold\.npz cannot be read"):
        read_fold_arrays(tmp_path / "fold.npz", "paper")
