"""Carry out one job: take its run from the cache, or else execute its notebook."""

import threading
from pathlib import Path
from typing import Any

import nbformat

from voxspace.batch import reuse
from voxspace.batch.plan import Job
from voxspace.errors import InputError
from voxspace.progress import say


def execute(job: Job, folder: Path, stop: threading.Event) -> Any:
    """Run a job, leaving its files and the executed notebook in `folder`; return that notebook.

    Setting `stop` kills the kernel, and raises `KeyboardInterrupt` here.
    """
    if job.refusal:
        raise InputError(job.refusal)
    folder.mkdir(parents=True, exist_ok=True)
    key = reuse.run_key(job)
    if key and reuse.restore(key, folder):
        say(f"  {job.notebook.name}: nothing has changed, so its last run is reused")
        return nbformat.read(folder / job.notebook.path.name, as_version=4)

    from voxspace.batch.kernel import run_notebook  # slow to import

    executed = run_notebook(job, folder, stop)
    if key and not _has_warned(executed) and key == reuse.run_key(job):
        reuse.keep(key, folder)
    return executed


def _has_warned(executed: Any) -> bool:
    """A warning may be about the machine, as a missing font is, and the next run may find that mended."""
    outputs = [output for cell in executed.cells for output in cell.get("outputs", [])]
    return any(output.get("name") == "stderr" for output in outputs)
