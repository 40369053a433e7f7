"""Text files as people save them."""

from collections.abc import Iterator
from pathlib import Path

import charset_normalizer

from voxspace.errors import InputError


def read_text(path: Path) -> str:
    """Return the text of a file in any encoding, with Unix line ends."""
    try:
        match = charset_normalizer.from_path(path).best()
    except OSError as error:
        raise InputError(f"{path.absolute()}: cannot be read ({error.strerror})") from None
    if match is None:
        raise InputError(f"{path}: not a text file")
    return str(match).replace("\r\n", "\n").replace("\r", "\n")


def numbered_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Yield "file:line" and the stripped text of each line that is not blank."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            yield f"{path}:{number}", line.strip()
