"""`select`, `exclude` and pools."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soxr
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support import (
    ROOT,
    build_plan,
    inspect_without_audio,
    synthesize_voice,
    write_audio,
    write_clinic_corpus,
)

from avdd.core.errors import AvddError
from avdd.experiment.config.keys import ExperimentKey, Split, TaskKey
from avdd.experiment.config.loading import resolve_config
from avdd.experiment.config.redaction import format_redacted_config
from avdd.experiment.config.settings import CorpusSettings, Selection, SystemDefinition
from avdd.experiment.corpora.base import read_corpus
from avdd.experiment.corpora.manifest import build_recordings_table
from avdd.experiment.corpora.selection import get_exclusion_mask, get_selection_mask
from avdd.experiment.datasets.cohort import build_cohort
from avdd.experiment.datasets.dataset import select_rows
from avdd.experiment.datasets.extraction import Extraction, extract_features
from avdd.experiment.datasets.inspection import inspect_dataset
from avdd.experiment.datasets.loader import DatasetLoader
from avdd.experiment.evaluation.aggregation import get_excluded_recordings
from avdd.experiment.evaluation.predictions import write_recording_tables
from avdd.experiment.reporting.manuscript.tables import build_demographics_table
from avdd.experiment.reporting.summaries import iter_flows, summarize_corpora
from avdd.experiment.training.cross_validation import evaluate_outside_split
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

    pooled = {"kind": "pool", "members": list(corpora), "similar_ids": "different_speakers"}
    pool = load_cohort("pooled", pooled=pooled, **corpora)
    assert pool.speaker.nunique() == 12
    assert set(pool.band_rate) == {band_rate}
    assert set(pool.reason) == {""}
    for name, cohort in members.items():
        rows = pool.loc[f"{name}:" + cohort.index]
        assert set(rows.site) == set(rows.pool_member) == {name}
        assert rows.fold_both.tolist() == cohort.fold_both.tolist()
    assert ("extracted 0 recordings" in capsys.readouterr().err) == (sample_rate == 16000)


def plan_two_site_pool(first_row, second_row, **options):
    """Return the plan of a pool in whose members only the first rows can be one person."""
    for site, row in (("north", first_row), ("south", second_row)):
        lines = ["speaker,sex,age,date,path,label", f"{row},{site}.wav,healthy"]
        lines += [f"{site}{i},f,30,,{site}{i}.wav,{'np'[i % 2]}" for i in range(5)]
        Path(f"{site}.csv").write_text("\n".join(lines))
    corpora = {site: {"kind": "table", "path": f"{site}.csv"} for site in ("north", "south")}
    pool = {"kind": "pool", "members": list(corpora), **options}
    return build_plan(get_config("pooled", pooled=pool, **corpora))


@pytest.mark.parametrize(
    ("second_row", "is_ambiguous"),
    [
        ("P7,f,40,", True),
        ("P007,,,", True),
        ("P7,f,45,2025-01-01", True),
        ("P7,f,45,2020-01-01", False),
        ("P7,m,40,2020-01-01", False),
    ],
)
def test_an_id_in_two_members_stops_unless_it_is_two_people(
    working_directory, second_row, is_ambiguous
):
    problems = plan_two_site_pool("P7,f,40,2020-01-01", second_row).problems
    assert len(problems) == is_ambiguous
    assert all("north:P7 and south:P" in text and "pooled.similar_ids" in text for text in problems)


@pytest.mark.parametrize(
    ("meaning", "expected"),
    [("same_speaker", ["north:P7"] * 2), ("different_speakers", ["north:P7", "south:P7"])],
)
def test_a_pool_can_state_what_a_shared_id_means(working_directory, meaning, expected):
    plan = plan_two_site_pool("P7,f,40,", "P7,f,40,", similar_ids=meaning)
    rows = plan.corpora["pooled"].recordings["recording"]
    assert (plan.problems, rows.speaker[rows.age == 40].tolist()) == ([], expected)


def test_disjoint_selections_of_one_table_are_both_kept(working_directory):
    write_clinic_corpus(working_directory, 8)
    young, old = (CLINIC | {"select": limit} for limit in ({"max_age": 23}, {"min_age": 24}))
    pool = {"kind": "pool", "members": ["young", "old"]}
    cohort = load_cohort("pooled", pooled=pool, young=young, old=old)
    assert cohort.reason.tolist() == [""] * 8


@pytest.mark.parametrize(
    ("entry", "remaining"),
    [
        ("a.wav", []),
        ("a.wav#0-9", []),
        ("a.wav#1-2", ["a.wav#0-9", "a.wav#0-9#phrase"]),
        ("a.wav#0-9#phrase", ["a.wav#0-9", "a.wav#1-2"]),
    ],
)
def test_excluding_a_session_excludes_its_tasks(tmp_path, entry, remaining):
    lines = ["path,speaker,label,audio_type,start,end", "a.wav,s,n,session,0,9", "a.wav,s,n,a,1,2"]
    (tmp_path / "t.csv").write_text("\n".join(lines))
    rows = read_corpus("x", CorpusSettings(kind="table", path=f"{tmp_path}/t.csv")).recordings
    assert rows.recording[~get_exclusion_mask(rows, [entry], "x")].tolist() == remaining


@st.composite
def draw_exclusions(draw, visits):
    """Return `exclude` entries, and the indices of the `visits` that they remove."""
    entries, removed = [], set()
    for index in draw(st.lists(st.sampled_from(visits.index.tolist()), max_size=2)):
        column = draw(st.sampled_from(["speaker", "path"]))
        entries.append(visits[column][index])
        removed |= set(visits.index[visits[column] == entries[-1]])
    return entries, removed


# Shrinking a failure takes minutes.
@settings(max_examples=8, phases=[Phase.generate])
@given(st.data())
def test_exactly_the_selected_rows_reach_the_models_and_the_tables(working_directory, data):
    speaker_indices = np.arange(14).repeat(2)
    visits = pd.DataFrame(
        {
            "path": [f"{index}.wav" for index in range(28)],
            "speaker": [f"s{index}" for index in speaker_indices],
            "label": np.where(speaker_indices % 2, "healthy", "pathological"),
            "age": 20 + speaker_indices,
            "date": ["2020-06-01", "2020-01-01"] * 14,
            "audio_type": data.draw(st.permutations(["session", "vowel_a"] * 14)),
        }
    )
    visits.to_csv("clinic.csv", index=False)
    boundary, first_only = data.draw(st.integers(25, 28)), data.draw(st.booleans())
    corpora, expected = {}, {}
    for name, limit, is_in_range in (
        ("young", {"max_age": boundary}, visits.age <= boundary),
        ("old", {"min_age": boundary + 1}, visits.age > boundary),
    ):
        entries, removed = data.draw(draw_exclusions(visits))
        selection = limit | {"visits": "first" if first_only else "all"}
        corpora[name] = CLINIC | {"select": selection, "exclude": entries}
        is_selected = is_in_range & ((visits.date == "2020-01-01") | (not first_only))
        expected[name] = set(visits.index[is_selected]) - removed
        listed_visits = visits.drop(list(removed))
    # The pool names its exclusions through `old`, which lists the young speakers unselected.
    entries, removed = data.draw(draw_exclusions(listed_visits))
    pool = {"kind": "pool", "members": list(corpora), "exclude": [f"old:{e}" for e in entries]}
    removed |= set(visits.index[visits.speaker.isin(entries)])
    expected["pooled"] = (expected["young"] | expected["old"]) - removed

    name = data.draw(st.sampled_from(["pooled", "pooled", "young"]))
    plan = build_plan(get_config(name, pooled=pool, **corpora))
    kept = visits.loc[sorted(expected[name])]
    silent_paths = data.draw(st.sets(st.sampled_from(visits.path.tolist()), max_size=2))
    rows_by_type = {"vowel_a": kept, "phrase": kept[kept.audio_type == "session"]}
    corpus, cohorts = plan.corpora[name], {}
    for audio_type, rows in rows_by_type.items():
        inspected = inspect_without_audio(corpus.listings[audio_type])
        inspected.loc[inspected.path.isin(silent_paths) & inspected.is_selected, "reason"] = (
            "silent"
        )
        cohort = build_cohort(corpus.all_recordings[audio_type], inspected, corpus.partition.folds)
        assert sorted(cohort.path) == sorted(rows.path)
        assert sorted(select_rows([cohort], "both").path) == sorted(set(rows.path) - silent_paths)
        cohorts[audio_type] = cohort.assign(duration=1.0, loudness=0.0, rate=16000, band_rate=16000)
    check_tables(plan, cohorts["vowel_a"], kept, silent_paths)


def check_tables(plan, cohort, kept, silent_paths):
    """Check that the tables from `cohort` have the visits `kept`, and exclude `silent_paths`."""
    task = TaskKey(*cohort[["dataset", "audio_type"]].iloc[0])
    key, usable = ExperimentKey(*task, "both"), kept[~kept.path.isin(silent_paths)]
    cohort.to_parquet("cohort.parquet")
    loader = DatasetLoader({task: "cohort.parquet"})
    dataset = loader.load_dataset(key)
    # Every score is wrong, so misclassified.csv lists every recording.
    scores = dataset.rows.assign(score=np.where(dataset.rows.is_pathological, -1, 1))
    scores[["recording", "fold", "score"]].to_parquet("scores.parquet")
    definition = SystemDefinition(predictions="scores.parquet", threshold=0)
    results = [evaluate_outside_split(dataset, "mine", Split(k), definition) for k in dataset.folds]
    predictions = pd.concat(result.predictions for result in results)
    predictions.to_parquet("predictions.parquet")
    table_paths = ("recordings.csv", "misclassified.csv")
    write_recording_tables(loader, [key], "predictions.parquet", 0.5, table_paths)

    def list_paths(table):
        return sorted(table.recording.str.extract(r"(\d+\.wav)")[0])

    for table in (predictions, *map(pd.read_csv, table_paths)):
        assert list_paths(table) == sorted(usable.path)
    assert list_paths(get_excluded_recordings(cohort)) == sorted(set(kept.path) & silent_paths)
    assert sum(result.metrics.n_test.sum() for result in results) == len(usable)
    expected_counts = usable.groupby("label").speaker.agg(["nunique", "size"]).to_numpy()
    for counts in (
        summarize_corpora(cohort)[["Speakers", "Recordings"]],
        build_demographics_table(cohort).to_frame()[["Speakers", "Files"]],
    ):
        assert np.array_equal(counts.astype(int), expected_counts)
    [(_, steps)] = iter_flows(cohort, plan.coverage)
    assert [int(steps[index].lines[1].split()[0]) for index in (0, -2)] == [28, len(kept)]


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
