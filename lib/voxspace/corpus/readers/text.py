"""Text files as people save them."""

from collections.abc import Iterator
from pathlib import Path

from voxspace.errors import InputError

_RESAVE = 'save it as UTF-8 (in Excel, "CSV UTF-8")'


def read_text(path: Path, notes: list[str] | None = None) -> str:
    """Return the text of a file, with Unix line ends. If it was not Unicode, say so in `notes`."""
    from bs4 import UnicodeDammit  # slow to import, and most corpora hold no text

    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path.absolute()}: cannot be read ({error.strerror})") from None
    if not data:
        return ""
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup
    encoding = decoded.original_encoding or ""
    is_exact = encoding.startswith(("utf", "windows-1252")) and not decoded.contains_replacement_characters
    if text is None or "\0" in text or not is_exact:
        raise InputError(f"{path}: not text in Unicode or Windows-1252; if it is text, {_RESAVE}")
    if notes is not None and not encoding.startswith("utf"):
        notes.append(
            f"{path.name} is not Unicode, and was read as Western European text (Windows-1252). "
            f"If its labels look wrong, {_RESAVE}."
        )
    text = text.replace("\ufeff", "")  # joined files repeat their byte-order mark
    return text.replace("\r\n", "\n").replace("\r", "\n")


def numbered_lines(path: Path, notes: list[str] | None = None) -> Iterator[tuple[str, str]]:
    """Yield "file:line" and the stripped text of each line that is not blank."""
    for number, line in enumerate(read_text(path, notes).split("\n"), 1):
        if line.strip():
            yield f"{path}:{number}", line.strip()
