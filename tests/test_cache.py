"""The cache never changes a result: warm equals cold after each kind of change."""

import dataclasses
import functools
import importlib
import os
import pickle
import pkgutil
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import voxspace as package
from voxspace.corpus import load_corpus
from voxspace.corpus.audio import inventory, reading
from voxspace.errors import InputError
from voxspace.features import FrontEnd, cepstra, frontend
from voxspace.lazy import Lazy
from voxspace.protocols import extraction
from voxspace.protocols.diagnosis import diagnose
from voxspace.protocols.extraction import extract
from voxspace.storage import cache, code, folder, kept, releases
from voxspace.storage.cache import cache_dir, cached
from voxspace.storage.digest import UndigestableError, digest

zeros = cached(np.zeros)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VOXSPACE_CACHE", str(tmp_path / ".cache"))
    monkeypatch.delenv("VOXSPACE_CACHE_LIMIT", raising=False)


@pytest.fixture
def corpus(tmp_path, record_clip):
    for name in "abc":
        record_clip(f"corpus/en/{name}.wav")
    return load_corpus(tmp_path / "corpus")


def stored():
    return {path: path.stat().st_mtime_ns for path in cache_dir().glob("results/*/*")}


def test_the_cache_follows_content_and_settings_and_survives_damage(tmp_path, record_clip):
    def features(n_ceps=13):
        return extract(load_corpus(tmp_path), FrontEnd(n_ceps=n_ceps))[1][0].cepstra

    record_clip("en/a.wav")
    first = features()
    entries = stored()
    np.testing.assert_array_equal(features(), first)
    assert entries and entries == stored()
    for path in entries:
        path.write_bytes(path.read_bytes()[:-9] + b"something")
    np.testing.assert_array_equal(features(), first)
    assert features(5).shape[1] == 5
    record_clip("en/a.wav")
    assert not np.allclose(features(), first)


def test_an_entry_of_a_class_that_is_gone_is_a_miss():
    zeros(3)
    (path,) = stored()
    payload = b"\x80\x05cvoxspace.lazy\nGone\n."
    path.write_bytes(cache._checksum(path.parent.name + path.name, payload) + payload)
    assert zeros(3).tolist() == [0, 0, 0]


def test_a_result_that_cannot_be_stored_is_returned(tmp_path, monkeypatch):
    assert cached(threading.Lock)().acquire()
    (tmp_path / "file").touch()
    monkeypatch.setenv("VOXSPACE_CACHE", str(tmp_path / "file"))
    assert zeros(2).tolist() == [0, 0]


def test_changing_a_result_changes_no_later_one():
    for _ in range(3):
        result = zeros(2)
        assert not result.any()
        result += 1


def test_values_that_behave_differently_have_different_digests():
    square = np.arange(4.0).reshape(2, 2)
    values = [1, 1.0, True, "1", b"1", np.int32(1), np.int64(1), np.float32(1), np.array(1), [1], (1,), {1}]
    values += [frozenset({1}), [[1], 2], [[1, 2]], {"a": 1, "b": 2}, {"b": 2, "a": 1}, [("a", 1), ("b", 2)]]
    values += [square, np.asfortranarray(square), square.ravel(), square.view(np.int64), square.tolist()]
    values += [np.array(["a"]), np.array(["a"], object), ["a"], np.zeros((0, 2)), np.zeros((0, 3)), 0.0, -0.0]
    values += [np.array([np.arange(2000), None], object), np.array([np.arange(2000) % 1990, None], object)]
    values += [pd.Series([1]), pd.Series([1], [1]), pd.DataFrame({"a": [1]}), pd.DataFrame({"b": [1]})]
    values += [frontend.Utterance(1, 2, 3), (1, 2, 3), np.mean, np.median, np.sin, np.cos]
    values += [PCA(2, random_state=0), PCA(2, random_state=1), PCA(2, random_state=0).fit(square)]
    assert len(set(map(digest, values))) == len(values)


LEAVES = st.none() | st.booleans() | st.integers(0, 2) | st.text("a', ", max_size=2)
NESTED = st.recursive(
    LEAVES, lambda x: st.lists(x) | st.tuples(x, x) | st.dictionaries(LEAVES, x), max_leaves=5
)


@given(st.lists(NESTED, min_size=10, max_size=20))
def test_digests_are_equal_just_when_the_values_are(values):
    assert len(set(map(digest, values))) == len(set(map(repr, values)))
    assert digest(values) == digest(pickle.loads(pickle.dumps(values)))


class Louder(FrontEnd):
    digest = "the same"


class MyScaler(StandardScaler):
    pass


@functools.wraps(np.mean)
def like_numpy(x):
    return x


@functools.wraps(cepstra.mfcc)
def like_ours(x):
    return x


@pytest.mark.parametrize(
    "value",
    [
        *(stored, lambda x: x, like_numpy, like_ours, functools.partial(like_ours), Lazy(like_ours, [1])),
        *(Louder, Louder(), Louder().__call__, MyScaler(), type(PCA)("Made", (StandardScaler,), {})()),
        make_pipeline(StandardScaler(), FunctionTransformer(like_numpy)),
        FunctionTransformer(np.vectorize(stored)),
        *(PCA, PCA(), PCA(random_state=np.random.RandomState(0)), make_pipeline(PCA())),
        *(np.random.default_rng(0), np.random.permutation, np.load, Path("a"), np.ma.array([1], mask=[1])),
        *(mock.Mock(), InputError),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_is_in_doubt_has_no_digest(value):
    with pytest.raises(UndigestableError):
        digest(value)


def test_state_beside_the_fields_counts():
    front = FrontEnd()
    object.__setattr__(front, "gain", 2)
    assert digest(front) != digest(FrontEnd())


def test_all_of_a_corpus_counts_even_if_changed_in_place(corpus):
    digests = [digest(corpus), digest(dataclasses.replace(corpus, speakers_known=not corpus.speakers_known))]
    assert corpus.digest
    assert digest(corpus) == digests[0]
    for column, value in (("language", "fr"), ("repetition", 7), ("rate", 16000)):
        corpus.table[column] = value
        digests.append(digest(corpus))
    assert len(set(digests)) == 5


def test_a_module_with_a_version_is_no_release(tmp_path, monkeypatch):
    site = tmp_path / "site-packages"
    info = site / "mine-1.0.dist-info"
    info.mkdir(parents=True)
    (site / "mine.py").write_text(
        "__version__ = '1.0'\nclass Step:\n    def get_params(self, deep): return {}\n"
    )
    monkeypatch.syspath_prepend(site)
    step = importlib.import_module("mine").Step()
    monkeypatch.setitem(sys.modules, "mine", sys.modules.pop("mine"))
    monkeypatch.setattr(releases, "SITE", str(site))
    monkeypatch.setattr(releases.metadata, "packages_distributions", lambda: {"mine": ["mine"]})

    def digest_when(stamp, **files):
        for name, text in files.items():
            (info / name).write_text(text)
        os.utime(site, (stamp, stamp))
        return digest(step)

    with pytest.raises(UndigestableError):
        digest_when(1, METADATA="Name: mine\nVersion: 1.0", RECORD="mine-1.0.dist-info/RECORD,,")
    released = digest_when(2, RECORD="mine.py,,\nmine-1.0.dist-info/RECORD,,")
    assert digest_when(3, METADATA="Name: mine\nVersion: 1.1") != released
    with pytest.raises(UndigestableError):
        digest_when(4, **{"direct_url.json": "{}"})


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("soundfile", "__libsndfile_version__"),
        ("av", "library_versions"),
        *((name, "__version__") for name in ("av", "soundfile", "soxr", "numba", "pandas")),
    ],
)
def test_the_libraries_versions_count(module, name, corpus, monkeypatch):
    def keys():
        monkeypatch.setattr(code, "_known", {})  # as in a new process
        return digest(corpus.clips[0]), inventory._index_path(Path())

    before = keys()
    monkeypatch.setattr(importlib.import_module(module), name, "0.0.1")
    assert set(keys()).isdisjoint(before)


def halved(self, samples):
    return frontend.Utterance(np.full((2, 2), samples.std() / 2), np.ones(2), np.ones(2, bool))


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        (FrontEnd, "__call__", halved),
        (reading, "_frames", functools.wraps(reading._frames)(lambda stream, start, end: (400, None))),
        (reading, "_frames", mock.Mock(return_value=(400, None))),
        (soundfile.SoundFile, "read", lambda *a, f=soundfile.SoundFile.read, **k: f(*a, **k)[::-1].copy()),
    ],
    ids=["method", "function", "mock", "library"],
)
@pytest.mark.parametrize("patched_first", [False, True])
def test_a_replacement_is_neither_ignored_nor_remembered(owner, name, value, patched_first, corpus):
    def warm():
        result = extract(corpus, FrontEnd())[1][0].cepstra
        np.testing.assert_array_equal(result, FrontEnd()(corpus.clips[0].read(8000)).cepstra)
        return result

    if not patched_first:
        warm()
    with mock.patch.object(owner, name, value):
        patched = warm()
    assert not np.array_equal(warm(), patched)


def test_a_replaced_constant_counts(corpus, monkeypatch):
    extract(corpus, FrontEnd())
    monkeypatch.setattr(reading, "MIN_RATE", 9000)
    with pytest.raises(InputError, match="outside 9000"):
        extract(corpus, FrontEnd())


@pytest.mark.slow
def test_every_cached_function_and_estimator_has_a_digest():
    """Otherwise a new kind of constant could turn the cache off unnoticed."""
    for module in pkgutil.walk_packages(package.__path__, "voxspace."):
        for value in list(vars(importlib.import_module(module.name)).values()):
            is_cached = getattr(value, "__code__", None) is zeros.__code__
            is_estimator = isinstance(value, type) and hasattr(value, "get_params")
            if is_cached or is_estimator:
                assert code.code_digest(value)
            if hasattr(value, "py_func"):
                assert type(value._cache).__name__ != "FunctionCache", value


@pytest.fixture
def session(tmp_path):
    """Run code in a new process, on a copy of the storage layer with two small modules beside it."""
    root = tmp_path / "lib/voxspace"
    source = Path(package.__file__).parent
    shutil.copytree(source / "storage", root / "storage")
    for name in ("__init__.py", "errors.py"):
        shutil.copy(source / name, root)
    (root / "base.py").write_text("GAIN = 2\nTABLE = {'a': 0}\ndef offset(): return 10\n")
    (root / "top.py").write_text(
        "from voxspace import base\n"
        "from voxspace.storage.cache import cached\n"
        "from voxspace.storage.jit import njit\n"
        "@njit(cache=True)\ndef inner(x): return x * base.GAIN\n"
        "@njit(cache=True)\ndef outer(x): return inner(x)\n"
        "@cached\ndef compiled(x): return outer(x)\n"
        "@cached\ndef plain(x):\n"
        "    from voxspace.base import offset\n"
        "    print('computed')\n"
        "    return x + offset() + base.TABLE['a']\n"
    )
    start = (
        "import importlib, pathlib\nfrom voxspace import base, top\n"
        "def edit(old, new): (path := pathlib.Path(base.__file__)).write_text(path.read_text().replace(old, new))\n"
    )

    def run(text):
        environment = {**os.environ, "PYTHONPATH": str(root.parent)}
        command = [sys.executable, "-B", "-c", start + text]
        return subprocess.check_output(command, env=environment, text=True).split()

    return run


@pytest.mark.slow
def test_edits_count_from_when_they_are_loaded(session):
    assert session("edit('10', '20'); print(top.plain(1))") == ["computed", "11"]
    assert session("print(top.plain(1))") == ["computed", "21"]
    steps = "print(top.plain(1)); edit('20', '30'); print(top.plain(1)); importlib.reload(base); print(top.plain(1))"
    assert session(steps) == ["21", "21", "computed", "31"]
    steps = "base.TABLE['a'] = 5; print(top.plain(1)); base.TABLE['a'] = 0; edit('GAIN', '# note\\nGAIN')"
    assert session(steps) == ["computed", "36"]
    autoreload = "base.offset.__code__ = (lambda: 40).__code__"
    assert session(f"print(top.plain(1)); {autoreload}; print(top.plain(1))") == ["31", "computed", "41"]


@pytest.mark.slow
def test_compiled_code_follows_the_constants_of_other_files(session):
    assert session("base.GAIN = 5; print(top.compiled(1))") == ["5"]
    assert session("print(top.compiled(1), top.outer(2))") == ["2", "4"]
    steps = "print(top.outer(1), len(top.outer.stats.cache_hits)); base.GAIN = 7; print(top.compiled(1))"
    assert session(steps + "; base.GAIN = 2; print(top.compiled(3)); edit('2', '3')") == ["2", "1", "7", "6"]
    assert session("print(top.compiled(1), top.outer(2))") == ["3", "6"]


def test_the_least_recently_used_go_first(monkeypatch):
    monkeypatch.setenv("VOXSPACE_CACHE_LIMIT", "1MB")
    zeros(10_000)
    favourite = stored()
    for size in range(10_001, 10_040):
        zeros(size)
        zeros(10_000)
        assert sum(path.stat().st_size for path in stored()) <= 10**6
    assert favourite.items() < stored().items()


def test_a_lowered_limit_holds_though_nothing_is_stored(monkeypatch):
    zeros(100_000)
    zeros(1)
    monkeypatch.setenv("VOXSPACE_CACHE_LIMIT", "100kB")
    zeros(1)
    assert len(stored()) == 1


def fill(first):
    return all(len(zeros(size)) == size for size in [*range(first, first + 60), 10**6] * 2)


@pytest.mark.slow
def test_processes_and_threads_share_a_cache_smaller_than_their_work(monkeypatch):
    monkeypatch.setenv("VOXSPACE_CACHE_LIMIT", "200kB")
    text = "import numpy, voxspace.storage.cache as c; f = c.cached(numpy.zeros)\n"
    text += "assert all(len(f(n)) == n for n in [*range(1000, 1300)] * 3)"
    others = [subprocess.Popen([sys.executable, "-c", text]) for _ in range(2)]
    with ThreadPoolExecutor(4) as pool:
        while any(other.poll() is None for other in others):
            assert all(pool.map(fill, [1000, 1010, 1020, 1030]))
    assert [other.returncode for other in others] == [0, 0]
    assert 0 < sum(path.stat().st_size for path in stored()) <= 250_000


def test_only_our_own_entries_are_evicted_or_cleared(monkeypatch, voxspace):
    entry = b"1234" + pickle.dumps(bytes(300_000), protocol=5)
    old = {f"results/ab/{'0' * 38}": entry, f"inventory/{'0' * 32}.json": b'{"a": ["1 2 3 4", 2]}'}
    theirs = dict.fromkeys(["notes", "results/table.csv", "results/ab/mine", "corpora/fsdd/a.wav"], entry)
    theirs |= {f"results/cd/{'1' * 38}": b"not ours", f"inventory/{'1' * 32}.json": b'{"mine": 1}'}
    for name, content in (old | theirs).items():
        (cache_dir() / name).parent.mkdir(parents=True, exist_ok=True)
        (cache_dir() / name).write_bytes(content)
    monkeypatch.setenv("VOXSPACE_CACHE_LIMIT", "100kB")
    zeros(1)
    assert not (cache_dir() / f"results/ab/{'0' * 38}").exists()
    assert str(cache_dir()) in voxspace("cache", "--clear").stdout
    left = {path.relative_to(cache_dir()).as_posix() for path in cache_dir().rglob("[!.]*") if path.is_file()}
    assert left == set(theirs)


def test_limits_are_read_or_refused(monkeypatch, voxspace):
    for text, size in {"0": 0, "123": 123, "1.5 GB": 15 * 10**8, "2m": 2 * 10**6, "1KiB": 1024}.items():
        monkeypatch.setenv("VOXSPACE_CACHE_LIMIT", text)
        assert folder.size_limit() == size
    for text in ("-1", "lots", "nan", "1,5GB", "5 parsecs"):
        monkeypatch.setenv("VOXSPACE_CACHE_LIMIT", text)
        with pytest.raises(InputError, match="VOXSPACE_CACHE_LIMIT"):
            zeros(1)
    assert "such as 500MB" in voxspace("cache", status=2).stderr


def test_check_stores_no_features(corpus, tmp_path):
    assert diagnose(str(tmp_path / "corpus"))[1] == []
    assert sum(path.stat().st_size for path in stored()) < 100


@pytest.mark.parametrize("held", [1, 2**26])
def test_a_plain_function_runs_once_a_clip_and_is_not_cached(held, corpus, monkeypatch):
    monkeypatch.setattr(kept, "HELD_BYTES", held)
    calls = []

    def frames(samples):
        calls.append(len(samples))
        return samples.reshape(-1, 80)

    features = extract(corpus, frames, rate=16000)[1]
    features[0][:] = 0
    for _ in range(2):
        for clip, result in zip(corpus.clips, features.take([0, 1, 2]), strict=True):
            np.testing.assert_array_equal(result.ravel(), clip.read(16000))
    assert calls == [16000] * 3
    assert not stored()


def test_the_rate_of_a_plain_function_is_never_guessed(corpus, tmp_path, record_clip):
    assert list(extract(corpus, len)[1]) == [8000] * 3
    record_clip("corpus/en/d.wav", 16000)
    with pytest.raises(InputError, match="rate=8000"):
        extract(load_corpus(tmp_path / "corpus"), len)
    with pytest.raises(InputError, match="made for 8000"):
        extraction.holds_speech(corpus, FrontEnd(), rate=16000)
