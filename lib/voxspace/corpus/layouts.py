"""Tell which kind of corpus a path holds, and hand it to that kind's reader."""

from pathlib import Path

from voxspace.corpus.folders import find_audio, read_folders
from voxspace.corpus.listing import Listing, Task


def read_path(path: Path, task: Task | None) -> Listing:
    """List the corpus at `path`."""
    return read_folders(find_audio(path), path, task)
