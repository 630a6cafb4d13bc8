import pytest
import yaml
from support import QUICK_CONFIG, ROOT, build_plan, get_clinic_config, write_clinic_corpus

from avdd import AvddError
from avdd.core.errors import raise_if_any
from avdd.experiment.config import limits
from avdd.experiment.config.loading import Config, read_config, resolve_config


def build_valid_plan(settings):
    plan = build_plan(settings)
    raise_if_any(plan.problems)
    return plan


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"balancng": ["smote"]}, "unknown key 'balancng'. Did you mean 'balancing'"),
        ({"balancing": ["smot"]}, "Did you mean 'smote'"),
        ({"genders": ["Female"]}, "Did you mean 'female'"),
        ({"audio_types": ["phrases"]}, "Did you mean 'phrase'"),
        ({"datasets": ["svdd"]}, "Did you mean 'svd'"),
        ({"corpora": {"svd": {"pth": "x"}}}, "'corpora.svd.pth'. Did you mean 'path'"),
        ({"corpora": {"x": {"kind": "tabel"}}}, "Did you mean 'table'"),
        ({"corpora": {"x": {"kind": "table"}}}, "needs a `path`"),
        ({"corpora": {"../x": {"kind": "demo"}}}, "only letters"),
        ({"folds": 1}, "folds: 1 should be greater than or equal to 2"),
        ({"datasets": ["svd"]}, "corpora/svd does not exist.*snakemake --cores 1 download"),
        ({"corpora": {"demo": {"speakers": 6}}}, "too few speakers.*2 healthy speakers"),
        ({"audio_types": ["vowel_i"]}, "nothing can run.*has no vowel_i"),
    ],
)
def test_wrong_settings_are_refused_with_the_fix(working_directory, settings, message):
    with pytest.raises(AvddError, match=message):
        build_valid_plan(settings)


def test_every_wrong_key_is_listed_at_once():
    with pytest.raises(AvddError, match=r"(?s)3 problems.*fold"):
        resolve_config({"fold": 3, "sead": 1, "smote": {"over": 2}}, ROOT)


def test_nested_settings_override_key_by_key():
    merged = resolve_config({"corpora": {"svd": {"path": "x"}}, "datasets": "svd"}, ROOT)
    assert (merged.corpora["svd"].kind, merged.corpora["svd"].path) == ("svd", "x")
    assert merged.datasets == ("svd",)


def test_config_yaml_documents_the_defaults_of_the_models():
    assert resolve_config({}, ROOT).model_copy(update={"corpora": {}}) == Config()


def test_numbers_are_read_as_yaml_and_the_command_line_give_them():
    overrides = yaml.safe_load("{folds: 5.0, prevalence: 1e-3, smote: {neighbours: '3'}}")
    config = resolve_config(overrides, ROOT)
    assert (repr(config.folds), config.prevalence, config.smote.neighbours) == ("5", 0.001, 3)
    with pytest.raises(AvddError, match=r"folds: 5\.5 should be a valid integer"):
        resolve_config({"folds": 5.5}, ROOT)


@pytest.mark.parametrize(
    "text", ["folds: 3\nseed: 1\nfolds: 4\n", "smote: {over: 0.1,\n\n  'over': 0.2}\n"]
)
def test_a_repeated_key_is_refused(tmp_path, text):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(AvddError, match=r"mine\.yaml.*'(folds|over)' is on lines 1 and 3"):
        read_config(tmp_path / "mine.yaml")


def test_the_papers_config_runs_avfad_only_if_it_is_present(working_directory):
    overrides = read_config(ROOT / "docs/paper.yaml")
    assert resolve_config(overrides, ROOT).datasets == ("svd",)
    (working_directory / "corpora/avfad").mkdir(parents=True)
    assert resolve_config(overrides, ROOT).datasets == ("svd", "avfad")


def test_a_bare_table_runs_as_recording_for_both_only(working_directory):
    write_clinic_corpus(working_directory)[["path", "speaker", "label"]].to_csv(
        "clinic.csv", index=False
    )
    plan = build_valid_plan(get_clinic_config())
    assert plan.experiments == [("clinic", "recording", "both")]
    assert "clinic recording male is skipped: the corpus gives no sexes" in plan.notes


def test_a_fit_past_the_limit_is_refused_before_any_job(working_directory, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FIT_ROWS", 1000)
    labels = ("healthy", "pathological")
    lines = [f"/{n}.wav,s{n},{labels[n % 2]}" for n in range(limits.MAX_FIT_ROWS + 1)]
    (working_directory / "clinic.csv").write_text("\n".join(["path,speaker,label", *lines]))
    with pytest.raises(AvddError, match="one fit takes at most 1,000"):
        build_valid_plan(get_clinic_config() | QUICK_CONFIG)
