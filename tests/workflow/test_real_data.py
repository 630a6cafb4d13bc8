"""Against real voices, and the authors' lists and predictions."""

import io
import json
import zipfile
from itertools import product

import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr
from scipy.signal import resample_poly
from support import (
    ALL_BALANCINGS,
    QUICK_CONFIG,
    ROOT,
    get_clinic_config,
    read_result,
    run_workflow,
    write_audio,
    write_avfad_workbook,
)

import avdd
from avdd.audio.decode import load_audio
from avdd.audio.duplicates import compute_spectral_hash, group_duplicates
from avdd.core.constants import KEY_COLUMNS
from avdd.core.sources import FileSource
from avdd.experiment.config.keys import GENDERS, SHARED_SPEAKERS_CAVEAT, ExperimentKey, TaskKey
from avdd.experiment.config.registry import BALANCING_METHODS
from avdd.experiment.config.settings import CorpusSettings
from avdd.experiment.corpora.base import read_corpus
from avdd.experiment.corpora.readers.svd import read_visits
from avdd.experiment.datasets.loader import DatasetLoader
from avdd.experiment.datasets.partitions import extend_partition, read_partition
from avdd.experiment.datasets.published import get_published_list_paths, read_published_lists
from avdd.experiment.evaluation.metrics import PAPER_METRICS, average_over_folds, compute_metrics
from avdd.experiment.evaluation.published_results import PUBLISHED_METRICS, PUBLISHED_TEST_SIZES
from avdd.experiment.studies import base
from avdd.experiment.training.fit import score_cases, train_system

pytestmark = pytest.mark.xdist_group("real")
CORPUS_DIRECTORIES = {"svd": "Saarbruecken", "avfad": "AVFAD"}
UAR_WITHOUT_PREPROCESSING = {"vowel_a": 0.707, "phrase": 0.788}
TASKS = {"vowel_a": "a_n", "phrase": "phrase"}


def read_authors_predictions(data_directory, kind, audio_type, gender, fold):
    name = f"{CORPUS_DIRECTORIES[kind]}/output_{TASKS[audio_type]}_{gender}_fold{fold}_polyd1c1.log"
    columns = ["recording", "label", "predicted"]
    return pd.read_csv(data_directory / "published/data/result" / name, sep=" ", names=columns)


def get_published_config(data_directory):
    return {"partition": "published", "published_lists": str(data_directory / "published/data/lst")}


@pytest.fixture(scope="module")
def results(data_directory, tmp_path_factory):
    directory = tmp_path_factory.mktemp("svd")
    config = {
        "datasets": ["svd", "voiced"],
        "corpora": {
            name: {"path": str(data_directory / "corpora" / name)} for name in ("svd", "voiced")
        },
        "audio_types": ["vowel_a", "phrase", "combined"],
        "genders": ["both"],
        "systems": ["paper", "acoustic"],
        "balancing": ["none", "class_weight"],
        "studies": ["audit"],
    }
    models = [
        *(f"svd/{name}/both/acoustic/class_weight" for name in config["audio_types"]),
        *(f"{dataset}/vowel_a/both/paper/none" for dataset in config["datasets"]),
    ]
    targets = ["tables", "audit", *(f"results/models/{name}/final.model" for name in models)]
    run_workflow(directory, config | get_published_config(data_directory), *targets)
    return directory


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


def test_the_paper_system_agrees_with_the_authors_without_preprocessing(data_directory, tmp_path):
    config = {
        "datasets": ["svd"],
        "corpora": {"svd": {"path": str(data_directory / "corpora/svd")}},
        "audio_types": ["vowel_a"],
        "genders": ["both"],
        "balancing": ["none"],
        "preprocessing": "none",
    }
    run_workflow(tmp_path, config | get_published_config(data_directory), "tables")
    summary = read_result(tmp_path, "summary.csv").query("evaluation == 'test'")
    assert summary.uar.item() == pytest.approx(UAR_WITHOUT_PREPROCESSING["vowel_a"], abs=0.002)
    assert summary.preprocessing.item() == "none"
    assert "Preprocessing: none." in (tmp_path / "results/tables/table3.md").read_text()
    reference = pd.concat(
        read_authors_predictions(data_directory, "svd", "vowel_a", "both", fold_number)
        for fold_number in range(1, 6)
    ).set_index("recording")
    predicted = read_result(tmp_path, "predictions.parquet").set_index("recording").predicted
    agrees = (predicted == "pathological") == (reference.predicted[predicted.index] == "PATH")
    assert agrees.mean() >= 0.85


def test_preprocessing_costs_the_paper_system_under_three_points(results):
    audit = read_result(results, "audit.csv").set_index(KEY_COLUMNS)
    for audio_type, uar in UAR_WITHOUT_PREPROCESSING.items():
        assert audit.uar["svd", audio_type, "both", "paper", "none"] > uar - 0.03
    summary = (
        read_result(results, "summary.csv").query("evaluation == 'test'").set_index(KEY_COLUMNS)
    )
    assert summary.uar.to_numpy() == pytest.approx(audit.uar[summary.index].to_numpy())


def test_acoustic_keeps_its_uar_under_standard_preprocessing_and_is_calibrated(results):
    for audio_type, expected in {"vowel_a": 0.764, "phrase": 0.785, "combined": 0.811}.items():
        path = results / f"results/models/svd/{audio_type}/both/acoustic/class_weight/final.model"
        card = avdd.load_model(path).card
        assert card["cross_validated"]["uar"] >= expected - 0.01
        assert card["calibrated"]["calibration_error"] < 0.05


def test_age_and_date_are_reported_as_confounds(results):
    confounds = read_result(results, "confounds.csv").query(
        "dataset == 'svd' and audio_type != 'combined'"
    )
    assert confounds.query("predictor == 'age'").uar.tolist() == pytest.approx([0.78] * 2, abs=0.03)
    assert confounds.query("predictor == 'date'").uar.min() > 0.88
    assert "Age alone performs" in (results / "results/studies/audit.json").read_text()
    assert len(read_result(results, "excluded.csv")) < 0.01 * (2069 + 208)


def get_model_path(results, dataset, audio_type, stem):
    return results / f"results/models/{dataset}/{audio_type}/both/paper/none/{stem}.model"


def load_unseen_rows(results, audio_type):
    rows = pd.read_parquet(results / f"results/cohorts/svd/{audio_type}.parquet")
    return rows.query("fold_both == 1 and reason == ''")


@pytest.mark.parametrize("audio_type", TASKS)
def test_unseen_voices_get_the_same_decision_with_pauses_and_gain(
    results, audio_type, tmp_path, rng
):
    rows, model = (
        load_unseen_rows(results, audio_type),
        get_model_path(results, "svd", audio_type, "fold1"),
    )
    decisions = avdd.predict(model, rows.path).decision
    assert (decisions == "no_decision").groupby(rows.label.to_numpy()).mean().max() <= 0.04
    paths = []
    for index, path in enumerate(rows.path[:60]):
        voice, rate = soundfile.read(path)
        before, after = (rng.normal(0, voice.std() / 200, n) for n in rng.integers(1, rate, 2))
        gain = min(10 ** (rng.uniform(-20, 6) / 20), 0.99 / np.abs(voice).max())
        paths.append(write_audio(tmp_path / f"{index}.wav", gain * np.r_[before, voice, after]))
    assert (avdd.predict(model, paths).decision != decisions[:60]).mean() <= 0.05


def test_foreign_inputs_are_declined(data_directory, results):
    model, corpora = get_model_path(results, "svd", "vowel_a", "final"), data_directory / "corpora"
    assert (avdd.predict(model, corpora / "non-voice").decision == "no_decision").sum() >= 49
    phones = avdd.predict(model, sorted(corpora.glob("coswara/*vowel*"))[:20])
    assert (phones.decision == "pathological").mean() <= 0.15
    phrases, vowels = (load_unseen_rows(results, name).path[:20] for name in ("phrase", "vowel_a"))
    assert avdd.predict(model, phrases).reason.str.startswith("wrong task").mean() >= 0.9
    reasons = avdd.predict(get_model_path(results, "voiced", "vowel_a", "final"), vowels).reason
    assert reasons.str.startswith(("recording channel", "model at chance")).mean() >= 0.9


def test_pauses_in_one_class_are_reported_and_not_learned(results, tmp_path, rng):
    cohort = pd.read_parquet(results / "results/cohorts/svd/vowel_a.parquet")
    rows = cohort.query("label == 'healthy' and reason == ''").drop_duplicates("speaker")[:120]
    table = rows[["speaker"]].assign(label=["healthy", "pathological"] * 60, path="")
    for index, path in rows.path.items():
        voice = soundfile.read(path)[0]
        pause = rng.normal(0, voice.std() / 200, 8000 * (table.label[index] == "pathological"))
        table.loc[index, "path"] = f"{index}.wav"
        write_audio(tmp_path / f"{index}.wav", np.r_[pause, voice, pause])
    table.to_csv(tmp_path / "clinic.csv", index=False)
    run_workflow(tmp_path, get_clinic_config() | QUICK_CONFIG | {"balancing": ["none"]}, "audit")
    assert read_result(tmp_path, "audit.csv").uar_low.item() < 0.5
    findings = (tmp_path / "results/studies/audit.json").read_text()
    assert "Pause length alone performs better than the model, with a UAR of 100.0%" in findings


def test_shuffled_labels_score_at_chance(results, rng):
    stem = results / "results/{}/svd/phrase"
    task = TaskKey("svd", "phrase")
    loader = DatasetLoader(
        {task: f"{stem}.parquet".format("cohorts")},
        {(task, "compare"): f"{stem}/compare.parquet".format("features")},
    )
    dataset = loader.load_dataset(ExperimentKey(*task, "both"), ["compare"])
    labels = dataset.rows.groupby("speaker").is_pathological.first()
    dataset.rows["is_pathological"] = dataset.rows.speaker.map(
        pd.Series(rng.permutation(labels), labels.index)
    )
    scores = []
    for fold in range(1, 6):
        test_mask = dataset.rows.fold == fold
        trained = train_system(dataset, ~test_mask, "paper", ALL_BALANCINGS)
        scores.append(score_cases(dataset, test_mask, trained))
    for name in BALANCING_METHODS:
        score = base.merge_scores(fold_scores[name] for fold_scores in scores)
        assert compute_metrics(dataset.rows.is_pathological.to_numpy(), score)[
            "uar"
        ] == pytest.approx(0.5, abs=0.05)


def test_the_sample_rate_does_not_predict_the_label(data_directory, tmp_path):
    rows = []
    for index, path in enumerate(sorted(data_directory.glob("corpora/svd/*/vowels/*.flac"))[:400]):
        signal, rate = soundfile.read(path)
        label = "healthy" if index % 2 else "pathological"
        if label == "healthy":
            narrow = (
                soxr.resample(signal, rate, 8000) if index % 4 == 1 else resample_poly(signal, 1, 2)
            )
            signal, rate = narrow.clip(-1, 1), 8000
        rows.append((write_audio(tmp_path / f"{index}.wav", signal, rate).name, index, label))
    pd.DataFrame(rows, columns=["path", "speaker", "label"]).to_csv(
        tmp_path / "clinic.csv", index=False
    )
    run_workflow(
        tmp_path, get_clinic_config() | QUICK_CONFIG | {"systems": ["paper", "acoustic"]}, "tables"
    )
    uar = read_result(tmp_path, "summary.csv").query("evaluation == 'test'").uar
    assert uar.tolist() == pytest.approx([0.5] * 4, abs=0.075)


def test_native_svd_runs_with_every_gender(data_directory, tmp_path):
    config = {
        "datasets": ["svd"],
        "corpora": {"svd": {"path": str(data_directory / "corpora/svd-native")}},
    }
    assert "2,201 are missing" in run_workflow(tmp_path, config, "all")
    assert read_result(tmp_path, "summary.csv").query("gender == 'both'").n.unique().tolist() == [
        24
    ]


def test_a_full_size_avfad_stand_in_gives_the_published_folds(data_directory, tmp_path, rng):
    lists = pd.concat(
        read_published_lists(data_directory / "published/data/lst", "avfad", name) for name in TASKS
    )
    speakers = lists.drop_duplicates("speaker")
    sexes = np.where(speakers.fold_male > 0, "M", "F")
    workbook = io.BytesIO()
    write_avfad_workbook(
        workbook, zip(speakers.speaker, sexes, 1 * (speakers.label != "healthy"), strict=True)
    )
    with zipfile.ZipFile(tmp_path / "AVFAD_01_00_00_1_README.zip", "w") as archive:
        archive.writestr("AVFAD_01_00_00.xlsx", workbook.getvalue())
    for name, letters in {
        "2_A_to_C": "AC",
        "3_D_to_L": "DL",
        "4_M": "MM",
        "5_N_to_Z": "NZ",
    }.items():
        with zipfile.ZipFile(tmp_path / f"AVFAD_01_00_00_{name}.zip", "w") as archive:
            for stem in [*lists.index, "PLS007"]:
                if letters[0] <= stem[0] <= letters[1]:
                    audio, channels = io.BytesIO(), 1 + (stem[1] == "A")
                    signal = rng.normal(0, 0.05, (15000, channels))
                    soundfile.write(audio, signal, 48000, format="WAV")
                    archive.writestr(
                        f"{stem[:3]}/{stem}.WAV", audio.getvalue() * (stem != "PLS007")
                    )
    config = {"datasets": ["avfad"], "corpora": {"avfad": {"path": "."}}}
    config |= get_published_config(data_directory)
    run_workflow(tmp_path, config, "results/tables/excluded.csv")
    for audio_type, gender in product(TASKS, GENDERS):
        key = ExperimentKey("avfad", audio_type, gender)
        path = tmp_path / f"results/cohorts/avfad/{audio_type}.parquet"
        dataset = DatasetLoader({TaskKey("avfad", audio_type): str(path)}).load_dataset(key)
        assert dataset.cases.groupby("fold").size().tolist() == list(PUBLISHED_TEST_SIZES[key])
        assert (dataset.caveat == SHARED_SPEAKERS_CAVEAT) == (audio_type == "phrase")
    assert read_result(tmp_path, "excluded.csv")[["recording", "reason"]].to_numpy().tolist() == [
        ["PLS007", "empty"]
    ]


def test_real_takes_match_their_other_copies_and_nothing_else(data_directory):
    native = sorted(data_directory.glob("corpora/svd-native/*.wav"))
    paths = [*native, *sorted(data_directory.glob("corpora/svd/*/*/*.flac"))]
    group_ids = group_duplicates(
        [compute_spectral_hash(load_audio(FileSource(str(path)))) for path in paths]
    )
    stems = pd.Series([path.stem for path in paths])
    assert stems.duplicated().sum() > 10
    assert pd.factorize(group_ids)[0].tolist() == pd.factorize(stems)[0].tolist()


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
