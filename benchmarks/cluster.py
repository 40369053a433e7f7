"""The largest experiment on this machine's threads, and through a Dask cluster on the same cores."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pandas as pd
from distributed import LocalCluster

WORDS = (
    "run tfpc --corpus voxlingua-dev -p n_folds=2 -p n_seeds=1 -p readings=false -p example=false "
    "-p order0=16 -p order4=24 -p order0_vad=24 -p order4_vad=44"
)
N_WORKERS = 2
_COMMAND = "from voxspace.cli import main; main()"
_WORKER = "-m distributed.cli.dask_worker --host 127.0.0.1 --nthreads 1 --no-nanny --no-dashboard"


def seconds(folder: Path, *options: str) -> float:
    """Time the command, which caches and reports into `folder`."""
    command = [sys.executable, "-c", _COMMAND, *WORDS.split(), "--out", str(folder / "reports"), *options]
    started = time.perf_counter()
    subprocess.run(command, env=_with_cache(folder), check=True, capture_output=True)
    return time.perf_counter() - started


def _with_cache(folder: Path) -> dict[str, str]:
    return os.environ | {"VOXSPACE_CACHE": str(folder / "cache")}


@contextmanager
def loopback_cluster(folder: Path) -> Iterator[str]:
    """The address of a scheduler whose workers have one thread and an empty cache each."""
    with ExitStack() as stack:
        cluster = stack.enter_context(LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None))
        command = [sys.executable, *_WORKER.split(), cluster.scheduler_address]
        for number in range(N_WORKERS):
            environment = _with_cache(folder / f"worker-{number}")
            worker = stack.enter_context(
                subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL)
            )
            stack.callback(worker.terminate)
        cluster.wait_for_workers(N_WORKERS, timeout=120)
        yield cluster.scheduler_address


def _results(folder: Path) -> pd.DataFrame:
    return pd.read_csv(folder / "reports" / "tfpc" / "results.csv")


def table(folder: Path) -> Iterator[str]:
    """The lines of a Markdown table. Each side starts with empty caches, and with the kernels compiled."""
    seconds(folder / "compiling", "--corpus", "demo-languages", "-p", "max_iter=1")
    local = seconds(folder / "local")
    with loopback_cluster(folder) as address:
        remote = seconds(folder / "client", "--scheduler", address)
    pd.testing.assert_frame_equal(_results(folder / "client"), _results(folder / "local"))
    yield f"| Command | Local (s) | Through {N_WORKERS} workers (s) | Ratio |"
    yield "|---|--:|--:|--:|"
    yield f"| `voxspace {WORDS}` | {local:.0f} | {remote:.0f} | {local / remote:.2f} |"
