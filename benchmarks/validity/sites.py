"""How far `robust`, trained on SVD with class weights, carries to other rooms, phones and sites."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import compress

import numpy as np
import pandas as pd
from harness import AUDIO_TYPES, Workspace, predict_results, print_row, sample_cases

import avdd
from avdd.audio.recording import load_recording
from avdd.core.constants import PATHOLOGICAL
from avdd.experiment.config.keys import ExperimentKey
from avdd.experiment.config.loading import get_workflow_root, resolve_config
from avdd.experiment.datasets.feature_store import read_features
from avdd.experiment.evaluation.metrics import compute_metrics
from avdd.experiment.planning.job_inputs import JobInputs
from avdd.experiment.planning.layout import create_loader
from avdd.experiment.training.cross_validation import train_fold
from avdd.experiment.training.validators import get_speech_seconds
from avdd.features.validation import split_validation_features
from avdd.inference.prediction import FileFeatures
from avdd.inference.predictor import NO_DECISION, RecordingFeatures, compute_score, stack_features
from avdd.inference.site_adaptation import SiteRecordings, SiteSample, adapt_to_site
from avdd.models.declining import find_content_decline
from avdd.models.model import Detector

_CALIBRATION_COUNT = 20
_DRAW_COUNT = 10


def run_suite(workspace: Workspace, sample_size: int) -> None:
    """Print the sites table of docs/results.md; the rooms are applied to `sample_size` files."""
    workspace.run_workflow("svd", ["robust"], "class_weight")
    for audio_type in AUDIO_TYPES:
        _measure_audio_type(workspace, audio_type, sample_size)
    for audio_type in AUDIO_TYPES:
        _measure_shuffled_labels(workspace, audio_type)


def _measure_audio_type(workspace: Workspace, audio_type: str, sample_size: int) -> None:
    def report(name: str, draws: Sequence[dict[str, float]]) -> None:
        print_row(f"{audio_type}: {name}", **pd.DataFrame(draws).mean().dropna())

    def evaluate_calibrations(model: Detector, rows: pd.DataFrame, results: list) -> list[dict]:
        return [
            _evaluate([calibrated] * len(others), rows.loc[others], [results[i] for i in others])
            for calibrated, others in _iter_calibrations(model, rows, results)
        ]

    def report_site(name: str, model: Detector, rows: pd.DataFrame, results: list) -> None:
        report(name, [_evaluate([model] * len(rows), rows, results)])
        report(f"{name}, calibrated", evaluate_calibrations(model, rows, results))

    by_fold = workspace.load_fold_models(audio_type, "robust")
    final = avdd.load_model(workspace.get_model_path("svd", audio_type, "robust", "final"))
    cases = workspace.load_cases(audio_type)
    unchanged = _read_stored_features(workspace, final, cases)
    report("SVD", [_evaluate([by_fold[fold] for fold in cases.fold], cases, unchanged)])
    sample = sample_cases(cases, sample_size).reset_index(drop=True)
    condition = workspace.create_phone_condition(snr_db=30)
    in_rooms = workspace.extract_rows(f"rooms-{audio_type}", final, sample, condition)
    report("SVD in rooms", [_evaluate([by_fold[fold] for fold in sample.fold], sample, in_rooms)])
    draws = []
    for fold, model in by_fold.items():
        rows = sample[sample.fold == fold]
        results = [in_rooms[index] for index in rows.index]
        draws += evaluate_calibrations(model, rows.reset_index(drop=True), results)
    report("SVD in rooms, calibrated", draws)

    pvqd = workspace.read_recordings("pvqd", audio_type)
    results = workspace.extract_rows(f"pvqd-{audio_type}", final, pvqd)
    report_site("PVQD", final, pvqd, results)
    indices = np.flatnonzero(pvqd.site == "LA")
    site_results = [results[index] for index in indices]
    report_site("PVQD site LA", final, pvqd.loc[indices].reset_index(drop=True), site_results)
    bands = pd.cut(pvqd.cape_v_severity, [0, 25, 50, 75, 101], right=False).astype(str)
    rows = predict_results(final, results)
    print_row("  reasons", **rows.reason.replace("", "none").value_counts(normalize=True))
    calibrated, others = next(_iter_calibrations(final, pvqd, results))
    is_declined = predict_results(calibrated, results).decision[others] == NO_DECISION
    print_row("  calibrated: declined by severity", **is_declined.groupby(bands).mean())

    paths = sorted((workspace.corpora / "non-voice").glob("*.flac"))
    loaders = [partial(load_recording, path) for path in paths]
    rows = predict_results(final, workspace.extract_signals("non-voice", final, loaders))
    print_row(f"{audio_type}: non-voice", declined=np.mean(rows.decision == NO_DECISION))
    if audio_type != "vowel_a":
        return

    coswara = workspace.read_recordings("coswara", audio_type)
    results = workspace.extract_rows("coswara", final, coswara)
    report_site("Coswara", final, coswara, results)


def _read_stored_features(workspace: Workspace, model: Detector, cases: pd.DataFrame) -> list:
    """Return the features that the workflow extracted from `cases`, as `predict` holds them."""
    [(audio_type, submodel)] = model.audio_type_models.items()
    directory, rate = (
        workspace.directory / "svd/results/features/svd" / audio_type,
        submodel.band_rate,
    )
    values = {
        name: read_features(directory / f"{name}.parquet").get_values(cases.recording.tolist())
        for name in ("validation", *(spec.name for spec in model.feature_sets))
    }
    descriptors = split_validation_features(values["validation"])[0]
    seconds = get_speech_seconds(cases)
    return [
        [
            RecordingFeatures(
                {(name, rate): x[i] for name, x in values.items()},
                {rate: descriptors[i]},
                seconds[i],
            )
        ]
        for i in range(len(cases))
    ]


def _evaluate(
    models: Sequence[Detector], rows: pd.DataFrame, results: Sequence[FileFeatures]
) -> dict[str, float]:
    """Score every recording that has features, declined or not. Give the declines beside that."""
    labels, decisions = rows.is_pathological.to_numpy(), predict_results(models, results).decision
    has_features = np.array([isinstance(result, list) for result in results])
    margins = [
        compute_score(model, dict.fromkeys(model.audio_type_models, result)) - model.threshold
        for model, result in compress(zip(models, results, strict=True), has_features)
    ]
    metrics = compute_metrics(labels[has_features], np.array(margins))
    return {
        **{name: metrics[name] for name in ("uar", "auc", "recall_healthy", "recall_pathological")},
        "declined": np.mean(decisions == NO_DECISION),
        "controls_called_pathological": (decisions[~labels] == PATHOLOGICAL).mean(),
    }


def _iter_calibrations(
    model: Detector, rows: pd.DataFrame, results: Sequence[FileFeatures]
) -> Iterator[tuple[Detector, np.ndarray]]:
    """Yield `model` calibrated on each draw of controls, and the indices of the other rows."""
    [(audio_type, submodel)] = model.audio_type_models.items()

    def is_usable(result: FileFeatures) -> bool:
        if not isinstance(result, list):
            return False
        return not find_content_decline(
            submodel, audio_type, result[0].descriptors[submodel.band_rate]
        )

    rng, controls = np.random.default_rng(0), np.flatnonzero(~rows.is_pathological)
    for _ in range(_DRAW_COUNT):
        drawn = rng.choice(controls, min(_CALIBRATION_COUNT, 2 * len(controls) // 3), replace=False)
        usable = [results[index][0] for index in drawn if is_usable(results[index])]
        order = np.arange(len(usable))
        recordings = SiteRecordings(*stack_features(model, audio_type, usable), order)
        sample = SiteSample({audio_type: recordings}, np.zeros(len(usable), bool), order)
        yield adapt_to_site(model, sample), np.flatnonzero(~rows.speaker.isin(rows.speaker[drawn]))


def _measure_shuffled_labels(workspace: Workspace, audio_type: str) -> None:
    settings = resolve_config(
        {"systems": ["robust"], "balancing": ["class_weight"]}, get_workflow_root()
    )
    key = ExperimentKey("svd", audio_type, "both")
    inputs = JobInputs(settings, lambda: None).get_training_data([key], ["robust"])
    paths = {name: workspace.directory / "svd" / path for name, path in inputs.items()}
    dataset = create_loader(paths).load_training_dataset(key, "robust", settings)
    labels = dataset.rows.groupby("speaker").is_pathological.first()
    labels[:] = np.random.default_rng(0).permutation(labels)
    dataset.rows["is_pathological"] = dataset.rows.speaker.map(labels)
    metrics = pd.concat(train_fold(dataset, "robust", k, settings).metrics for k in dataset.folds)
    print_row(
        f"{audio_type}: shuffled labels", uar=metrics.query("evaluation == 'test'").uar.mean()
    )
