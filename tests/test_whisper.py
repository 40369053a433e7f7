import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from voxspace.corpus import load_corpus
from voxspace.errors import InputError
from voxspace.systems import LanguageIdentifier
from voxspace.systems.language.whisper import WINDOW, Whisper

pytest.importorskip("onnx")
pytestmark = pytest.mark.slow
TINY = "openai/whisper-tiny"


@pytest.fixture(scope="module")
def french():
    return load_corpus("prompts").clips[-1].read(16000)


def random_checkpoint(folder, n_mels=128, dtype="float32", multilingual=True, **saving):
    """A small network saved by transformers, which is also the oracle."""
    transformers = pytest.importorskip("transformers")
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 48}
    both = {f"{network}_{name}": size for network in ("encoder", "decoder") for name, size in sizes.items()}
    tokens = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 1, "decoder_start_token_id": 2}
    config = transformers.WhisperConfig(vocab_size=9, num_mel_bins=n_mels, d_model=32, **both, **tokens)
    model = transformers.WhisperForConditionalGeneration(config).eval().requires_grad_(False)
    for parameter in model.parameters():
        parameter += 0.1 * torch.randn_like(parameter)
    model.to(getattr(torch, dtype)).save_pretrained(folder, **saving)
    generation = {"lang_to_id": {"<|fr|>": 7, "<|en|>": 4}} if multilingual else {"is_multilingual": False}
    (folder / "generation_config.json").write_text(json.dumps(generation))
    return model.float()


@pytest.mark.parametrize(("n_mels", "dtype", "shard"), [(80, "float32", "1GB"), (128, "bfloat16", "100KB")])
def test_states_and_logits_are_those_of_transformers(tmp_path, french, n_mels, dtype, shard):
    model = random_checkpoint(tmp_path, n_mels, dtype, max_shard_size=shard)
    import torch
    from transformers import WhisperFeatureExtractor

    mel = WhisperFeatureExtractor(n_mels)(french, sampling_rate=16000, return_tensors="pt").input_features
    expected = model(mel, decoder_input_ids=torch.tensor([[2]]))
    whisper = Whisper.named(str(tmp_path), int8=False)
    assert whisper.codes == ["fr", "en"]
    np.testing.assert_allclose(whisper.padded_logits(french), expected.logits[0, 0, [7, 4]], atol=1e-4)
    means = whisper.features(np.pad(french, (0, WINDOW - len(french)))).means
    norm = model.model.encoder.layer_norm
    found = means[-1] * norm.weight.numpy() + norm.bias.numpy()
    np.testing.assert_allclose(found, expected.encoder_last_hidden_state[0].mean(axis=0), atol=1e-4)


def test_eight_bits_hear_what_float32_does(french):
    whisper = Whisper.named(TINY)
    found = whisper.features(french)
    exact = Whisper.named(TINY, int8=False).features(french)
    assert whisper.codes[found.logits.argmax()] == "fr"
    assert np.linalg.norm(found.means - exact.means) < 0.05 * np.linalg.norm(exact.means)
    assert np.corrcoef(found.logits, exact.logits)[0, 1] > 0.99


def test_any_length_and_several_threads(tmp_path, french):
    random_checkpoint(tmp_path)
    whisper = Whisper.named(str(tmp_path))
    recordings = [np.resize(french, n) for n in (0, 1, 161, 401, 16001, WINDOW, WINDOW + 1)]
    alone = [whisper.language_logits(samples) for samples in recordings]
    assert np.isfinite(alone).all()
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_allclose(list(pool.map(whisper.language_logits, recordings)), alone, atol=1e-5)
    np.testing.assert_allclose(whisper.language_logits(np.tile(recordings[-2], 3)), alone[-2], atol=1e-5)


def test_an_english_only_checkpoint_gives_states_but_names_no_language(tmp_path, french):
    random_checkpoint(tmp_path, multilingual=False)
    whisper = Whisper.named(str(tmp_path))
    assert whisper.codes == []
    assert whisper.features(french).means.shape == (2, 32)
    with pytest.raises(InputError, match="English-only"):
        whisper.language_logits(french)


def test_bad_checkpoints_are_refused(tmp_path, french):
    good = tmp_path / "good"
    random_checkpoint(good)
    whisper = Whisper.named(str(good))
    for changed in (Whisper(whisper.name, "0"), Whisper(whisper.name, whisper.weights, "0")):
        with pytest.raises(InputError, match="has changed"):
            changed.features(french)
    with pytest.raises(InputError, match="neither a folder"):
        Whisper.named(str(tmp_path / "absent"))
    bad = shutil.copytree(good, tmp_path / "bad")
    (bad / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(InputError, match="damaged"):
        Whisper.named(str(bad))
    (bad / "model.safetensors").unlink()
    with pytest.raises(InputError, match=r"no model\.safetensors$"):
        Whisper.named(str(bad))


def test_pytorch_is_not_loaded():
    code = f"from {Whisper.__module__} import *; Whisper.named({TINY!r}); import sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "transformers", "ctranslate2"} & set(loaded.split())


def test_a_trained_model_is_saved_with_its_evidence(tmp_path):
    corpus = load_corpus("demo-languages")
    corpus = corpus.select(corpus.table["language"].isin(["fr", "ja"]).to_numpy())
    speakers = corpus.table["speaker"].unique()
    training = corpus.select(corpus.table["speaker"].isin(speakers[:4]).to_numpy())
    test = corpus.select(corpus.table["speaker"].isin(speakers[4:6]).to_numpy())
    model = LanguageIdentifier("whisper", TINY).fit(training)
    model.save(tmp_path / "model.npz")
    loaded = LanguageIdentifier.load(tmp_path / "model.npz")
    assert loaded.classifier_.n_logits == 99
    p = loaded.predict_proba(test)
    np.testing.assert_allclose(p, model.predict_proba(test), atol=1e-6)
    assert np.mean(loaded.classes_[p.argmax(axis=1)] == test.table["language"]) > 0.8
