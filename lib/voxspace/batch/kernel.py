"""Execute one notebook through papermill, in a kernel of this same Python."""

import logging
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, ClassVar, Self

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError

from voxspace.batch.plan import Job
from voxspace.errors import InputError, NotebookError
from voxspace.progress import TEXT_VARIABLE, say
from voxspace.record.own import FOLDERS_VARIABLE
from voxspace.record.record import FOLDER_VARIABLE
from voxspace.spreadsheet import legible

_LONGEST_SOCKET_FOLDER = 96  # in bytes; macOS allows 103 for the whole path
_PACKAGES = re.compile(r"[^\s'\"(]*[/\\](?:site|dist)-packages[/\\]")
_WARNING = re.compile(r"^.*?:\d+: (\w*Warning: .*\n)(?:  .*\n)?", re.MULTILINE)

# The plan has checked the parameters. Papermill's own check cannot read types such as Literal["a"].
logging.getLogger("papermill").addFilter(
    lambda entry: not entry.getMessage().startswith(("Passed unknown parameter", "Unable to parse line"))
)
# Nor need nbclient say that a kernel died: we say why, unless it was the user's own interrupt.
logging.getLogger("papermill").addFilter(lambda entry: not entry.getMessage().startswith("Kernel died"))


class _Terminal:
    """Passes on what a kernel writes to the terminal. Of kernels that run at once, the first draws its bars."""

    running: ClassVar[list[_Terminal]] = []

    def __enter__(self) -> Self:
        self.running.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        self.running.remove(self)

    def write(self, text: str) -> None:
        if sys.stderr.isatty() and ("\r" not in text or self is self.running[0]):
            sys.stderr.write(text)

    def flush(self) -> None:
        sys.stderr.flush()


def run_notebook(job: Job, folder: Path, stop: threading.Event) -> Any:
    """Execute a job's notebook, which leaves its files in `folder`. Save it there too, and return it."""
    name = job.notebook.name
    try:
        with tempfile.TemporaryDirectory() as sockets:
            executed = _run_cells(job, _environment(job, folder), Path(sockets), stop)
    except papermill.PapermillExecutionError as error:
        if error.ename == "InputError":
            raise InputError(f"{name}: {error.evalue}") from None
        cause = " ".join(_without_paths(f"{error.ename}: {error.evalue}").split())[:300]
        raise NotebookError(f"{name} failed in cell {error.exec_count}. {cause}") from None
    except DeadKernelError:
        raise NotebookError(f"{name} failed: its kernel died, perhaps out of memory.") from None
    except RuntimeError as error:  # the kernel did not start
        raise NotebookError(f"{name} failed: {error}") from None
    if any(cell.metadata.papermill.status != "completed" for cell in executed.cells):
        raise KeyboardInterrupt  # papermill takes one for the end of the notebook
    for cell in executed.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if "\r" not in output.get("text", "")]
            for output in cell.outputs:
                if output.get("name") == "stderr":
                    output.text = _without_paths(_WARNING.sub(r"\1", output.text))
                    if not sys.stderr.isatty():  # a terminal has shown it already
                        print(output.text, end="", file=sys.stderr)
    executed.metadata.papermill.pop("input_path", None)
    text = legible(nbformat.writes(executed))
    (folder / job.notebook.path.name).write_text(text + "\n", encoding="utf-8")
    return executed


def _without_paths(text: str) -> str:
    """Name modules without the folders that they are installed in."""
    text = _PACKAGES.sub("", text)
    for folder in (Path(__file__).parents[2], Path(os.__file__).parent):
        text = text.replace(f"{folder}{os.sep}", "")
    return text


def _environment(job: Job, folder: Path) -> dict[str, str]:
    own_folders = [os.environ.get(FOLDERS_VARIABLE, ""), str(job.notebook.path.parent)]
    return {
        "OPENBLAS_THREAD_TIMEOUT": "16",  # its idle threads would spin for 2**28 cycles, at other kernels' cost
        **os.environ,
        FOLDER_VARIABLE: str(folder),
        FOLDERS_VARIABLE: os.pathsep.join(own_folders),
        TEXT_VARIABLE: "1",
    }


def _run_cells(job: Job, environment: dict[str, str], sockets: Path, stop: threading.Event) -> Any:
    """Call papermill, naming each section as it starts. Setting `stop` kills the kernel."""
    started = time.monotonic()
    kernels: list[subprocess.Popen] = []

    def announce(cell: Any, cell_index: int) -> None:
        if heading := cell.cell_type == "markdown" and re.match(r"## (.*)", cell.source):
            say(f"  {time.monotonic() - started:4.0f} s  {job.notebook.name}: {heading[1]}")

    class Kernel(AsyncKernelManager):
        async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
            self.kernel_spec_manager = KernelSpecManager(kernel_dirs=[])  # none but this Python's own
            # Another program can take a TCP port between its choice and its use, but not a private file.
            if os.name == "posix" and len(os.fsencode(sockets)) < _LONGEST_SOCKET_FOLDER:
                self.transport = "ipc"
                self.ip = str(sockets / "k")
            options["env"] = environment
            options["stderr"] = subprocess.DEVNULL  # its own log; what cells print arrives as messages
            await super().start_kernel(**options)
            kernels.append(self.provisioner.process)  # type: ignore[union-attr]

    with _Terminal() as terminal, ThreadPoolExecutor(1) as thread:
        running = thread.submit(
            papermill.execute_notebook,
            nbformat.read(job.notebook.path, as_version=4),
            None,
            job.parameters,
            kernel_name="python3",
            kernel_manager_class=Kernel,
            on_cell_start=announce,
            progress_bar=False,
            stderr_file=terminal,
        )
        is_killed = False
        while not wait([running], timeout=0.2).done:
            if is_killed := stop.is_set():
                for kernel in kernels:
                    kernel.kill()
    if is_killed:
        raise KeyboardInterrupt
    return running.result()
