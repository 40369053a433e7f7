"""Progress bars."""

from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def track(iterable: Iterable[T], label: str, total: int) -> Iterable[T]:
    """Pass `iterable` through, showing a bar if it takes more than a second."""
    from tqdm.auto import tqdm

    return tqdm(iterable, desc=label, total=total, leave=False, delay=1, disable=None)
