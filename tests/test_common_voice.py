import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from voxspace.corpus import load_corpus
from voxspace.corpus.options import split_options
from voxspace.corpus.readers import common_voice, common_voice_tables
from voxspace.errors import InputError


def write_locale(folder, **tables):
    """Write tables of clips named like "ann1", whose speaker is "ann"."""
    (folder / "clips").mkdir(parents=True, exist_ok=True)
    for name, clips in tables.items():
        rows = [f'{clip.rstrip("0123456789")}\t{clip}.mp3\t"Open quote\t2' for clip in clips.split()]
        (folder / f"{name}.tsv").write_text("\n".join(["client_id\tpath\tsentence\tup_votes", *rows]))


def listed(text):
    place, options = split_options(text)
    return common_voice.find_common_voice(Path(place), options)


def splits(table):
    return dict(zip(table["id"].str.removesuffix(".mp3"), table["split"], strict=True))


@pytest.fixture
def release(tmp_path):
    """Ann trains in en and is tested in no."""
    root = tmp_path / "cv-corpus"
    write_locale(
        root / "en", validated="ann1 bo1 cy1 cy2 di1", train="ann1", dev="bo1", test="cy1", other="ed1"
    )
    write_locale(root / "no", validated="ann1 fay1", train="fay1", dev="", test="ann1", other="")
    return root


def test_a_folder_gives_every_validated_clip_with_the_split(release, record_clip):
    expected = {"en/ann1": "test", "en/bo1": "dev", "en/cy1": "test", "en/cy2": "test", "en/di1": "train"}
    expected |= {"no/ann1": "test", "no/fay1": "train"}
    for name in expected:
        record_clip(f"cv-corpus/{name.replace('/', '/clips/')}.mp3")
    corpus = load_corpus(release.parent)
    assert list(splits(corpus.table).items()) == list(expected.items())
    notes = " ".join(corpus.notes)
    for phrase in (
        "Not used: other.tsv",
        "not used: sentence, up_votes",
        "no split (2 in",
        "moved there",
    ):
        assert phrase in notes


def test_the_tables_of_the_split_keep_the_test_set_as_released(release):
    listing = listed(f"{release}::tables=train,dev,test")
    assert splits(listing.table) == {"en/bo1": "dev", "en/cy1": "test", "no/fay1": "train", "no/ann1": "test"}
    assert "(1) are left out" in " ".join(listing.notes)


@pytest.mark.parametrize(
    ("named", "count", "split"),
    [
        ("/en/test.tsv", 1, "test"),
        ("/en/other.tsv", 1, ""),
        ("/en/validated.tsv", 5, ""),
        ("::tables=validated", 7, ""),
    ],
)
def test_any_table_can_be_named(release, named, count, split):
    assert listed(f"{release}{named}").table["split"].tolist() == [split] * count


@pytest.mark.parametrize(("train", "test"), [("gus1 hal1", ""), ("cy1", "gus1")])  # Cy is tested in en
def test_a_split_that_cannot_test_a_language_is_set_aside(release, train, test):
    write_locale(release / "vot", validated=f"{train} {test}", train=train, test=test)
    listing = listed(release)
    assert listing.table["split"].tolist() == [""] * 9
    assert "lacks training or test clips for vot" in " ".join(listing.notes)


def test_a_leak_within_a_locale_is_refused(tmp_path, record_clip):
    write_locale(tmp_path / "en", train="ann1", test="ann2")
    for name in ("ann1", "ann2"):
        record_clip(f"en/clips/{name}.mp3")
    with pytest.raises(InputError, match=r"train\.tsv:2.*test\.tsv:2"):
        load_corpus(tmp_path)


def test_a_manifest_beside_the_clips_is_a_manifest(release):
    (release / "en/train.tsv").write_text("client_id\tpath\tlanguage\nann\tclips/ann1.mp3\tfi")
    assert listed(release / "en/train.tsv") is None


@pytest.mark.parametrize("option", ["sample=0", "sample=ten", "seed=1", "tables=tset"])
def test_bad_options_are_named(release, option):
    with pytest.raises(InputError, match=r"::sample|no tset\.tsv"):
        listed(f"{release}::{option}")


def test_too_large_a_locale_says_how_to_sample_and_only_the_sample_is_opened(
    tmp_path, record_clip, monkeypatch
):
    monkeypatch.setattr(common_voice, "MAX_CLASS_ITEMS", 1000)
    monkeypatch.setattr(common_voice_tables, "_STREAMED_BYTES", 0)
    write_locale(tmp_path / "en", validated=" ".join(f"{who}{n}" for who in "abc" for n in range(400)))
    with pytest.raises(InputError, match=re.escape(f"{tmp_path}::sample=1000")):
        load_corpus(tmp_path)
    sample = listed(f"{tmp_path}::sample=3").table
    for path in sample["path"]:
        record_clip(path)
    corpus = load_corpus(f"{tmp_path}::sample=3")
    assert corpus.table["speaker"].tolist() == ["a", "b", "c"]
    assert "sample: 3 of 1,200 clips" in " ".join(corpus.notes)
    assert listed(f"{tmp_path}::sample=3::seed=1").table["id"].tolist() != sample["id"].tolist()


def test_a_sample_has_every_split(tmp_path):
    many = " ".join(f"{who}1" for who in "cdefghijklmnop")
    write_locale(tmp_path, train=" ".join(f"a{n}" for n in range(99)), dev="b1 b2 b3", test=many)
    counts = listed(f"{tmp_path}::sample=10").table["split"].value_counts()
    assert counts.to_dict() == {"train": 6, "dev": 2, "test": 2}


@given(st.lists(st.integers(1, 9), min_size=1, max_size=8), st.integers(1, 40), st.integers(0, 99))
def test_a_sample_is_as_even_over_speakers_as_it_can_be(tmp_path_factory, counts, size, seed):
    folder = tmp_path_factory.mktemp("en")
    owned = dict(zip("abcdefgh", counts, strict=False))
    write_locale(folder, validated=" ".join(f"{who}{n}" for who in owned for n in range(owned[who])))
    table = listed(f"{folder}::sample={size}::seed={seed}").table
    assert table["id"].nunique() == len(table) == min(size, sum(counts))
    taken = table["speaker"].value_counts()
    assert all(taken.get(who, 0) >= min(count, taken.max() - 1) for who, count in owned.items())


def test_spontaneous_speech(tmp_path, record_clip):
    for locale, language in (("sco", "Scots"), ("nan", "Min Nan")):
        lines = ["client_id\taudio_file\ttranscription\tlanguage\tsplit"]
        for n, (who, split) in enumerate([("a", "train"), ("b", "test"), ("b", ""), ("c", "unassigned")]):
            record_clip(f"sps-{locale}/audios/{n}.mp3")
            lines.append(f'{locale}{who}\t{n}.mp3\t"Well\t{language}\t{split}')
        (tmp_path / f"sps-{locale}/ss-corpus-{locale}.tsv").write_text("\n".join(lines))
    table = load_corpus(tmp_path).table
    assert table["language"].tolist() == ["Min Nan"] * 4 + ["Scots"] * 4
    assert table["split"].tolist() == ["train", "test", "test", "train"] * 2
    named = tmp_path / "sps-sco/ss-corpus-sco.tsv"
    for path in (named, named.parent):
        assert load_corpus(path).table["speaker"].tolist() == ["scoa", "scob", "scob", "scoc"]
    named.write_text(named.read_text().replace("Well", "A\ttab", 1))
    with pytest.raises(InputError, match=r"sco\.tsv:2.*more cells"):
        load_corpus(named)
