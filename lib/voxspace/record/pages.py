"""Templates for results. Each file type escapes all that is put into it, so text stays text."""

from __future__ import annotations

import functools
import re
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from voxspace.record import wording
from voxspace.record.latex import escape_latex
from voxspace.record.results import ORIGINS, RULE, claims, side_by_side
from voxspace.spreadsheet import legible

if TYPE_CHECKING:
    import jinja2


class _Markdown(str):
    """Text that is Markdown already."""


def escape_markdown(value: object) -> str:
    """Make text literal in Markdown, on one line."""
    if isinstance(value, _Markdown):
        return value
    return re.sub(r"([\\`*_\[\]<>|$&#~])", r"\\\1", " ".join(str(value).split()))


def _file_name(text: str) -> str:
    from voxspace.record.files import file_name  # which imports this module

    return file_name(text)


@functools.cache
def _environment(suffix: str) -> jinja2.Environment:
    import jinja2

    folders = [jinja2.PackageLoader("voxspace", f"{p}/templates") for p in ("record", "batch")]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(folders),
        autoescape=suffix == "html",
        finalize={"tex": escape_latex, "md": escape_markdown}.get(suffix),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(ORIGINS=ORIGINS, RULE=RULE, claims=claims, side_by_side=side_by_side)
    environment.globals["say"] = wording
    environment.filters["link"] = lambda name: _Markdown(quote(legible(name)))
    environment.filters["markdown"] = _Markdown
    environment.filters["file_name"] = _file_name
    return environment


def render(template: str, **context: Any) -> str:
    """Fill an HTML, LaTeX or Markdown template."""
    return legible(_environment(template.rpartition(".")[2]).get_template(template).render(context))


def part(macro: str, *arguments: Any) -> str:
    """Render one of the HTML fragments that notebooks and reports share."""
    return legible(getattr(_environment("html").get_template("parts.html").module, macro)(*arguments))
