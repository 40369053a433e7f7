import os
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from distributed import Client, LocalCluster

from voxspace.corpus import load_corpus
from voxspace.lazy import chunks
from voxspace.parallel import connect, pmap
from voxspace.protocols.extraction import extract


@pytest.mark.slow
def test_a_cluster_gives_the_local_tables_though_a_worker_is_killed(tmp_path, monkeypatch, voxspace, results):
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
    voxspace(*command, tmp_path / "local")
    monkeypatch.setenv("VOXSPACE_CACHE", str(tmp_path / "cold"))
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=2, **options) as cluster,
        Client(cluster) as client,
        ThreadPoolExecutor() as pool,
    ):
        run = pool.submit(voxspace, *command, tmp_path / "cluster", "--scheduler", cluster.scheduler_address)
        while cluster.scheduler.n_tasks < 12 or not any(
            w.processing for w in cluster.scheduler.workers.values()
        ):
            assert not run.done(), run.result().stderr
            time.sleep(0.02)
        busy = max(cluster.scheduler.workers.values(), key=lambda worker: len(worker.processing))
        os.kill(client.run(os.getpid)[busy.address], 9)
        run.result()
        assert busy.address not in cluster.scheduler.workers
    pd.testing.assert_frame_equal(results(tmp_path / "cluster/tfpc"), results(tmp_path / "local/tfpc"))


@pytest.mark.slow
def test_workers_compute_the_features_of_a_plain_function(monkeypatch):
    corpus = load_corpus("prompts").select(range(4))
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=1, **options) as cluster:
        monkeypatch.setenv("VOXSPACE_SCHEDULER", cluster.scheduler_address)
        lengths = extract(corpus, lambda samples: len(samples), rate=8000)[1]
        found = pmap(sum, chunks(lengths, 1))
        connect(cluster.scheduler_address).close()
    assert found == [len(clip.read(8000)) for clip in corpus.clips]
