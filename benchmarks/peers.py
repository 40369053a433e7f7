"""The table of stages beside their peers."""

import json
import os
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.cases import CASES, Case, Shape

ROOT = Path(__file__).resolve().parents[1]
TOO_FAR = "past the tolerance"
Timing = dict[str, Any]


def measure(case: Case, side: str, shapes: list[Shape]) -> list[Timing]:
    """What `worker` found for each shape."""
    is_apart = side.startswith("kaldi") or (case.peer == "metric-learn" and side != "ours")
    python = ROOT / ".venv-peer/bin/python" if is_apart else sys.executable
    warm_up = {name: min(size, 10_000) for name, size in case.smallest.items()}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "result.json")
        command = [python, "-m", "benchmarks.worker", case.stage, side, json.dumps([warm_up, *shapes]), path]
        subprocess.run(command, cwd=ROOT, env={**os.environ, "PYTHONPATH": str(ROOT / "lib")}, check=True)
        return json.loads(path.read_text())


def side_by_side(case: Case, seed: int) -> list[tuple[Timing, Timing]]:
    """Our timing and the peer's fastest, for each drawn shape and last for the paper's.

    The paper's is the largest, so there the peer has only the setting that was fastest over the others.
    """
    drawn = case.drawn(seed)
    ours = measure(case, "ours", [*drawn, case.paper])
    by_setting = {setting: measure(case, setting, drawn) for setting in case.settings}
    fastest = min(by_setting, key=lambda setting: sum(timing["seconds"] for timing in by_setting[setting]))
    peers = [
        min(timings, key=lambda timing: timing["seconds"])
        for timings in zip(*by_setting.values(), strict=True)
    ]
    peers += measure(case, fastest, [case.paper])
    for shape, mine, theirs in zip([*drawn, case.paper], ours, peers, strict=True):
        print(
            f"{case.title} {shape}: {mine['seconds']:.3g} s against {theirs['seconds']:.3g}", file=sys.stderr
        )
    return list(zip(ours, peers, strict=True))


def largest_gap(case: Case, pairs: list[tuple[Timing, Timing]]) -> str:
    """The relative difference between the two sides' results, where they have any to compare."""
    gaps = [
        np.linalg.norm(np.subtract(ours["answer"], peer["answer"])) / np.linalg.norm(peer["answer"])
        for ours, peer in pairs
        if ours["answer"] is not None and peer["answer"] is not None
    ]
    if not gaps:
        return ""
    if not np.max(gaps) <= case.tolerance:
        return f"**{np.max(gaps):.0e}, {TOO_FAR}**"
    return f"{max(gaps):.0e}"


def table(names: Iterable[str], seed: int, at_paper_size: dict[str, float]) -> Iterator[str]:
    """The lines of a Markdown table. The peers' seconds at the paper's size are put in `at_paper_size`."""
    square = np.ones((3000, 3000), np.float32)
    rate = 2 * 3000**3 / min(timeit.repeat(lambda: square @ square, number=1, repeat=5))
    yield f"Matrix products in float32 run at {rate / 1e9:.0f} GFLOP/s.\n"
    yield "| Stage; peer | Ours (s) | Peer (s) | Ratio | Median | Worst | Gap | Share: paper's, median, worst |"
    yield "|---|--:|--:|--:|--:|--:|--:|--:|"
    for name in names:
        case = CASES[name]
        pairs = side_by_side(case, seed)
        ratios = [peer["seconds"] / ours["seconds"] for ours, peer in pairs]
        shares = [ours["flops"] / ours["seconds"] / rate for ours, _ in pairs]
        ours, peer = pairs[-1]
        at_paper_size[name] = peer["seconds"]
        cells = [
            f"{case.title}; {case.peer}",
            f"{ours['seconds']:.3g}",
            f"{'≈' if peer['scaled'] else ''}{peer['seconds']:.3g}",
            f"{ratios[-1]:.1f}",
            f"**{np.median(ratios):.1f}**",
            f"{min(ratios):.1f}",
            largest_gap(case, pairs),
            f"{shares[-1]:.0%}, {np.median(shares):.0%}, {min(shares):.0%}" if ours["flops"] else "",
        ]
        yield f"| {' | '.join(cells)} |"
    yield "\n| Stage | The paper's shape, and the range drawn from | Draws |"
    yield "|---|---|--:|"
    for name in names:
        case = CASES[name]
        sizes = [
            f"{size} {usual:,} ({least:,} to {most:,})" for size, (usual, least, most) in case.sizes.items()
        ]
        yield f"| {case.title} | {'; '.join(sizes)} | {case.n_draws} |"
