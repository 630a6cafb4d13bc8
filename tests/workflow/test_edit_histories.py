"""A stateful property test: whatever is edited and built, each output equals a fresh build's.

AVDD_HISTORY_COUNT sets the number of seeded histories.
"""

import io
import itertools
import os
import random
import shutil
import zipfile

import pandas as pd
import pytest
from support import STUDY_CONFIG, run_workflow

MODELS = "results/models/clinic/recording/both/mine"
TARGETS = [
    "results/features/clinic/recording/moments.parquet",
    "results/folds/clinic/recording/both/fold1.csv",
    "results/tables/summary.csv",
    "results/tables/table3.md",
    "results/manuscript/methods.tex",
    f"{MODELS}/none/final.model",
]
RESULT_AREAS = ("features", "folds", "manuscript", "models", "tables")
FEATURE_MODULE = """
import numpy as np

def extract(signal, sample_rate):
    return {{str(order): np.abs(np.diff(signal, order)).mean() ** {power} for order in range(4)}}
"""


class Study:
    """A working directory, with a model of what each of its outputs must hold."""

    def __init__(self, directory, rng):
        self.directory, self.rng = directory, rng
        shutil.rmtree(directory / "results")
        self.counter = itertools.count(2)
        self.strength, self.prevalence, self.balancing = 1, 0.5, ("none", "class_weight")
        (directory / "moments.py").write_text(FEATURE_MODULE.format(power=1))
        # By output, the balancings under which it was built, and its date then.
        self.builds = {}
        self.edits = []
        # By balancings, a fresh build's outputs from the current data and settings.
        self.references = {}

    def get_config(self, balancing):
        system = {"feature_sets": ["moments"], "parameters": {"C": self.strength}}
        return STUDY_CONFIG | {
            "folds": 2,
            "balancing": list(balancing),
            "prevalence": self.prevalence,
            "feature_sets": {"moments": {"function": "moments:extract"}},
            "systems": ["mine"],
            "system_definitions": {
                "mine": system | {"estimator": "sklearn.linear_model:LogisticRegression"}
            },
        }

    def edit_label(self):
        rows = pd.read_csv(self.directory / "clinic.csv")
        index = self.rng.choice(rows.index[rows.label == rows.label.mode()[0]].tolist())
        rows.loc[index, "label"] = "pathological" if rows.label[index] == "healthy" else "healthy"
        rows.to_csv(self.directory / "clinic.csv", index=False)
        self.references.clear()

    def edit_setting(self):
        setattr(self, self.rng.choice(["strength", "prevalence"]), 1 / (1 + next(self.counter)))
        self.references.clear()

    def edit_code(self):
        # Python's compiled copy is valid for as long as the size and the second stay the same.
        power = next(self.counter)
        (self.directory / "moments.py").write_text(FEATURE_MODULE.format(power=power) + "#" * power)
        self.references.clear()

    def select_balancings(self):
        self.balancing = ("none",) if len(self.balancing) > 1 else ("none", "class_weight")

    def edit_output(self):
        if outputs := sorted(read_outputs(self.directory)):
            self.edits.append(f"edit {next(self.counter)}.".encode())
            with (self.directory / self.rng.choice(outputs)).open("ab") as file:
                file.write(self.edits[-1])

    def build_reference(self, balancing):
        if balancing not in self.references:
            directory = self.directory.with_suffix(f".fresh{next(self.counter)}")
            ignore = shutil.ignore_patterns("results", ".snakemake", "__pycache__")
            shutil.copytree(self.directory, directory, ignore=ignore)
            # The cache's own tests show that it changes no value.
            cache = {"cache_directory": str(self.directory.with_suffix(".cache"))}
            run_workflow(directory, self.get_config(balancing) | cache, *TARGETS)
            self.references[balancing] = read_outputs(directory)
        return self.references[balancing]

    def build_and_check(self, targets, has_changed):
        previous_outputs = read_outputs(self.directory)
        run_workflow(self.directory, self.get_config(self.balancing), *targets)
        outputs = read_outputs(self.directory)
        assert set(targets) <= outputs.keys()
        assert has_changed or previous_outputs.keys() <= outputs.keys()
        for name, content in outputs.items():
            if any(edit in content for edit in self.edits):
                continue
            date = (self.directory / name).stat().st_mtime_ns
            if name in targets or self.builds.get(name, ((), 0))[1] != date:
                self.builds[name] = self.balancing, date
            expected = self.build_reference(self.builds[name][0])[name]
            assert parse_output(name, content) == parse_output(name, expected), name
        stale_paths = filter(os.path.isfile, self.directory.glob("results/stale/**"))
        contents = [*outputs.values(), *(path.read_bytes() for path in stale_paths)]
        for edit in self.edits:
            assert any(edit in content for content in contents), edit


def parse_output(name, content):
    """A skops archive holds memory addresses. The model's header has its parameters and scores."""
    if not name.endswith(".model"):
        return content
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = (member for member in archive.namelist() if not member.endswith(".skops"))
        return {member: archive.read(member) for member in members}


def read_outputs(directory):
    paths = (path for area in RESULT_AREAS for path in directory.glob(f"results/{area}/**"))
    return {str(path.relative_to(directory)): path.read_bytes() for path in paths if path.is_file()}


@pytest.mark.parametrize("seed", range(int(os.environ.get("AVDD_HISTORY_COUNT", "1"))))
def test_every_output_is_current_or_moved_and_no_edit_is_lost(study, seed):
    rng = random.Random(seed)
    state = Study(study, rng)
    state.build_and_check(TARGETS, has_changed=False)
    changes = [state.edit_label, state.edit_setting, state.edit_code]
    steps = [*changes, state.select_balancings, state.edit_output, *rng.sample(changes, seed % 3)]
    for step in rng.sample(steps, len(steps)):
        step()
        if rng.random() < 0.5:
            state.edit_output()
        state.build_and_check(rng.sample(TARGETS, rng.randint(1, 3)), step in changes)
