"""Spread independent tasks over this machine's cores, or over a Dask cluster, with joblib."""

import atexit
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, partial
from typing import Any, TypeVar

from voxspace.errors import InputError
from voxspace.progress import track

T = TypeVar("T")
U = TypeVar("U")

SCHEDULER_VARIABLE = "VOXSPACE_SCHEDULER"
_thread = threading.local()


def imap(
    func: Callable[[T], U], items: Iterable[T], *, label: str | None = None, local: bool = False
) -> Iterator[U]:
    """Yield ``func(item)`` for each item, in order, computed in parallel.

    Tasks run on threads with one BLAS thread each: the heavy work releases the GIL, and arrays are
    shared rather than copied. A call made from inside a task runs serially.

    Parameters
    ----------
    label
        Shows a progress bar with this text.
    local
        Keeps the tasks here even when ``$VOXSPACE_SCHEDULER`` names a Dask cluster. For tasks too
        small to be worth sending, and for those that write to shared memory.
    """
    items = list(items)
    address = None if local else os.environ.get(SCHEDULER_VARIABLE)
    results: Iterator[U]
    if len(items) < 2 or getattr(_thread, "in_task", False):
        yield from map(func, items)
        return
    results = _on_cluster(func, items, address) if address else _on_threads(func, items, brief=local)
    yield from track(results, label, len(items)) if label else results


def pmap(
    func: Callable[[T], U], items: Iterable[T], *, label: str | None = None, local: bool = False
) -> list[U]:
    """`imap` as a list."""
    return list(imap(func, items, label=label, local=local))


def single_threaded() -> AbstractContextManager[Any]:
    """Hold BLAS to one thread, for loops of products too small to share."""
    return nullcontext() if getattr(_thread, "in_task", False) else _blas().limit(limits=1)


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (loads scipy's own BLAS, so that it is controlled too)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def _in_task() -> Iterator[None]:
    before, _thread.in_task = getattr(_thread, "in_task", False), True
    try:
        yield
    finally:
        _thread.in_task = before


def _task(func: Callable[[T], U], item: T) -> U:
    with _in_task():
        return func(item)


def _on_threads(func: Callable[[T], U], items: list[T], brief: bool) -> Iterator[U]:
    from joblib import Parallel, delayed

    with single_threaded():
        if brief:  # joblib polls every 10 ms, which is longer than a whole step of EM
            yield from _pool(os.getpid()).map(partial(_task, func), items)
        else:
            run = Parallel(n_jobs=-1, backend="threading", return_as="generator")
            yield from run(delayed(_task)(func, item) for item in items)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """The threads of one process: a forked child has none of its parent's."""
    from joblib import cpu_count

    return ThreadPoolExecutor(cpu_count())


def _on_cluster(func: Callable[[T], U], items: list[T], address: str) -> Iterator[U]:
    from joblib import Parallel, delayed, parallel_config

    with parallel_config(backend="dask", client=connect(address)):
        run = Parallel(n_jobs=-1, return_as="generator")
    yield from run(delayed(_task)(func, item) for item in items)


@cache
def connect(address: str) -> Any:
    """This process's client of the Dask scheduler at `address`."""
    try:
        from distributed import Client

        client = Client(address, timeout=10, set_as_default=False)
    except ImportError as error:
        raise InputError('A scheduler needs the cluster extra: pip install ".[cluster]".') from error
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from error
    atexit.register(client.close)
    return client
