"""`select`, `exclude` and pools."""

from pathlib import Path

import pandas as pd
import pytest
import soxr
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, build_plan, synthesize_voice, write_audio, write_clinic_corpus

from avdd.core.errors import AvddError
from avdd.experiment.config.keys import TaskKey
from avdd.experiment.config.loading import resolve_config
from avdd.experiment.config.redaction import format_redacted_config
from avdd.experiment.config.settings import Selection
from avdd.experiment.corpora.manifest import build_recordings_table
from avdd.experiment.corpora.selection import get_selection_mask
from avdd.experiment.datasets.cohort import build_cohort
from avdd.experiment.datasets.extraction import Extraction, extract_features
from avdd.experiment.datasets.inspection import inspect_dataset
from avdd.features.spec import ExtractorOptions

CLINIC = {"kind": "table", "path": "clinic.csv"}
VISITS = build_recordings_table(
    dict(zip(("recording", "speaker", "date", "age", "label", "diagnosis"), row, strict=True))
    | {"visit": row[0]}
    for row in [
        ("1", "a", "2021-01-01", 17.9, "healthy", ""),
        ("2", "a", "2020-01-01", 16.9, "healthy", ""),
        ("10", "b", "", 65.9, "pathological", "Reinke Ödem; Polyp"),
        ("9", "b", "", 66.0, "pathological", "polyp"),
        ("5", "c", "", float("nan"), "pathological", "Paresis"),
    ]
)


def get_config(dataset, **corpora):
    return {"datasets": [dataset], "genders": ["both"], "folds": 2, "corpora": corpora}


def load_cohort(dataset, **corpora):
    """Return the cohort of `dataset`, after extracting its `spectral` features."""
    plan = build_plan(get_config(dataset, **corpora))
    assert not plan.problems
    corpus, task = plan.corpora[dataset], TaskKey(dataset, "recording")
    inspected = inspect_dataset(plan.get_listing(task), task, Path("cache"), 1)
    features = extract_features(
        Extraction(task, "spectral", ExtractorOptions(), Path("cache")), inspected, 1
    )
    cohort = build_cohort(corpus.all_recordings["recording"], inspected, corpus.partition.folds)
    assert set(features.recordings) <= set(cohort.recording)
    return cohort.set_index("recording")


def write_second_corpus(directory, sample_rate):
    """Write other voices under the speaker names of `write_clinic_corpus`."""
    table = pd.read_csv(directory / "clinic.csv").head(6)
    table["path"] = "second/" + table.path
    for index, path in enumerate(table.path):
        signal = soxr.resample(synthesize_voice(100 + index), 16000, sample_rate)
        write_audio(directory / path, signal, sample_rate)
    table.to_csv(directory / "second.csv", index=False)
    return {"kind": "table", "path": "second.csv"}


@pytest.mark.parametrize(
    ("criteria", "expected"),
    [
        ({"min_age": 17}, {"1", "10", "9"}),
        ({"max_age": 65}, {"1", "2", "10"}),
        ({"visits": "first"}, {"2", "9", "5"}),
        ({"visits": "first", "min_age": 17}, {"9"}),
        ({"diagnoses": "POLYP"}, {"1", "2", "10", "9"}),
        ({"exclude_diagnoses": ["reinke-o\u0308dem"]}, {"1", "2", "9", "5"}),
    ],
)
def test_selection_criteria(criteria, expected):
    mask = get_selection_mask(VISITS, Selection(**criteria), "clinic")
    assert set(VISITS.recording[mask]) == expected


@given(st.permutations(range(len(VISITS))))
def test_selection_is_independent_of_row_order(order):
    selection = Selection(visits="first", diagnoses=["Polyp"])
    mask = get_selection_mask(VISITS.iloc[order], selection, "clinic")
    assert mask.sort_index().equals(get_selection_mask(VISITS, selection, "clinic"))


def test_unknown_diagnosis_gets_a_suggestion():
    with pytest.raises(AvddError, match=r"no diagnosis 'Paresys'.*'Paresis'"):
        get_selection_mask(VISITS, Selection(diagnoses=["Paresys"]), "clinic")


def test_selection_keeps_folds_exclusions_and_features(working_directory, capsys):
    write_clinic_corpus(working_directory, 12)
    # The selected control zq009 duplicates the unselected patient zq001.
    Path("audio/zq009.wav").write_bytes(Path("audio/zq001.wav").read_bytes())
    Path("partitions").mkdir()
    stored = pd.DataFrame({"speaker": [f"zq{index:03}" for index in range(12)], "fold": [1, 2] * 6})
    stored.to_csv("partitions/clinic_2folds_seed0.csv", index=False)
    whole = load_cohort("clinic", clinic=CLINIC)
    capsys.readouterr()

    older = CLINIC | {"select": {"min_age": 23}, "exclude": ["ZQ004", "audio/zq011.wav"]}
    part = load_cohort("older", clinic=CLINIC, older=older)
    assert sorted(part.speaker) == [f"zq{index:03}" for index in (3, 5, 6, 7, 8, 9, 10)]
    columns = ["fold_both", "reason", "band_rate"]
    pd.testing.assert_frame_equal(part[columns], whole.loc[part.index, columns])
    assert part.reason["audio/zq009.wav"] == "duplicate"
    assert "extracted 0 recordings" in capsys.readouterr().err


@pytest.mark.parametrize(("sample_rate", "band_rate"), [(16000, 16000), (8000, 6800)])
def test_pool_keeps_its_members_apart(working_directory, capsys, sample_rate, band_rate):
    write_clinic_corpus(working_directory, 6)
    corpora = {"first": CLINIC, "second": write_second_corpus(working_directory, sample_rate)}
    members = {name: load_cohort(name, **corpora) for name in corpora}
    capsys.readouterr()

    pool = load_cohort("pooled", pooled={"kind": "pool", "members": list(corpora)}, **corpora)
    assert pool.speaker.nunique() == 12
    assert set(pool.band_rate) == {band_rate}
    assert set(pool.reason) == {""}
    for name, cohort in members.items():
        rows = pool.loc[f"{name}:" + cohort.index]
        assert set(rows.site) == set(rows.pool_member) == {name}
        assert rows.fold_both.tolist() == cohort.fold_both.tolist()
    assert ("extracted 0 recordings" in capsys.readouterr().err) == (sample_rate == 16000)


@pytest.mark.parametrize(
    ("corpus", "expected"),
    [
        (CLINIC | {"exclude": ["zq999"]}, "no speaker or recording 'zq999'"),
        (CLINIC | {"select": {"min_age": 99}}, "leave no recording"),
        ({"kind": "pool", "members": ["clinic", "older"]}, "share speakers, such as zq003"),
    ],
)
def test_invalid_selection_is_refused(working_directory, corpus, expected):
    write_clinic_corpus(working_directory, 6)
    older = CLINIC | {"select": {"min_age": 23}}
    [problem] = build_plan(get_config("mine", clinic=CLINIC, older=older, mine=corpus)).problems
    assert expected in problem


@pytest.mark.parametrize(
    ("corpus", "expected"),
    [
        ({"kind": "pool", "members": ["svd"]}, "two or more"),
        ({"kind": "pool", "members": ["svd", "voicd"]}, "Did you mean 'voiced'"),
        ({"kind": "pool", "members": ["svd", "mine"]}, "mine is a pool"),
        ({"kind": "pool", "members": ["svd", "demo"], "channel": 1}, "on its members"),
        (CLINIC | {"selct": {}}, "Did you mean 'select'"),
        (CLINIC | {"select": {"minage": 3}}, "Did you mean 'min_age'"),
    ],
)
def test_invalid_settings_are_refused(corpus, expected):
    with pytest.raises(AvddError, match=expected):
        resolve_config(get_config("mine", mine=corpus), ROOT)


def test_report_shows_the_selection_but_no_excluded_speaker():
    corpus = CLINIC | {"select": {"min_age": 18}, "exclude": ["zq001"]}
    text = format_redacted_config(resolve_config(get_config("mine", mine=corpus), ROOT))
    assert "min_age: 18" in text
    assert "zq001" not in text
