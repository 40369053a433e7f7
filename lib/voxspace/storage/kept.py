"""Results that the cache cannot take, kept for as long as they are in use."""

import pickle
import threading
import weakref
from collections.abc import Callable, Hashable
from contextlib import suppress
from tempfile import SpooledTemporaryFile
from typing import Any

HELD_BYTES = 2**26  # beyond this the results move to a temporary file


class Kept:
    """`func`, computed once for each argument. Every call returns its own copy of the result.

    Examples
    --------
    >>> shout = Kept(print)
    >>> shout("once"), shout("once")
    once
    (None, None)
    """

    def __init__(self, func: Callable[[Any], Any]) -> None:
        self.func = func
        self._offsets: dict[Hashable, int] = {}
        self._lock = threading.Lock()
        self._file = SpooledTemporaryFile(HELD_BYTES)  # noqa: SIM115  (closed with this object)
        weakref.finalize(self, self._file.close)

    def __call__(self, item: Hashable) -> Any:
        with self._lock, suppress(Exception):  # not yet computed, or of a class that is gone
            self._file.seek(self._offsets[item])
            return pickle.load(self._file)
        result = self.func(item)
        self.keep(item, result)
        return result

    def keep(self, item: Hashable, result: Any) -> None:
        """Take a result that was obtained in another way."""
        with self._lock, suppress(Exception):  # a full disk, or a result that cannot be pickled
            offset = self._file.seek(0, 2)
            self._file.write(pickle.dumps(result, protocol=5))
            self._offsets[item] = offset

    def __reduce__(self) -> tuple[Any, ...]:
        return Kept, (self.func,)  # a cluster's worker keeps its own

    def __deepcopy__(self, memo: dict[int, Any]) -> Kept:
        return self
