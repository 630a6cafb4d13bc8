import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from support import DEFAULT_CONFIG, create_demographics, write_datasets

from avdd import AvddError
from avdd.experiment.config.keys import ExperimentKey
from avdd.experiment.config.registry import STUDIES
from avdd.experiment.studies.base import StudyInputs
from avdd.experiment.studies.fold_jobs import SingleFoldInputs, StoredFoldInputs, run_study_fold

SETTINGS = DEFAULT_CONFIG.model_copy(update={"balancing": ["smote"]})
KEYS = [ExperimentKey(name, "vowel_a", "both") for name in ("large", "small")]


@pytest.fixture
def loader(tmp_path, rng):
    corpora = {}
    for key, size in zip(KEYS, (75, 10), strict=True):
        rows = create_demographics(rng, size)
        rows["diagnosis"] = np.array(["", "nodules", "laryngitis"])[np.arange(size) % 3]
        corpora[key.dataset] = (rows, rng.normal(size=(size, 8)))
    return write_datasets(tmp_path, corpora)


@pytest.mark.parametrize("name", ["sweep", "learning_curve", "diagnosis"])
def test_fold_jobs_give_the_tables_and_notes_of_one_job(tmp_path, loader, name):
    paths = {(key, k): str(tmp_path / f"{key.dataset}{k}") for key in KEYS for k in range(1, 6)}
    for (key, fold), path in paths.items():
        run_study_fold(name, SingleFoldInputs(loader, [key], SETTINGS, fold=fold), path)
    whole = StudyInputs(loader, KEYS, SETTINGS)
    stored = StoredFoldInputs(loader, KEYS, SETTINGS, fold_paths=paths)
    expected, actual = (STUDIES[name].load().compute_tables(each)[name] for each in (whole, stored))
    assert len(expected)
    pd.testing.assert_frame_equal(actual, expected)
    assert stored.notes == whole.notes


@pytest.mark.parametrize("content", [b"", pickle.dumps([Fraction(1, 2)])])
def test_fold_file_with_other_content_is_refused(tmp_path, loader, content):
    (tmp_path / "fold").write_bytes(content)
    paths = {(KEYS[0], fold): str(tmp_path / "fold") for fold in range(1, 6)}
    inputs = StoredFoldInputs(loader, KEYS[:1], SETTINGS, fold_paths=paths)
    with pytest.raises(AvddError, match="fold cannot be read"):
        STUDIES["sweep"].load().compute_tables(inputs)
