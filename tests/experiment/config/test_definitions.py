"""`extends`, and the settings that a system may override."""

from dataclasses import replace

import pytest
from support import ROOT

from avdd import AvddError
from avdd.experiment.config.loading import resolve_config
from avdd.experiment.config.redaction import format_redacted_config
from avdd.experiment.config.registry import SYSTEMS


def resolve_systems(overrides=None, **definitions):
    return resolve_config({"system_definitions": definitions, **(overrides or {})}, ROOT)


@pytest.mark.parametrize("name", SYSTEMS)
def test_a_system_with_the_configs_own_settings_is_its_parent(name):
    config = resolve_systems(copy={"extends": name, "preprocessing": "standard"})
    assert config.get_system("copy") == SYSTEMS[name]


def test_systems_share_the_feature_sets_that_they_have_in_common():
    config = resolve_systems(
        raw={"extends": "paper", "preprocessing": "none"},
        whisper={"extends": "encoder", "encoder": {"model": "openai/whisper-base"}},
        raw_whisper={"extends": "whisper", "preprocessing": "none"},
    )
    assert config.get_system("raw") == replace(SYSTEMS["paper"], feature_sets=("compare@none",))
    *shared, encoder = config.get_system("whisper").feature_sets
    assert shared == ["compare", "spectral"]
    assert config.get_encoder(encoder).model == "openai/whisper-base"
    compare, _, raw_encoder = config.get_system("raw_whisper").feature_sets
    assert compare == "compare@none"
    assert config.get_encoder(raw_encoder) == config.get_encoder(encoder)
    assert config.get_feature_settings(raw_encoder)[0].preprocessing == "none"
    assert config.get_encoder("encoder") == config.encoder


def test_a_section_is_overridden_key_by_key():
    overrides = {"encoder": {"layers": [1], "revision": "abc"}, "augmentation": {"copies": 2}}
    config = resolve_systems(
        overrides,
        other={"extends": "encoder_only", "encoder": {"model": "/home/anna/network"}},
        plain={"extends": "paper", "augmentation": {"copies": 0}},
        reseeded={"extends": "paper", "augmentation": {"seed": 1}},
    )
    encoder = config.get_extraction("other").encoder
    assert (encoder.layers, encoder.revision) == ((1,), None)
    assert "anna" not in format_redacted_config(config)
    assert [config.get_copy_count(name) for name in ("paper", "plain", "reseeded")] == [2, 0, 2]
    assert config.get_system("plain").feature_sets == ("compare",)
    [reseeded] = config.get_system("reseeded").feature_sets
    assert config.get_feature_settings(reseeded)[1].seed == 1


def test_an_estimator_inherits_its_parents_parameters():
    config = resolve_systems(
        svm={
            "extends": "egemaps",
            "estimator": "sklearn.svm.SVC",
            "parameters": {"kernel": "linear"},
            "search": {"C": [1, 2]},
        },
        fixed={"extends": "svm", "parameters": {"C": 3}},
        forest={"extends": "svm", "estimator": "sklearn.ensemble.RandomForestClassifier"},
    )
    fixed, forest = config.get_system("fixed"), config.get_system("forest")
    assert (fixed.parameters, fixed.search) == ({"kernel": "linear", "C": 3}, {})
    assert (forest.feature_sets, forest.parameters, forest.search) == (("egemaps",), {}, {})


@pytest.mark.parametrize(
    ("definition", "expected"),
    [
        ({"extends": "papr"}, "Did you mean 'paper'"),
        ({"extends": "mine"}, "mine -> mine is a cycle"),
        ({"extends": "paper", "encoder": {"layers": [1]}}, "none of its feature sets has one"),
        ({"extends": "encoder", "encoder": {"modl": "x"}}, "Did you mean 'model'"),
        ({"predictions": "a.csv", "threshold": 0, "preprocessing": "none"}, "only a `threshold`"),
    ],
)
def test_an_invalid_definition_is_refused(definition, expected):
    with pytest.raises(AvddError, match=expected):
        resolve_systems(mine=definition)
