"""Print the tables of ``docs/performance.md``, or only those of the stages and parts named."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import peers
from benchmarks.stages import STAGES

PARTS = [*STAGES, "streaming", "grids", "waits", "whisper"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", default=PARTS, help=", ".join(PARTS))
    parser.add_argument(
        "--scales", nargs="+", type=float, default=[0.1, 1, 10], help="times the paper's size"
    )
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no part is called {', '.join(unknown)}")
    needed = {"hmm_training", "hmm_scoring", "svm_cv", "lfda", "nda"} if "grids" in options.parts else set()
    scales = {*options.scales, 1} if needed else options.scales
    seconds = peers.compare([name for name in STAGES if name in {*options.parts, *needed}], scales)
    # The library is imported last: a child's peak memory starts from its parent's.
    if "streaming" in options.parts:
        print("\n| Hours | Checks and features (s) | HMM (s) | UBM and i-vectors (s) | Peak MB |")
        print("|--:|--:|--:|--:|--:|", flush=True)
        for hours in ("2", "20"):
            with tempfile.TemporaryDirectory() as folder:
                subprocess.run([sys.executable, "-m", "benchmarks.streaming", hours, folder], check=True)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["VOXSPACE_CACHE"] = f"{folder}/own"
        from benchmarks import grids, waits, whisper

        if "grids" in options.parts:
            grids.compare(seconds)
        if "waits" in options.parts:
            waits.report(Path(folder))
        if "whisper" in options.parts:
            whisper.report()


main()
