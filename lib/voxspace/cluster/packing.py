"""Pickles that leave out what tasks have in common, so that a worker fetches it once."""

import hashlib
import io
import pickle
from collections.abc import Callable, MutableMapping
from typing import Any

import cloudpickle

from voxspace.cluster.worker import Parcel, shared_lazy
from voxspace.lazy import Lazy

_LARGE_BYTES = 2**16  # a smaller array costs less to send again than to ask for


class Packer:
    """Packs the tasks of one loop. Large arrays and the functions of `Lazy` sequences become parts.

    Parameters
    ----------
    offered
        Where the parts are put, under the digests of their content. It may hold them weakly.
    """

    def __init__(self, offered: MutableMapping[str, memoryview]) -> None:
        self._offered = offered
        self._parts: dict[str, memoryview] = {}
        self._shared: dict[int, tuple[Any, str]] = {}

    def pack(self, value: Any) -> Parcel:
        """`value` without its parts."""
        keys = []

        def stays_inside(buffer: pickle.PickleBuffer) -> bool:
            if buffer.raw().nbytes < _LARGE_BYTES:
                return True
            keys.append(self._offer(buffer.raw()))
            return False

        file = io.BytesIO()
        _Pickler(file, self.share, stays_inside).dump(value)
        return file.getvalue(), keys

    def share(self, value: Any) -> str:
        """Make a part of `value`, and return its key."""
        if id(value) not in self._shared:
            key = self._offer(memoryview(pickle.dumps(self.pack(value))))
            self._shared[id(value)] = value, key  # while it is held, no other object has its id
        return self._shared[id(value)][1]

    def _offer(self, content: memoryview) -> str:
        key = hashlib.sha256(content).hexdigest()
        self._parts[key] = self._offered.setdefault(key, content)
        return key


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, share: Callable[[Any], str], stays_inside: Callable) -> None:
        super().__init__(file, protocol=5, buffer_callback=stays_inside)
        self._share = share

    def reducer_override(self, value: Any) -> Any:
        if type(value) is Lazy:
            return shared_lazy, (self._share(value.func), value.items)
        return super().reducer_override(value)
