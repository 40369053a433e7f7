"""The table of stages beside their peers."""

import os
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.stages import STAGES

ROOT = Path(__file__).resolve().parents[1]


def measure(stage: str, side: str, scale: float) -> dict[str, Any]:
    """What `worker` found."""
    python = ROOT / ".venv-peer/bin/python" if stage == "lfda" and side != "ours" else sys.executable
    with tempfile.TemporaryDirectory() as folder:
        command = [python, "-m", "benchmarks.worker", stage, side, str(scale), f"{folder}/result.npz"]
        subprocess.run(command, cwd=ROOT, env={**os.environ, "PYTHONPATH": str(ROOT / "lib")}, check=True)
        with np.load(f"{folder}/result.npz") as result:
            return dict(result)


def compare(names: Iterable[str], scales: Iterable[float]) -> dict[str, float]:
    """Print a Markdown row for each stage and size; return the peers' seconds at the paper's size."""
    square = np.ones((3000, 3000), np.float32)
    rate = 2 * 3000**3 / min(timeit.repeat(lambda: square @ square, number=1, repeat=5))
    print(f"Matrix products in float32 run at {rate / 1e9:.0f} GFLOP/s.\n")
    print("| Stage | Size | Ours (s) | Peer (s) | Ratio | Peak MB, ours / peer | Gap | Share of that rate |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    seconds = {}
    for stage in names:
        title, peer_name, settings, tolerance = STAGES[stage]
        for scale in sorted(scales):
            ours, peers = (
                measure(stage, "ours", scale),
                {side: measure(stage, side, scale) for side in settings},
            )
            fastest = min(peers, key=lambda side: peers[side]["seconds"])
            peer, gap = peers[fastest], ""
            if scale == 1:
                settings, seconds[stage] = [fastest], float(peer["seconds"])
            if "answer" in ours and "answer" in peer:
                error = np.linalg.norm(ours["answer"] - peer["answer"]) / np.linalg.norm(peer["answer"])
                if not error <= tolerance:
                    raise SystemExit(f"{title} at {scale}x differs from {peer_name} by {error:.1e}.")
                gap = f"{error:.0e}"
            share = f"{ours['flops'] / ours['seconds'] / rate:.0%}" if ours["flops"] else ""
            cells = [
                *(f"{title}; {peer_name}, {fastest}", f"{scale:g}×", f"{ours['seconds']:.3g}"),
                "≈" * bool(peer["scaled"]) + f"{float(format(peer['seconds'], '.3g')):g}",
                f"**{peer['seconds'] / ours['seconds']:,.1f}**",
                *(f"{ours['peak']:.0f} / {peer['peak']:.0f}", gap, share),
            ]
            print(f"| {' | '.join(cells)} |", flush=True)
    return seconds
