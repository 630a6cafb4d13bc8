from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import (
    DEFAULT_CONFIG,
    ROOT,
    create_dataset,
    create_demographics,
    synthesize_voice,
    write_audio,
)

import avdd
from avdd import cli
from avdd.audio.augmentation.channel_simulation import add_noise, apply_filter
from avdd.audio.base import AudioSignal
from avdd.audio.preprocessing import STANDARD_PREPROCESSING
from avdd.audio.recording import Recording
from avdd.experiment.datasets.feature_store import FeatureTable
from avdd.experiment.training.cross_validation import train_fold
from avdd.experiment.training.detectors import train_final_models
from avdd.features.base import extract_feature_vector, load_extractor
from avdd.features.spec import ExtractorOptions, FeatureSetSpec
from avdd.inference.site_adaptation import SiteRecordings, SiteSample, adapt_to_site
from avdd.models.serialization import save_model

SETTINGS = DEFAULT_CONFIG.model_copy(update={"balancing": ["class_weight"]})


def train_models(dataset):
    """Return the final model and the first fold's."""
    folds = [train_fold(dataset, "acoustic", fold, SETTINGS) for fold in dataset.folds]
    predictions = pd.concat(fold.predictions for fold in folds)
    final = train_final_models(dataset, "acoustic", predictions, SETTINGS)
    return final["class_weight"], folds[0].models["class_weight"]


def simulate_rows(rng, is_pathological, offset=0.0):
    return rng.normal(size=(len(is_pathological), 40)) + 0.3 * is_pathological[:, None] + offset


def create_sample(features, is_pathological):
    indices = np.arange(len(features))
    recordings = SiteRecordings(
        features, np.empty((len(features), 0)), np.ones(len(features)), indices
    )
    return SiteSample({"vowel_a": recordings}, is_pathological, indices)


def compute_scores(model, features):
    return model.score_mapping(model.audio_type_models["vowel_a"].scorer(features))


@pytest.fixture(scope="module")
def simulated_models(tmp_path_factory):
    rng = np.random.default_rng(1)
    rows = create_demographics(rng, 600)
    features = simulate_rows(rng, (rows.label == "pathological").to_numpy())
    return train_models(create_dataset(tmp_path_factory.mktemp("simulated"), rows, features))


@pytest.mark.parametrize("patient_count", [0, 20])
@pytest.mark.parametrize("model_index", [0, 1], ids=["final", "fold"])
def test_calibration_restores_both_recalls_at_a_shifted_site(
    simulated_models, rng, model_index, patient_count
):
    model, offset = simulated_models[model_index], rng.normal(0.4, 0.8, 40)
    is_pathological = np.arange(4000) % 2 == 1
    features = simulate_rows(rng, is_pathological, offset)
    assert np.mean(compute_scores(model, features)[~is_pathological] <= model.threshold) < 0.3

    labels = np.arange(40 + patient_count) >= 40
    calibrated = adapt_to_site(model, create_sample(simulate_rows(rng, labels, offset), labels))
    is_correct = (compute_scores(calibrated, features) > model.threshold) == is_pathological
    site = calibrated.card["site_calibration"]
    assert is_correct.mean() > 0.72
    assert site["specificity"]["low"] < is_correct[~is_pathological].mean()
    assert is_correct[~is_pathological].mean() < site["specificity"]["high"]
    assert (site["healthy_speakers"], site["patients"]) == (40, patient_count)
    assert (site["sensitivity"] is None) == (patient_count == 0)


def test_swapped_labels_are_refused(simulated_models, rng):
    labels = np.arange(60) % 2 == 1
    features = simulate_rows(rng, labels)
    with pytest.raises(avdd.AvddError, match="does not score these patients higher"):
        adapt_to_site(simulated_models[0], create_sample(features, ~labels))


def test_a_model_at_chance_declines_and_cannot_be_calibrated(tmp_path, rng):
    rows = create_demographics(rng, 60)
    dataset = create_dataset(tmp_path, rows, rng.normal(size=(60, 5)))
    scores = np.where(dataset.cases.is_pathological, -1.0, 1.0) + rng.normal(size=60)
    predictions = dataset.cases.assign(balancing="class_weight", score=scores)
    model = train_final_models(dataset, "acoustic", predictions, SETTINGS)["class_weight"]
    save_model(model, tmp_path / "m.model")
    row = avdd.predict(tmp_path / "m.model", write_audio(tmp_path / "a.wav", synthesize_voice()))
    assert row.decision.item() == "no_decision"
    assert row.reason.item().startswith("model at chance: its out-of-fold AUC is 0.")
    with pytest.raises(avdd.AvddError, match="at chance"):
        avdd.calibrate(model, tmp_path)


def train_on_voices(directory, kind, speaker_count, rng):
    """Return a final model of `spectral` features, with its input validation."""
    rows = create_demographics(rng, speaker_count)
    voices = [
        synthesize_voice(index, 3.0 * (label == "pathological"), kind).astype("f")
        for index, label in enumerate(rows.label)
    ]
    tables = []
    for name in ("spectral", "validation"):
        extractor = load_extractor(name, ExtractorOptions(preprocessing=STANDARD_PREPROCESSING))
        values = [
            extract_feature_vector(extractor, Recording(AudioSignal(x, 16000)), 16000)
            for x in voices
        ]
        spec = FeatureSetSpec(name, extractor.options, len(extractor.columns))
        tables.append(FeatureTable(list(rows.recording), extractor.columns, np.array(values), spec))
    dataset = create_dataset(directory, rows, tables[0].values)
    dataset = replace(
        dataset,
        rows=dataset.rows.assign(duration=[len(voice) / 16000 for voice in voices]),
        features={"vowel_a": tables[:1]},
        validation_features={"vowel_a": tables[1]},
    )
    return train_models(dataset)[0]


def test_a_longer_text_is_declined_until_the_model_is_calibrated(tmp_path, rng):
    save_model(train_on_voices(tmp_path, "phrase", 30, rng), tmp_path / "phrase.model")
    for index in range(13):
        text = np.tile(synthesize_voice(100 + index, kind="phrase"), 4)
        write_audio(tmp_path / ("controls" if index < 10 else "unseen") / f"{index}.wav", text)
    reasons = avdd.predict(tmp_path / "phrase.model", tmp_path / "unseen").reason
    assert reasons.str.fullmatch("other text: it has .* s of speech.*`avdd calibrate`").all()
    calibrated = avdd.calibrate(tmp_path / "phrase.model", tmp_path / "controls")
    assert (avdd.predict(calibrated, tmp_path / "unseen").decision == "healthy").all()


@pytest.fixture(scope="module")
def site_directory(tmp_path_factory):
    """A model of studio voices, and 12 healthy speakers and 8 patients on a noisy microphone."""
    directory, rng = tmp_path_factory.mktemp("site"), np.random.default_rng(2)
    save_model(train_on_voices(directory, "vowel", 60, rng), directory / "studio.model")
    for index in range(24):
        name = "healthy" if index < 12 else "others" if index < 16 else "patients"
        voice = synthesize_voice(100 + index, 3.0 * (name == "patients"))
        voice = apply_filter(voice, 16000, lambda hz: 0.5 * hz / (hz + 300))
        write_audio(directory / name / f"{index}.wav", add_noise(voice, 16000, rng, 30))
    return directory


def test_a_calibrated_model_accepts_the_site_and_the_original_is_unchanged(site_directory, capsys):
    original, output = site_directory / "studio.model", site_directory / "site.model"
    content, unseen = (
        original.read_bytes(),
        [site_directory / "others", site_directory / "patients"],
    )
    assert (avdd.predict(original, unseen).decision == "no_decision").all()

    healthy = site_directory / "healthy"
    phrase = write_audio(site_directory / "phrase.wav", synthesize_voice(kind="phrase"))
    files = [healthy, healthy / "0.wav", phrase, site_directory / "gone.wav"]
    cli.main(["calibrate", *map(str, [original, *files, "--output", output])])
    stdout, stderr = capsys.readouterr()
    reasons = {line.split(": ")[2] for line in stderr.splitlines() if "is skipped" in line}
    assert reasons == {"duplicate", "wrong task", "missing"}
    assert "on 12 healthy speakers and 0 patients" in stdout
    assert original.read_bytes() == content
    assert site_directory.name.encode() not in output.read_bytes()

    predictions = avdd.predict(output, unseen)
    assert np.mean(predictions.decision == ["healthy"] * 4 + ["pathological"] * 8) > 0.8
    assert avdd.predict(output, phrase).reason.item().startswith("wrong task")


def test_a_table_gives_both_labels(site_directory):
    paths = [*site_directory.glob("healthy/*"), *site_directory.glob("patients/*")]
    labels = ["healthy"] * 12 + ["pathological"] * 8
    table = pd.DataFrame({"path": paths, "speaker": range(20), "label": labels})
    table.to_csv(site_directory / "site.csv", index=False)
    model = avdd.calibrate(site_directory / "studio.model", site_directory / "site.csv")
    site = model.card["site_calibration"]
    assert (site["healthy_speakers"], site["patients"]) == (12, 8)
    assert site["sensitivity"]["estimate"] > 0.7


def test_directories_give_both_labels(site_directory):
    directories = [site_directory / "healthy", site_directory / "patients"]
    site = avdd.calibrate(site_directory / "studio.model", directories).card["site_calibration"]
    assert (site["healthy_speakers"], site["patients"]) == (12, 8)


def test_an_operating_point_decides_at_the_probability_on_the_card(site_directory, tmp_path):
    for index, severity in enumerate(np.linspace(0, 3, 12)):
        write_audio(tmp_path / f"{index}.wav", synthesize_voice(200, severity))
    model = avdd.load_model(site_directory / "studio.model")
    assert model.operating_points.keys() == {"screening", "confirming", "equal_error"}
    for point in ("screening", "confirming"):
        rows = avdd.predict(model, tmp_path, operating_point=point).dropna()
        expected = rows.probability > model.card["operating_points"][point]["probability"]
        assert (rows.decision == "pathological").equals(expected)
        assert 0 < expected.sum() < len(rows)


@pytest.mark.parametrize(
    ("model", "recordings", "output", "message"),
    [
        ("studio.model", "others", "new.model", "at least 10 speakers.* has 4"),
        ("studio.model", "healthy", "studio.model", "left unchanged"),
        ("studio.model", "healthy", "healthy/0.wav", "left unchanged"),
        (ROOT / "tests/stored/format1.model", "healthy", "new.model", "format 1"),
    ],
)
def test_invalid_requests_are_refused(site_directory, model, recordings, output, message):
    with pytest.raises(avdd.AvddError, match=message):
        avdd.calibrate(*(site_directory / name for name in (model, recordings, output)))
    assert not (site_directory / "new.model").exists()
