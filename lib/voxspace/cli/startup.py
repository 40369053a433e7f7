"""A quicker start for the commands whose wait is mostly the import of libraries."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def lasting_objects() -> Iterator[None]:
    """Hide from the garbage collector all that exists by the end of the block. Import the systems in one.

    Modules last as long as the process. Yet the collector would search them again and again, while they load and
    once more at exit, for about a fifth of the time of one decision. Later objects are collected as usual.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        if was_enabled:
            gc.enable()
