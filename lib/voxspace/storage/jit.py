"""numba's ``njit``, with compiled code that follows the constants and functions it was compiled from.

numba freezes these into the machine code, yet keys its files by the function's own source file alone. A
constant edited in another file would be ignored, and one replaced from a notebook could be compiled in
for every later process.
"""

from collections.abc import Callable
from typing import Any

import numba
from numba.core.caching import FunctionCache

from voxspace.storage.code import Fingerprint, on_change

_compiled_from: dict[Any, Fingerprint] = {}


def njit(*, cache: bool = False, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """As ``numba.njit``, but without the C entry point, which only a function passed as a value needs."""
    options["no_cfunc_wrapper"] = True

    def decorate(func: Callable[..., Any]) -> Any:
        dispatcher: Any = numba.njit(**options)(func)
        if cache and dispatcher is not func:  # NUMBA_DISABLE_JIT leaves it as it is
            dispatcher._cache = _Cache(dispatcher)
        return dispatcher

    return decorate


class _Cache(FunctionCache):
    def __init__(self, dispatcher: Any) -> None:
        super().__init__(dispatcher.py_func)
        self._dispatcher = dispatcher

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """numba calls this before each compilation."""
        _drop_outdated()
        fingerprint = _compiled_from[self._dispatcher] = Fingerprint(self._dispatcher)
        if fingerprint.doubt:
            self.disable()
        return super().load_overload(sig, target_context)

    def _index_key(self, sig: Any, codegen: Any) -> tuple[Any, ...]:
        return (*super()._index_key(sig, codegen), _compiled_from[self._dispatcher].digest)


def _drop_outdated() -> None:
    for dispatcher, before in list(_compiled_from.items()):
        if before.is_current():
            continue
        after = _compiled_from[dispatcher] = Fingerprint(dispatcher)
        if after.doubt or after.digest != before.digest:
            dispatcher._reset_overloads()
            dispatcher._cache.disable()
            # The linker knows machine code by name, and still holds the old under the present one.
            dispatcher.py_func.__qualname__ += "_"


on_change.append(_drop_outdated)
