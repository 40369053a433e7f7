"""Open an audio file as a stream of blocks, with libsndfile or FFmpeg."""

import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import soundfile

from voxspace.corpus.audio import chains, sphere
from voxspace.corpus.audio.stream import BLOCK, Samples, Stream, conformed
from voxspace.errors import InputError
from voxspace.sequences import full_scale

_UNKNOWN_LENGTH = (1 << 63) - 1
# What a program writing to a pipe puts in a WAV header, since it cannot know the length.
_PLACEHOLDER_SIZES = (range(0x7FFF0000, 0x80000001), range(0xFFFF0000, 0x100000000))
_MP3_STARTS = (b"ID3", b"\xff")
_HEADERLESS = (".raw", ".pcm", ".ul", ".ulaw", ".al", ".alaw", ".sln", ".vox")
_LARGE_BYTES = 1 << 20


@contextmanager
def open_stream(path: Path) -> Iterator[Stream]:
    """Open `path` by its content, with full scale 1. Errors give the cause without the name."""
    with _open_unscaled(path) as stream:
        scale = _survey(_measure_scale, path) if stream.floats else 1
        if scale == 1:
            yield stream
        else:
            yield replace(
                stream, blocks=lambda first: (block / np.float32(scale) for block in stream.blocks(first))
            )


def _survey[T](measure: Callable[[Path], T], path: Path) -> T:
    """Something that takes a pass over the file. For a large one it is remembered, for its other segments."""
    status = path.stat()
    if status.st_size < _LARGE_BYTES:
        return measure(path)
    return _remembered(measure, path, status.st_ino, status.st_size, status.st_ctime_ns)


@lru_cache(maxsize=1 << 14)
def _remembered(measure: Callable[[Path], Any], path: Path, *stamp: int) -> Any:
    return measure(path)


def _measure_scale(path: Path) -> int:
    with _open_unscaled(path) as stream:
        return full_scale(max((np.abs(block).max(initial=0) for block in stream.blocks(0)), default=0))


@contextmanager
def _open_unscaled(path: Path) -> Iterator[Stream]:
    try:
        with ExitStack() as stack:
            file = stack.enter_context(path.open("rb", buffering=0))
            magic = file.read(len(sphere.MAGIC))
            if not magic:
                raise InputError("the file is empty")
            if magic == sphere.MAGIC:
                yield _sphere(file, stack)
            elif magic.startswith(chains.MAGICS) and len(links := _survey(chains.links, path)) > 1:
                yield _chain(file, links)
            else:
                stream = None if magic.startswith(_MP3_STARTS) else _libsndfile(file, stack)
                yield stream or _ffmpeg(file, stack, path.suffix.lower())
    except FileNotFoundError:
        place = "" if path.is_absolute() else f" (looked for {path.absolute()})"
        raise InputError(f"no such file{place}") from None
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror})") from None
    except soundfile.LibsndfileError as error:
        raise InputError(
            f"cut short or damaged: decoding fails before the end ({error.error_string})"
        ) from None


def _sphere(file: BinaryIO, stack: ExitStack) -> Stream:
    header = sphere.read_header(file)
    stream = (_libsndfile(file, stack) if header.plain else None) or _ffmpeg(file, stack)
    return stream if header.sample_count is None else replace(stream, frames=header.sample_count, sphere=True)


def _chain(file: BinaryIO, links: list[tuple[int, int]]) -> Stream:
    """Streams that follow one another, each decoded as a file of its own."""

    def streams() -> Iterator[Stream]:
        for start, end in links:
            file.seek(start)
            link = io.BytesIO(file.read(end - start))
            with ExitStack() as stack:
                yield _libsndfile(link, stack) or _ffmpeg(link, stack)

    def blocks(first: int) -> Iterator[Samples]:
        pieces = ((link.rate, block) for link in streams() for block in link.blocks(0))
        return conformed(pieces, head.rate, head.channels)

    head = next(streams())
    return replace(head, frames=None, seekable=False, blocks=blocks)


def _libsndfile(file: BinaryIO, stack: ExitStack) -> Stream | None:
    file.seek(0)
    # It is given no name, which might be undecodable or make it take the content for raw samples.
    source = file if isinstance(file, io.BytesIO) else os.dup(file.fileno())
    try:
        sound = stack.enter_context(soundfile.SoundFile(source))
    except soundfile.LibsndfileError:
        return None
    # It shortens a cut file without an error, and says so only in its log.
    cut = re.search(
        r"^ *(?:data|SSND|Data Size) +: (\d+) \(should be (\d+)\)", sound.extra_info, re.MULTILINE
    )
    promised, present = map(int, cut.groups()) if cut else (0, 0)
    if promised > present + 1 and not any(promised in sizes for sizes in _PLACEHOLDER_SIZES):
        raise InputError(f"cut short: the header promises {promised} bytes, {present} are there")
    # It stops early on MP3 of variable bit rate, and cannot read a file whose length was never filled in.
    if sound.subtype.startswith("MPEG") or sound.frames in (0, _UNKNOWN_LENGTH):
        return None

    def blocks(first: int) -> Iterator[Samples]:
        if first:
            sound.seek(min(first, sound.frames))
        while len(block := sound.read(BLOCK, dtype="float32", always_2d=True)):
            yield block

    seekable = sound.seekable() and sound.format != "OGG"
    floats = sound.subtype in ("FLOAT", "DOUBLE")
    codec = f"{sound.format.replace('WAVEX', 'WAV')} {sound.subtype}".lower()
    return Stream(sound.samplerate, sound.channels, sound.frames, codec, seekable, floats, blocks)


def _ffmpeg(file: BinaryIO, stack: ExitStack, suffix: str = "") -> Stream:
    from voxspace.corpus.audio.ffmpeg import open_ffmpeg

    try:
        return stack.enter_context(open_ffmpeg(file, suffix))
    except InputError:
        if suffix in _HEADERLESS:
            raise InputError("it has no header to give its rate and encoding; convert it to WAV") from None
        raise
