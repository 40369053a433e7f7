"""Tell which file a ``wav.scp`` entry means, without running anything."""

import re
import shlex
from pathlib import PurePosixPath

from voxspace.errors import InputError

#: For each converter, the options that change only the encoding, and whether each takes a value.
_HARMLESS = {
    "sph2pipe": {"-f": True, "-p": False, "-u": False, "-a": False},
    "sox": {"-t": True, "-r": True, "-b": True, "-e": True, "-q": False, "-D": False, "-G": False},
    "flac": dict.fromkeys(
        ["-c", "-d", "-s", "-cd", "-dc", "-cds", "-dcs", "--decode", "--stdout", "--silent"], False
    ),
    "cat": {},
}


def parse_entry(entry: str) -> tuple[str, int | None]:
    """The file, and its channel counted from 0 if one is chosen.

    Examples
    --------
    >>> parse_entry("sph2pipe -f wav -p -c 2 call.sph |")
    ('call.sph', 1)
    """
    if not entry.endswith("|"):
        return entry.strip('"'), None
    refusal = InputError(
        "commands are never run, and this is not a plain sph2pipe, sox or flac conversion of one file; "
        "convert the audio first"
    )
    try:
        program, *words = shlex.split(entry[:-1])
    except ValueError:
        raise refusal from None
    program = PurePosixPath(program).name
    if program not in _HARMLESS or re.search(r"[|;&`$<>]", entry[:-1]):
        raise refusal
    files, channel, rest = [], None, iter(words)
    for word in rest:
        if (program, word) in (("sph2pipe", "-c"), ("sox", "remix")):
            if not re.fullmatch("[1-9]", number := next(rest, "")):
                raise refusal
            channel = int(number) - 1
        elif (program, word) == ("sox", "-c"):
            if next(rest, "") != "1":
                raise refusal
        elif word in _HARMLESS[program]:
            if _HARMLESS[program][word] and next(rest, "") == "raw":
                raise refusal
        elif word != "-":
            files.append(word)
    if len(files) != 1 or files[0].startswith("-"):
        raise refusal
    return files[0], channel
