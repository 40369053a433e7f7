"""Turn executed notebooks into pages for a Git host: prose and results, with no code."""

import re
import textwrap
from collections.abc import Sequence
from typing import Any

from voxspace.batch.blocks import Block, corpus_counts, read_blocks
from voxspace.batch.notebooks import Notebook
from voxspace.record.pages import render
from voxspace.record.results import Run

_CODE_OR_MATHS = re.compile(
    r"(?P<code>`+).+?(?P=code)"
    r"|(?P<before>^[ \t]*)?(?<!\\)\$\$(?P<display>.+?)\$\$"
    r"|(?<![\\$])\$(?P<inline>(?:[^$\n]|\n(?!\n))+?)(?<![\\\s])\$(?!\d)",
    re.DOTALL | re.MULTILINE,
)
_SHOWN = ("table", "figure", "sentence", "text", "corpus", "difference", "verdicts")


def markdown_pages(
    notebook: Notebook, runs: list[Run], executed: list[Any], failed: Sequence[str] = ()
) -> dict[str, str]:
    """``README.md`` sums up all the runs and tells the first in full. Each other run has a page in its folder."""
    pages = {}
    for number, (run, cells) in enumerate(zip(runs, executed, strict=True)):
        blocks = read_blocks(cells, run)
        page = render(
            "report.md",
            notebook=notebook,
            runs=[run] if number else runs,
            is_further=number > 0,
            blocks=_without_code(blocks),
            counts=corpus_counts(blocks),
            failed=failed,
        )
        pages[f"{run.folder}/README.md" if number else "README.md"] = page
    return pages


def _without_code(blocks: list[Block]) -> list[Block]:
    """A cell about the code leaves its heading behind, for whatever else stands under that."""
    kept = []
    waiting: list[Block] = []
    for block in blocks:
        if block.kind == "about-code" and block.key.startswith("##"):
            waiting = [Block("prose", block.key.partition("\n")[0])]
        elif block.kind == "prose":
            text = for_github(re.sub(r"\A# .*\n*", "", block.key))
            kept += [Block("prose", text)] if text.startswith("## ") else [*waiting, Block("prose", text)]
            waiting = []
        elif block.kind in _SHOWN:
            kept += [*waiting, block]
            waiting = []
    return kept


def for_github(prose: str) -> str:
    """Put maths in the delimiters within which GitHub does not take ``_``, ``*`` and ``\\`` for Markdown.

    >>> for_github("The $K$-th of `$HOME`")
    'The $`K`$-th of `$HOME`'
    """

    def delimited(found: re.Match[str]) -> str:
        if found["display"]:
            fence = f"```math\n{found['display'].strip()}\n```"
            return f"\n{textwrap.indent(fence, found['before'] or '')}\n"
        if found["inline"]:
            return f"$`{' '.join(found['inline'].split())}`$"
        return found[0]

    return _CODE_OR_MATHS.sub(delimited, prose)
