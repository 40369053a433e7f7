"""A report that is written by code, with no notebook."""

import base64
import tempfile
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from voxspace.batch.output import Output
from voxspace.record import Record
from voxspace.record.pages import part, render


class Page(Record):
    """A `Record` that gathers what it would show into one self-contained page."""

    def __init__(self, name: str, title: str, parameters: dict[str, Any]) -> None:
        super().__init__(name, {})
        self._heading.title = title
        self._heading.parameters = parameters
        self._parts: list[str] = []

    def heading(self, text: str) -> None:
        """Begin a section."""
        self._parts.append(part("heading", text))

    def table(self, name: str, *arguments: Any, **options: Any) -> None:
        """Add a table, with links to its CSV and LaTeX."""
        super().table(name, *arguments, **options)
        self._parts.append(part("table_files", ".", name))

    def figure(self, name: str, figure: Figure, caption: str, *, synthetic: bool | None = None) -> None:
        """Add a figure, and keep it as PNG and PDF."""
        picture = self._keep_figure(name, figure, caption, synthetic)
        self._parts += [
            part("picture", base64.b64encode(picture.png).decode(), picture.width, picture.caption),
            part("figure_files", ".", name),
        ]

    def publish(self, output: Output) -> None:
        """Write ``report.html`` and the record's files, in place of those of an earlier page of this name."""
        with tempfile.TemporaryDirectory(prefix="voxspace-") as temporary:
            folder = Path(temporary)
            run = self._save(folder)
            files = {
                path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()
            }
            page = render("single.html", run=run, body=self._parts)
            with output.locked():
                output.publish(run.notebook, {**files, "report.html": page})

    def _show(self, html: str, text: str, **metadata: bool) -> None:
        self._parts.append(html)
