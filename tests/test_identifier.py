import csv
import gc
import subprocess
import sys
import weakref

import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr
from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA

from voxspace.cli.startup import lasting_objects
from voxspace.corpus import load_corpus, read_audio
from voxspace.errors import InputError
from voxspace.features import FrontEnd
from voxspace.scoring.backend import lfda_backend
from voxspace.subspace import LDA, LFDA
from voxspace.systems import LanguageIdentifier
from voxspace.systems.language import classifiers
from voxspace.systems.language.designs import Design
from voxspace.systems.language.encoders import Supervectors


@pytest.fixture(scope="module")
def parts():
    corpus = load_corpus("demo-languages")
    corpus = corpus.select(corpus.table["language"].isin(["en", "fr", "ja"]).to_numpy())
    held = corpus.table["speaker"].isin(corpus.table["speaker"].unique()[:8]).to_numpy()
    return corpus.select(~held), corpus.table[held]


@pytest.mark.slow
@pytest.mark.parametrize("system", ["classic", "reference", "tfpc", "lda", "nda", "lfda", "whisper"])
def test_systems_learn_and_are_saved_whole(parts, tmp_path, system):
    if system == "whisper":
        pytest.importorskip("onnx")
    training, test = parts
    model, paths = LanguageIdentifier(system, "openai/whisper-tiny").fit(training), list(test["path"])
    p = model.predict_proba(paths)
    right = np.mean(model.classes_[p.argmax(axis=1)] == test["language"])
    assert right > 0.7
    answered = p[~np.isnan(p[:, 0])]
    assert len(answered) >= len(p) - 1  # the speech detector does not take one synthetic clip for speech
    assert answered.max(axis=1).mean() == pytest.approx(right, abs=0.15)
    np.testing.assert_allclose(answered.sum(axis=1), 1)
    model.save(tmp_path / "model.npz")
    loaded = LanguageIdentifier.load(tmp_path / "model.npz")
    np.testing.assert_allclose(loaded.predict_proba(paths), p, atol=1e-6)
    assert loaded.get_params() == model.get_params()
    assert (loaded.other_rule_, loaded.other_errors_) == (model.other_rule_, model.other_errors_)
    assert model.predict(paths).count("other") <= 0.15 * len(paths)
    samples, rate = read_audio(paths[0])
    padded = np.concatenate([np.zeros(rate), samples])
    expected = [None, None, model.predict(paths[0])[0]]
    assert model.predict([(np.zeros(rate), rate), (samples[:50], rate), (padded, rate)]) == expected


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


@pytest.mark.slow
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


def test_garbage_is_still_collected_after_the_imports():
    class Cycle:
        def __init__(self):
            self.itself = self

    with pytest.raises(ImportError), lasting_objects():
        assert not gc.isenabled()
        raise ImportError
    garbage = weakref.ref(Cycle())
    gc.collect()
    gc.unfreeze()
    assert gc.isenabled() and garbage() is None


def test_an_unknown_system_is_refused():
    with pytest.raises(InputError, match="The names are classic"):
        LanguageIdentifier("best").fit("demo-languages")


@pytest.mark.slow
@pytest.mark.parametrize("system", ["classic", "tfpc", "lfda"])
def test_test_items_cannot_influence_the_model(parts, tmp_path, monkeypatch, system):
    training, test = parts
    columns = ["path", "language", "speaker"]
    train = training.table[columns].groupby("language").head(16).assign(split="train")

    def saved(name, *tables):
        monkeypatch.setenv("VOXSPACE_CACHE", str(tmp_path / name))  # so that each model is really trained
        pd.concat(tables).to_csv(tmp_path / "list.csv", index=False)
        LanguageIdentifier(system).fit(tmp_path / "list.csv").save(tmp_path / f"{name}.npz")
        with np.load(tmp_path / f"{name}.npz") as file:
            return {key: file[key].tobytes() for key in file}

    first = test[columns][0::2][:12].assign(split="test")
    other = test[columns][1::2][:12].assign(split="test", language="ja")
    original = saved("original", first, train)
    assert saved("other", train, other) == original
    if system == "classic":  # the comparison can fail: the same items matter once they are trained on
        assert saved("trained", first.assign(split="train"), train)["array_0"] != original["array_0"]


class Deviations(BaseEstimator):
    def fit(self, cepstra):
        return self

    def transform(self, cepstra):
        return np.array([x.std(axis=0) for x in cepstra])


def plain_cepstra(samples):
    return FrontEnd()(samples).cepstra


@pytest.fixture(scope="module")
def few(parts):
    training, _ = parts
    return training.select(~training.table.duplicated(["speaker", "language"]).to_numpy())


def test_a_function_is_a_front_end_once_it_has_a_rate(few, monkeypatch):
    model = LanguageIdentifier(Design(plain_cepstra, Deviations(), classifiers.ProjectedSVM(PCA(5))))
    with pytest.raises(InputError, match=r"my_front\.rate = 8000"):
        model.fit(few)
    monkeypatch.setattr(plain_cepstra, "rate", 8000, raising=False)
    p = model.fit(few).predict_proba(list(few.table["path"]))
    assert np.mean(model.classes_[p.argmax(axis=1)] == few.table["language"]) > 0.5


@pytest.mark.parametrize(
    ("system", "message"),
    [
        (3, "a name, or a Design"),
        (Design(FrontEnd(), np.mean, classifiers.DualRidge()), "An encoder is"),
        (Design(FrontEnd(), Supervectors(), PCA()), "fit and scores"),
    ],
)
def test_parts_that_cannot_work_are_refused(system, message):
    with pytest.raises(InputError, match=message):
        LanguageIdentifier(system).fit("demo-languages")


@pytest.mark.parametrize(("needs_refitting", "n_fits"), [(False, 1), (True, 6)])
def test_an_encoder_that_asks_is_fitted_again_without_the_held_out_speakers(few, needs_refitting, n_fits):
    class Memoriser(BaseEstimator):
        def fit(self, utterances):
            self.heard_ = {float(u.energy.sum()) for u in utterances}
            return self

        def transform(self, utterances):
            overlaps.append(np.mean([float(u.energy.sum()) in self.heard_ for u in utterances]))
            return np.array([u.cepstra.std(axis=0) for u in utterances])

    overlaps = []
    Memoriser.needs_refitting = needs_refitting
    LanguageIdentifier(Design(FrontEnd(), Memoriser(), classifiers.DualRidge())).fit(few)
    assert overlaps.count(1) == n_fits
    assert overlaps.count(0) == n_fits - 1


@pytest.mark.parametrize("n_languages", [2, 3])
def test_projected_svm_ranks_items_as_the_pipeline_does(n_languages):
    rng = np.random.default_rng(0)
    labels = np.arange(240) % n_languages
    speakers = np.arange(120) // 6
    x = rng.normal(size=(240, 8)) + rng.normal(0, 0.5, size=(n_languages, 8))[labels]
    for projection in (LDA(), LFDA()):
        scores = classifiers.ProjectedSVM(projection).fit(x[:120], labels[:120], speakers).scores(x[120:])
        pipeline = lfda_backend(projection, keep_distances=True)
        pipeline.fit(x[:120], labels[:120], svm__groups=speakers)
        margins = pipeline.decision_function(x[120:]).reshape(120, -1)
        assert np.corrcoef(scores[:, -1], margins[:, -1])[0, 1] == pytest.approx(1)
        assert 0.1 < scores.std() < 10
