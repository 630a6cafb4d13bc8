import pandas as pd
from support import DEFAULT_CONFIG, ROOT

from avdd.experiment.config.loading import resolve_config
from avdd.experiment.config.settings import SystemStudySettings
from avdd.experiment.provenance.parameters import Wildcards, create_hash_param, rerun_only, track

LOGISTIC = {"feature_sets": ["compare"], "estimator": "sklearn.linear_model:LogisticRegression"}


def hash_params(**params):
    tracker = track(**params)["digest"]
    return tracker(Wildcards()), tracker.hash_settings({})


def test_a_selection_changes_the_digest_but_no_setting():
    digest, hashes = hash_params(settings=SystemStudySettings(), names=rerun_only(["a"]))
    for params in (
        {"settings": SystemStudySettings(balancing=["none"]), "names": rerun_only(["a"])},
        {"settings": SystemStudySettings(), "names": rerun_only(["b"])},
    ):
        assert hash_params(**params)[0] != digest
        assert hash_params(**params)[1] == hashes


def test_fewer_repeats_or_panels_change_no_setting_of_the_whole_config():
    more = resolve_config({"repeats": 2, "tsne": {"color_by": ["label", "age"]}}, ROOT)
    assert hash_params(settings=more)[1] == hash_params(settings=DEFAULT_CONFIG)[1]


def test_each_system_definition_has_a_hash_of_its_own():
    def hash_definitions(**definitions):
        return hash_params(settings=SystemStudySettings(system_definitions=definitions))[1]

    hashes = hash_definitions(first=LOGISTIC)
    assert hashes.items() < hash_definitions(first=LOGISTIC, second=LOGISTIC).items()
    changed = hash_definitions(first=LOGISTIC | {"parameters": {"C": 2}})
    assert dict(changed.items() - hashes.items()).keys() == {"settings.system_definitions.first"}


def test_a_param_that_cannot_be_evaluated_leaves_the_others():
    tracker = track(seed=1, system=lambda wildcards: {}[wildcards.system])["digest"]
    assert tracker.hash_settings({"system": "removed"}).keys() == {"seed"}


def test_a_hashed_table_is_computed_once_for_each_job():
    calls = []
    param = create_hash_param(lambda w: calls.append(w.name) or pd.DataFrame({"name": [w.name]}))
    digests = [param(Wildcards(name=name)) for name in "aba"]
    assert digests[0] == digests[2] != digests[1]
    assert calls == ["a", "b"]
