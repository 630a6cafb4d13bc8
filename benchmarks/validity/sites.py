"""How far `robust`, trained on SVD with class weights, carries to other rooms, phones and sites."""

import subprocess
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from harness import AUDIO_TYPES, Workspace, predict_results, print_row, sample_cases
from sklearn.metrics import roc_auc_score

import avdd
from avdd.audio.recording import load_recording
from avdd.experiment.config.keys import COMBINED_WEIGHTS, ExperimentKey
from avdd.experiment.config.loading import get_workflow_root, resolve_config
from avdd.experiment.datasets.feature_store import read_features
from avdd.experiment.evaluation.metrics import compute_metrics
from avdd.experiment.planning.job_inputs import JobInputs
from avdd.experiment.planning.layout import create_loader
from avdd.experiment.studies.recording_conditions import Condition
from avdd.experiment.training.cross_validation import train_fold
from avdd.experiment.training.validators import get_speech_seconds
from avdd.features.validation import split_validation_features
from avdd.inference.prediction import FileFeatures
from avdd.inference.predictor import NO_DECISION, RecordingFeatures, compute_score, stack_features
from avdd.inference.site_adaptation import SiteRecordings, SiteSample, adapt_to_site
from avdd.models.declining import find_content_decline
from avdd.models.model import Detector

_CALIBRATION_COUNT = 20
_DRAW_COUNT = 20
_VOICED_BAND_RATE = 8000
_FIRST_SECONDS = Condition("first 2.5 s", lambda signal, rate, _: signal[: 5 * rate // 2])


def run_suite(workspace: Workspace, sample_size: int) -> None:
    """Print the sites table of docs/results.md; the rooms are applied to `sample_size` files."""
    workspace.run_workflow("svd", ["robust"], "class_weight")
    for audio_type in AUDIO_TYPES:
        _measure_audio_type(workspace, audio_type, sample_size)
    _measure_two_takes(workspace)
    _time_calibration(workspace)
    for audio_type in AUDIO_TYPES:
        _measure_shuffled_labels(workspace, audio_type)


def _measure_audio_type(workspace: Workspace, audio_type: str, sample_size: int) -> None:
    def report(name: str, draws: Sequence[dict[str, float]]) -> None:
        print_row(f"{audio_type}: {name}", **pd.DataFrame(draws).mean().dropna())

    def report_site(name: str, model: Detector, rows: pd.DataFrame, results: list) -> None:
        report(name, [_evaluate([model] * len(rows), rows, results)])
        draws = [
            _evaluate([calibrated] * len(others), rows.loc[others], [results[i] for i in others])
            for calibrated, others in _iter_calibrations(model, rows, results)
        ]
        report(f"{name}, calibrated", draws)

    by_fold = workspace.load_fold_models(audio_type, "robust")
    final = avdd.load_model(workspace.get_model_path("svd", audio_type, "robust", "final"))
    cases = workspace.load_cases(audio_type)
    unchanged = _read_stored_features(workspace, final, cases)
    report("SVD", [_evaluate([by_fold[fold] for fold in cases.fold], cases, unchanged)])
    sample = sample_cases(cases, sample_size).reset_index(drop=True)
    condition = workspace.create_phone_condition(snr_db=30)
    in_rooms = workspace.extract_rows(f"rooms-{audio_type}", final, sample, condition)
    report("SVD in rooms", [_evaluate([by_fold[fold] for fold in sample.fold], sample, in_rooms)])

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

    if audio_type == "phrase":
        controls = pvqd[~pvqd.is_pathological]
        results = workspace.extract_rows("sentence", final, controls, _FIRST_SECONDS)
        decisions = predict_results(final, results).decision
        print_row("  controls' first 2.5 s", **decisions.value_counts(normalize=True))

    paths = sorted((workspace.corpora / "non-voice").glob("*.flac"))
    loaders = [partial(load_recording, path) for path in paths]
    rows = predict_results(final, workspace.extract_signals("non-voice", final, loaders))
    print_row(f"{audio_type}: non-voice", declined=np.mean(rows.decision == NO_DECISION))
    if audio_type != "vowel_a":
        return

    coswara = workspace.read_recordings("coswara", audio_type)
    results = workspace.extract_rows("coswara", final, coswara)
    report_site("Coswara", final, coswara, results)
    draws = []
    for fold, model in by_fold.items():
        patients = sample[sample.is_pathological & (sample.fold == fold)]
        draws += [
            _evaluate([calibrated] * len(patients), patients, [in_rooms[i] for i in patients.index])
            for calibrated, _ in _iter_calibrations(model, coswara, results)
        ]
    report("SVD patients in rooms, calibrated on Coswara", draws)

    # The model declines VOICED for its bandwidth. This shows what it would score otherwise.
    submodel = replace(final.audio_type_models[audio_type], band_rate=_VOICED_BAND_RATE)
    narrow = replace(final, audio_type_models={audio_type: submodel})
    voiced = workspace.read_recordings("voiced", audio_type)
    report_site("VOICED", narrow, voiced, workspace.extract_rows("voiced", narrow, voiced))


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
    """Count a decline as half an error. The AUC is that of every recording that has features."""
    labels, decisions = rows.is_pathological.to_numpy(), predict_results(models, results).decision
    accuracy = pd.Series(
        np.where(decisions == NO_DECISION, 0.5, (decisions == "pathological") == labels)
    )
    scored = [
        (label, compute_score(model, dict.fromkeys(model.audio_type_models, result)))
        for model, result, label in zip(models, results, labels, strict=True)
        if isinstance(result, list)
    ]
    has_both_classes = len(set(labels)) == 2
    return {
        "uar": (accuracy[labels].mean() + accuracy[~labels].mean()) / 2,
        "auc": roc_auc_score(*zip(*scored, strict=True)) if has_both_classes else np.nan,
        "specificity": accuracy[~labels].mean(),
        "sensitivity": accuracy[labels].mean(),
        "declined": np.mean(decisions == NO_DECISION),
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


def _measure_two_takes(workspace: Workspace) -> None:
    """Compare each task alone with both, by out-of-fold scores, on the visits that have both."""
    scores = {}
    for audio_type in AUDIO_TYPES:
        models, cases = (
            workspace.load_fold_models(audio_type, "robust"),
            workspace.load_cases(audio_type),
        )
        results = _read_stored_features(workspace, models[1], cases)
        scores[audio_type] = pd.Series(
            [
                compute_score(models[k], {audio_type: r})
                for k, r in zip(cases.fold, results, strict=True)
            ],
            pd.MultiIndex.from_frame(cases[["visit", "is_pathological"]]),
        )
    visits = pd.DataFrame(scores).dropna()
    visits["both"] = visits @ pd.Series(COMBINED_WEIGHTS)
    labels = visits.index.get_level_values("is_pathological").to_numpy(bool)
    for name, values in visits.items():
        metrics = compute_metrics(labels, values.to_numpy())
        print_row(f"{len(visits)} visits: {name}", uar=metrics["uar"], auc=metrics["auc"])


def _time_calibration(workspace: Workspace) -> None:
    model = workspace.get_model_path("svd", "vowel_a", "robust", "final")
    paths = workspace.read_recordings("coswara", "vowel_a").path[:_CALIBRATION_COUNT]
    for command, output in (("predict", "scores.csv"), ("calibrate", "site.model")):
        start_time = time.perf_counter()
        arguments = ["avdd", command, model, *paths, "--output", workspace.directory / output]
        subprocess.run(arguments, check=True)
        print(f"avdd {command} on {len(paths)} files: {time.perf_counter() - start_time:.1f} s")
