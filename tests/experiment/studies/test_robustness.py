import pandas as pd
from study_support import simulate_corpus
from support import create_dataset

from avdd.experiment.studies import robustness


def test_declined_recordings_are_scored(tmp_path, rng):
    dataset = create_dataset(tmp_path, *simulate_corpus(rng, 30))
    cases = dataset.cases
    correct = pd.DataFrame({"case": cases.index, "decision": cases.label, "reason": ""})
    predictions = pd.concat(
        [
            correct.assign(condition="unchanged"),
            correct.assign(condition="telephone", reason="too narrow in bandwidth"),
            correct.assign(condition="room", decision="pathological"),
        ]
    ).assign(system="paper", balancing="none")
    rows = pd.DataFrame(robustness.summarize_conditions(dataset, cases, predictions, seed=0))
    assert rows[["uar", "decline_rate", "flip_rate"]].round(6).values.tolist() == [
        [1, 0, 0],
        [1, 1, 0],
        [0.5, 0, 0.333333],
    ]
