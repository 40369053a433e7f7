"""The object through which a notebook shows and keeps what it finds."""

from __future__ import annotations

import copy
import csv
import os
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from voxspace.progress import time_cells
from voxspace.record import parameters, provenance
from voxspace.record.claims import Stated, judge_together
from voxspace.record.files import file_name, write_results
from voxspace.record.journal import Journal
from voxspace.record.lineage import lineage_of
from voxspace.record.pages import part
from voxspace.record.results import Cell, Run, Table, unsigned_zeros
from voxspace.resources import bundled
from voxspace.spreadsheet import write_csv

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from voxspace.corpus import Corpus
    from voxspace.metrics.intervals import Estimate
    from voxspace.record.pictures import Picture

#: The environment variable in which the runner names the folder for a record's files.
FOLDER_VARIABLE = "VOXSPACE_RECORD"


class Record:
    """Show a notebook's results as they come, and write them out at the end.

    Under ``voxspace run`` the files join the report. Elsewhere each call of `finish` makes a
    new folder under ``voxspace-results/`` in the working directory.

    A result is shown and saved only under the parameters and data that produced it. Where cells have
    been run out of order or have failed, each method raises an `InputError` that names the cell to rerun from.

    Parameters
    ----------
    notebook
        Its name; the paper's values are read from ``data/published/<notebook>.csv``.
    namespace
        The notebook's ``globals()``. Parameters are validated and converted in place.
    """

    def __init__(self, notebook: str, namespace: dict[str, Any]) -> None:
        from voxspace.plots.style import use_style

        time_cells()
        values = parameters.current(namespace)
        namespace.update(copy.deepcopy(values))
        use_style()
        self._history = namespace.get("In", [])
        self._lineage = lineage_of(namespace)
        self._lineage.declared = parameters.declared(self._history)
        self._journal = Journal(self._lineage, values)
        self._heading = Run(notebook, label=notebook, parameters=values)
        self._started = time.time()
        self._published = _published(notebook)

    @property
    def run(self) -> Run:
        """What has been recorded, less what came from cells that have since been run again or deleted."""
        entries = self._journal.entries()
        return replace(
            self._heading,
            tables=self._kept("table"),
            verdicts=judge_together(self._kept("verdict"), self._heading.corpus.get("unit", "speaker")),
            figures={name: picture.caption for name, picture in self._kept("figure").items()},
            unused=self._kept("unused"),
            story=[(e.kind, e.key) for e in entries if e.kind in ("table", "figure", "sentence")],
        )

    def corpus(self, corpus: Corpus, subset: str = "") -> None:
        """Show the data with its credit and caveats, and keep what identifies it. `subset` joins its label."""
        self._journal.check()
        self._journal.corpus_digest = corpus.digest
        self._journal.add("corpus", "", None)
        self._lineage.note("the corpus", corpus.digest, corpus)
        fields = ("name", "origin", "digest", "credit", "notes", "unit")
        self._heading.corpus = {name: getattr(corpus, name) for name in fields}
        self._heading.label = f"{corpus.name}, {subset}" if subset else corpus.name
        summary = corpus.summary().to_html(border=0, float_format="{:.1f}".format, na_rep="")
        self._show(part("corpus", self._heading.corpus, summary), corpus.name)

    def unused(self, name: str, reason: str) -> None:
        """Say that a parameter has no effect on this corpus, and why: prominently if it is not at its default."""
        values = self._heading.parameters
        original = parameters.original(self._heading.notebook, self._history)
        is_set = name in values and name in original and not original[name].is_default(values[name])
        self._journal.add("unused", name, {"reason": reason, "set": is_set})
        self._show(part("unused", self.run, name), f"{name} has no effect on this corpus. {reason}")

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
        table = Table(name, title, unsigned_zeros(note), digits, {})
        for (row, column), value in cells.items():
            cell = Cell.of(value)
            cell.published = self._published.get((name, str(row), str(column)), "")
            table.rows.setdefault(str(row), {})[str(column)] = cell
        self._journal.add("table", name, table)
        self._show(part("table", table), title)

    def figure(self, name: str, figure: Figure, caption: str, *, synthetic: bool | None = None) -> None:
        """Show a figure, keep it as PNG and PDF, and close it.

        It is stamped as `synthetic` if the corpus is. Say otherwise for a picture of other data.
        """
        self._keep_figure(name, figure, caption, synthetic).show()

    def explorer(self, name: str, draw: Callable[..., Figure], caption: str, **controls: Any) -> None:
        """Show ``draw(**values)`` under ipywidgets controls. Where no kernel is live, its first view stays."""
        from voxspace.record.controls import live_picture

        figure = draw(**{key: control.value for key, control in controls.items()})
        picture = self._keep_figure(name, figure, caption)
        if FOLDER_VARIABLE in os.environ:
            picture.show()
        else:
            picture.show(live_picture(draw, controls, picture.png))

    def scores(self, name: str, frame: pd.DataFrame) -> None:
        """Keep per-item scores for ``scores/<name>.csv``; the frame's index is left out."""
        self._journal.add("scores", file_name(name), frame.copy())

    def published(self, table: str, row: object, column: object) -> float:
        """The paper's value for a cell of one of its tables."""
        return float(self._published[table, str(row), str(column)])

    def verdict(
        self,
        claim: str,
        difference: Estimate | str,
        *,
        detail: str = "",
        baseline: Estimate | float | str | None = None,
        paper: tuple[float, float] | None = None,
        headline: bool = False,
        again: Estimate | str | None = None,
    ) -> None:
        """State a claim, and show its difference. `show_verdicts` and `finish` judge all claims together.

        Parameters
        ----------
        difference
            Paired, and positive if the claim is true. Text in its place says why it cannot be tested.
        detail
            Names the quantity.
        baseline, paper
            The rival's error here; and in the paper, the rival's error and the method's.
        headline
            Whether it is one of the paper's main claims.
        again
            The same difference from a second run with other seeds.
        """
        stated = Stated(claim, difference, detail, baseline, paper, headline, again)
        self._journal.add("verdict", claim, stated)
        shown = stated.unjudged()
        self._show(part("difference", shown), f"{claim}: {shown.evidence}")

    def show_verdicts(self) -> None:
        """Show the verdicts on the claims stated so far."""
        self._journal.check()
        for entry in self._journal.entries():
            if entry.kind == "verdict":
                self._lineage.require(entry.facts, entry.cell)
        verdicts = list(self.run.verdicts.values())
        text = "\n".join(f"{verdict.claim}: {verdict.outcome}" for verdict in verdicts)
        self._show(part("verdicts", verdicts, self._synthetic), text)

    def say(self, text: str) -> None:
        """Show a computed sentence."""
        text = unsigned_zeros(text)
        self._journal.add("sentence", text, None)
        self._show(part("sentence", text), text)

    def finish(self) -> None:
        """Write the files, then show all verdicts and the provenance."""
        self._journal.check_all()
        self._lineage.finished = True
        folder = Path(os.environ.get(FOLDER_VARIABLE) or _new_folder(self._heading.notebook))
        run = self._save(folder)
        page = part("verdicts", list(run.verdicts.values()), self._synthetic) + part("provenance", run)
        if FOLDER_VARIABLE not in os.environ:
            page += part("sentence", f"The files are in {os.path.relpath(folder)}.")
        self._show(page, "Verdicts and provenance", closing=True)

    @property
    def _synthetic(self) -> bool:
        return self._heading.corpus.get("origin") == "synthetic"

    def _save(self, folder: Path) -> Run:
        self._heading.provenance = provenance.of_run(self._heading.parameters, self._started)
        run = self.run
        write_results(folder, [run])
        for name, picture in self._kept("figure").items():
            picture.save(folder / "figures", name)
        for name, frame in self._kept("scores").items():
            rows = frame.itertuples(index=False, name=None)
            write_csv(folder / "scores" / f"{name}.csv", frame.columns, rows)
        return run

    def _show(self, html: str, text: str, **metadata: bool) -> None:
        from IPython.display import display

        display({"text/html": html, "text/plain": text}, metadata=metadata, raw=True)

    def _kept(self, kind: str) -> dict[str, Any]:
        return {entry.key: entry.value for entry in self._journal.entries() if entry.kind == kind}

    def _keep_figure(self, name: str, figure: Figure, caption: str, synthetic: bool | None = None) -> Picture:
        from voxspace.record.pictures import Picture

        if synthetic is None:
            synthetic = self._synthetic
        picture = Picture.of(figure, unsigned_zeros(caption), synthetic=synthetic)
        self._journal.add("figure", file_name(name), picture)
        return picture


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
