from support import ROOT

from avdd.experiment.config.loading import resolve_config
from avdd.experiment.planning.job_inputs import JobInputs

DEFINITIONS = {
    "raw": {"extends": "paper", "preprocessing": "none"},
    "reseeded": {"extends": "egemaps", "augmentation": {"copies": 1, "seed": 1}},
}


def get_companion_names(feature_set, is_augmented=False):
    overrides = {"systems": ["robust", *DEFINITIONS], "system_definitions": DEFINITIONS}
    jobs = JobInputs(resolve_config(overrides, ROOT), get_plan=None)
    return [
        name.partition("@copies")[0] for name, _ in jobs.get_companions(feature_set, is_augmented)
    ]


def test_each_other_feature_set_is_a_companion_once():
    assert get_companion_names("spectral") == ["clinical", "validation", "compare@none", "egemaps"]


def test_augmented_companions_have_the_same_copies():
    assert get_companion_names("spectral", is_augmented=True) == ["clinical"]


def test_an_encoder_has_no_companions():
    assert get_companion_names("whisper") == []
