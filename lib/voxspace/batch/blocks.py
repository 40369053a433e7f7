"""Read an executed notebook as a list of what a page can show."""

import base64
import html
import re
from typing import Any, NamedTuple

from bs4 import BeautifulSoup

from voxspace.record.results import Run

#: How the fragments of ``parts.html`` name themselves.
_PART = re.compile(r'\s*<\w+ data-part="([\w-]+)"(?: data-name="([^"]*)")?')
_NOTEBOOK_LINK = re.compile(r"\[([^\]]*)\]\([^):]*\.ipynb\)")


class Block(NamedTuple):
    """A cell, or one output of a cell.

    `kind` is prose, about-code, code, table, figure, text, or the name of another fragment. `key` is the
    name under which a table or figure was saved, and otherwise the plain text.
    """

    kind: str
    key: str
    html: str = ""


def read_blocks(executed: Any, run: Run) -> list[Block]:
    """The cells and their outputs in order."""
    blocks = []
    for cell in executed.cells:
        if cell.cell_type == "markdown":
            kind = "about-code" if "about-code" in cell.metadata.get("tags", []) else "prose"
            blocks.append(Block(kind, _NOTEBOOK_LINK.sub(r"\1", cell.source)))  # none lies beside a page
        elif cell.cell_type == "code":
            blocks.append(Block("code", cell.source))
            for block in filter(None, map(_output, cell.outputs)):
                if block.kind == "caption":  # of the picture before it
                    picture = blocks.pop()
                    block = picture._replace(html=picture.html + block.html)
                blocks.append(block)
    return _with_saved_names(blocks, run)


def _output(output: Any) -> Block | None:
    data = output.get("data", {})
    text = output.get("text") or data.get("text/plain", "")
    if output.get("metadata", {}).get("closing"):  # the page has its own verdicts and provenance
        return None
    if output.get("name") == "stderr":  # warnings stay in the executed notebook
        return None
    if "image/png" in data:
        image = base64.b64encode(base64.b64decode(data["image/png"])).decode()
        return Block("figure", text, f'<img alt="{html.escape(text)}" src="data:image/png;base64,{image}">')
    if "text/html" not in data:
        return Block("text", text, f"<pre>{html.escape(text)}</pre>") if text else None
    fragment = f'<div class="output">{data["text/html"]}</div>'
    if part := _PART.match(data["text/html"]):
        return Block(part[1], text if part[2] is None else html.unescape(part[2]), fragment)
    return Block("text", text, fragment)


def _with_saved_names(blocks: list[Block], run: Run) -> list[Block]:
    """Name each figure. A name may be used twice, and then only its last table or figure was saved."""
    tables = set(run.tables)
    figures = dict(reversed(run.figures.items()))
    named = []
    for block in reversed(blocks):
        if block.kind == "table" and block.key in tables:
            tables.remove(block.key)
        elif block.kind == "figure" and block.key in figures.values():
            name = next(name for name, caption in figures.items() if caption == block.key)
            del figures[name]
            block = block._replace(key=name)
        elif block.kind in ("table", "figure"):
            block = block._replace(kind="unsaved")
        named.append(block)
    return named[::-1]


def corpus_counts(blocks: list[Block]) -> list[list[str]]:
    """The table of counts that was shown with the corpus: its headings, then its rows, the totals last."""
    shown = [block.html for block in blocks if block.kind == "corpus"]
    rows = BeautifulSoup(shown[-1], "html.parser").find_all("tr") if shown else []
    cells = [[cell.get_text() for cell in row.find_all(["th", "td"])] for row in rows]
    return [row for row in cells if any(row[1:])]


def corpus_size(blocks: list[Block]) -> str:
    """Such as "640 items, 9 speakers"."""
    counts = corpus_counts(blocks)
    if not counts:
        return ""
    totals = zip(counts[0][1:], counts[-1][1:], strict=True)
    return ", ".join(
        f"{float(number):,.0f} {name}" for name, number in totals if number and float(number) >= 2
    )
