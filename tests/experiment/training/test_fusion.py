"""`combined_audio_types`, in training and in `predict`."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import (
    ROOT,
    build_plan,
    create_demographics,
    get_clinic_config,
    synthesize_voice,
    write_audio,
)

import avdd
from avdd.experiment.config.keys import ExperimentKey
from avdd.experiment.config.loading import resolve_config
from avdd.experiment.config.settings import TrainingSettings
from avdd.experiment.datasets.dataset import Dataset, select_rows
from avdd.experiment.datasets.feature_store import FeatureTable
from avdd.experiment.evaluation.metrics import compute_metrics
from avdd.experiment.planning.job_inputs import JobInputs
from avdd.experiment.planning.layout import create_loader
from avdd.experiment.training.detectors import export_models
from avdd.experiment.training.fit import score_cases, score_fold, train_system
from avdd.features.spec import ExtractorOptions, FeatureSetSpec
from avdd.models.model import PlattScaling
from avdd.models.serialization import save_model

TYPES = ["vowel_a", "vowel_a_high", "vowel_a_low"]
SETTINGS = TrainingSettings(balancing=["class_weight"])


def create_dataset(visits, features_by_type, feature_set="compare"):
    """Return the `combined` dataset of `visits`. A row of NaN features is a missing recording."""
    cohorts, tables = [], {}
    for audio_type, features in features_by_type.items():
        is_present = ~np.isnan(features[:, 0])
        rows = visits.assign(
            visit=visits.speaker,
            recording=visits.speaker + audio_type,
            audio_type=audio_type,
            fold_both=np.arange(len(visits)) // 3 % 4 + 1,
            **{"reason": "", "kind": "table", "channel": -1, "band_rate": 16000, "digest": ""},
        )[is_present]
        spec = FeatureSetSpec(feature_set, ExtractorOptions(), features.shape[1])
        columns = list(map(str, range(spec.width)))
        cohorts.append(rows)
        tables[audio_type] = [
            FeatureTable(list(rows.recording), columns, features[is_present], spec)
        ]
    return Dataset("sim", "combined", "both", select_rows(cohorts, "both"), tables)


def simulate_dataset(rng, offsets, speaker_count=240):
    """Each audio type has its own noise and class offset. The later two lack 20% of the visits."""
    visits, features = create_demographics(rng, speaker_count), {}
    is_pathological = (visits.label == "pathological").to_numpy()[:, None]
    for audio_type, offset in zip(TYPES, offsets, strict=True):
        features[audio_type] = rng.normal(size=(speaker_count, 10)) + offset * is_pathological
        features[audio_type][rng.random(speaker_count) < 0.2 * (audio_type != TYPES[0])] = np.nan
    return create_dataset(visits, features)


def compute_auc(dataset):
    masks = (dataset.rows.fold == fold for fold in dataset.folds)
    scores = np.array([score_fold(dataset, ~m, m, "acoustic", SETTINGS)[0] for m in masks])
    assert (np.isfinite(scores).sum(axis=0) == 1).all()
    return compute_metrics(dataset.cases.is_pathological.to_numpy(), np.nansum(scores, 0))["auc"]


def test_every_visit_is_scored_and_fusion_beats_one_audio_type(rng):
    dataset = simulate_dataset(rng, [0.35] * 3, 600)
    rows = dataset.rows[dataset.rows.audio_type == TYPES[0]].drop(columns="learns_fusion")
    assert len(dataset.cases) == 600
    assert (
        compute_auc(dataset) > compute_auc(replace(dataset, audio_type=TYPES[0], rows=rows)) + 0.05
    )


def test_fusion_of_noise_scores_at_chance(rng):
    assert compute_auc(simulate_dataset(rng, [0] * 3)) == pytest.approx(0.5, abs=0.1)


def test_weights_favor_the_informative_type_and_ignore_the_test_rows(rng):
    dataset = simulate_dataset(rng, [0, 0.8, 0])
    train_mask, rows = dataset.rows.fold != 1, dataset.rows
    flipped = replace(dataset, rows=rows.assign(is_pathological=rows.is_pathological == train_mask))
    weights, other_weights = (
        train_system(data, train_mask, "acoustic", SETTINGS)["class_weight"].fusion_weights
        for data in (dataset, flipped)
    )
    assert weights == other_weights
    assert weights[TYPES[1]] > 0.6
    assert min(weights.values()) > 0
    assert sum(weights.values()) == pytest.approx(1)


def test_predict_gives_the_training_scores_from_a_table(working_directory, rng):
    visits, features = create_demographics(rng, 9), {}
    for index, audio_type in enumerate(TYPES):
        paths = [working_directory / f"{speaker}{audio_type}.wav" for speaker in visits.speaker]
        for number, path in enumerate(paths):
            write_audio(path, synthesize_voice(9 * index + number, 2.0 * (number % 3 > 0)))
        features[audio_type] = avdd.extract_features(
            paths, "spectral", preprocessing="none"
        ).to_numpy(copy=True)
    features[TYPES[0]][0] = np.nan
    dataset = create_dataset(visits, features, "spectral")
    mask = np.ones(len(dataset.rows), bool)
    trained = train_system(dataset, mask, "paper", SETTINGS)
    model = export_models(dataset, mask, "paper", trained)["class_weight"]
    save_model(replace(model, calibration=PlattScaling(1, 0, 0.5)), "fused.model")

    rows = dataset.rows[dataset.rows.speaker.isin(["s0", "s1"])]
    table = rows[["speaker", "audio_type"]].assign(path=rows.recording + ".wav")
    other_task = {"speaker": ["s1"], "audio_type": "phrase", "path": "s2vowel_a.wav"}
    pd.concat([table, pd.DataFrame(other_task)]).to_csv("visits.csv", index=False)
    predictions = avdd.predict("fused.model", "visits.csv", input_validation=False)
    scores = score_cases(dataset, mask, trained)["class_weight"][rows.case]
    np.testing.assert_allclose(predictions.probability[:-1], 1 / (1 + np.exp(-scores)), atol=1e-5)
    assert predictions.reason.iloc[-1].startswith("wrong task")
    assert avdd.predict("fused.model", table.path[:2]).reason.str.contains("give it a table").all()


def test_a_job_loads_the_configured_types(working_directory):
    lines = [f"{n}{name}.wav,s{n},{'np'[n % 2]},{name}" for n in range(12) for name in TYPES]
    (working_directory / "clinic.csv").write_text(
        "\n".join(["path,speaker,label,audio_type", *lines[1:]])
    )
    overrides = {"audio_types": ["combined"], "combined_audio_types": TYPES}
    plan, key = (
        build_plan(get_clinic_config() | overrides),
        ExperimentKey("clinic", "combined", "both"),
    )
    assert (plan.problems, plan.experiments) == ([], [key])
    assert any("1 visits lack an audio type, and are scored" in note for note in plan.notes)
    loader = create_loader(JobInputs(plan.config, lambda: plan).get_cohorts([key]))
    assert loader.combined_types == [task.audio_type for task in loader.cohort_paths] == TYPES


def test_one_audio_type_is_refused():
    with pytest.raises(avdd.AvddError, match=r"combined_audio_types: .* two or more"):
        resolve_config({"combined_audio_types": ["phrase"]}, ROOT)
