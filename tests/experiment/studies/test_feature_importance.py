from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from study_support import compute_tables, create_inputs
from support import create_demographics, synthesize_voice

from avdd.experiment.datasets.feature_store import FeatureTable, read_features, write_features
from avdd.experiment.studies import feature_importance
from avdd.experiment.studies.feature_groups import describe_columns
from avdd.experiment.training.estimator import VoiceClassifier
from avdd.features.base import load_extractor
from avdd.features.spec import ExtractorOptions, FeatureSetSpec


def describe_extractor(name):
    extractor = load_extractor(name, ExtractorOptions())
    spec = FeatureSetSpec(name, ExtractorOptions(), len(extractor.columns))
    return extractor, describe_columns([FeatureTable([], extractor.columns, np.empty(0), spec)])


def test_a_room_artifact_is_found_and_named(tmp_path, rng):
    rows = create_demographics(rng, 150)
    columns = [f"{stem}{n}_mean" for stem in ("low", "mfcc", "jitter") for n in range(6)]
    x = rng.normal(size=(150, 18))
    x[rows.label == "pathological", :6] += 1.5
    inputs = create_inputs(tmp_path, (rows, x), fold_count=5)
    [path] = inputs.loader.feature_paths.values()
    write_features(replace(read_features(path), columns=columns), path)
    tables = compute_tables("feature_importance", inputs)
    groups = tables["feature_importance"].set_index("feature_group")
    assert groups.importance[groups.grouping == "family"].sum() == pytest.approx(1)
    assert groups.importance["0 to 75 Hz"] > 0.95
    assert groups.uar_without_group["0 to 75 Hz"] < 0.6 < 0.9 < groups.uar_without_group["MFCCs"]
    [finding] = feature_importance.format_findings(tables)
    assert "the room and the equipment, not the voice" in finding
    assert "5 of the 5 largest weights" in finding


@pytest.mark.parametrize(
    ("name", "pattern", "frequency"),
    [
        ("spectral", r"low\d_mean", 47),
        ("spectral", r"mel\d+_middle_mean", 3000),
        ("compare", r"audSpec_Rfilt_sma\[\d+]_stddev", 3000),
    ],
)
def test_a_tone_changes_the_columns_at_its_frequency(name, pattern, frequency):
    extractor, columns = describe_extractor(name)
    voice = synthesize_voice().astype("f")
    time = np.arange(len(voice)) / 16000
    tone = 0.05 * np.sin(2 * np.pi * frequency * time) * (time % 0.5 < 0.35)
    change = np.abs(extractor(voice / 2 + tone.astype("f")) - extractor(voice / 2))
    selected = columns.assign(change=change)[columns.feature.str.fullmatch(pattern)]
    assert selected.frequency_hz[selected.change.idxmax()] == pytest.approx(frequency, rel=0.1)


def test_compare_has_the_families_of_its_descriptors():
    counts = describe_extractor("compare")[1].family.value_counts()
    assert counts["auditory spectrum"] == 26 * 100
    assert counts["MFCCs"] == 14 * 100
    assert counts["jitter and shimmer"] == 3 * 78


def test_coefficients_reproduce_the_scores(rng):
    x = pd.DataFrame(rng.normal(5, [1, 10, 0.1], (80, 3)), columns=["a", "b", "c"])
    classifier = VoiceClassifier().fit(x, x.c > 5)
    assert classifier.feature_names_in_.tolist() == ["a", "b", "c"]
    scores = x.to_numpy() @ classifier.coef_.T + classifier.intercept_
    assert scores.ravel() == pytest.approx(classifier.decision_function(x))
    assert np.abs(classifier.standardized_coef_).argmax() == 2
    assert not hasattr(VoiceClassifier(), "coef_")
