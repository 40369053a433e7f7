"""A finished figure, as it is shown and saved."""

import base64
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from IPython.display import display
from matplotlib import pyplot
from matplotlib.figure import Figure

from voxspace.plots.fonts import fit_fonts
from voxspace.plots.style import render_each
from voxspace.record.pages import part


@dataclass(frozen=True)
class Picture:
    """A figure's two files, its caption, and its width on a screen in pixels."""

    png: bytes
    pdf: bytes
    caption: str
    width: int

    @classmethod
    def of(cls, figure: Figure, caption: str, *, synthetic: bool) -> Picture:
        """Draw a figure, and close it."""
        pyplot.close(figure)
        if synthetic:  # a picture travels without its report
            figure.suptitle("From synthetic data", x=0.995, ha="right", size=8, color="#8a4600")
        if fit_fonts(figure):
            caption += (
                " Some labels show as boxes, as no installed font has their script; Noto fonts have most."
            )
        width = round(figure.get_figwidth() * figure.dpi)
        png, pdf = render_each(figure, ["png", "pdf"])
        return cls(png, pdf, caption, width)

    def show(self, widget: Any = None) -> None:
        """Show it over its caption; or show `widget`, with the picture in reserve for when that is dead."""
        png = base64.b64encode(self.png).decode()
        image = {"image/png": png, "text/plain": self.caption}
        below = part("caption", self.caption)
        if widget is not None:
            image = widget._repr_mimebundle_() | image
            below = part("still", png, self.width, self.caption) + below
        display(image, metadata={"image/png": {"width": self.width}}, raw=True)
        display({"text/html": below, "text/plain": self.caption}, raw=True)

    def save(self, folder: Path, name: str) -> None:
        """Write ``<name>.png`` and ``<name>.pdf``."""
        folder.mkdir(exist_ok=True)
        (folder / f"{name}.png").write_bytes(self.png)
        (folder / f"{name}.pdf").write_bytes(self.pdf)
