"""`embed`: what is written is what the classifier is given, and is read back with its labels."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import soundfile
from click.testing import CliRunner
from scipy.spatial.distance import pdist

from voxspace.batch.export import embed
from voxspace.cli import main
from voxspace.corpus import load_corpus
from voxspace.errors import InputError
from voxspace.experiments.model_vectors import narrowed
from voxspace.systems import LanguageIdentifier
from voxspace.systems.heard import heard

SAVED = Path(__file__).with_name("saved")


class Identifier(LanguageIdentifier):
    """The vector is the first samples of the speech, which is all but the first sample."""

    def __init__(self, width=5):
        self.finder_ = SimpleNamespace(speech=lambda samples, rate: samples[1:])
        self.front_ = lambda samples: samples[:width] if samples.any() else None
        self.front_.rate = 8000
        self.encoder_ = SimpleNamespace(transform=lambda features: np.array(list(features)))


@pytest.fixture
def manifest(tmp_path):
    folder = tmp_path / "audio"
    folder.mkdir()
    names = ["a b.wav", "a_b.wav", "é.wav", "d.wav"]
    for seed, name in enumerate(names):
        soundfile.write(folder / name, np.random.default_rng(seed).normal(0, 0.1, 9100 + seed), 8000)
    labels = {"language": ["Swiss German", "no"] * 2, "speaker": ["Ann B", "01", "1", "NA"]}
    table = pd.DataFrame({"path": names, **labels, "split": ["train", "train", "test", "test"]})
    table.to_csv(folder / "manifest.csv", index=False)
    return folder / "manifest.csv"


@pytest.mark.parametrize("name", ["v.npz", "v.ark"])
def test_vectors_and_labels_come_back(manifest, tmp_path, name):
    corpus = load_corpus(manifest)
    model = Identifier()
    model.heard_ = heard(corpus.select([0]))
    for _ in range(2):  # an export replaces itself
        result = embed(model, manifest, tmp_path / "out" / name)
    back = load_corpus(tmp_path / "out" / name)
    np.testing.assert_array_equal(back.vectors, [clip.read(8000)[1:6] for clip in corpus.clips])
    columns = ["language", "speaker", "split", "duration"]
    if name == "v.npz":
        columns.append("id")
    assert back.table[columns].to_dict("list") == corpus.table[columns].to_dict("list")
    assert any("trained on 1 of these 4" in note for note in result.notes)


@pytest.mark.parametrize("name", ["v.npz", "v.ark"])
def test_the_groups_of_unknown_speakers_stay_together(manifest, tmp_path, name):
    manifest.write_text("path,language,start,end\nd.wav,en,0,0.5\nd.wav,en,0.5,1\na_b.wav,fr,0,1\n")
    embed(Identifier(), manifest, tmp_path / name)
    assert pd.factorize(load_corpus(tmp_path / name).table["speaker"])[0].tolist() == [0, 0, 1]


def test_wide_vectors_keep_their_geometry(manifest, tmp_path):
    whole = embed(Identifier(9000), manifest, tmp_path / "whole.npz", full_width=True).vectors
    embed(Identifier(9000), manifest, tmp_path / "v.npz")
    back = load_corpus(tmp_path / "v.npz").vectors
    assert whole.shape == (4, 9000)
    np.testing.assert_allclose(back @ back.T, whole @ whole.T, atol=1e-3)
    many = np.random.default_rng(0).normal(size=(300, 2000)).astype(np.float16)
    np.testing.assert_allclose(pdist(narrowed(many, 256)[0]), pdist(many), rtol=0.25)


@pytest.mark.parametrize(("mine", "name"), [("v.npz", "v.npz"), ("utt2spk", "v.ark"), ("wav.scp", "v.ark")])
def test_other_files_are_left_alone(manifest, tmp_path, mine, name):
    (tmp_path / mine).write_text("mine")
    with pytest.raises(InputError, match="Nothing was replaced"):
        embed(Identifier(), manifest, tmp_path / name)
    assert (tmp_path / mine).read_text() == "mine"


def test_silence_is_refused_or_skipped(manifest, tmp_path):
    soundfile.write(manifest.with_name("d.wav"), np.zeros(8000), 8000)
    with pytest.raises(InputError, match=r"d\.wav"):
        embed(Identifier(), manifest, tmp_path / "v.npz")
    assert len(embed(Identifier(), manifest, tmp_path / "v.npz", skip_bad=True)) == 3


@pytest.mark.parametrize(
    ("model", "message"), [("language-tfpc", "no vectors"), ("speaker", "language model")]
)
def test_models_without_vectors_say_so(tmp_path, model, message):
    command = ["embed", str(SAVED / f"v1-{model}.npz"), "prompts", "--out", str(tmp_path / "v.npz")]
    result = CliRunner().invoke(main, command)
    assert result.exit_code == 2
    assert message in result.output
