"""A stateful property test: whatever is edited and built, each output equals a fresh build's.

A requested output is exactly a fresh build's, even if the user edited it. Any other is a fresh
build's followed by the user's edits, or is in results/stale/. Every edit is in one of the two.
AVDD_HISTORY_COUNT sets the number of seeded histories.
"""

import io
import itertools
import os
import random
import re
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
# The balancings and the repeats of a run for more results, and of one for fewer.
SELECTIONS = [(("none", "class_weight"), 2), (("none",), 1)]
EDITS_PATTERN = re.compile(rb"(<edit \d+>)+\Z")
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
        self.strength, self.prevalence, self.selection = 1, 0.5, SELECTIONS[0]
        (directory / "moments.py").write_text(FEATURE_MODULE.format(power=1))
        # By output, the selection under which it was built, and its latest modification time.
        self.builds = {}
        self.edits = []
        # By selection, a fresh build's outputs from the current data and settings.
        self.references = {}

    def get_config(self, selection):
        balancing, repeats = selection
        system = {"feature_sets": ["moments"], "parameters": {"C": self.strength}}
        return STUDY_CONFIG | {
            "folds": 2,
            "balancing": list(balancing),
            "repeats": repeats,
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

    def switch_selection(self):
        self.selection = SELECTIONS[1 - SELECTIONS.index(self.selection)]

    def edit_output(self, name):
        self.edits.append(f"<edit {next(self.counter)}>".encode())
        with (self.directory / name).open("ab") as file:
            file.write(self.edits[-1])
        self.builds[name] = self.builds[name][0], (self.directory / name).stat().st_mtime_ns

    def build_reference(self, selection):
        if selection not in self.references:
            directory = self.directory.with_suffix(f".fresh{next(self.counter)}")
            ignore = shutil.ignore_patterns("results", ".snakemake", "__pycache__")
            shutil.copytree(self.directory, directory, ignore=ignore)
            # The cache's own tests show that it changes no value.
            cache = {"cache_directory": str(self.directory.with_suffix(".cache"))}
            run_workflow(directory, self.get_config(selection) | cache, *TARGETS)
            self.references[selection] = read_outputs(directory)
        return self.references[selection]

    def build_and_check(self, targets, has_changed):
        previous_outputs = read_outputs(self.directory)
        run_workflow(self.directory, self.get_config(self.selection), *targets)
        outputs = read_outputs(self.directory)
        assert set(targets) <= outputs.keys()
        assert has_changed or previous_outputs.keys() <= outputs.keys()
        for name, content in outputs.items():
            modification_time = (self.directory / name).stat().st_mtime_ns
            if name in targets or self.builds.get(name, ((), 0))[1] != modification_time:
                self.builds[name] = self.selection, modification_time
            unedited = EDITS_PATTERN.sub(b"", content)
            assert name not in targets or content == unedited, name
            expected = self.build_reference(self.builds[name][0])[name]
            assert parse_output(name, unedited) == parse_output(name, expected), name
        stale_paths = filter(os.path.isfile, self.directory.glob("results/stale/**"))
        contents = [*outputs.values(), *(path.read_bytes() for path in stale_paths)]
        for edit in self.edits:
            assert any(edit in content for content in contents), edit


def parse_output(name, content):
    """Return `content`; of an archive, its members. Of an estimator, only its fitted arrays."""
    if not name.endswith((".model", ".skops")):
        return content
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    if name.endswith(".model"):
        return {member: parse_output(member, value) for member, value in members.items()}
    # skops names its arrays by their memory addresses, which its schema holds too.
    arrays = sorted(value for member, value in members.items() if member.endswith(".npy"))
    assert arrays
    return arrays


def read_outputs(directory):
    paths = (path for area in RESULT_AREAS for path in directory.glob(f"results/{area}/**"))
    return {str(path.relative_to(directory)): path.read_bytes() for path in paths if path.is_file()}


@pytest.mark.parametrize("seed", range(int(os.environ.get("AVDD_HISTORY_COUNT", "1"))))
def test_every_output_is_current_or_moved_and_no_edit_is_lost(study, seed):
    rng = random.Random(seed)
    state = Study(study, rng)
    state.build_and_check(targets := TARGETS, has_changed=False)
    changes = [state.edit_label, state.edit_setting, state.edit_code]
    steps = [*changes, state.switch_selection, None]
    steps += rng.sample(steps, seed % 3)
    for step in rng.sample(steps, len(steps)):
        if step:
            step()
            targets = rng.sample(TARGETS, rng.randint(1, 3))
            edited_outputs = rng.sample(sorted(read_outputs(study)), rng.randint(0, 2))
        else:
            # The last targets are up to date, so only their edits can make a job run again.
            edited_outputs = targets
        for name in edited_outputs:
            state.edit_output(name)
        state.build_and_check(targets, step in changes)
