"""The client's side: it packs tasks, and answers the workers' requests."""

import asyncio
import atexit
import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

from distributed import Client, Queue
from joblib import Parallel, delayed
from joblib._dask import DaskDistributedBackend

from voxspace.cluster import worker
from voxspace.cluster.packing import Packer
from voxspace.storage.cache import Folder

_THREADS = 4  # each spends most of its time waiting for the scheduler


class _Backend(DaskDistributedBackend):
    def effective_n_jobs(self, n_jobs: int) -> int:
        """At least two: were one thread left on the cluster, joblib would run the tasks in this process."""
        return max(2, super().effective_n_jobs(n_jobs))


class Host:
    """Lends this process's cache to the workers of a cluster, for as long as `client` is open."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._requests = Queue(client=client)
        self._parts: WeakValueDictionary[str, memoryview] = WeakValueDictionary()
        self._neighbours: dict[str, list[str]] = {}
        for _ in range(_THREADS):
            threading.Thread(target=self._serve, daemon=True).start()
        atexit.register(self._leave)

    def parallel(self) -> Parallel:
        """joblib's loop over the cluster, which yields results in order."""
        return Parallel(n_jobs=-1, backend=_Backend(client=self._client), return_as="generator")

    def packer(self) -> Packer:
        """A packer whose parts the workers can fetch while it lives."""
        return Packer(self._parts)

    def calls(self, packer: Packer, func: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        """The call of `func` on each item, as joblib takes it."""
        name = self._requests.name
        func_key = packer.share(func)
        return (delayed(worker.run)(name, func_key, packer.pack(item)) for item in items)

    def send_together(self, keys: list[str]) -> None:
        """Answer a request for any of these entries with the others too."""
        self._neighbours.update(dict.fromkeys(keys, keys))

    def _serve(self) -> None:
        replies: dict[str, Queue] = {}
        while self._client.status not in ("closing", "closed"):
            try:
                name, kind, subject = self._requests.get()
                if name not in replies:
                    replies[name] = Queue(name, self._client)
                replies[name].put(self._answer(kind, subject))
            except Exception, asyncio.CancelledError:  # a lost connection, which also fails the tasks
                time.sleep(0.1)

    def _answer(self, kind: str, subject: Any) -> dict[str, bytes | None]:
        with suppress(Exception):  # a worker is waiting, and takes an empty answer for a miss
            if kind == "read":
                return self._read(subject)
            for key, payload in subject.items():
                Folder().write(_checked(key), payload)
        return {}

    def _read(self, key: str) -> dict[str, bytes | None]:
        if (part := self._parts.get(key)) is not None:
            return {key: bytes(part)}
        keys = self._neighbours.get(key, [key])
        first = keys.index(key)
        found: dict[str, bytes | None] = {}
        size = 0
        for other in keys[first:] + keys[:first]:
            payload = Folder().read(_checked(other))
            found[other] = None if payload is None else bytes(payload)
            size += len(payload or b"")
            if size > worker.MESSAGE_BYTES:
                break
        return found

    def _leave(self) -> None:
        with suppress(Exception):
            if self._client.status == "running":
                self._client.run(worker.forget, on_error="ignore")


def _checked(key: str) -> str:
    """A worker's key is about to name a file."""
    if not re.fullmatch("[0-9a-f]{40}", key):
        raise KeyError(key)
    return key
