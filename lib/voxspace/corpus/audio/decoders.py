"""Open an audio file as a stream of blocks, with libsndfile or FFmpeg."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soundfile
from numpy.typing import NDArray

from voxspace.corpus.audio import sphere
from voxspace.errors import InputError

Samples = NDArray[np.float32]

_BLOCK = 1 << 17
_UNKNOWN_LENGTH = (1 << 63) - 1
# What a program writing to a pipe puts in a WAV header, since it cannot know the length.
_PLACEHOLDER_SIZES = (range(0x7FFF0000, 0x80000001), range(0xFFFF0000, 0x100000000))
# No playlists: FFmpeg would open the files and addresses that they name.
_CONTAINERS = "nistsphere,mp3,mov,aac,matroska,ogg,flac,wav,asf,amr"


@dataclass(frozen=True)
class Stream:
    """An open audio file.

    `frames` is the length that its header promises, if that can be relied on. `blocks(first)`
    yields (n, channels) arrays from frame `first`, which must be 0 unless it is `seekable`.
    """

    rate: int
    channels: int
    frames: int | None
    codec: str
    seekable: bool
    blocks: Callable[[int], Iterator[Samples]]


@contextmanager
def open_stream(path: Path) -> Iterator[Stream]:
    """Open `path` by its content, whatever its suffix. Errors give the cause without the name."""
    try:
        with ExitStack() as stack:
            file = stack.enter_context(path.open("rb", buffering=0))
            magic = file.read(len(sphere.MAGIC))
            if not magic:
                raise InputError("the file is empty")
            file.seek(0)
            header = sphere.read_header(file) if magic == sphere.MAGIC else None
            stream = None if header and header.shorten else _libsndfile(file, stack)
            stream = stream or stack.enter_context(_ffmpeg(file))
            if header and header.sample_count is not None:
                stream = replace(stream, frames=header.sample_count)
            yield stream
    except FileNotFoundError:
        place = "" if path.is_absolute() else f" (looked for {path.absolute()})"
        raise InputError(f"no such file{place}") from None
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror})") from None
    except soundfile.LibsndfileError as error:
        raise InputError(f"the audio is damaged ({error.error_string})") from None


def _libsndfile(file: BinaryIO, stack: ExitStack) -> Stream | None:
    try:
        sound = stack.enter_context(soundfile.SoundFile(file.name))
    except soundfile.LibsndfileError:
        return None
    # libsndfile stops early on MP3 of variable bit rate, and cannot read FLAC of unknown length.
    if sound.format == "MP3" or sound.frames == _UNKNOWN_LENGTH:
        return None
    # It shortens a cut file without an error, and says so only in its log.
    cut = re.search(r"^ *(?:data|SSND) : (\d+) \(should be (\d+)\)", sound.extra_info, re.MULTILINE)
    promised, present = map(int, cut.groups()) if cut else (0, 0)
    if promised > present + 1 and not any(promised in sizes for sizes in _PLACEHOLDER_SIZES):
        raise InputError(f"cut short: the header promises {promised} bytes, {present} are there")

    def blocks(first: int) -> Iterator[Samples]:
        if first:
            sound.seek(min(first, sound.frames))
        while len(block := sound.read(_BLOCK, dtype="float32", always_2d=True)):
            yield block

    seekable = sound.seekable() and sound.format != "OGG"
    codec = f"{sound.format.replace('WAVEX', 'WAV')} {sound.subtype}".lower()
    return Stream(sound.samplerate, sound.channels, sound.frames, codec, seekable, blocks)


@contextmanager
def _ffmpeg(file: BinaryIO) -> Iterator[Stream]:
    import av

    file.seek(0)
    options = {"format_whitelist": _CONTAINERS}
    try:
        with av.open(file, "r", container_options=options) as container:
            if not container.streams.audio or not container.streams.audio[0].codec_context:
                raise InputError("not an audio file, or a damaged one")
            track = container.streams.audio[0]
            rate, channels = track.codec_context.sample_rate, track.codec_context.channels

            def blocks(first: int) -> Iterator[Samples]:
                converter = av.AudioResampler("flt", rate=rate, frame_size=_BLOCK)
                for frame in container.decode(track):
                    for block in converter.resample(frame):
                        yield np.asarray(block.to_ndarray(), np.float32).reshape(-1, channels)
                for block in converter.resample(None):
                    yield np.asarray(block.to_ndarray(), np.float32).reshape(-1, channels)

            codec = track.codec_context.codec.canonical_name
            yield Stream(rate, channels, None, codec, False, blocks)
    except InputError:
        raise
    except (av.FFmpegError, ValueError):
        raise InputError("not an audio file, or a damaged one") from None
