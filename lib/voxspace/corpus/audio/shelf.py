"""Decoded recordings, kept so that the segments of one share a decoding in whatever order they are read."""

import os
import tempfile
import threading
from collections.abc import Callable, Hashable
from functools import cache
from typing import NamedTuple

import numpy as np

from voxspace.corpus.audio.stream import Samples
from voxspace.errors import InputError

_MEMORY_BYTES = 1 << 25
_DISK_BYTES = 1 << 32
_SAMPLE_BYTES = 4


class _Place(NamedTuple):
    offset: int
    length: int
    rate: int


class _Shelf:
    """A nameless temporary file of samples, which is emptied when it is full."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_MEMORY_BYTES)  # noqa: SIM115
        self._places: dict[Hashable, _Place] = {}
        self._lock = threading.Lock()
        self._decoding = [threading.Lock() for _ in range(64)]

    def span(
        self, key: Hashable, decode: Callable[[], tuple[Samples, int]], start: float, end: float | None
    ) -> tuple[Samples, int]:
        """Seconds `start` to `end` of what `decode` gives, and their rate."""
        with self._decoding[hash(key) % len(self._decoding)]:
            with self._lock:
                if key in self._places:
                    return self._read(self._places[key], start, end)
            samples, rate = decode()
            with self._lock:
                self._places[key] = self._write(samples, rate)
                return self._read(self._places[key], start, end)

    def _write(self, samples: Samples, rate: int) -> _Place:
        try:
            if self._file.seek(0, os.SEEK_END) > _DISK_BYTES:
                self._places.clear()
                self._file.truncate(0)
            place = _Place(self._file.seek(0, os.SEEK_END), len(samples), rate)
            if place.offset + samples.nbytes > _MEMORY_BYTES:
                self._file.rollover()
            self._file.write(samples.data)
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"Decoded audio cannot be kept in {tempfile.gettempdir()} ({error.strerror}). "
                "Set TMPDIR to a folder with room."
            ) from None
        return place

    def _read(self, place: _Place, start: float, end: float | None) -> tuple[Samples, int]:
        last = None if end is None else round(end * place.rate)
        wanted = range(place.length)[round(start * place.rate) : last]
        self._file.seek(place.offset + wanted.start * _SAMPLE_BYTES)
        data = self._file.read(len(wanted) * _SAMPLE_BYTES)
        return np.frombuffer(data, np.float32).copy(), place.rate


_making = threading.Lock()


def shelf() -> _Shelf:
    """This process's shelf: a forked child must not write to its parent's file."""
    with _making:
        return _shelf_of(os.getpid())


@cache
def _shelf_of(process: int) -> _Shelf:
    return _Shelf()
