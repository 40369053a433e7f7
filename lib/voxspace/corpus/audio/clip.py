"""One item of an audio corpus: a file, or a span or channel of one."""

import hashlib
import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from voxspace.corpus.audio.decoders import Samples
from voxspace.corpus.audio.reading import read_audio
from voxspace.errors import InputError

_decoding = threading.Lock()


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
    """

    path: Path
    content: str
    modified: int
    start: float = 0.0
    end: float | None = None
    channel: int | None = None
    seekable: bool = True

    @property
    def digest(self) -> str:
        """Identifies the samples, wherever the file lies."""
        key = f"{self.content} {self.start} {self.end} {self.channel}"
        return hashlib.sha256(key.encode()).hexdigest()

    def read(self, rate: int) -> Samples:
        """Return the clip's samples at `rate`: float32, of shape (n_samples,)."""
        if self.seekable or (self.start == 0 and self.end is None):
            samples, _ = read_audio(
                self.path, rate=rate, channel=self.channel, start=self.start, end=self.end
            )
        else:
            with _decoding:
                whole = _whole_recording(self.path, self.content, self.channel, rate)
            last = None if self.end is None else round(self.end * rate)
            samples = whole[round(self.start * rate) : last].copy()
        if self.path.stat().st_mtime_ns != self.modified:
            raise InputError(f"{self.path}: changed after the corpus was loaded; load it again")
        return samples


@lru_cache(maxsize=2)
def _whole_recording(path: Path, content: str, channel: int | None, rate: int) -> Samples:
    """Keep the last two decoded, so that the many segments of a call share one decoding."""
    return read_audio(path, rate=rate, channel=channel)[0]
