"""Open an ``.npz`` file that anyone may have written."""

from typing import Any, BinaryIO

import numpy as np

from voxspace.limits import MAX_BYTES


class TooLargeError(ValueError):
    """A file whose arrays would pass `MAX_BYTES`."""


def open_npz(file: BinaryIO) -> Any:
    """The arrays by name, as from ``np.load``. Pickles are refused, and so is a file that unpacks past the limit."""
    archive: Any = np.lib.npyio.NpzFile(file, allow_pickle=False)
    if sum(entry.file_size for entry in archive.zip.infolist()) > MAX_BYTES:
        raise TooLargeError(f"it unpacks to more than the limit of {MAX_BYTES >> 30} GB")
    return archive
