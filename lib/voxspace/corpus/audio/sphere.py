"""The NIST SPHERE header, read for what the decoders do not check."""

import re
from dataclasses import dataclass
from typing import BinaryIO

from voxspace.errors import InputError

MAGIC = b"NIST_1A"
_USUAL_HEADER = 1024


@dataclass(frozen=True)
class SphereHeader:
    """The promised number of samples, if any, and whether libsndfile can read the file.

    It knows no compression, and misses the fields that lie past the usual 1,024 bytes.
    """

    sample_count: int | None
    plain: bool


def read_header(file: BinaryIO) -> SphereHeader:
    """Parse the header at the start of `file`, refusing data that would be decoded wrongly."""
    file.seek(0)
    head = file.read(_USUAL_HEADER)
    size = re.match(rb"NIST_1A\s+(\d{1,7})\s", head)
    if size:
        head += file.read(int(size[1]))
    if not size or b"end_head" not in head[: int(size[1])]:
        raise InputError("the SPHERE header is damaged")
    text, data = head[: int(size[1])].split(b"end_head")[0], head[int(size[1]) :]
    fields = dict(re.findall(rb"^(\w+) +-\w+ +(\S+)", text, flags=re.MULTILINE))
    count = fields.get(b"sample_count")
    if count is not None and not re.fullmatch(rb"\d{1,30}", count):
        raise InputError("the SPHERE header's sample_count is not a count")
    coding = fields.get(b"sample_coding", b"")
    shorten = data.startswith(b"ajkg") or b"shorten" in coding
    if shorten and not coding.startswith(b"pcm,embedded-shorten"):
        raise InputError(
            "shorten-compressed SPHERE can be read only if its sample_coding is "
            "pcm,embedded-shorten; convert it with `sph2pipe -f wav -p`"
        )
    plain = not shorten and len(text) < _USUAL_HEADER
    return SphereHeader(None if count is None else int(count), plain)
