"""Execute one notebook through papermill, in a kernel of this same Python."""

import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError

from voxspace.batch.plan import Job
from voxspace.errors import InputError
from voxspace.progress import TEXT_VARIABLE
from voxspace.record.record import FOLDER_VARIABLE


class NotebookError(RuntimeError):
    """A notebook failed for a cause other than the user's input."""


def execute(job: Job, folder: Path, attempts: int = 3) -> Any:
    """Run a job, leaving its files and the executed notebook in `folder`; return that notebook."""
    folder.mkdir(parents=True, exist_ok=True)
    source, started = nbformat.read(job.notebook.path, as_version=4), time.monotonic()

    kernels: list[subprocess.Popen] = []

    def announce(cell: Any, cell_index: int) -> None:
        if heading := cell.cell_type == "markdown" and re.match(r"## (.*)", cell.source):
            print(f"  {time.monotonic() - started:4.0f} s  {heading[1]}", file=sys.stderr, flush=True)

    class Kernel(AsyncKernelManager):
        async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
            self.kernel_spec_manager = KernelSpecManager(kernel_dirs=[])  # none but this Python's own
            options["env"] = {**os.environ, FOLDER_VARIABLE: str(folder), TEXT_VARIABLE: "1"}
            options["stderr"] = subprocess.DEVNULL  # its own log; what cells print arrives as messages
            await super().start_kernel(**options)
            kernels.append(self.provisioner.process)  # type: ignore[union-attr]

    options: dict[str, Any] = {
        "kernel_manager_class": Kernel,
        "on_cell_start": announce,
        "progress_bar": False,
    }
    options["stderr_file"] = sys.stderr if sys.stderr.isatty() else None
    try:
        # On the main thread nbclient would take Ctrl-C for itself, and can miss one that comes between cells.
        with ThreadPoolExecutor(1) as thread:
            running = thread.submit(
                papermill.execute_notebook, source, None, job.parameters, kernel_name="python3", **options
            )
            try:
                while not wait([running], timeout=0.2).done:
                    pass
            finally:
                while not running.done():
                    for kernel in kernels:
                        kernel.kill()
                    wait([running], timeout=0.2)
        executed = running.result()
    except papermill.PapermillExecutionError as error:
        if error.ename == "InputError":
            raise InputError(f"{job.notebook.name}: {error.evalue}") from None
        cause = " ".join(f"{error.ename}: {error.evalue}".split())[:300]
        raise NotebookError(f"{job.notebook.name} failed in cell {error.exec_count}. {cause}") from None
    except DeadKernelError:
        raise NotebookError(f"{job.notebook.name} failed: its kernel died, perhaps out of memory.") from None
    except RuntimeError as error:  # the kernel did not start: another program can take its ports meanwhile
        if attempts > 1:
            return execute(job, folder, attempts - 1)
        raise NotebookError(f"{job.notebook.name} failed: {error}") from None
    if any(cell.metadata.papermill.status != "completed" for cell in executed.cells):
        raise KeyboardInterrupt  # papermill takes one for the end of the notebook
    for cell in executed.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if "\r" not in output.get("text", "")]
    executed.metadata.papermill.pop("input_path", None)
    nbformat.write(executed, folder / job.notebook.path.name)
    return executed
