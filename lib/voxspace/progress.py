"""Progress bars."""

import os
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")

#: Set by the runner in its kernels, whose bars are plain text that it passes on and keeps out of reports.
TEXT_VARIABLE = "VOXSPACE_TEXT_PROGRESS"


def track(iterable: Iterable[T], label: str, total: int) -> Iterable[T]:
    """Pass `iterable` through, showing a bar if it takes more than a second."""
    if TEXT_VARIABLE in os.environ:
        from tqdm import tqdm

        return tqdm(
            iterable, desc=f"    {label}", total=total, leave=False, delay=1, ncols=78, mininterval=0.5
        )
    from tqdm.auto import tqdm as automatic

    return automatic(iterable, desc=label, total=total, leave=False, delay=1, disable=None)
