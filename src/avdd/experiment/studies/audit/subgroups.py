"""Recall within each sex, age band and diagnosis."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from avdd.core.constants import LABELS
from avdd.experiment.evaluation.bootstrap import summarize_replicates
from avdd.experiment.studies import base
from avdd.experiment.studies.audit.comparisons import ExperimentScores
from avdd.experiment.studies.base import Row

# Each band's exclusive upper bound, in years.
_AGE_BANDS = {"under 30": 30, "30 to 44": 45, "45 to 59": 60, "60 and over": np.inf}
# A rarer diagnosis could identify a speaker, so those are pooled.
_MIN_DIAGNOSIS_SPEAKERS = 5


def iter_subgroup_rows(experiment: ExperimentScores) -> Iterator[Row]:
    """Yield the rows of subgroups.csv for `experiment`: one per subgroup, label and method."""
    dataset, cases = experiment.dataset, experiment.dataset.cases
    is_pathological = cases.is_pathological.to_numpy()
    correct_by_method = {
        method: (scores > 0) == is_pathological for method, scores in experiment.scores.items()
    }
    for factor, group, group_mask in iter_subgroups(cases):
        for label in LABELS:
            mask = (group_mask & (cases.label == label)).to_numpy(bool)
            if not mask.any():
                continue
            subgroup = {"factor": factor, "group": group, "label": label, "n": int(mask.sum())}
            subgroup["speakers"] = cases.speaker[mask].nunique()
            for (system, balancing), is_correct in correct_by_method.items():
                recall = experiment.bootstrap.compute_recall(is_correct, mask)
                yield {
                    **base.get_key_columns(dataset, system=system, balancing=balancing),
                    **subgroup,
                    **summarize_replicates("recall", recall),
                }


def iter_subgroups(cases: pd.DataFrame) -> Iterator[tuple[str, str, pd.Series]]:
    """Yield each subgroup's factor, name and mask over `cases`."""
    for sex in ("male", "female"):
        yield "sex", sex, cases.gender == sex
    bands = pd.cut(cases.age, [0, *_AGE_BANDS.values()], right=False, labels=list(_AGE_BANDS))
    for band in _AGE_BANDS:
        yield "age", band, bands == band
    diagnoses = cases.diagnosis[cases.is_pathological].str.split(";").explode().str.strip()
    diagnoses = diagnoses[diagnoses != ""]
    rare_mask = pd.Series(False, cases.index)
    by_name = diagnoses.groupby(diagnoses.str.casefold().to_numpy())
    for _, spellings in sorted(by_name, key=lambda item: -len(item[1])):
        mask = pd.Series(cases.index.isin(spellings.index))
        if cases.speaker[mask].nunique() >= _MIN_DIAGNOSIS_SPEAKERS:
            yield "diagnosis", spellings.min(), mask
        else:
            rare_mask |= mask
    yield "diagnosis", "rarer diagnoses", rare_mask
