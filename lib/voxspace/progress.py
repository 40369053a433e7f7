"""Signs of life during a wait: a clock, and a bar for each loop. They leave nothing behind.

A thread draws them, so they move while a single long step runs. In Jupyter they are plain output,
since a widget shows an error once its kernel is gone.
"""

import contextvars
import html
import os
import sys
import threading
import time
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from tqdm import tqdm

#: Set by the runner in its kernels, whose bars are plain text that it passes on and keeps out of reports.
TEXT_VARIABLE = "VOXSPACE_TEXT_PROGRESS"

_SILENT_SECONDS = 1.5
_COLUMNS = 78
_MOST_BARS = 3


@dataclass(eq=False)
class _Bar:
    label: str
    total: int
    done: int = 0
    started: float = field(default_factory=time.monotonic)

    def text(self) -> str:
        seconds = time.monotonic() - self.started
        return tqdm.format_meter(self.done, self.total, seconds, ncols=_COLUMNS, prefix=f"    {self.label}")

    def html(self) -> str:
        value = f' value="{self.done}"' if self.done else ""  # without one, the bar swings to and fro
        bar = f'<progress max="{self.total}"{value}></progress>'
        return f"{bar} {html.escape(self.label)}: {self.done} of {self.total}"


class _Clock(threading.Thread):
    """Draws the time since it started, and `bars`, until it is stopped."""

    def __init__(self) -> None:
        super().__init__(daemon=True, context=contextvars.copy_context())  # ties output to the running cell
        self.bars: list[_Bar] = []
        self._began = time.monotonic()
        self._over = threading.Event()
        self._shell = None if TEXT_VARIABLE in os.environ else _kernel_shell()
        self._display_id = uuid.uuid4().hex
        self._drawn = False
        self.start()

    def run(self) -> None:
        self._over.wait(_SILENT_SECONDS)
        while not self._over.is_set():
            self._draw()
            self._over.wait(0.5)
        if self._drawn:
            self._show("", "")

    def stop(self) -> None:
        self._over.set()
        if self is not threading.current_thread():  # the garbage collector can end a loop on any thread
            self.join()

    def _draw(self) -> None:
        now = time.monotonic()
        clock = f"Working, {tqdm.format_interval(now - self._began)}"
        bars = [bar for bar in list(self.bars) if now - bar.started > 0.5][:_MOST_BARS]
        text = bars[0].text() if bars else f"    {clock}"
        self._show(text, "<br>".join([clock, *(bar.html() for bar in bars)]))

    def _show(self, text: str, page: str) -> None:
        if self._shell:
            data = {"text/plain": text, "text/html": f"<small>{page}</small>"} if text else {}
            self._shell.display_pub.publish(
                data, transient={"display_id": self._display_id}, update=self._drawn
            )
        else:
            sys.stderr.write(f"\r{text:{_COLUMNS}}\r")
            sys.stderr.flush()
        self._drawn = True


_clock: _Clock | None = None


def track[T](iterable: Iterable[T], label: str, total: int) -> Iterator[T]:
    """Pass `iterable` through, showing a bar in a notebook or a terminal if it takes a while."""
    is_outermost = _clock is None
    clock = _start_clock()
    if clock is None:
        yield from iterable
        return
    bar = _Bar(label, total)
    clock.bars.append(bar)
    try:
        for item in iterable:
            yield item
            bar.done += 1
    finally:
        clock.bars.remove(bar)
        if is_outermost and clock is _clock:
            _stop_clock()


def say(line: str) -> None:
    """Write a line of progress in one piece, so that those of several threads do not mingle."""
    over_bar = f"\r{'':{_COLUMNS}}\r" if sys.stderr.isatty() else ""
    sys.stderr.write(f"{over_bar}{line}\n")
    sys.stderr.flush()


def time_cells() -> None:
    """In Jupyter, show a clock under this cell and every later one that takes long."""
    if shell := _kernel_shell():
        _start_with_cells(shell)


def running_shell() -> Any:
    """The IPython shell that runs this code, if any."""
    ipython = sys.modules.get("IPython")
    return ipython.get_ipython() if ipython else None


def _kernel_shell() -> Any:
    shell = running_shell()
    return shell if hasattr(shell, "kernel") else None


def _start_clock(*_: object) -> _Clock | None:
    global _clock
    shell = _kernel_shell()
    if shell:
        _stop_with_cells(shell)
    if _clock is None and (shell or (sys.stderr and sys.stderr.isatty())):
        _clock = _Clock()
    return _clock


def _stop_clock() -> None:
    global _clock
    clock = _clock
    _clock = None
    if clock:
        clock.stop()


@cache
def _start_with_cells(shell: Any) -> None:
    shell.events.register("pre_run_cell", _start_clock)
    _start_clock()


@cache
def _stop_with_cells(shell: Any) -> None:
    shell.events.register("post_execute", _stop_clock)


# A notebook's first cell imports for seconds before it reaches voxspace.record.
if _kernel_shell() and "voxspace.record" in _kernel_shell().user_ns.get("In", [""])[-1]:
    time_cells()
