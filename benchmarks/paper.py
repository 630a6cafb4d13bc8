"""Check docs/paper.yaml on SVD against a plain scikit-learn script and the authors' labels."""

import argparse
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from timing import ROOT, time_snakemake

import avdd
from avdd.core.constants import PATHOLOGICAL
from avdd.core.io import read_csv
from avdd.experiment.config.keys import GENDERS

# Each audio type's name in the authors' files, and the share of labels that must equal theirs.
AUDIO_TYPES = {"vowel_a": ("a_n", 0.87), "phrase": ("phrase", 0.91)}


def count_equal_uars(directory: Path) -> tuple[int, int]:
    """Return how many test UARs without balancing equal the plain script's, and their number."""
    folds = read_csv(directory / "results/tables/folds.csv")
    folds = folds[(folds.evaluation == "test") & (folds.balancing == "none")]
    pipeline, is_equal = make_pipeline(StandardScaler(), SVC(kernel="poly", degree=1)), []
    for audio_type, gender in product(AUDIO_TYPES, GENDERS):
        features, recordings, cv = avdd.load_dataset(directory, "svd", audio_type, gender=gender)
        expected = cross_validate(
            pipeline, features.to_numpy(), recordings.label, cv=cv, scoring="balanced_accuracy"
        )["test_score"]
        actual = folds.uar[(folds.audio_type == audio_type) & (folds.gender == gender)]
        is_equal.extend(np.isclose(actual, expected, rtol=0, atol=1e-9))
    return sum(is_equal), len(is_equal)


def compute_label_agreement(directory: Path, published: Path, audio_type: str) -> float:
    """Return the share of the labels of the model of both sexes that equal the authors'."""
    pattern = f"result/Saarbruecken/output_{AUDIO_TYPES[audio_type][0]}_both_fold?_polyd1c1.log"
    columns = ["recording", "label", "predicted"]
    logs = (pd.read_csv(path, sep=" ", names=columns) for path in published.glob(pattern))
    expected = pd.concat(logs).set_index("recording").predicted == "PATH"
    rows = pd.read_parquet(directory / "results/tables/predictions.parquet")
    rows = rows[(rows.audio_type == audio_type) & (rows.gender == "both")]
    rows = rows[rows.balancing == "none"]
    return float(np.mean((rows.predicted == PATHOLOGICAL) == expected[rows.recording].to_numpy()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="SVD")
    parser.add_argument("published", type=Path, help="the directory `data` of the authors' code")
    parser.add_argument("directory", type=Path, help="the working directory; a run resumes there")
    options = parser.parse_args()
    directory, published = options.directory.absolute(), options.published.absolute()
    config = yaml.safe_load((ROOT / "docs/paper.yaml").read_text()) | {
        "datasets": ["svd"],
        "corpora": {"svd": {"path": str(options.corpus.absolute())}},
        "published_lists": str(published / "lst"),
        "balancing": ["none"],
    }
    print(f"Features: {time_snakemake(directory, config, 'features')}", flush=True)
    print(f"Tables: {time_snakemake(directory, config, 'tables')}", flush=True)
    passed = []
    for audio_type, (_, min_agreement) in AUDIO_TYPES.items():
        agreement = compute_label_agreement(directory, published, audio_type)
        print(f"{audio_type}: {agreement:.1%} of the labels equal the authors'", flush=True)
        passed.append(agreement >= min_agreement)
    equal_count, count = count_equal_uars(directory)
    print(f"{equal_count} of {count} test UARs equal the plain script's")
    sys.exit(0 if all(passed) and equal_count == count else 1)


if __name__ == "__main__":
    main()
