"""Find the streams that follow one another in an Ogg or FLAC file, where the decoders stop after the first."""

import mmap
import re
from itertools import pairwise
from pathlib import Path

from voxspace.errors import InputError

MAGICS = (b"OggS", b"fLaC")
_FLAC_START = re.compile(rb"fLaC[\x00\x80]\x00\x00\x22")
_PAGE_HEADER = 27
_FIRST_PAGE = 2


def links(path: Path) -> list[tuple[int, int]]:
    """The first byte of each stream, and the byte after its last."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if data[:4] == b"OggS":
            return _ogg_links(data)
        return list(pairwise([*(found.start() for found in _FLAC_START.finditer(data)), len(data)]))


def _ogg_links(data: mmap.mmap) -> list[tuple[int, int]]:
    """Walk the page headers of RFC 3533."""
    spans: list[tuple[int, int]] = []
    flags = 0
    start = 0
    while start >= 0:
        table = start + _PAGE_HEADER
        body = table + sum(data[table - 1 : table])
        end = body + sum(data[table:body])
        if end > len(data):
            raise InputError("cut short: it ends in the middle of an Ogg page")
        before = flags
        flags = data[start + 5]
        # Streams that play together, as sound and picture do, begin on adjacent pages.
        begins = not spans or (flags & _FIRST_PAGE and not before & _FIRST_PAGE)
        spans.append((start if begins else spans.pop()[0], end))
        start = data.find(b"OggS", end)
    return spans
