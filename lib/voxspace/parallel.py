"""Spread independent tasks over this machine's cores, or over a Dask cluster, with joblib."""

import atexit
import ctypes
import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any

from voxspace.errors import InputError
from voxspace.progress import running_shell, track

SCHEDULER_VARIABLE = "VOXSPACE_SCHEDULER"
_thread = threading.local()
_limiting = threading.Lock()


def imap[T, U](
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
        results = map(func, items)
    elif address:
        results = _on_cluster(func, items, address)
    else:
        results = _on_threads(func, items, brief=local)
    yield from track(results, label, len(items)) if label else results


def pmap[T, U](
    func: Callable[[T], U], items: Iterable[T], *, label: str | None = None, local: bool = False
) -> list[U]:
    """`imap` as a list."""
    return list(imap(func, items, label=label, local=local))


def read_together(groups: Iterable[list[str]]) -> None:
    """Name cache entries that a cluster's worker should fetch at once. Without a cluster `groups` is not read."""
    address = os.environ.get(SCHEDULER_VARIABLE)
    if address and not getattr(_thread, "in_task", False):
        for keys in groups:
            _host(address).send_together(keys)


@contextmanager
def single_threaded() -> Iterator[None]:
    """Hold BLAS to one thread, for loops of products too small to share.

    The limit is the whole process's, and only the thread that set it can lift it. So one caller at a time
    sets it: a second would take the limit for the usual state, and leave it behind.
    """
    if getattr(_thread, "in_task", False) or not _limiting.acquire(blocking=False):
        yield
        return
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _limiting.release()


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (loads scipy's own BLAS, so that it is controlled too)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def _in_task() -> Iterator[None]:
    before = getattr(_thread, "in_task", False)
    _thread.in_task = True
    try:
        yield
    finally:
        _thread.in_task = before


def _task[T, U](func: Callable[[T], U], item: T) -> U:
    with _in_task():
        return func(item)


def _on_threads[T, U](func: Callable[[T], U], items: list[T], brief: bool) -> Iterator[U]:
    from joblib import Parallel, delayed

    with single_threaded(), _Tasks(func) as task:
        if brief:  # joblib polls every 10 ms, which is longer than a whole step of EM
            yield from _pool(os.getpid()).map(task, items)
        else:
            run = Parallel(n_jobs=-1, backend="threading", return_as="generator")
            yield from _quietly(run(delayed(task)(item) for item in items))


def _quietly[U](results: Generator[U]) -> Iterator[U]:
    """Closing joblib's generator early makes it warn of cancelled tasks. An exception cancels them too."""
    try:
        for result in results:  # noqa: UP028  (`yield from` would close it)
            yield result
    finally:
        with suppress(CancelledError):
            results.throw(CancelledError())


class _Tasks:
    """The calls of one function on worker threads, which Python's own interrupt does not reach."""

    def __init__(self, func: Callable[[Any], Any]) -> None:
        self._func = func
        self._lock = threading.Lock()
        self._threads: set[int] = set()
        self._stopped = False

    def __call__(self, item: Any) -> Any:
        thread = threading.get_ident()
        try:
            with self._lock:
                if self._stopped:
                    raise KeyboardInterrupt
                self._threads.add(thread)
            return _task(self._func, item)
        finally:
            with self._lock:
                self._threads.discard(thread)

    def __enter__(self) -> _Tasks:
        if shell := running_shell():
            _stop_with_cells(shell)
        _unfinished.add(self)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        _unfinished.discard(self)
        if kind not in (None, GeneratorExit):
            self.stop()

    def stop(self) -> None:
        """Start no more calls, and interrupt those under way: compiled code ends when it next returns."""
        with self._lock:
            self._stopped = True
            while self._threads:
                thread = ctypes.c_ulong(self._threads.pop())
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(KeyboardInterrupt))


_unfinished: set[_Tasks] = set()


@cache
def _stop_with_cells(shell: Any) -> None:
    """An interrupt that falls in the caller's loop leaves `imap` suspended, with its tasks running."""

    def after(result: Any) -> None:
        if result is None or isinstance(result.error_in_exec, KeyboardInterrupt):
            while _unfinished:
                _unfinished.pop().stop()

    shell.events.register("post_run_cell", after)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """The threads of one process: a forked child has none of its parent's."""
    from joblib import cpu_count

    return ThreadPoolExecutor(cpu_count())


def _on_cluster[T, U](func: Callable[[T], U], items: list[T], address: str) -> Iterator[U]:
    host = _host(address)
    run = host.parallel()
    packer = host.packer()
    yield from _quietly(run(host.calls(packer, partial(_remote_task, func), items)))


def _remote_task[T, U](func: Callable[[T], U], item: T) -> U:
    with single_threaded():
        return _task(func, item)


@cache
def _host(address: str) -> Any:
    client = connect(address)  # first, since it explains a missing extra
    from voxspace.cluster.host import Host

    return Host(client)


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
