import json
import sys

import numpy as np
import pytest
from support import (
    QUICK_CONFIG,
    build_plan,
    get_clinic_config,
    run_workflow,
    synthesize_voice,
    write_clinic_corpus,
)
from tiny_encoder import save_tiny_encoder

import avdd
from avdd.audio.base import AudioSignal
from avdd.audio.recording import Recording
from avdd.core.errors import raise_if_any
from avdd.features import encoder
from avdd.features.base import extract_feature_vectors
from avdd.features.encoder import create_extractor
from avdd.features.spec import ExtractorOptions, FeatureSetSpec


def test_missing_extra_error_gives_the_install_command(working_directory, monkeypatch):
    monkeypatch.setattr(encoder, "find_spec", lambda name: None)
    with pytest.raises(avdd.AvddError, match=r'pip install "\.\[encoder\]"'):
        raise_if_any(build_plan({"systems": ["encoder"]}).problems)


@pytest.mark.parametrize("family", ["Wav2Vec2", "Hubert", "WavLM", "Whisper"])
def test_short_and_long_audio_give_repeatable_rows(tmp_path, family):
    first, second = (
        create_extractor(ExtractorOptions(directory))
        for directory in [save_tiny_encoder(tmp_path, family)] * 2
    )
    assert first.options == second.options
    for signal in (
        synthesize_voice()[:4800].astype("f"),
        np.tile(synthesize_voice(), 25).astype("f"),
    ):
        assert first(signal).shape == (len(first.columns),)
        assert np.array_equal(first(signal), second(signal))


def summarize(*stages):
    return np.concatenate([part for frames in stages for part in (frames.mean(0), frames.std(0))])


@pytest.mark.parametrize(
    ("family", "variant"),
    [
        ("Wav2Vec2", {}),
        ("Wav2Vec2", {"conv_bias": True}),
        ("Wav2Vec2", {"feat_extract_norm": "layer", "do_stable_layer_norm": True}),
        ("Hubert", {"conv_pos_batch_norm": True}),
        ("WavLM", {}),
        ("WavLM", {"feat_extract_norm": "layer", "do_stable_layer_norm": True}),
    ],
)
def test_features_equal_those_of_the_transformers_forward_pass(tmp_path, family, variant):
    directory = save_tiny_encoder(tmp_path, family, **variant)
    import torch
    import transformers

    signal = synthesize_voice().astype("f")
    normalized = torch.from_numpy((signal - signal.mean()) / signal.std())[None]
    reference = transformers.AutoModel.from_pretrained(directory, num_hidden_layers=2).eval()
    with torch.inference_mode():
        frames = reference.feature_extractor(normalized)[0].T
        expected = summarize(frames, reference(normalized).last_hidden_state[0])
    assert np.allclose(create_extractor(ExtractorOptions(directory))(signal), expected, atol=1e-5)


def test_unpadded_whisper_equals_the_reference_hidden_states(tmp_path):
    # With 50 positions, Whisper's own forward pass takes 1 s of audio without padding.
    directory = save_tiny_encoder(tmp_path, "Whisper", max_source_positions=50)
    import torch
    import transformers

    signal = np.resize(synthesize_voice(), 16000).astype("f")
    mel = transformers.WhisperFeatureExtractor()(
        0.05 * (signal - signal.mean()) / signal.std(), sampling_rate=16000, max_length=16000
    )
    reference = transformers.WhisperModel.from_pretrained(directory).encoder.eval()
    with torch.inference_mode():
        output = reference(torch.tensor(mel.input_features), output_hidden_states=True)
    extractor = create_extractor(ExtractorOptions(directory, layers=(2, 1)))
    expected = summarize(output.hidden_states[1][0], output.hidden_states[2][0])
    assert np.allclose(extractor(signal), expected, atol=1e-5)
    assert extractor.columns[0] == "layer1_0_mean" and extractor.columns[-1] == "layer2_23_std"


@pytest.mark.parametrize("family", ["Wav2Vec2", "WavLM", "Whisper"])
def test_batching_changes_no_row(tmp_path, family):
    extractor = create_extractor(ExtractorOptions(save_tiny_encoder(tmp_path, family)))
    signals = [np.resize(synthesize_voice(), n).astype("f") for n in (4801, 170_000, 9000, 16_160)]
    expected = [extractor(signal) for signal in signals]
    extractor.batch_size = 3
    actual = extract_feature_vectors(
        extractor, [(Recording(AudioSignal(s, 16000)), 16000) for s in signals]
    )
    assert np.allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize("family", ["Wav2Vec2", "Whisper"])
def test_checkpoint_that_lacks_a_weight_is_refused(tmp_path, family):
    directory = save_tiny_encoder(tmp_path, family)
    from safetensors.torch import load_file, save_file

    weights = load_file(tmp_path / "model.safetensors")
    missing_key = min(key for key in weights if key.startswith("encoder.layers.1."))
    remaining = {key: value.clone() for key, value in weights.items() if key != missing_key}
    save_file(remaining, tmp_path / "model.safetensors")
    with pytest.raises(avdd.AvddError, match=f"lacks 1 of the weights .* {missing_key}"):
        create_extractor(ExtractorOptions(directory))


def test_absent_layer_and_absent_gpu_are_refused(tmp_path, monkeypatch):
    directory = save_tiny_encoder(tmp_path)
    with pytest.raises(avdd.AvddError, match=r"includes 4, but .* has 3 layers"):
        create_extractor(ExtractorOptions(directory, layers=(4,)))
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    with pytest.raises(avdd.AvddError, match="finds no GPU"):
        create_extractor(ExtractorOptions(directory, device="cuda"))


def test_stored_revision_survives_an_update_on_the_hub(tmp_path, monkeypatch):
    pytest.importorskip("transformers", reason="the encoder extra is not installed")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    repository = tmp_path / "models--lab--tiny"
    (repository / "refs").mkdir(parents=True)

    def publish(commit):
        save_tiny_encoder(repository / "snapshots" / commit)
        (repository / "refs/main").write_text(commit)

    publish("a" * 40)
    trained = create_extractor(ExtractorOptions("lab/tiny", layers=(1, 3)))
    stored = json.dumps(FeatureSetSpec("encoder", trained.options, 64).to_json())
    publish("b" * 40)
    restored = create_extractor(FeatureSetSpec.from_json(json.loads(stored)).options)
    assert restored.options == trained.options and restored.options.revision == "a" * 40
    assert create_extractor(ExtractorOptions("lab/tiny")).options.revision == "b" * 40
    monkeypatch.setitem(encoder._PINNED_REVISIONS, "lab/tiny", "a" * 40)
    assert create_extractor(ExtractorOptions("lab/tiny")).options.revision == "a" * 40


def test_model_stores_the_encoder_digest_but_no_path(tmp_path):
    rows, directory = write_clinic_corpus(tmp_path), save_tiny_encoder(tmp_path / "tiny")
    path = tmp_path / "results/models/clinic/recording/both/encoder/none/final.model"
    settings = (
        get_clinic_config()
        | QUICK_CONFIG
        | {"systems": ["encoder"], "encoder": {"model": directory}}
    )
    run_workflow(tmp_path, settings, path.relative_to(tmp_path))
    assert tmp_path.name.encode() not in path.read_bytes()
    predictions = avdd.predict(path, [tmp_path / name for name in rows.path[:3]], encoder=directory)
    assert predictions.decision.tolist() == rows.label[:3].tolist()
    with pytest.raises(avdd.AvddError, match="other weights"):
        avdd.predict(path, tmp_path / rows.path[0], encoder=save_tiny_encoder(tmp_path / "other"))


@pytest.mark.parametrize("family", ["Wav2Vec2", "Hubert", "WavLM", "Whisper"])
def test_bfloat16_is_close_to_float32_and_is_stored(tmp_path, family):
    directory, signal = save_tiny_encoder(tmp_path, family), synthesize_voice().astype("f")
    expected = create_extractor(ExtractorOptions(directory))(signal)
    extractor = create_extractor(ExtractorOptions(directory, precision="bfloat16"))
    actual = extractor(signal)
    assert actual.dtype == np.float32
    assert 0 < np.linalg.norm(actual - expected) < 0.02 * np.linalg.norm(expected)
    spec = FeatureSetSpec("encoder", extractor.options, len(actual))
    assert FeatureSetSpec.from_json(spec.to_json()).options.precision == "bfloat16"


@pytest.mark.parametrize("family", ["Wav2Vec2", "WavLM", "Whisper"])
def test_every_tensor_follows_the_model_to_another_device(tmp_path, family):
    network = create_extractor(ExtractorOptions(save_tiny_encoder(tmp_path, family)))._network
    from avdd.features.networks.base import _encode_chunks

    # As on a GPU, an operation that mixes this device's tensors with the CPU's raises an error.
    network.prepare("meta", "float32")
    frames = _encode_chunks(network, [np.ones(8000, "f"), np.ones(5000, "f")], (0, 2))
    assert [chunk_frames.device.type for chunk_frames in frames] == ["meta", "meta"]
    assert len(frames[0]) > len(frames[1])


def test_a_sharded_whisper_checkpoint_gives_the_same_features(tmp_path):
    whole = create_extractor(ExtractorOptions(save_tiny_encoder(tmp_path / "whole", "Whisper")))
    import transformers

    model = transformers.WhisperModel.from_pretrained(tmp_path / "whole")
    model.save_pretrained(tmp_path / "sharded", max_shard_size="1MB")
    sharded = create_extractor(ExtractorOptions(str(tmp_path / "sharded")))
    signal = synthesize_voice().astype("f")
    assert not (tmp_path / "sharded/model.safetensors").exists()
    assert sharded.options.weights == whole.options.weights
    assert np.array_equal(sharded(signal), whole(signal))


def test_whisper_runs_without_pytorch(tmp_path, monkeypatch):
    directory = save_tiny_encoder(tmp_path, "Whisper")
    for name in ("torch", "transformers", "array_api_compat"):
        monkeypatch.setitem(sys.modules, name, None)
    assert np.isfinite(create_extractor(ExtractorOptions(directory))(np.ones(8000, "f"))).all()


def test_a_truncated_checkpoint_is_refused_with_its_cause(tmp_path):
    directory = save_tiny_encoder(tmp_path, "Whisper")
    (tmp_path / "model.safetensors").write_bytes(b"truncated")
    with pytest.raises(avdd.AvddError, match="SafetensorError"):
        create_extractor(ExtractorOptions(directory))
