"""A worker's side: it asks the client for cache entries and for the large parts of tasks."""

import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

from distributed import Queue, get_worker

from voxspace.lazy import Lazy
from voxspace.storage.cache import place
from voxspace.storage.folder import size_limit
from voxspace.storage.kept import Kept

#: A pickle, and the keys of its large buffers, which are left out of it.
Parcel = tuple[bytes, list[str]]

MESSAGE_BYTES = 2**22  # entries travel in batches of about this size, since a request takes milliseconds
_PATIENCE_SECONDS = 5  # between looks at whether the task is still wanted
_SHARED_OBJECTS = 16
_CLIENTS = 4
_current: ContextVar[_Link] = ContextVar("link")


class _Link:
    """The way to one client, and a private copy of what has passed along it."""

    def __init__(self, name: str) -> None:
        self._requests = Queue(name)
        self._idle_replies: list[Queue] = []
        self._copies = Kept(_absent)
        self._size = 0
        self.shared = lru_cache(_SHARED_OBJECTS)(self._load)

    def fetch(self, key: str, missing: set[str]) -> bytes | None:
        """A part or a cache entry. `missing` holds, and gains, the keys that the client is known to lack."""
        with suppress(KeyError):
            return self._copies(key)
        if key in missing:
            return None
        found = self.ask("read", key)
        for other, content in found.items():
            if content is None:
                missing.add(other)
            else:
                self.keep(other, content)
        return found.get(key)

    def keep(self, key: str, content: bytes) -> None:
        """Hold a copy. At the cache's size limit, all copies are dropped."""
        self._copies.keep(key, content)
        self._size += len(content)
        if self._size > size_limit():
            self._copies = Kept(_absent)
            self._size = 0

    def unpack(self, parcel: Parcel) -> Any:
        pickled, keys = parcel
        return pickle.loads(pickled, buffers=[bytearray(self._part(key)) for key in keys])

    def ask(self, kind: str, subject: Any) -> dict[str, bytes | None]:
        try:
            replies = self._idle_replies.pop()
        except IndexError:
            replies = Queue()
        self._requests.put((replies.name, kind, subject))
        while not _cancelled():
            with suppress(TimeoutError):
                reply = replies.get(timeout=_PATIENCE_SECONDS)
                self._idle_replies.append(replies)
                return reply
        raise CancelledError

    def _load(self, key: str) -> Any:
        return self.unpack(pickle.loads(self._part(key)))

    def _part(self, key: str) -> bytes:
        content = self.fetch(key, set())
        if content is None:  # the client has left the loop
            raise CancelledError
        return content


class _ClientCache:
    """The `Place` of one task's results."""

    def __init__(self, link: _Link) -> None:
        self._link = link
        self._missing: set[str] = set()
        self._unsent: dict[str, bytes] = {}

    def read(self, key: str) -> bytes | None:
        return self._unsent.get(key) or self._link.fetch(key, self._missing)

    def write(self, key: str, payload: bytes) -> None:
        self._missing.discard(key)
        self._unsent[key] = payload
        if sum(map(len, self._unsent.values())) > MESSAGE_BYTES:
            self.flush()

    def flush(self) -> None:
        if self._unsent:
            self._link.ask("write", self._unsent)
        for key, payload in self._unsent.items():
            self._link.keep(key, payload)
        self._unsent = {}


def _absent(key: str) -> bytes:
    raise KeyError(key)


def _cancelled() -> bool:
    """Whether the client has dropped the running task, or has gone."""
    worker = get_worker()
    return worker.state.tasks[worker.get_current_task()].state == "cancelled"


_link = lru_cache(_CLIENTS)(_Link)


@contextmanager
def _holding(variable: ContextVar[Any], value: Any) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def run(client_name: str, func_key: str, item: Parcel) -> Any:
    """One task, with the client's cache in the place of this machine's."""
    link = _link(client_name)
    cache = _ClientCache(link)
    with _holding(_current, link), _holding(place, cache):
        func: Callable[[Any], Any] = link.shared(func_key)
        result = func(link.unpack(item))
    cache.flush()
    return result


def shared_lazy(func_key: str, items: Any) -> Lazy[Any]:
    """A `Lazy` whose function, with all that it remembers, is the same for this worker's tasks."""
    return Lazy(_current.get().shared(func_key), items)


def forget() -> None:
    """Drop all copies. A client that is still at work sends them again."""
    _link.cache_clear()
