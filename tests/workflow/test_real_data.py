"""Against real voices, and the authors' lists and predictions.

One workflow run on a sample of SVD fills the feature cache that the other tests share.
benchmarks/paper.py checks the whole corpus.
"""

import io
import json
import zipfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr
from scipy.signal import resample_poly
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from support import (
    ALL_BALANCINGS,
    ROOT,
    build_plan,
    get_clinic_config,
    inspect_without_audio,
    read_result,
    run_workflow,
    write_audio,
    write_avfad_workbook,
)

import avdd
from avdd.audio.decode import load_audio
from avdd.audio.duplicates import compute_spectral_hash, group_duplicates
from avdd.audio.preprocessing import STANDARD_PREPROCESSING
from avdd.core.sources import FileSource
from avdd.experiment.config.keys import GENDERS, SHARED_SPEAKERS_CAVEAT, ExperimentKey, TaskKey
from avdd.experiment.config.loading import read_config
from avdd.experiment.config.settings import CorpusSettings, TrainingSettings
from avdd.experiment.corpora.base import read_corpus
from avdd.experiment.corpora.readers.svd import read_visits
from avdd.experiment.datasets.cohort import build_cohort
from avdd.experiment.datasets.dataset import Dataset, select_rows
from avdd.experiment.datasets.extraction import Extraction, extract_features
from avdd.experiment.datasets.inspection import inspect_dataset
from avdd.experiment.datasets.partitions import extend_partition, read_partition
from avdd.experiment.datasets.published import get_published_list_paths, read_published_lists
from avdd.experiment.evaluation.confounds import iter_predictors, score_predictor
from avdd.experiment.evaluation.metrics import PAPER_METRICS, average_over_folds, compute_metrics
from avdd.experiment.evaluation.published_results import PUBLISHED_METRICS, PUBLISHED_TEST_SIZES
from avdd.experiment.training.fit import score_fold
from avdd.features.spec import ExtractorOptions

pytestmark = pytest.mark.xdist_group("real")
CORPUS_DIRECTORIES = {"svd": "Saarbruecken", "avfad": "AVFAD"}
TASKS = {"vowel_a": "a_n", "phrase": "phrase"}
VOWEL_COUNT, PHRASE_COUNT = 200, 60
UNBALANCED = TrainingSettings(balancing=["none"])
CLASS_WEIGHTED = TrainingSettings(balancing=["class_weight"])
MODEL = "results/models/svd/vowel_a/both/paper/none/{}.model"


def read_authors_predictions(data_directory, kind, audio_type, gender, fold):
    name = f"{CORPUS_DIRECTORIES[kind]}/output_{TASKS[audio_type]}_{gender}_fold{fold}_polyd1c1.log"
    columns = ["recording", "label", "predicted"]
    return pd.read_csv(data_directory / "published/data/result" / name, sep=" ", names=columns)


def get_published_config(data_directory):
    return {"partition": "published", "published_lists": str(data_directory / "published/data/lst")}


def link_files(paths, directory):
    directory.mkdir(parents=True, exist_ok=True)
    for path in paths:
        (directory / path.name).symlink_to(path)


@pytest.fixture(scope="module")
def results(data_directory, tmp_path_factory):
    """The paper's config on a sample, with a copy of its system that is preprocessed."""
    directory, corpus = tmp_path_factory.mktemp("svd"), data_directory / "corpora/svd"
    vowels = sorted(corpus.glob("*/vowels/*.flac"))
    vowels = np.random.default_rng(0).choice(vowels, VOWEL_COUNT, replace=False)
    phrases = [path for vowel in vowels for path in vowel.parents[1].glob("sentences/*.flac")]
    files = [*vowels, *phrases[:PHRASE_COUNT], corpus / "overview.csv"]
    link_files(files, directory / "corpora/svd")
    config = read_config(ROOT / "docs/paper.yaml") | get_published_config(data_directory)
    config |= {
        "audio_types": ["vowel_a"],
        "genders": ["both"],
        "balancing": ["none"],
        "preprocessing": "standard",
        "systems": ["paper", "raw"],
        "system_definitions": {"raw": {"extends": "paper", "preprocessing": "none"}},
    }
    run_workflow(directory, config, "tables", "audit", MODEL.format("final"))
    return directory


def load_dataset(results, config, audio_type, feature_sets=()):
    """Return the first dataset of `config`, extracted in this process through the shared cache."""
    plan, cache = build_plan({"genders": ["both"]} | config), results / "results/cache"
    assert not plan.problems
    name, tasks = plan.config.datasets[0], list(TASKS) if audio_type == "combined" else [audio_type]
    corpus, cohorts, features = plan.corpora[name], [], {}
    options = ExtractorOptions(preprocessing=STANDARD_PREPROCESSING)
    for task in (TaskKey(name, task_name) for task_name in tasks):
        inspected = inspect_dataset(plan.get_listing(task), task, cache, 1)
        recordings = corpus.all_recordings[task.audio_type]
        cohorts.append(build_cohort(recordings, inspected, corpus.partition.folds))
        features[task.audio_type] = [
            extract_features(Extraction(task, feature_set, options, cache), inspected, 1)
            for feature_set in feature_sets
        ]
    return Dataset(name, audio_type, "both", select_rows(cohorts, "both"), features)


def load_svd_sample(results, audio_type, feature_sets):
    with chdir(results):
        return load_dataset(results, {"datasets": ["svd"]}, audio_type, feature_sets)


def compute_pooled_metrics(dataset, system, settings):
    """Return the metrics of the out-of-fold scores, with one row per balancing."""
    masks = (dataset.rows.fold == fold for fold in dataset.folds)
    scores = np.nansum([score_fold(dataset, ~m, m, system, settings) for m in masks], axis=0)
    is_pathological = dataset.cases.is_pathological.to_numpy()
    return pd.DataFrame([compute_metrics(is_pathological, values) for values in scores])


def write_labelled_vowels(results, directory, count, change_signal):
    """Write healthy vowels under alternating labels, as `change_signal(signal, index)` gives."""
    cohort = pd.read_parquet(results / "results/cohorts/svd/vowel_a.parquet")
    paths = cohort.query("label == 'healthy' and reason == ''").drop_duplicates("speaker").path
    lines = ["path,speaker,label"]
    for index, path in enumerate(paths[:count]):
        signal, sample_rate = change_signal(soundfile.read(results / path)[0], index)
        write_audio(directory / f"{index}.wav", signal, sample_rate)
        lines.append(f"{index}.wav,s{index},{('healthy', 'pathological')[index % 2]}")
    assert len(lines) == count + 1
    (directory / "clinic.csv").write_text("\n".join(lines))


def score_confound(dataset, name):
    is_pathological = dataset.cases.is_pathological.to_numpy()
    values = dict(iter_predictors(dataset.cases))[name]
    scores = score_predictor(values, is_pathological, dataset.cases.fold.to_numpy())
    return compute_metrics(is_pathological, scores)["uar"]


def test_the_authors_predictions_give_all_of_table_3(data_directory):
    log_paths = list(data_directory.glob("published/data/result/*/output_*_polyd1c1.log"))
    assert len(log_paths) == 5 * len(PUBLISHED_METRICS["test"])
    for key, expected in PUBLISHED_METRICS["test"].items():
        logs = [read_authors_predictions(data_directory, *key, fold) for fold in range(1, 6)]
        folds = [
            compute_metrics(
                *((log[name] == "PATH").to_numpy(int) for name in ("label", "predicted"))
            )
            for log in logs
        ]
        means = average_over_folds(pd.DataFrame(folds).assign(key=0), ["key"])
        assert (100 * means[PAPER_METRICS].iloc[0]).tolist() == pytest.approx(expected, abs=0.0051)


def test_the_authors_lists_give_table_1_and_train_on_the_rest(data_directory):
    for (kind, audio_type, gender), expected in PUBLISHED_TEST_SIZES.items():
        directory = data_directory / "published/data/lst"
        fold = read_published_lists(directory, kind, audio_type)[f"fold_{gender}"]
        for fold_number, size in enumerate(expected, 1):
            name = get_published_list_paths(kind, audio_type)[gender, fold_number].replace(
                "test_", "train_"
            )
            train = json.loads((directory / name).read_text())["meta_data"]
            stems = {entry["path"].rpartition("/")[2][:-4] for entry in train}
            assert (fold == fold_number).sum() == size
            assert stems == set(fold.index[(fold > 0) & (fold != fold_number)])


def test_the_unclipped_system_equals_a_plain_pipeline(results):
    data = avdd.load_dataset(results, "svd", "vowel_a", ["compare@none"])
    pipeline = make_pipeline(StandardScaler(), SVC(kernel="poly", degree=1))
    expected = cross_validate(
        pipeline, data.features, data.recordings.label, cv=data.cv, scoring="balanced_accuracy"
    )
    folds = read_result(results, "folds.csv").query("evaluation == 'test' and system == 'raw'")
    assert folds.uar.tolist() == pytest.approx(expected["test_score"].tolist())
    assert set(folds.preprocessing) == {"none"}


def test_the_paper_system_agrees_with_the_authors(data_directory, results):
    reference = pd.concat(
        read_authors_predictions(data_directory, "svd", "vowel_a", "both", fold_number)
        for fold_number in range(1, 6)
    ).set_index("recording")
    rows = read_result(results, "predictions.parquet").query("system == 'raw'")
    is_pathological = reference.predicted[rows.recording].to_numpy() == "PATH"
    # The authors trained on seven times as many recordings, so the scores' ranks are compared.
    # The sample gives 0.81, and the same scores rank the true labels with an AUC of 0.76.
    assert compute_metrics(is_pathological, rows.score.to_numpy())["auc"] > 0.78


def test_preprocessing_keeps_the_paper_systems_auc(results):
    audit = read_result(results, "audit.csv").set_index("system")
    assert audit.auc["raw"] > 0.7
    assert audit.auc["paper"] > audit.auc["raw"] - 0.04
    summary = read_result(results, "summary.csv").query("evaluation == 'test'")
    assert summary.uar.tolist() == pytest.approx(audit.uar[summary.system].tolist())


@pytest.mark.parametrize(("audio_type", "min_auc"), [("vowel_a", 0.75), ("combined", 0.62)])
def test_acoustic_detects_disorders(results, audio_type, min_auc):
    # Only PHRASE_COUNT visits are complete, so the AUC of `combined` has an SE of 0.07.
    dataset = load_svd_sample(results, audio_type, ["compare", "spectral"])
    assert compute_pooled_metrics(dataset, "acoustic", CLASS_WEIGHTED).auc.item() > min_auc


def test_the_final_model_is_calibrated(results):
    card = avdd.load_model(results / MODEL.format("final")).card
    assert card["calibrated"]["calibration_error"] < 0.1
    assert card["calibrated"]["uar"] > 0.65


def test_age_and_date_are_reported_as_confounds(results):
    confounds = read_result(results, "confounds.csv").groupby("predictor").uar.min()
    assert confounds["age"] > 0.65
    assert confounds["date"] > 0.8
    findings = (results / "results/studies/audit.json").read_text()
    assert "significantly worse than recording date alone" in findings
    assert "no higher than age alone" in findings
    assert (
        len(read_result(results, "excluded.csv").query("reason != 'not in the published lists'"))
        < 3
    )


@pytest.fixture(scope="module")
def unseen_paths(results):
    rows = pd.read_parquet(results / "results/cohorts/svd/vowel_a.parquet")
    return [results / path for path in rows.query("fold_both == 1 and reason == ''").path[:25]]


def test_unseen_voices_get_the_same_decision_with_pauses_and_gain(
    results, unseen_paths, tmp_path, rng
):
    changed_paths = []
    for index, path in enumerate(unseen_paths):
        voice, rate = soundfile.read(path)
        before, after = (rng.normal(0, voice.std() / 200, n) for n in rng.integers(1, rate, 2))
        gain = min(10 ** (rng.uniform(-20, 6) / 20), 0.99 / np.abs(voice).max())
        signal = gain * np.r_[before, voice, after]
        changed_paths.append(write_audio(tmp_path / f"{index}.wav", signal))
    table = avdd.predict(results / MODEL.format("fold1"), [*unseen_paths, *changed_paths])
    original, changed = table.decision.to_numpy().reshape(2, -1)
    assert (original == "no_decision").sum() <= 2
    assert {"healthy", "pathological"} <= set(original)
    assert (original != changed).sum() <= 2


@pytest.mark.parametrize(
    ("pattern", "reasons"),
    [
        ("non-voice/*", ("",)),
        ("svd/*/sentences/*.flac", ("wrong task",)),
        ("voiced/*.hea", ("too narrow", "recording channel")),
    ],
)
def test_foreign_inputs_are_declined(data_directory, results, pattern, reasons):
    paths = sorted(data_directory.glob(f"corpora/{pattern}"))[:45:3]
    table = avdd.predict(results / MODEL.format("final"), paths)
    assert len(table) == 15
    assert ((table.decision == "no_decision") & table.reason.str.startswith(reasons)).sum() >= 14


def test_phone_recordings_are_declined_and_not_called_pathological(data_directory, results):
    paths = sorted(data_directory.glob("corpora/coswara/*vowel*"))[:8]
    table = avdd.predict(results / MODEL.format("final"), paths)
    assert (table.decision == "pathological").sum() <= 1
    assert table.reason.str.startswith("recording channel").sum() >= 4


def test_pauses_in_one_class_are_reported_and_not_learned(results, working_directory, rng):
    def add_pauses(voice, index):
        pause = rng.normal(0, voice.std() / 200, 8000 * (index % 2))
        return np.r_[pause, voice, pause], 16000

    write_labelled_vowels(results, working_directory, 50, add_pauses)
    dataset = load_dataset(results, get_clinic_config(), "recording", ["compare"])
    assert score_confound(dataset, "pauses") == 1
    # Without preprocessing it is 1.
    assert compute_pooled_metrics(dataset, "paper", UNBALANCED).auc.item() < 0.75


def test_the_sample_rate_does_not_predict_the_label(results, working_directory):
    def halve_rate(voice, index):
        if index % 2:
            return voice, 16000
        narrow = soxr.resample(voice, 16000, 8000) if index % 4 else resample_poly(voice, 1, 2)
        return narrow.clip(-1, 1), 8000

    write_labelled_vowels(results, working_directory, 50, halve_rate)
    dataset = load_dataset(results, get_clinic_config(), "recording", ["compare"])
    assert score_confound(dataset, "sample_rate") == 1
    assert compute_pooled_metrics(dataset, "paper", UNBALANCED).auc.item() < 0.75


def test_shuffled_labels_score_at_chance(results, rng):
    dataset = load_svd_sample(results, "vowel_a", ["compare"])
    labels = dataset.rows.groupby("speaker").is_pathological.first()
    shuffled = pd.Series(rng.permutation(labels), labels.index)
    dataset.rows["is_pathological"] = dataset.rows.speaker.map(shuffled)
    uar = compute_pooled_metrics(dataset, "paper", ALL_BALANCINGS).uar
    assert uar.tolist() == pytest.approx([0.5] * len(uar), abs=0.1)


def test_native_svd_is_usable_and_its_gaps_are_reported(data_directory, results, working_directory):
    corpus = {"path": str(data_directory / "corpora/svd-native")}
    config = {"datasets": ["svd"], "corpora": {"svd": corpus}}
    assert "2,201 are missing" in build_plan(config).notes[0]
    cases = load_dataset(results, config, "combined").cases
    assert (len(cases), set(cases.rate), set(cases.band_rate)) == (24, {50000}, {16000})


def test_a_full_size_avfad_copy_gives_the_published_folds(data_directory, working_directory, rng):
    lists_directory = data_directory / "published/data/lst"
    folds = {name: read_published_lists(lists_directory, "avfad", name) for name in TASKS}
    lists = pd.concat(folds.values())
    speakers = lists.drop_duplicates("speaker")
    sexes, codes = np.where(speakers.fold_male > 0, "M", "F"), 1 * (speakers.label != "healthy")
    workbook, audio = io.BytesIO(), io.BytesIO()
    write_avfad_workbook(workbook, zip(speakers.speaker, sexes, codes, strict=True))
    soundfile.write(audio, rng.normal(0, 0.05, (15000, 2)), 48000, format="WAV")
    with zipfile.ZipFile("AVFAD_01_00_00_1_README.zip", "w") as archive:
        archive.writestr("AVFAD_01_00_00.xlsx", workbook.getvalue())
    for name, (first, last) in {"2_A_to_L": "AL", "3_M_to_Z": "MZ"}.items():
        with zipfile.ZipFile(f"AVFAD_01_00_00_{name}.zip", "w") as archive:
            for stem in [*lists.index, "PLS007"]:
                if first <= stem[0] <= last:
                    archive.writestr(
                        f"{stem[:3]}/{stem}.WAV", audio.getvalue() * (stem == "PLS006")
                    )
    corpus = build_plan({"datasets": ["avfad"], "corpora": {"avfad": {"path": "."}}}).corpora[
        "avfad"
    ]
    for audio_type in TASKS:
        inspected = inspect_without_audio(corpus.listings[audio_type])
        cohort = build_cohort(corpus.all_recordings[audio_type], inspected, {}, folds[audio_type])
        for gender in GENDERS:
            key = ExperimentKey("avfad", audio_type, gender)
            dataset = Dataset(*key, select_rows([cohort], gender))
            assert dataset.cases.groupby("fold").size().tolist() == list(PUBLISHED_TEST_SIZES[key])
            assert (dataset.caveat == SHARED_SPEAKERS_CAVEAT) == (audio_type == "phrase")
    listing = corpus.listings["phrase"].query("recording in ['PLS006', 'PLS007']")
    inspected = inspect_dataset(listing, TaskKey("avfad", "phrase"), Path("cache"), 1)
    assert inspected.reason.tolist() == ["", "empty"]


def test_real_recordings_match_their_other_copies_and_nothing_else(data_directory):
    native = sorted(data_directory.glob("corpora/svd-native/*.wav"))
    native_stems = {path.stem for path in native}
    others = sorted(data_directory.glob("corpora/svd/*/*/*.flac"))
    paths = [*native, *(p for i, p in enumerate(others) if i % 5 == 0 or p.stem in native_stems)]
    hashes = [compute_spectral_hash(load_audio(FileSource(str(path)))) for path in paths]
    stems = pd.Series([path.stem for path in paths])
    assert stems.duplicated().sum() > 10
    assert pd.factorize(group_duplicates(hashes))[0].tolist() == pd.factorize(stems)[0].tolist()


def test_a_real_nsp_file_decodes(data_directory):
    signal = load_audio(FileSource(str(data_directory / "corpora/formats/addf8.nsp")))
    assert (len(signal.samples), signal.sample_rate) == (23808, 8000)


def test_the_shipped_partitions_cover_the_whole_corpora(data_directory):
    visits = read_visits([FileSource(str(data_directory / "corpora/svd/overview.csv"))])
    voiced = read_corpus(
        "v", CorpusSettings(kind="voiced", path=str(data_directory / "corpora/voiced"))
    ).recordings
    for name, rows, size in (("svd", pd.DataFrame(visits.values()), 1853), ("voiced", voiced, 208)):
        shipped = read_partition(ROOT / f"partitions/{name}_5folds_seed0.csv", 5)
        assert shipped == extend_partition({}, rows, 5, 0)
        assert len(shipped) == size
