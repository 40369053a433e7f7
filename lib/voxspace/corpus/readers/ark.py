"""Float vectors and matrices in Kaldi archives: text, binary or compressed."""

import math
import mmap
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from voxspace.corpus.readers.embeddings import numbers
from voxspace.errors import InputError

Data = bytes | mmap.mmap
_KEY = re.compile(rb"(?:\xef\xbb\xbf)?\s*([^\s\0]{1,1000})[ \t]")
_VECTOR = re.compile(rb"\0B([FD])V \x04(....)", re.DOTALL)
_MATRIX = re.compile(rb"\0B([FD])M \x04(....)\x04(....)", re.DOTALL)
_COMPRESSED = re.compile(rb"\0B(CM[23]?) (.{16})", re.DOTALL)
_TEXT = re.compile(rb"\s*\[([^\]\[]*+)\]")


@contextmanager
def mapped(path: Path) -> Iterator[Data]:
    """The bytes of a file, read only as they are used."""
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            yield data
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError, ValueError:
        raise InputError(f"{path}: missing, empty or unreadable") from None


def read_ark(data: Data) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each key with its vector or matrix.

    Examples
    --------
    >>> [(key, vector.tolist()) for key, vector in read_ark(b"u1 [ 0 1.5 -2 ]")]
    [('u1', [0.0, 1.5, -2.0])]
    """
    at = 0
    while match := _KEY.match(data, at):
        array, at = read_array(data, match.end())
        yield match[1].decode(errors="replace"), array
    if data[at:].strip():
        raise InputError(f"no key and vector at byte {at}")


def read_array(data: Data, at: int) -> tuple[np.ndarray, int]:
    """The vector or matrix that starts at a byte, and the byte after it."""
    if match := _VECTOR.match(data, at) or _MATRIX.match(data, at):
        precision, *sizes = match.groups()
        shape = tuple(int.from_bytes(size, "little") for size in sizes)
        return _binary(data, match.end(), "<f4" if precision == b"F" else "<f8", shape)
    if match := _COMPRESSED.match(data, at):
        return _decompressed(data, match)
    if match := _TEXT.match(data, at):
        return _text(match[1], at), match.end()
    raise InputError(f"no vector or matrix of floats at byte {at}")


def _binary(data: Data, at: int, kind: str, shape: tuple[int, ...]) -> tuple[np.ndarray, int]:
    end = at + np.dtype(kind).itemsize * math.prod(shape)
    if end > len(data):
        raise InputError(f"cut short: the array at byte {at} claims more values than are there")
    return np.frombuffer(data[at:end], kind).reshape(shape).copy(), end


def _text(text: bytes, at: int) -> np.ndarray:
    rows = [numbers(line.split()) for line in text.splitlines() if line.strip()]
    if len({len(row) for row in rows}) > 1:
        raise InputError(f"the rows of the matrix at byte {at} have unequal lengths")
    return rows[0] if len(rows) == 1 else np.array(rows)


@np.errstate(invalid="ignore", over="ignore")  # an item that comes out infinite is rejected by name
def _decompressed(data: Data, match: re.Match[bytes]) -> tuple[np.ndarray, int]:
    """Kaldi's feature scripts compress by default: values become steps along a range that the header gives."""
    lowest, span, n_rows, n_columns = struct.unpack("<ffII", match[2])
    if match[1] != b"CM":
        steps, end = _binary(data, match.end(), "<u2" if match[1] == b"CM2" else "u1", (n_rows, n_columns))
        return (lowest + span * (steps / np.iinfo(steps.dtype).max)).astype(np.float32), end
    # Each column has its own extremes and quartiles, and a byte for each value that interpolates between them.
    steps, end = _binary(data, match.end(), "<u2", (n_columns, 4))
    quantiles = lowest + span * (steps / 65535)
    codes, end = _binary(data, end, "u1", (n_columns, n_rows))
    columns = [np.interp(c, [0, 64, 192, 255], levels) for c, levels in zip(codes, quantiles, strict=True)]
    return np.array(columns, np.float32).T.copy(), end
