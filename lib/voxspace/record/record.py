"""The object through which a notebook shows and keeps what it finds."""

from __future__ import annotations

import base64
import csv
import math
import numbers
import os
import tempfile
import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from voxspace.record import parameters, provenance
from voxspace.record.files import file_name, write_results
from voxspace.record.pages import part
from voxspace.record.results import Cell, Run, Table, Verdict
from voxspace.resources import bundled
from voxspace.spreadsheet import write_csv

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from voxspace.corpus import Corpus
    from voxspace.metrics.intervals import Estimate

#: The environment variable in which the runner names the folder for a record's files.
FOLDER_VARIABLE = "VOXSPACE_RECORD"


class Record:
    """Show a notebook's results as they come, and write them out at the end.

    Under ``voxspace run`` the files join the report. Elsewhere each call of `finish` makes a
    new folder under ``voxspace-results/`` in the working directory.

    Parameters
    ----------
    notebook
        Its name; the paper's values are read from ``data/published/<notebook>.csv``.
    namespace
        The notebook's ``globals()``. Parameters are validated and converted in place.
    """

    def __init__(self, notebook: str, namespace: dict[str, Any]) -> None:
        from voxspace.plots.style import use_style

        self.run = Run(notebook, label=notebook, parameters=parameters.current(namespace))
        namespace.update(self.run.parameters)
        use_style()
        self._declared = parameters.declared(namespace.get("In", []))
        self._started = time.time()
        self._published = _published(notebook)
        self._images: dict[str, bytes] = {}
        self._scores: dict[str, pd.DataFrame] = {}

    def corpus(self, corpus: Corpus, subset: str = "") -> None:
        """Show the data with its credit and caveats, and keep what identifies it. `subset` joins its label."""
        fields = ("name", "origin", "digest", "credit", "notes")
        self.run.corpus = {name: getattr(corpus, name) for name in fields}
        self.run.label = f"{corpus.name}, {subset}" if subset else corpus.name
        summary = corpus.summary().to_html(border=0, float_format="{:.1f}".format, na_rep="")
        _show(part("corpus", self.run.corpus, summary), corpus.name)

    def unused(self, name: str, reason: str) -> None:
        """Say that a parameter has no effect on this corpus, and why: prominently if it is not at its default."""
        is_set = name in self._declared and not self._declared[name].is_default(self.run.parameters[name])
        self.run.unused[name] = {"reason": reason, "set": is_set}
        _show(part("unused", self.run, name), f"{name} has no effect on this corpus. {reason}")

    def table(
        self,
        name: str,
        cells: Mapping[tuple[Any, Any], Estimate | float | str],
        *,
        title: str,
        note: str = "",
        digits: int = 1,
    ) -> None:
        """Show a table beside the published one.

        `cells` maps ``(row, column)`` to an estimate or a number, in the units to be
        shown, or to the reason why it cannot be computed.
        """
        table = Table(name, title, note, digits, {})
        for (row, column), value in cells.items():
            cell = table.rows.setdefault(str(row), {})[str(column)] = _cell(value)
            cell.published = self._published.get((name, str(row), str(column)), "")
        self.run.tables[name] = table
        self._tell("table", name)
        _show(part("table", table), title)

    def figure(self, name: str, figure: Figure, caption: str) -> None:
        """Show a figure, keep it as PNG and PDF, and close it."""
        self._picture(name, figure, caption, lambda png: {})

    def explorer(self, name: str, draw: Callable[..., Figure], caption: str, **controls: Any) -> None:
        """Show ``draw(**values)`` under ipywidgets controls. Where no kernel is live, its first view stays."""
        from voxspace.record.controls import live_picture

        figure = draw(**{key: control.value for key, control in controls.items()})
        self._picture(
            name, figure, caption, lambda png: live_picture(draw, controls, png)._repr_mimebundle_()
        )

    def _picture(self, name: str, figure: Figure, caption: str, live: Callable[[bytes], dict]) -> None:
        from IPython.display import display
        from matplotlib import pyplot

        from voxspace.plots.style import render

        if self.run.corpus.get("origin") == "synthetic":  # a picture travels without its report
            figure.suptitle("From a run on synthetic data", x=0.995, ha="right", size=8, color="#8a4600")
        png = self._images[f"{file_name(name)}.png"] = render(figure, "png")
        self._images[f"{file_name(name)}.pdf"] = render(figure, "pdf")
        pyplot.close(figure)
        self.run.figures[file_name(name)] = caption
        self._tell("figure", file_name(name))
        size = {"width": round(figure.get_figwidth() * figure.dpi)}
        image = live(png) | {"image/png": base64.b64encode(png).decode(), "text/plain": caption}
        display(image, metadata={"image/png": size}, raw=True)
        _show(part("caption", caption), caption)

    def scores(self, name: str, frame: pd.DataFrame) -> None:
        """Keep per-item scores for ``scores/<name>.csv``; the frame's index is left out."""
        self._scores[file_name(name)] = frame

    def verdict(self, claim: str, difference: Estimate | str, *, detail: str = "") -> None:
        """Judge a claim by a paired difference that is positive if the claim is true.

        Text in its place says why the claim cannot be tested; `detail` names the quantity.
        """
        from voxspace.metrics.intervals import verdict

        cell = _cell(difference)
        outcome = "untested" if isinstance(difference, str) or cell.reason else verdict(difference)
        judged = self.run.verdicts[claim] = Verdict(claim, outcome, detail, cell)
        _show(part("verdicts", [judged]), f"{claim}: {outcome}")

    def say(self, text: str) -> None:
        """Show a computed sentence."""
        self._tell("sentence", text)
        _show(part("sentence", text), text)

    def finish(self) -> None:
        """Write the files, then show all verdicts and the provenance."""
        started = datetime.fromtimestamp(self._started, UTC)
        self.run.provenance = {
            "seed": self.run.parameters.get("seed"),
            "started": started.isoformat(timespec="seconds"),
            "seconds": round(time.time() - self._started, 1),
            **provenance.environment(),
        }
        folder = Path(os.environ.get(FOLDER_VARIABLE) or _new_folder(self.run.notebook))
        write_results(folder, [self.run])
        for name, content in self._images.items():
            (folder / "figures").mkdir(exist_ok=True)
            (folder / "figures" / name).write_bytes(content)
        for name, frame in self._scores.items():
            rows = frame.itertuples(index=False, name=None)
            write_csv(folder / "scores" / f"{name}.csv", frame.columns, rows)
        page = part("verdicts", list(self.run.verdicts.values())) + part("provenance", self.run)
        if FOLDER_VARIABLE not in os.environ:
            page += part("sentence", f"The files are in {os.path.relpath(folder)}.")
        _show(page, "Verdicts and provenance", closing=True)

    def _tell(self, kind: str, key: str) -> None:
        if (kind, key) not in self.run.story:  # a cell may be run twice
            self.run.story.append((kind, key))


def _show(html: str, text: str, **metadata: bool) -> None:
    from IPython.display import display

    display({"text/html": html, "text/plain": text}, metadata=metadata, raw=True)


def _new_folder(notebook: str) -> str:
    Path("voxspace-results").mkdir(exist_ok=True)
    prefix = f"{file_name(notebook)}-{time.strftime('%Y%m%d-%H%M%S')}-"
    return tempfile.mkdtemp(prefix=prefix, dir="voxspace-results")


def _published(notebook: str) -> dict[tuple[str, str, str], str]:
    path = bundled("data", "published") / f"{notebook}.csv"
    if not path.exists():
        return {}
    rows = csv.DictReader(path.read_text(encoding="utf-8").splitlines())
    return {(row["table"], row["row"], row["column"]): row["value"] for row in rows}


def _cell(value: Any) -> Cell:
    if isinstance(value, str):
        return Cell(reason=value)
    if isinstance(value, numbers.Integral):
        return Cell(int(value))
    cell = Cell(_rounded(getattr(value, "value", value)))
    if cell.value is None:
        return Cell(reason="Undefined on this data.")
    if hasattr(value, "low"):
        cell.low, cell.high = _rounded(value.low), _rounded(value.high)
        cell.reliable = bool(value.reliable)
    return cell


def _rounded(number: float) -> float | None:
    """Drop the digits that depend on the order of floating-point sums."""
    return float(f"{number:.6g}") if math.isfinite(number) else None
