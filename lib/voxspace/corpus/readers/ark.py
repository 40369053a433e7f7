"""Float vectors in Kaldi archives, text or binary."""

import mmap
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from voxspace.corpus.readers.embeddings import numbers
from voxspace.errors import InputError

Data = bytes | mmap.mmap
_KEY = re.compile(rb"(?:\xef\xbb\xbf)?\s*([^\s\0]{1,1000})[ \t]")
_BINARY = re.compile(rb"\0B([FD])(?:V|M \x04\x01\0\0)[ \0]\x04(....)", re.DOTALL)  # a matrix of one row too
_TEXT = re.compile(rb"\s*\[\s*+([^\]\n]*+)\s*\]")


@contextmanager
def mapped(path: Path) -> Iterator[Data]:
    """The bytes of a file, read only as they are used."""
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            yield data
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (OSError, ValueError):
        raise InputError(f"{path}: missing, empty or unreadable") from None


def read_vector(data: Data, at: int) -> tuple[np.ndarray, int]:
    """The vector that starts at a byte, and the byte after it."""
    if match := _BINARY.match(data, at):
        kind = np.dtype("<f4" if match[1] == b"F" else "<f8")
        end = match.end() + kind.itemsize * int.from_bytes(match[2], "little")
        if end > len(data):
            raise InputError(f"cut short: the vector at byte {at} claims more values than are there")
        with np.errstate(invalid="ignore"):
            return np.frombuffer(data[match.end() : end], kind).astype(float), end
    if match := _TEXT.match(data, at):
        return numbers(match[1].split()), match.end()
    raise InputError(f"no float vector at byte {at}; matrices of frames are not embeddings")


def read_ark(data: Data) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each key and its vector.

    Examples
    --------
    >>> [(key, vector.tolist()) for key, vector in read_ark(b"u1 [ 0 1.5 -2 ]")]
    [('u1', [0.0, 1.5, -2.0])]
    """
    at = 0
    while match := _KEY.match(data, at):
        vector, at = read_vector(data, match.end())
        yield match[1].decode(errors="replace"), vector
    if data[at:].strip():
        raise InputError(f"no key and vector at byte {at}")
