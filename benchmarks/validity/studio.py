"""The invariances and the input validation of `paper` and `acoustic`, trained on SVD."""

from functools import partial

import numpy as np
import pandas as pd
from harness import AUDIO_TYPES, Workspace, predict_results, print_row, sample_cases

import avdd
from avdd.audio.recording import load_recording
from avdd.experiment.studies.recording_conditions import CONDITIONS, Condition
from avdd.inference.predictor import NO_DECISION

SYSTEMS = ("paper", "acoustic")
_MIN_DIAGNOSIS_COUNT = 20


def _add_zeros(signal: np.ndarray, _: int, generator: np.random.Generator) -> np.ndarray:
    return np.pad(signal, generator.integers(1, 8000, 2))


def run_suite(workspace: Workspace, sample_size: int) -> None:
    """Print the studio table of docs/results.md; each change is applied to `sample_size` files."""
    workspace.run_workflow("svd", SYSTEMS, "none")
    workspace.run_workflow("voiced", SYSTEMS, "none")
    for audio_type in AUDIO_TYPES:
        _measure_conditions(workspace, audio_type, sample_size)
        _measure_foreign_inputs(workspace, audio_type, sample_size)


def _measure_conditions(workspace: Workspace, audio_type: str, sample_size: int) -> None:
    cases = workspace.load_cases(audio_type)
    models = {system: workspace.load_fold_models(audio_type, system) for system in SYSTEMS}
    # The feature sets of `acoustic` include that of `paper`.
    front_end = models["acoustic"][1]
    results = workspace.extract_rows(f"unchanged-{audio_type}", front_end, cases)
    originals = {}
    for system, by_fold in models.items():
        rows = predict_results([by_fold[fold] for fold in cases.fold], results)
        originals[system] = rows.decision
        is_declined = rows.decision == NO_DECISION
        print_row(f"{audio_type} {system}: declined", **is_declined.groupby(cases.label).mean())
        controls = rows.decision[~cases.is_pathological]
        print_row("  controls", **controls.value_counts(normalize=True))
        diagnoses = cases.diagnosis[cases.is_pathological].str.split("; ").explode()
        rates = is_declined[diagnoses.index].groupby(diagnoses.to_numpy()).agg(["mean", "size"])
        print_row("  by diagnosis", **rates["mean"][rates["size"] >= _MIN_DIAGNOSIS_COUNT])

    conditions = {"zeros": Condition("zeros", _add_zeros)}
    conditions |= {name: CONDITIONS[name] for name in ("pauses", "gain_down", "gain_up")}
    conditions["rooms"] = workspace.create_phone_condition(snr_db=None)
    for name, condition in conditions.items():
        # Rooms change many decisions in both directions, so their net effect needs more files.
        sample = sample_cases(cases, sample_size * (3 if name == "rooms" else 1))
        is_patient = sample.is_pathological.to_numpy()
        results = workspace.extract_rows(f"{name}-{audio_type}", front_end, sample, condition)
        for system, by_fold in models.items():
            before = originals[system][sample.index].to_numpy()
            after = predict_results([by_fold[k] for k in sample.fold], results).decision.to_numpy()
            print_row(
                f"{audio_type} {system}: {name}",
                changed=np.mean(after != before),
                declined=np.mean(after == NO_DECISION),
                false_positive_rise=_compute_rise(before, after, "pathological", ~is_patient),
                false_negative_rise=_compute_rise(before, after, "healthy", is_patient),
            )


def _compute_rise(before: np.ndarray, after: np.ndarray, decision: str, mask: np.ndarray) -> float:
    return np.mean(after[mask] == decision) - np.mean(before[mask] == decision)


def _measure_foreign_inputs(workspace: Workspace, audio_type: str, sample_size: int) -> None:
    def load_final_models(dataset: str) -> dict:
        paths = {s: workspace.get_model_path(dataset, audio_type, s, "final") for s in SYSTEMS}
        return {system: avdd.load_model(path) for system, path in paths.items()}

    def report(name: str, models: dict, results: list, groups: pd.Series | None = None) -> None:
        for system, model in models.items():
            rows = predict_results(model, results)
            is_declined = rows.decision == NO_DECISION
            shares = rows.reason.where(is_declined, rows.decision).value_counts(normalize=True)
            print_row(f"{audio_type} {system}: {name}", declined=is_declined.mean(), **shares)
            if groups is not None:
                print_row("  declined by severity", **is_declined.groupby(groups).mean())

    models = load_final_models("svd")
    front_end = models["acoustic"]
    paths = sorted((workspace.corpora / "non-voice").glob("*.flac"))
    loaders = [partial(load_recording, path) for path in paths]
    report("non-voice", models, workspace.extract_signals("non-voice", front_end, loaders))
    [other_type] = set(AUDIO_TYPES) - {audio_type}
    others = workspace.load_cases(other_type)
    report(
        "wrong task", models, workspace.extract_rows(f"unchanged-{other_type}", front_end, others)
    )
    if audio_type != "vowel_a":
        return
    coswara, pvqd = (workspace.read_recordings(name, audio_type) for name in ("coswara", "pvqd"))
    report("Coswara", models, workspace.extract_rows("coswara", front_end, coswara))
    bands = pd.cut(pvqd.cape_v_severity, [0, 25, 50, 75, 101], right=False).astype(str)
    results = workspace.extract_rows("pvqd", front_end, pvqd)
    report("PVQD", models, results, bands)
    report("PVQD's controls", models, [results[i] for i in np.flatnonzero(~pvqd.is_pathological)])
    models = load_final_models("voiced")
    sample = sample_cases(workspace.load_cases(audio_type), sample_size // 2)
    report(
        "VOICED model on SVD", models, workspace.extract_rows("narrow", models["acoustic"], sample)
    )
