"""Tell which file a ``wav.scp`` entry means, without running anything.

A pipe is read only if each of its commands decodes, resamples, picks a channel or averages the channels.
"""

import re
import shlex
from pathlib import PurePosixPath
from typing import NamedTuple

from voxspace.errors import InputError

_RATE = r"[\d.]+k?"
_SOX_FLAGS = r"-[qDGR]|-V\d?|--no-dither|--ignore-length"
_SOX_INPUT = rf"{_SOX_FLAGS}|(-t|--type) \.?(wav|sph|nist|flac|mp3|ogg|vorbis|opus|aiff?|au)"
_SOX_OUTPUT = (
    rf"{_SOX_FLAGS}|(-t|--type) \.?(wav|wavpcm|sph|flac)|(-r ?|--rate[ =]){_RATE}|(-b ?|--bits[ =])(16|24|32)"
    r"|(-c ?|--channels[ =])1|(-e|--encoding) (si|un|fl|a-law|u-law|mu-law)\S*|-[s2L]"
)
_SOX_EFFECT = rf"rate( -[qlmhvsILM])*( {_RATE})?|downsample|dither( -s)?|channels 1|remix [-1-9]"
_FFMPEG_FLAGS = r"-(v|loglevel|threads) \S+|-(y|nostdin|hide_banner|nostats|vn|bitexact)"
_FFMPEG_OUTPUT = (
    rf"{_FFMPEG_FLAGS}|-f wav|-(acodec|c:a|codec:a) pcm_[sf](16|24|32)le|-(ar|ab|b:a) {_RATE}|-ac 1"
    r"|-sample_fmt s16|-map_channel 0\.0\.\d|-af pan=(mono|1c)\|c0=c\d"
)


def _grammar(before: str, after: str = "", end: str = "") -> re.Pattern[str]:
    """Arguments, each followed by a space: options, the input, more options, and what must come last."""
    return re.compile(rf"(?:(?:{before}) )*{_INPUT} (?:(?:{after or before}) )*{end}")


_INPUT = r"(?P<input>-|[^-\s]\S*)"
_FFMPEG = re.compile(
    rf"(?:(?:{_FFMPEG_FLAGS}|-f (wav|mp3|flac|ogg)) )*-i {_INPUT} (?:(?:{_FFMPEG_OUTPUT}) )*- "
    rf"(?:(?:{_FFMPEG_FLAGS}) )*"
)
_COMMANDS = {
    "cat": _grammar("-u"),
    "sph2pipe": _grammar(r"-f (wav|rif|sph)|-[pua]|-c ?[12]"),
    "flac": _grammar(r"-[cdsf]+|--(decode|stdout|silent|totally-silent)|-o -"),
    "sox": _grammar(_SOX_INPUT, _SOX_OUTPUT, rf"- (?:(?:{_SOX_EFFECT}|-t wav) )*"),
    "ffmpeg": _FFMPEG,
    "avconv": _FFMPEG,
    "mpg123": _grammar(r"-q|-m|--mono|(-w|--wav) -|(-r|--rate) \d+"),
    "lame": _grammar(r"--(decode|quiet|silent|mp3input)", end="- "),
    "oggdec": _grammar(r"-Q|--quiet|-o -"),
    "opusdec": _grammar(r"--(quiet|force-wav|no-dither)|--rate \d+", end="- "),
    "wav-copy": _grammar(r"--print-args=false", end="- "),
}
#: How each program picks a channel, and its number for the first.
_PICKS = {
    "sph2pipe": (r" -c ?(\d) ", 1),
    "sox": (r" remix (\d) ", 1),
    **dict.fromkeys(["ffmpeg", "avconv"], (r"(?: -map_channel 0\.0\.| -af pan=\w+\|c0=c)(\d) ", 0)),
}
_AVERAGES = re.compile(r" (-c ?1|--channels[ =]1|channels 1|remix -|-ac 1|-m|--mono) ")
_RESAMPLES = re.compile(r" (-r ?\d|--rate|rate |downsample |-ar )")
_STREAMS = {"pipe:", "pipe:0", "pipe:1", "/dev/stdin", "/dev/stdout"}


class Source(NamedTuple):
    """A file, its channel counted from 0 if one is picked, and what else the commands would do to it."""

    path: str
    channel: int | None = None
    mono: bool = False
    resampled: bool = False


def parse_entry(entry: str) -> Source:
    """What an entry reads.

    Examples
    --------
    >>> parse_entry("sph2pipe -f wav -p -c 2 call.sph | sox -t wav - -r 16k -t wav - |")
    Source(path='call.sph', channel=1, mono=True, resampled=True)
    """
    if not entry.endswith("|"):
        return Source(entry.strip('"'))
    source = None
    for program, *arguments in _commands(entry):
        program = PurePosixPath(program).name
        # A space within an argument is hidden as NUL, which no file name holds.
        text = "".join(("-" if word in _STREAMS else word.replace(" ", "\0")) + " " for word in arguments)
        match = _COMMANDS[program].fullmatch(text) if program in _COMMANDS else None
        if program == "sph2pipe" and source and not match:
            match = _COMMANDS[program].fullmatch(text + "- ")
        if not match or (match["input"] == "-") != (source is not None):
            raise _refusal(shlex.join([program, *arguments]))
        source = source or Source(match["input"].replace("\0", " "))
        pattern, first = _PICKS.get(program, ("", 0))
        for number in re.findall(f"(?={pattern})", f" {text}") if pattern else ():
            if source.mono and int(number) != first:
                raise InputError(f"{program} picks channel {number} of audio that has only one")
            if not source.mono:
                source = source._replace(channel=int(number) - first, mono=True)
        source = source._replace(
            mono=source.mono or bool(_AVERAGES.search(f" {text}")),
            resampled=source.resampled or bool(_RESAMPLES.search(f" {text}")),
        )
    assert source is not None
    return source


def _commands(entry: str) -> list[list[str]]:
    """The words of each command of a pipe."""
    text = re.sub(r"\s2> ?/dev/null", "", entry[:-1])
    lexer = shlex.shlex(text, posix=True, punctuation_chars="|;&<>")
    lexer.whitespace_split = True
    lexer.commenters = ""
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word == "|":
                commands.append([])
            else:
                commands[-1].append(word)
    except ValueError:
        raise _refusal(entry) from None
    if not all(commands) or re.search(r"[`$]", text):
        raise _refusal(entry)
    return commands


def _refusal(command: str) -> InputError:
    return InputError(
        f"commands are never run, and `{command}` is not known to leave the sound of one file as it is; "
        "run it yourself and list the files that it writes"
    )
