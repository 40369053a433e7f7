"""Turn executed notebooks into one self-contained page."""

import base64
import html
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from latex2mathml.converter import convert
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from voxspace.batch.notebooks import Notebook
from voxspace.record.pages import render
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


def report_page(notebook: Notebook, runs: list[Run], executed: list[Any], failed: Sequence[str] = ()) -> str:
    """The verdicts, each run's cells, then the provenance. Prose and code stand once, with the first run."""
    pairs = enumerate(zip(runs, executed, strict=True))
    sections = [_section(run, cells, number) for number, (run, cells) in pairs]
    code_style = HtmlFormatter(style="friendly").get_style_defs(".highlight")
    return render(
        "report.html", notebook=notebook, runs=runs, sections=sections, code_style=code_style, failed=failed
    )


def _section(run: Run, executed: Any, number: int) -> Section:
    renderer = _Renderer(f"run{number}")
    markdown = MarkdownWithMath(renderer=renderer)
    parts = []
    waiting = ""  # a later run's heading, shown only if some output follows it
    for cell in executed.cells:
        if cell.cell_type == "markdown" and not number:
            parts.append(markdown.render(cell.source))
        elif cell.cell_type == "markdown" and cell.source.startswith("## "):
            waiting = cell.source.partition("\n")[0]
        elif cell.cell_type == "code":
            if not number:
                code = highlight(cell.source, PythonLexer(), HtmlFormatter())
                parts.append(f"<details><summary>Code</summary>{code}</details>")
            if outputs := "".join(map(_output, cell.outputs)):
                parts += [markdown.render(waiting), outputs]
                waiting = ""
    return Section(run, "\n".join(parts), renderer.headings)


def _output(output: Any) -> str:
    data = output.get("data", {})
    if output.get("metadata", {}).get("closing"):  # the page has its own verdicts and provenance
        return ""
    if output.get("name") == "stderr":  # warnings stay in the executed notebook
        return ""
    if "image/png" in data:
        image = base64.b64encode(base64.b64decode(data["image/png"])).decode()
        text = data.get("text/plain", "")
        return f'<img alt="{html.escape(text)}" src="data:image/png;base64,{image}">'
    if "text/html" in data:
        return f'<div class="output">{data["text/html"]}</div>'
    text = output.get("text") or data.get("text/plain", "")
    return f"<pre>{html.escape(text)}</pre>" if text else ""
