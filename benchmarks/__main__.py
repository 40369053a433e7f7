"""Print the tables of ``docs/performance.md``, or only those of the stages and parts named."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from benchmarks import peers
from benchmarks.cases import CASES

PARTS = [*CASES, "streaming", "grids", "waits", "commands", "cluster", "whisper"]
PAGE = peers.ROOT / "docs" / "performance.md"


def streaming() -> Iterator[str]:
    yield "| Hours | Checks and features (s) | HMM (s) | UBM and i-vectors (s) | Peak MB |"
    yield "|--:|--:|--:|--:|--:|"
    for hours in ("2", "20"):
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-m", "benchmarks.streaming", hours, folder]
            yield subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def report(name: str, lines: Iterable[str], write: bool) -> str:
    """Print a table as it comes, and on request put it between its two markers in the page."""
    kept = []
    for line in lines:
        print(line, flush=True)
        kept.append(line)
    print()
    if write:
        start = f"<!-- {name}: written by make bench -->"
        end = f"<!-- end of {name} -->"
        before, rest = PAGE.read_text(encoding="utf-8").split(start)
        _, after = rest.split(end)
        PAGE.write_text("\n".join([before + start, "", *kept, "", end + after]), encoding="utf-8")
    return "\n".join(kept)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", default=PARTS, help=", ".join(PARTS))
    parser.add_argument("--seed", type=int, default=0, help="of the shapes that are drawn")
    parser.add_argument("--write", action="store_true", help="put each whole table into the page")
    options = parser.parse_args()
    parts = set(options.parts)
    if unknown := parts - set(PARTS):
        parser.error(f"no part is called {', '.join(unknown)}")
    if "grids" in parts:
        parts |= {"hmm_training", "hmm_scoring", "svm_cv", "lfda", "nda"}
    peer_seconds: dict[str, float] = {}
    stages = ""
    if cases := [name for name in CASES if name in parts]:
        stages = report(
            "stages", peers.table(cases, options.seed, peer_seconds), options.write and cases == list(CASES)
        )
    # The library is imported last: a child's peak memory starts from its parent's.
    if "streaming" in parts:
        report("streaming", streaming(), options.write)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["VOXSPACE_CACHE"] = f"{folder}/own"
        from benchmarks import cluster, commands, grids, waits, whisper

        tables = {
            "waits": waits.table(Path(folder)),
            "grids": grids.table(peer_seconds),
            "whisper": whisper.table(),
            "commands": commands.table(Path(folder, "now")),
            "cluster": cluster.table(Path(folder)),
        }
        for name, lines in tables.items():
            if name in parts:
                report(name, lines, options.write)
    if peers.TOO_FAR in stages:
        sys.exit(f"A result differs from its peer's: see “{peers.TOO_FAR}” above.")


main()
