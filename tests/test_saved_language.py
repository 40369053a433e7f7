"""Language models open whole from every format, and a file that does not fit its schema is refused by name."""

import csv
import json
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.decomposition import PCA

from voxspace.corpus import load_corpus
from voxspace.errors import InputError
from voxspace.features import FrontEnd
from voxspace.features.dynamics import Modulations, ShiftedDeltas
from voxspace.models import ErgodicHMM
from voxspace.models.tfpc_hmm import HMMSystem, WithDeltas
from voxspace.resources import bundled
from voxspace.subspace import LDA, NDA, TFPC
from voxspace.systems import LanguageIdentifier
from voxspace.systems.language.classifiers import DualRidge, HMMClassifier, ProjectedSVM
from voxspace.systems.language.designs import Design
from voxspace.systems.language.encoders import IVectors, Supervectors, WarpedFront
from voxspace.systems.saved_front import SavedFront

SAVED = Path(__file__).with_name("saved")
CLIP = bundled("data", "demo") / "prompts/fr/june/vm-intro.wav"
SYSTEMS = ["classic", "tfpc", "lfda", "whisper"]


def version_1(system):
    return LanguageIdentifier.load(SAVED / f"v1-language-{system}.npz")


def contents(path):
    with np.load(path) as file:
        arrays = dict(file)
    return json.loads(str(arrays.pop("header"))), arrays


def write(path, header, arrays):
    np.savez(path, header=np.array(json.dumps(header)), **arrays)
    return path


def entries(node):
    """Every field of a header's state, as its dict and its name."""
    if isinstance(node, list):
        for item in node:
            yield from entries(item)
    elif isinstance(node, dict) and "$array" not in node:
        for name, value in list(node.items()):
            yield node, name
            yield from entries(value)


@pytest.mark.parametrize(
    ("system", "english", "error"),
    [("classic", 0.9602, 0.125), ("tfpc", 0.45697, 0.25), ("lfda", 0.45976, 0.3125)],
)
def test_version_1_opens_whole(tmp_path, system, english, error):
    model = version_1(system)
    model.save(tmp_path / "again.npz")
    for opened in (model, LanguageIdentifier.load(tmp_path / "again.npz")):
        assert opened.predict_proba(CLIP)[0, 0] == pytest.approx(english, abs=2e-4)
        assert opened.classes_.tolist() == ["en", "fr"]
        assert opened.held_out_error_ == error
        assert "synthetic" in opened.notes_[0]
        assert opened.get_params()["system"].front == opened.front_


@pytest.mark.slow
def test_version_1_with_whisper():
    pytest.importorskip("onnx")
    model = version_1("whisper")
    assert model.get_params() == {"system": "whisper", "checkpoint": "openai/whisper-tiny", "skip_bad": False}
    np.testing.assert_allclose(model.predict_proba(CLIP), [[0.57161689, 0.40092863, 0.02745448]], atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("system", ["classic", "whisper"])
def test_version_1_on_real_speech(shared, system):
    if system == "whisper":
        pytest.importorskip("onnx")
    model = LanguageIdentifier.load(shared / f"saved-v1/{system}.npz")
    rows = list(csv.DictReader((shared / f"saved-v1/{system}.csv").read_text().splitlines()))
    p = model.predict_proba([shared / "corpora" / row["path"] for row in rows])
    assert model.classes_[p.argmax(axis=1)].tolist() == [row["language"] for row in rows]
    np.testing.assert_allclose(p.max(axis=1), [float(row["probability"]) for row in rows], atol=2e-4)


def test_a_damaged_version_1_is_refused_by_name(tmp_path):
    header, arrays = contents(SAVED / "v1-language-classic.npz")
    classifier = header["state"]["classifier_"]
    classifier["weights_"] = classifier.pop("coef_")
    with pytest.raises(InputError, match="coef_"):
        LanguageIdentifier.load(write(tmp_path / "bad.npz", header, arrays))


@pytest.mark.parametrize("system", SYSTEMS)
def test_every_missing_or_extra_field_is_refused_by_name(tmp_path, system):
    version_1(system).save(tmp_path / "good.npz")
    header, arrays = contents(tmp_path / "good.npz")
    assert header["version"] == 2
    assert "$object" not in json.dumps(header)
    for node, name in list(entries(header["state"])):
        value = node.pop(name)
        with pytest.raises(InputError, match=rf"model\. .*\b{name}\b"):
            LanguageIdentifier.load(write(tmp_path / "bad.npz", header, arrays))
        node[name] = value
        node["stranger"] = 1
        with pytest.raises(InputError, match="stranger"):
            LanguageIdentifier.load(write(tmp_path / "bad.npz", header, arrays))
        del node["stranger"]


@pytest.mark.parametrize("system", SYSTEMS)
def test_every_misshapen_array_is_refused(tmp_path, system):
    version_1(system).save(tmp_path / "good.npz")
    header, arrays = contents(tmp_path / "good.npz")
    for key, array in arrays.items():
        shortened = [np.delete(array, 0, axis) for axis in range(array.ndim)]
        for bad in [*shortened, array[None], array * np.nan, array.astype(str)]:
            with pytest.raises(InputError, match="damaged voxspace language model"):
                LanguageIdentifier.load(write(tmp_path / "bad.npz", header, arrays | {key: bad}))


@pytest.mark.parametrize(
    ("system", "field", "value", "message"),
    [
        ("classic", "languages", ["en", "fr", "ja"], "languages"),
        ("classic", "languages", ["en", "en"], "languages"),
        ("classic", "scale", -1, "scale"),
        ("classic", "front.warps", [], "warps"),
        ("classic", "front.cepstra.n_ceps", 7, "features"),
        ("classic", "front.cepstra.fmax", 9000, "does not fit"),
        ("classic", "encoder.frames.n_terms", 7, "features"),
        ("classic", "encoder", None, "encoder"),
        ("lfda", "encoder", {"kind": "top layers", "share": 0.5}, "encoder"),
        ("tfpc", "classifier.filter.order", 2, "inputs"),
        ("tfpc", "classifier.n_ceps", 5, "cepstra"),
        ("tfpc", "classifier.filter", None, "filter"),
        ("tfpc", "classifier.discarded", True, "spectrum"),
        ("whisper", "front.detector.rate", 8000, "rate"),
    ],
)
def test_fields_that_do_not_fit_each_other_are_refused(tmp_path, system, field, value, message):
    version_1(system).save(tmp_path / "good.npz")
    header, arrays = contents(tmp_path / "good.npz")
    *parents, name = field.split(".")
    node = header["state"]
    for parent in parents:
        node = node[parent]
    node[name] = value
    with pytest.raises(InputError, match=rf"model\. .*{message}"):
        LanguageIdentifier.load(write(tmp_path / "bad.npz", header, arrays))


def test_the_schema_has_every_setting_of_the_front_end():
    assert set(SavedFront.model_fields) == {field.name for field in fields(FrontEnd)}


@pytest.fixture(scope="module")
def few():
    corpus = load_corpus("demo-languages")
    table = corpus.table
    return corpus.select(
        (table["language"].isin(["en", "fr"]) & ~table.duplicated(["speaker", "language"])).to_numpy()
    )


UNUSUAL = FrontEnd(8000, 5, preemphasis=0.8, silence_db=-90, hum_hz=200, min_contrast_db=4, min_level_db=-70)
SMALL_HMM = ErgodicHMM(2, 1, max_iter=2, tol=0.1, random_state=3, variance_floor=0.01)


@pytest.mark.slow
@pytest.mark.parametrize(
    "design",
    [
        Design(WarpedFront((0.9, 1.1), UNUSUAL), Supervectors(4, Modulations(5, 3, 4), 9, 0.7), DualRidge(2)),
        Design(UNUSUAL, Supervectors(2, ShiftedDeltas(2, 2, 1)), ProjectedSVM(LDA(shrinkage=0.5))),
        Design(
            UNUSUAL, IVectors(4, 2, 1, ShiftedDeltas(2, 4, 2)), ProjectedSVM(NDA(3, 2, 0.5, weighted=True))
        ),
        Design(UNUSUAL, None, HMMClassifier(HMMSystem(TFPC(1, (0, 2, 5)), SMALL_HMM, 4, discarded=True))),
        Design(UNUSUAL, None, HMMClassifier(HMMSystem(WithDeltas(2), SMALL_HMM, vad=False))),
        Design(UNUSUAL, None, HMMClassifier(HMMSystem(None, SMALL_HMM))),
    ],
    ids=["warps", "plain", "i-vectors", "discarded", "deltas", "cepstra"],
)
def test_unusual_settings_are_all_kept(few, tmp_path, design):
    model = LanguageIdentifier(design).fit(few)
    model.save(tmp_path / "model.npz")
    loaded = LanguageIdentifier.load(tmp_path / "model.npz")
    np.testing.assert_allclose(loaded.predict_proba(CLIP), model.predict_proba(CLIP), rtol=1e-9)
    retrained = clone(loaded).fit(few)
    np.testing.assert_allclose(retrained.predict_proba(CLIP), model.predict_proba(CLIP), rtol=1e-6)


class Louder(FrontEnd):
    def __call__(self, samples):
        return super().__call__(2 * samples)


def speech_frames(cepstra, speech):
    return cepstra[speech]


@pytest.mark.parametrize(
    ("design", "name"),
    [
        (Design(Louder(), Supervectors(2), DualRidge()), "Louder"),
        (Design(UNUSUAL, Supervectors(2, speech_frames), DualRidge()), "speech_frames"),
        (Design(UNUSUAL, Supervectors(2), ProjectedSVM(PCA(3))), "PCA"),
        (Design(UNUSUAL, None, HMMClassifier(HMMSystem(np.tanh, SMALL_HMM))), "tanh"),
    ],
)
def test_parts_that_a_file_cannot_hold_are_refused_and_nothing_is_lost(few, tmp_path, design, name):
    model = LanguageIdentifier(design).fit(few)
    (tmp_path / "model.npz").write_bytes(b"earlier")
    with pytest.raises(InputError, match=f"{name} cannot be saved"):
        model.save(tmp_path / "model.npz")
    assert (tmp_path / "model.npz").read_bytes() == b"earlier"
