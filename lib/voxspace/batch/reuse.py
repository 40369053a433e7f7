"""Keep a preset's finished run in the cache, so that it is not executed again while nothing has changed.

A notebook can read anything, so this is only for the bundled ones under their presets. They read nothing but
their corpus and the package's own files.
"""

import hashlib
import os
from pathlib import Path

from voxspace.batch.plan import Job
from voxspace.parallel import SCHEDULER_VARIABLE
from voxspace.resources import bundled
from voxspace.storage import cache, releases
from voxspace.storage.digest import UndigestableError, digest

_PACKAGE = Path(__file__).parents[1]


def run_key(job: Job) -> str | None:
    """A digest of all that a job's results depend on, or None if that is not known."""
    if not job.preset or not job.corpus_key or SCHEDULER_VARIABLE in os.environ:
        return None
    try:
        installed = releases.all_installed()
    except UndigestableError:
        return None
    files = [_contents(_PACKAGE), _contents(bundled("data")), job.notebook.path.read_bytes()]
    return digest(job.parameters, job.corpus_key, files, installed, releases.environment())


def restore(key: str, folder: Path) -> bool:
    """Write the files of the run with this key into `folder`, and tell whether there was one."""
    try:
        files = cache.load(key)
    except KeyError:
        return False
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return True


def keep(key: str, folder: Path) -> None:
    """Store the files that a run has left in `folder`."""
    cache.store(key, {name: (folder / name).read_bytes() for name in _names(folder)})


def _contents(folder: Path) -> dict[str, bytes]:
    return {name: hashlib.sha256((folder / name).read_bytes()).digest() for name in _names(folder)}


def _names(folder: Path) -> list[str]:
    """The files under a folder, but for compiled code."""
    paths = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
    return sorted(path.as_posix() for path in paths if "__pycache__" not in path.parts)
