"""Run a plan: execute the notebooks aside, several at once, and publish each as it ends."""

import signal
import tempfile
import threading
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, contextmanager
from itertools import groupby
from pathlib import Path

from voxspace.batch import publishing, stored
from voxspace.batch.output import Output
from voxspace.batch.plan import Job
from voxspace.batch.series import Series, execute_all
from voxspace.errors import InputError
from voxspace.progress import say


def run_jobs(
    jobs: list[Job], out: Path, *, compare: bool = False, markdown: Path | None = None, at_once: int = 1
) -> list[Exception]:
    """Run everything, print and return the failures.

    The runs that finish are published, even after an interrupt. A notebook with none keeps its earlier
    files in place, and one with only some keeps them in a subfolder of `out`.
    """
    publishing.check_folders((job.notebook for job in jobs), out, markdown, compare=compare)
    if markdown and stored.is_folder(markdown) and not all(job.preset == "open" for job in jobs):
        raise InputError(
            f"{markdown} holds the project's stored results, which only its own notebooks replace, under "
            "--preset open with nothing changed. Choose another folder for --markdown."
        )
    if not all(job.notebook.is_bundled for job in jobs):
        at_once = 1  # one of the user's own may read what an earlier one has written
    output = Output(out)
    pages = Output(markdown) if markdown else None
    groups = {name: list(group) for name, group in groupby(jobs, lambda job: job.notebook.name)}
    failures: list[Exception] = []
    ended: dict[str, Series] = {}
    published: set[str] = set()

    with _interrupts_noted() as stop, closing(_as_they_end(groups, at_once, stop)) as results:
        for name, series, folder in results:
            ended[name] = series
            failures += series.errors
            if not series.runs:
                continue
            files = publishing.write_files(series, folder, compare)
            if pages:  # first, since the index shows the stored results that this may replace
                with _noting_failure(failures):
                    publishing.export(series, files, pages)
            with _noting_failure(failures):
                publishing.publish(series, files, output)
                published.add(name)
        done = [ended[name] for name in groups if name in published]
        failed = [line for name in groups for line in ended[name].failed]
        if compare and done:
            with _noting_failure(failures):
                publishing.publish_comparison(done, failed, output)
    if failed and done:
        n_done = sum(len(series.runs) for series in done)
        say(f"{n_done} of {len(jobs)} runs finished, and are in {out / 'index.html'}.")
    if stop.is_set():
        raise KeyboardInterrupt
    return failures


def _as_they_end(
    groups: dict[str, list[Job]], at_once: int, stop: threading.Event
) -> Generator[tuple[str, Series, Path]]:
    """Each notebook's name, runs and folder.

    While one kernel imports, compiles or draws on a single core, another can use the rest. One notebook's
    jobs stay in turn, since each can take much from the cache that the last has filled.
    """
    with tempfile.TemporaryDirectory(prefix="voxspace-") as temporary, ThreadPoolExecutor(at_once) as threads:
        running = {}
        for number, (name, jobs) in enumerate(groups.items()):
            folder = Path(temporary, str(number), name)
            running[threads.submit(execute_all, jobs, folder, stop)] = name, folder
        try:
            for future in as_completed(running):
                name, folder = running[future]
                yield name, future.result(), folder
        except BaseException:
            stop.set()
            raise


@contextmanager
def _interrupts_noted() -> Iterator[threading.Event]:
    """Only set an event on Ctrl-C or at a time limit's signal, so that neither costs the finished runs."""
    stop = threading.Event()
    heeded = [
        number for number in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(number) != signal.SIG_IGN
    ]
    handlers = {number: signal.signal(number, lambda *_: stop.set()) for number in heeded}
    try:
        yield stop
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


@contextmanager
def _noting_failure(failures: list[Exception]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        failures.append(error)
        say(f"Error: {error}")
