import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, create_demographics, create_spectral_hashes

from avdd import AvddError
from avdd.experiment.config.settings import CorpusSettings
from avdd.experiment.corpora.base import read_corpus
from avdd.experiment.datasets.cohort import build_cohort, check_exclusions
from avdd.experiment.datasets.dataset import Dataset, select_rows
from avdd.experiment.datasets.partitions import (
    DatasetPartition,
    extend_partition,
    match_similar_ids,
    read_partition,
    save_partitions,
    write_partition,
)

visits = st.lists(
    st.tuples(
        st.text("ab07=-'", min_size=1, max_size=3),
        st.sampled_from(["healthy", "pathological"]),
        st.sampled_from(["male", "female", ""]),
    ),
    min_size=1,
    max_size=40,
).map(lambda rows: pd.DataFrame(rows, columns=["speaker", "label", "gender"]))


@given(visits, visits, st.integers(2, 6))
def test_stored_speakers_keep_their_folds(tmp_path, stored_rows, new_rows, fold_count):
    first = extend_partition({}, stored_rows, fold_count, 0)
    assert first == extend_partition({}, stored_rows[::-1], fold_count, 0)
    write_partition(first, tmp_path / "p.csv")
    extended = extend_partition(
        read_partition(tmp_path / "p.csv", fold_count), new_rows, fold_count, 1
    )
    assert extended.items() >= first.items()
    assert set(extended) == {*stored_rows.speaker, *new_rows.speaker}


@given(st.integers(15, 200), st.integers(0, 99))
def test_folds_are_stratified_by_label_and_sex(speakers, seed):
    rows = create_demographics(np.random.default_rng(0), speakers)
    fold = pd.Categorical(rows.speaker.map(extend_partition({}, rows, 5, seed)), range(1, 6))
    for groups in ([rows.label, rows.gender], [rows.label]):
        sizes = pd.crosstab(groups, fold, dropna=False)
        assert (sizes.max(axis=1) - sizes.min(axis=1)).max() <= 1


def test_the_shipped_demo_partition_matches_its_seed():
    generated = extend_partition(
        {}, read_corpus("demo", CorpusSettings(kind="demo")).recordings, 5, 0
    )
    assert generated == read_partition(ROOT / "partitions/demo_5folds_seed0.csv", 5)


@pytest.mark.parametrize(("text", "message"), [("a,9", "from 1 to 5"), ("a,1\nA,2", "two folds")])
def test_an_invalid_partition_names_its_row(tmp_path, text, message):
    (tmp_path / "p.csv").write_text(f"speaker,fold\n{text}\n")
    with pytest.raises(AvddError, match=rf"p\.csv, row \d.*{message}"):
        read_partition(tmp_path / "p.csv", 5)


def test_extending_an_edited_file_keeps_the_original(tmp_path):
    edited_text = "speaker;fold;note\na;2;moved by me\n"
    (tmp_path / "p.csv").write_text(edited_text)
    for partition in ({"a": 2, "b": 1}, {"a": 2, "b": 1, "c": 1}):
        save_partitions(
            DatasetPartition(partition, {tmp_path / "p.csv": partition}), tmp_path / "copy.csv"
        )
    assert read_partition(tmp_path / "p.csv", 2) == partition
    assert [path.read_text() for path in tmp_path.glob("*.bak")] == [edited_text]


def build_test_cohort(rows, digests, reasons=""):
    measures = dict.fromkeys(["rate", "duration", "loudness", "band_rate"], 1)
    audio = rows[["recording"]].assign(digest=digests, reason=reasons, detail="", **measures)
    audio["spectral_hash"] = create_spectral_hashes(digests)
    return build_cohort(
        rows.assign(path="p", pool_member=""), audio, extend_partition({}, rows, 2, 0)
    )


def test_one_audio_under_two_speakers_is_used_once_or_not_at_all(rng):
    rows = (
        build_test_cohort(create_demographics(rng, 6), list("xyyxab"))
        .set_index("speaker")
        .sort_index()
    )
    assert list(rows.reason) == ["", "", "duplicate", "duplicate", "", ""]
    conflicting = build_test_cohort(create_demographics(rng, 6), list("xxabcd"))
    assert set(conflicting.speaker[conflicting.reason != ""]) == {"s0", "s1"}


def test_excluding_too_much_of_a_class_stops_the_run(rng):
    rows = build_test_cohort(create_demographics(rng, 6), list("abcdef"), ["silent", *[""] * 5])
    with pytest.raises(AvddError, match=r"1 of 2 healthy .*1 silent.*max_excluded"):
        check_exclusions(rows, "x", 0.25)


def test_a_combined_visit_keeps_its_speaker_in_one_fold(rng):
    vowels = create_demographics(rng, 4).assign(audio_type="vowel_a", fold_both=[1, 2, 1, 2])
    phrases = create_demographics(rng, 3, 2).assign(audio_type="phrase", fold_both=[1, 2] * 3)
    parts = [rows.assign(visit=rows.speaker, reason="") for rows in (vowels, phrases)]
    visits = Dataset("x", "combined", "both", select_rows(parts, "both"), {})
    assert visits.rows.groupby("speaker").fold.nunique().max() == 1
    assert list(visits.cases.recording) == ["s0", "s1", "s2"]
    scores = np.array([1, 0, 0, 9, 0, 0, 2, 0, 1, 1.0])
    assert visits.aggregate_scores(scores) == pytest.approx([0.3, 0.7, 0.7])


@pytest.mark.parametrize(("stored_id", "new_id"), [("7", "007"), ("007", "7"), ("P-07", "P7")])
def test_a_new_id_like_a_stored_one_needs_a_setting(stored_id, new_id):
    stored, speakers = {stored_id: 3}, pd.Series([new_id])
    with pytest.raises(AvddError, match=f"lists speaker '{stored_id}' but not '{new_id}'"):
        match_similar_ids(stored, speakers, "p.csv", "x", None)
    assert match_similar_ids(stored, speakers, "p.csv", "x", "same_speaker")[new_id] == 3
    assert match_similar_ids(stored, speakers, "p.csv", "x", "different_speakers") == stored


def test_a_stored_partition_with_an_error_value_still_opens(tmp_path):
    (tmp_path / "p.csv").write_text("speaker,fold\n#REF!,2\n")
    assert read_partition(tmp_path / "p.csv", 5) == {"#REF!": 2}
