"""Decode with FFmpeg: as leniently as it plays, unless audio is missing."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, groupby
from types import SimpleNamespace
from typing import Any, BinaryIO

import av
import numpy as np

from voxspace.corpus.audio.stream import BLOCK, Samples, Stream, conformed
from voxspace.errors import InputError

# No playlists or scripts: FFmpeg would open the files and addresses that they name.
_CONTAINERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dsf,dss,dts,dv,eac3,flac,flv,gsm,ircam,loas,matroska,mov,mp3,mpc,mpc8,"
    "mpeg,mpegts,mxf,nistsphere,nut,ogg,oma,qcp,rm,shn,sox,tak,truehd,tta,voc,w64,wav,wv"
)
# The length in these headers may be a placeholder, and is checked elsewhere.
_NO_PROMISE = ("wav", "w64", "aiff", "au", "nistsphere")
_SLACK = 0.1  # seconds of an encoder's padding that a header may count, beside one frame
_NOT_AUDIO = "not an audio file, or a damaged one"


@dataclass
class _Tally:
    """What has been decoded so far. Times are in seconds."""

    frames: int = 0
    failures: int = 0
    seconds: float = 0.0
    longest_frame: float = 0.0
    last_timestamp: float = 0.0

    def reaches(self, length: float) -> bool:
        """Whether it all is there. Timestamps count pauses that a recorder left out, but losses too."""
        reached = self.seconds if self.failures else max(self.seconds, self.last_timestamp)
        return reached + self.longest_frame + _SLACK >= length


@contextmanager
def open_ffmpeg(file: BinaryIO, suffix: str) -> Iterator[Stream]:
    """The first sound track of `file`. The suffix helps with formats that have no signature."""
    try:
        with _container(file, suffix, seekable=True) as container:
            if not container.streams.audio:
                raise InputError("it has no sound track")
            track = container.streams.audio[0]
            decoder = track.codec_context
            if not decoder or not decoder.channels:
                raise InputError(_NOT_AUDIO)
            rate = decoder.sample_rate
            channels = decoder.channels

            def blocks(first: int) -> Iterator[Samples]:
                tally = _Tally()
                yield from conformed(_pieces(_frames(container, track, tally)), rate, channels)
                if tally.failures or not tally.reaches(_length(container)):
                    _check_whole(tally, _promised(container, file, suffix))

            codec = decoder.codec.canonical_name
            yield Stream(rate, channels, None, codec, False, codec.startswith("pcm_f"), blocks)
    except InputError:
        raise
    except av.FFmpegError, ValueError:
        file.seek(4)
        is_mp4 = file.read(4) == b"ftyp"  # its index usually comes last
        raise InputError("cut short or damaged: its index is lost" if is_mp4 else _NOT_AUDIO) from None


def _container(file: BinaryIO, suffix: str, seekable: bool) -> Any:
    file.seek(0)
    source: Any = SimpleNamespace(name=f"audio{suffix}" if suffix.isascii() else "audio", read=file.read)
    if seekable:
        source.seek = file.seek
        source.tell = file.tell
    options = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "none"}
    return av.open(source, "r", container_options=options)


def _frames(container: Any, track: Any, tally: _Tally) -> Iterator[Any]:
    """Decode every packet that can be: tags and padding between the frames cannot."""
    for packet in container.demux(track):
        try:
            frames = packet.decode()
        except av.FFmpegError:
            tally.failures += 1
            continue
        for frame in frames:
            seconds = frame.samples / frame.sample_rate
            tally.frames += 1
            tally.seconds += seconds
            tally.longest_frame = max(tally.longest_frame, seconds)
            tally.last_timestamp = (frame.time or 0) + seconds
            yield frame


def _pieces(frames: Iterator[Any]) -> Iterator[tuple[int, Samples]]:
    """Gather frames into blocks of floats, each with its rate."""
    for (rate, _, _), run in groupby(frames, key=lambda f: (f.sample_rate, f.layout.name, f.format.name)):
        converter = av.AudioResampler("flt", frame_size=BLOCK)
        for frame in chain(run, [None]):
            for block in converter.resample(frame):
                yield rate, np.asarray(block.to_ndarray(), np.float32).reshape(block.samples, -1)


def _length(container: Any) -> float:
    """The sound track's length in seconds as FFmpeg has it, or 0. A picture may last longer than its sound."""
    track = container.streams.audio[0]
    alone = len(container.streams) == 1
    if container.format.name in _NO_PROMISE:
        return 0
    if track.duration and (alone or container.format.name.startswith(("mov", "mp3", "flac"))):
        return float(track.duration * track.time_base)
    return (container.duration or 0) / av.time_base if alone else 0


def _promised(container: Any, file: BinaryIO, suffix: str) -> float:
    """The length that the header gives, or 0: where it gives none, FFmpeg estimates one from the file's size."""
    if container.format.name != "mp3":
        with _container(file, suffix, seekable=False) as sizeless:
            return _length(sizeless)
    # It distrusts an MP3's header unless it can see the size. But only an estimate changes with that.
    file.seek(0)
    with _container(io.BytesIO(file.read()[:-8]), suffix, seekable=True) as shorter:
        return _length(shorter) if _length(shorter) == _length(container) else 0


def _check_whole(tally: _Tally, promised: float) -> None:
    if 2 * tally.failures > tally.frames and not promised:
        raise InputError(_NOT_AUDIO)
    if not tally.reaches(promised):
        raise InputError(
            f"cut short or damaged: the header promises {promised:.2f} s, {tally.seconds:.2f} s are there"
        )
