"""Turn executed notebooks into one self-contained page."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from latex2mathml.converter import convert
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from voxspace.batch import stored
from voxspace.batch.blocks import Block, read_blocks
from voxspace.batch.notebooks import Notebook
from voxspace.batch.ranking import rankings
from voxspace.record.pages import part, render
from voxspace.record.results import Run


@dataclass
class Section:
    """One run as HTML, with the anchor and text of each heading."""

    run: Run
    body: str
    headings: list[tuple[str, str]]


class _Renderer(IPythonRenderer):
    """Typesets equations as MathML, which browsers show without scripts or fonts from elsewhere."""

    def __init__(self, prefix: str) -> None:
        super().__init__(escape=False)
        self.prefix = prefix
        self.headings: list[tuple[str, str]] = []

    def block_math(self, body: str) -> str:
        return f'<div class="scroll">{_mathml(body, "block")}</div>'

    def inline_math(self, body: str) -> str:
        return _mathml(body, "inline")

    def heading(self, text: str, level: int, **attrs: Any) -> str:
        anchor = f"{self.prefix}-{len(self.headings)}"
        if level == 2:
            self.headings.append((anchor, text))
            return f'<h3 id="{anchor}">{text}</h3>'
        return "" if level == 1 else f"<h4>{text}</h4>"


def _mathml(latex: str, display: str) -> str:
    try:
        return convert(latex, display=display)
    except Exception:  # its errors share no base class; a user's equation must not cost the run
        return f"<code>{html.escape(latex)}</code>"


def report_page(
    notebook: Notebook,
    runs: list[Run],
    executed: list[Any],
    failed: Sequence[str] = (),
    *,
    compared: bool = False,
) -> str:
    """The summary, each run's cells, then the provenance. Prose and code stand once, with the first run."""
    pairs = enumerate(zip(runs, executed, strict=True))
    return render(
        "report.html",
        notebook=notebook,
        runs=runs,
        sections=[_section(run, read_blocks(cells, run), number) for number, (run, cells) in pairs],
        code_style=HtmlFormatter(style="friendly").get_style_defs(".highlight"),
        failed=failed,
        compared=compared,
        has_stored="paper" in notebook.about and bool(stored.load()),
        rankings=rankings(runs) if compared else [],
    )


def _section(run: Run, blocks: list[Block], number: int) -> Section:
    renderer = _Renderer(f"run{number}")
    markdown = MarkdownWithMath(renderer=renderer)
    parts = []
    waiting = ""  # a later run's heading, shown only if some output follows it
    for block in blocks:
        if block.html:
            parts += [markdown.render(waiting), _result(run, block)]
            waiting = ""
        elif block.kind == "code":
            if number == 0:
                code = highlight(block.key, PythonLexer(), HtmlFormatter())
                parts.append(f"<details><summary>Code</summary>{code}</details>")
        elif number == 0:
            parts.append(markdown.render(block.key))
        elif block.key.startswith("## "):
            waiting = block.key.partition("\n")[0]
    return Section(run, "\n".join(filter(None, parts)), renderer.headings)


def _result(run: Run, block: Block) -> str:
    """An output, with links to its files."""
    if block.kind == "table":
        return block.html + part("table_files", quote(run.folder), block.key)
    if block.kind == "figure":
        return block.html + part("figure_files", quote(run.folder), block.key)
    if block.kind == "verdicts" and run.corpus.get("origin") == "synthetic":
        return part("verdicts", list(run.verdicts.values()), True)
    return block.html
