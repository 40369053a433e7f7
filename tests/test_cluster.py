import os
import shutil
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

from voxspace import parallel
from voxspace.cluster.host import Host
from voxspace.corpus import load_corpus
from voxspace.errors import InputError
from voxspace.features import FrontEnd
from voxspace.lazy import Lazy, chunks
from voxspace.parallel import connect, pmap
from voxspace.protocols.extraction import extract
from voxspace.storage.folder import entries

pytestmark = pytest.mark.slow


@contextmanager
def two_workers(folder):
    """One has an empty cache of its own, and the other cannot write one. Neither may come to use it."""
    (folder / "file").touch()
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster, set_as_default=False) as client:
        for worker, cache in zip(client.nthreads(), ["empty", "file/cache"], strict=True):
            client.run(
                lambda path: os.environ.update(VOXSPACE_CACHE=path), str(folder / cache), workers=[worker]
            )
        yield client
    assert not (folder / "empty").exists()


@pytest.fixture(scope="module")
def workers(tmp_path_factory):
    with two_workers(tmp_path_factory.mktemp("workers")) as client:
        yield client
        connect(client.scheduler.address).close()


@pytest.fixture
def cluster(workers, tmp_path, monkeypatch):
    monkeypatch.setenv("VOXSPACE_SCHEDULER", workers.scheduler.address)
    monkeypatch.setenv("VOXSPACE_CACHE", str(tmp_path / "client"))
    parallel._host.cache_clear()
    return workers


@pytest.fixture
def sent(monkeypatch):
    """The size of each answer that the client gives to a worker."""
    sizes = []
    answer = Host._answer

    def noting(*request):
        found = answer(*request)
        sizes.append(sum(len(content or b"") for content in found.values()))
        return found

    monkeypatch.setattr(Host, "_answer", noting)
    return sizes


@pytest.fixture
def recorded(record_clip, tmp_path):
    def corpus(size):
        for number in range(size):
            record_clip(f"audio/{['en', 'fr'][number % 2]}/{number}.wav")
        return load_corpus(tmp_path / "audio")

    return corpus


def stored():
    return {os.path.basename(entry.path) for entry in entries() if "results" in entry.path}


def test_a_cluster_gives_the_local_tables_and_cache_though_a_worker_is_killed(
    tmp_path, monkeypatch, voxspace, results
):
    small = [
        "order0=16",
        "order4=24",
        "order0_vad=24",
        "order4_vad=44",
        "n_seeds=1",
        "n_states=4",
        "languages=en,fr",
    ]
    command = ["run", "tfpc", *(f"-p{text}" for text in small), "--out"]
    monkeypatch.setenv("VOXSPACE_CACHE", str(tmp_path / "local-cache"))
    voxspace(*command, tmp_path / "local")
    stored_locally = stored()
    with two_workers(tmp_path) as client, ThreadPoolExecutor() as pool:
        scheduler = client.cluster.scheduler
        monkeypatch.setenv("VOXSPACE_CACHE", str(tmp_path / "client-cache"))
        run = pool.submit(voxspace, *command, tmp_path / "cluster", "--scheduler", scheduler.address)
        while scheduler.n_tasks < 12 or not any(w.processing for w in scheduler.workers.values()):
            assert not run.done(), run.result().stderr
            time.sleep(0.02)
        busy = max(scheduler.workers.values(), key=lambda worker: len(worker.processing))
        os.kill(client.run(os.getpid)[busy.address], 9)
        run.result()
        assert busy.address not in scheduler.workers
    pd.testing.assert_frame_equal(results(tmp_path / "cluster/tfpc"), results(tmp_path / "local/tfpc"))
    assert len(stored()) == len(stored_locally)


def test_features_that_one_worker_computed_serve_the_client_and_all_workers(
    cluster, recorded, sent, tmp_path, monkeypatch
):
    """The audio is deleted after the first pass, so nobody can compute them again."""
    corpus = recorded(70)
    front = FrontEnd()
    expected = pmap(lambda clip: front(clip.read(front.rate)).cepstra.sum(), corpus.clips, local=True)
    extract(corpus, front)
    shutil.rmtree(tmp_path / "audio")

    sums = extract(corpus, front)[1].map(lambda utterance: utterance.cepstra.sum())
    assert list(sums) == expected
    assert pmap(list, [sums] * 6) == [expected] * 6
    assert len(sent) < len(corpus) / 2, "entries should travel in batches"
    monkeypatch.delenv("VOXSPACE_SCHEDULER")
    assert list(extract(corpus, front)[1].map(lambda utterance: utterance.cepstra.sum())) == expected


def test_workers_that_have_met_a_corpus_still_fill_a_new_clients_cache(
    cluster, recorded, tmp_path, monkeypatch
):
    corpus = recorded(40)
    pmap(list, chunks(extract(corpus, FrontEnd())[1], 20))
    first = stored()
    parallel._host.cache_clear()  # to the workers, this is now another client
    monkeypatch.setenv("VOXSPACE_CACHE", str(tmp_path / "second"))
    extract(corpus, FrontEnd())
    assert stored() == first


def test_what_tasks_share_is_sent_once_to_each_worker(cluster, sent, monkeypatch):
    rng = np.random.default_rng(0)
    in_function, in_items = rng.random((2, 2**17))
    names = {number: rng.bytes(2**10) for number in range(2**10)}  # a megabyte, as each array is
    lazy = Lazy(names.get, range(40))
    submitted = []
    client = connect(cluster.scheduler.address)
    submit = client.submit

    def noting(*args, tasks, **options):
        submitted.append(len(repr(tasks)))
        return submit(*args, tasks=tasks, **options)

    def add(array, item):
        number, other, one = item
        return array[number] + other[number], one[0]

    monkeypatch.setattr(client, "submit", noting)
    found = pmap(partial(add, in_function), [(n, in_items, lazy.take([n])) for n in range(40)])
    assert found == [(in_function[n] + in_items[n], names[n]) for n in range(40)]
    assert 3 * 2**20 < sum(sent) < 2 * 3.1 * 2**20
    assert sum(submitted) < 2**17


def test_a_task_may_change_its_copy_of_an_array(cluster):
    def raised(array):
        array += 1
        return array.sum()

    assert pmap(raised, [np.zeros(2**15)] * 6) == [2**15] * 6


def test_a_worker_keeps_no_more_than_its_limit(cluster, sent):
    array = np.random.default_rng(1).random(2**15)
    cluster.run(lambda: os.environ.update(VOXSPACE_CACHE_LIMIT="100kB"))
    try:
        assert pmap(np.sum, [array] * 6) == [array.sum()] * 6
    finally:
        cluster.run(lambda: os.environ.pop("VOXSPACE_CACHE_LIMIT"))
    assert Counter(sent)[array.nbytes] == 6


def test_errors_reach_the_caller(cluster):
    def refuse(item):
        raise InputError("No.")

    with pytest.raises(InputError, match="No"):
        pmap(refuse, range(4))
    with pytest.raises(TypeError, match="pickle"):
        pmap(str, [*range(20), (x for x in [])])
    assert pmap(abs, [-1, -2]) == [1, 2]


def test_workers_compute_the_features_of_a_plain_function(cluster):
    corpus = load_corpus("prompts").select(range(4))
    lengths = extract(corpus, lambda samples: len(samples), rate=8000)[1]
    assert pmap(sum, chunks(lengths, 1)) == [len(clip.read(8000)) for clip in corpus.clips]


def test_a_cluster_of_one_thread_still_does_the_work(monkeypatch):
    with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        monkeypatch.setenv("VOXSPACE_SCHEDULER", cluster.scheduler_address)
        processes = pmap(lambda _: os.getpid(), range(3))
        connect(cluster.scheduler_address).close()
    assert os.getpid() not in processes
