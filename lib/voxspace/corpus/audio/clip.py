"""One item of an audio corpus: a file, or a span or channel of one."""

import hashlib
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from voxspace.corpus.audio.reading import read_audio
from voxspace.corpus.audio.shelf import shelf
from voxspace.corpus.audio.stream import Samples
from voxspace.errors import InputError


@dataclass(frozen=True)
class Clip:
    """Audio that is read on demand, and identified by its content.

    Attributes
    ----------
    path : Path
    content : str
        SHA-256 of the file.
    modified : int
        The file's modification time, in nanoseconds, when `content` was taken.
    start, end : float
        In seconds; `end` is None for the end of the file.
    channel : int or None
        Counted from 0; None for the average of all.
    seekable : bool
        Whether the format lets a span be decoded alone.
    where : str
        The file and line that list it, if any.
    """

    path: Path
    content: str
    modified: int
    start: float = 0.0
    end: float | None = None
    channel: int | None = None
    seekable: bool = True
    where: str = field(default="", compare=False, repr=False)

    def __str__(self) -> str:
        parts = [str(self.path)]
        if self.start or self.end is not None:
            end = "the end" if self.end is None else f"{self.end:.10g} s"
            parts.append(f"{self.start:.10g} s to {end}")
        if self.channel is not None:
            parts.append(f"channel {self.channel}")
        name = ", ".join(parts)
        return name if self.where in ("", str(self.path)) else f"{self.where}: {name}"

    @property
    def digest(self) -> str:
        """Identifies the samples, wherever the file lies."""
        key = f"{self.content} {self.start} {self.end} {self.channel}"
        return hashlib.sha256(key.encode()).hexdigest()

    def read(self, rate: int) -> Samples:
        """Return the clip's samples at `rate`: float32, of shape (n_samples,)."""
        return self.read_with_rate(rate)[0]

    def read_with_rate(self, rate: int | None = None) -> tuple[Samples, int]:
        """Return the samples and their rate, which is the file's unless one is given."""
        decode = partial(self._decode, rate)
        if self.seekable or (self.start == 0 and self.end is None):
            return decode(self.start, self.end)
        key = (self.content, self.channel, rate)
        return shelf().span(key, decode, self.start, self.end)

    def _decode(self, rate: int | None, start: float = 0.0, end: float | None = None) -> tuple[Samples, int]:
        found = read_audio(self.path, rate=rate, channel=self.channel, start=start, end=end)
        if self.path.stat().st_mtime_ns != self.modified:
            raise InputError(f"{self.path}: changed after the corpus was loaded; load it again")
        return found
