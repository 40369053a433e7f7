"""The errors of a user's mistake and of a failed notebook, and the wording that messages share."""

import os
import shlex
import sys

COMMAND_VARIABLE = "VOXSPACE_COMMAND"  # the running subcommand; the kernels of `run` inherit it


class InputError(ValueError):
    """Input that cannot be used. The message says why and what to do; commands exit with 2."""

    def __str__(self) -> str:
        return printable(super().__str__())

    def _render_traceback_(self) -> list[str]:
        """What Jupyter shows in place of a traceback."""
        return [f"InputError: {self}"]


class NotebookError(RuntimeError):
    """A notebook failed for a cause other than the user's input."""


def printable(text: str) -> str:
    """Text that can be written as UTF-8, with escapes for the bytes of a file name that are not."""
    return text.encode(errors="backslashreplace").decode()


def or_skip() -> str:
    """The end of a sentence that offers to leave bad items out, as that is asked for where the user is."""
    if os.environ.get(COMMAND_VARIABLE) in ("train", "evaluate", "embed"):
        return ", or leave them out with --skip-bad"
    return or_set("leave them out", "skip_bad", True) or ", or leave them out with skip_bad=True"


def or_set(action: str, name: str, value: bool | list[str]) -> str:
    """The end of a sentence that offers a notebook's parameter. It is empty where no notebook is running."""
    if os.environ.get(COMMAND_VARIABLE) == "run":
        typed = ",".join(value) if isinstance(value, list) else str(value).lower()
        return f", or {action} with -p {shlex.quote(f'{name}={typed}')}"
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        return f", or {action} with {name}={value!r} (in the parameters cell, if the notebook has one)"
    return ""
