import csv
import subprocess
import sys

import numpy as np
import pytest
import soundfile
import soxr

from voxspace.corpus import load_corpus, read_audio
from voxspace.errors import InputError
from voxspace.systems import LanguageIdentifier, classifiers


@pytest.fixture(scope="module")
def parts():
    corpus = load_corpus("demo-languages")
    corpus = corpus.select(corpus.table["language"].isin(["en", "fr", "ja"]).to_numpy())
    held = corpus.table["speaker"].isin(corpus.table["speaker"].unique()[:8]).to_numpy()
    return corpus.select(~held), corpus.table[held]


@pytest.mark.parametrize("system", ["classic", "reference", "tfpc", "lda", "nda", "lfda", "whisper"])
def test_systems_learn_and_are_saved_whole(parts, tmp_path, system):
    if system == "whisper":
        pytest.importorskip("transformers")
    training, test = parts
    model, paths = LanguageIdentifier(system, "openai/whisper-tiny").fit(training), list(test["path"])
    p = model.predict_proba(paths)
    right = np.mean(model.classes_[p.argmax(axis=1)] == test["language"])
    assert right > 0.7
    assert p.max(axis=1).mean() == pytest.approx(right, abs=0.15)
    np.testing.assert_allclose(p.sum(axis=1), 1)
    model.save(tmp_path / "model.npz")
    np.testing.assert_allclose(
        LanguageIdentifier.load(tmp_path / "model.npz").predict_proba(paths), p, atol=1e-6
    )
    samples, rate = read_audio(paths[0])
    padded = np.concatenate([np.zeros(rate), samples])
    expected = [None, None, model.predict(paths[0])[0]]
    assert model.predict([(np.zeros(rate), rate), (samples[:50], rate), (padded, rate)]) == expected


def test_whisper_states_are_the_encoders_own():
    pytest.importorskip("transformers")
    from voxspace.systems.language.whisper import Whisper

    whisper = Whisper.named("openai/whisper-tiny")
    french = load_corpus("prompts").clips[-1].read(16000)
    logits = whisper.languages(french)
    assert max(logits, key=logits.get) == "fr"
    (model, extractor), samples = whisper.parts(), np.resize(french, 30 * 16000)
    mel = extractor(samples, sampling_rate=16000, return_tensors="pt").input_features
    expected = model.model.encoder(mel).last_hidden_state[0].mean(axis=0).detach().numpy()
    norm = model.model.encoder.layer_norm
    found = whisper.pooled_states(samples)[-1, 0] * norm.weight.detach().numpy() + norm.bias.detach().numpy()
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_ridge_matches_scikit_learn_and_shards_agree(monkeypatch):
    from sklearn.linear_model import Ridge

    rng, y = np.random.default_rng(0), np.arange(90) % 3
    x = (rng.normal(size=(90, 200)) + rng.normal(size=(3, 200))[y]).astype(np.float32)
    expected = Ridge(0.1).fit(x[:60], 3 * np.eye(3)[y[:60]] - 1).predict(x[60:])
    np.testing.assert_allclose(
        classifiers.DualRidge().fit(x[:60], y[:60], y).scores(x[60:]), expected, atol=1e-3
    )
    monkeypatch.setattr(classifiers, "_SHARD", 20)
    assert (classifiers.DualRidge().fit(x[:60], y[:60], y).scores(x[60:]).argmax(axis=1) == y[60:]).all()


def test_commands_train_and_identify(parts, tmp_path, voxspace):
    training, test = parts
    training.table[["path", "language", "speaker"]].to_csv(tmp_path / "list.csv")
    assert (
        "left as it is"
        in voxspace("train", "language", "list.csv", "--out", "list.csv", cwd=tmp_path, status=2).stderr
    )
    voxspace("train", "language", "list.csv", "--out", "model.npz", cwd=tmp_path)
    samples, rate = read_audio(path := test["path"].iloc[0])
    soundfile.write(tmp_path / "48k.wav", soxr.resample(samples, rate, 48000), 48000)
    soundfile.write(tmp_path / "silent.wav", np.zeros(8000), 8000)
    done = voxspace(
        "identify", "model.npz", path, "48k.wav", "missing.wav", "silent.wav", cwd=tmp_path, status=2
    )
    rows = list(csv.DictReader(done.stdout.splitlines()))
    assert [row["language"] for row in rows] == [test["language"].iloc[0]] * 2 + ["", ""]
    assert "missing.wav: no such file" in done.stderr and "silent.wav: holds no speech" in done.stderr
    assert "closed-set" in voxspace("identify", "--help").stdout


def test_applying_a_model_imports_no_plotting_or_notebook_library():
    code = "import sys, voxspace.cli, voxspace.systems; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "IPython", "papermill", "nbformat", "skfda", "torch"} & set(loaded)


def test_an_unknown_system_is_refused():
    with pytest.raises(InputError, match="The names are classic"):
        LanguageIdentifier("best").fit("demo-languages")
