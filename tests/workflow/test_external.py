"""External validation through the workflow, of a built-in system and of an audio estimator."""

import pandas as pd
from support import QUICK_CONFIG, read_result, run_workflow, write_clinic_corpus, write_user_module

NETWORK = """
    import numpy as np

    class Roughness:
        def fit(self, signals, labels, sample_weight=None):
            self.threshold = np.median([np.diff(signal).std() for signal in signals])

        def decision_function(self, signals):
            return [np.diff(signal).std() - self.threshold for signal in signals]
"""


def test_the_labels_of_a_test_corpus_change_no_model_and_no_score(tmp_path):
    rows = write_clinic_corpus(tmp_path, 18)
    rows[:12].to_csv(tmp_path / "clinic.csv", index=False)
    network = {"audio_estimator": f"{write_user_module(tmp_path, NETWORK)}:Roughness"}
    config = QUICK_CONFIG | {
        "datasets": ["clinic"],
        "test_datasets": ["hospital"],
        "corpora": {
            name: {"kind": "table", "path": f"{name}.csv"} for name in ("clinic", "hospital")
        },
        "systems": ["linear", "network"],
        "system_definitions": {"linear": {"feature_sets": ["spectral"]}, "network": network},
        "folds": 2,
        "bootstrap": 100,
    }
    model = tmp_path / "results/models/clinic/recording/both/linear/none/final.model"
    table = tmp_path / "results/manuscript/external.tex"

    def run_with_labels(labels):
        rows[12:].assign(label=labels).to_csv(tmp_path / "hospital.csv", index=False)
        run_workflow(
            tmp_path, config, *(str(path.relative_to(tmp_path)) for path in (model, table))
        )
        predictions = read_result(tmp_path, "external_predictions.parquet")
        return predictions.drop(columns="label"), model.read_bytes(), table.read_text()

    labels = rows.label[12:].tolist()
    first, second = run_with_labels(labels), run_with_labels(labels[::-1])
    assert first[0].groupby(["system", "balancing"]).size().to_dict() == {
        ("linear", "none"): 6,
        ("linear", "smote"): 6,
        ("network", "none"): 6,
    }
    pd.testing.assert_frame_equal(first[0], second[0])
    assert first[1] == second[1]
    assert first[2] != second[2]
