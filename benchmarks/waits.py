"""What users wait for."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import nbformat
import numpy as np

from voxspace.batch.notebooks import find_notebook
from voxspace.batch.report import report_page
from voxspace.corpus import load_corpus
from voxspace.metrics.trials import TrialBootstrap
from voxspace.record.results import load_runs


def report(folder: Path) -> None:
    """Print a Markdown table, working in an empty folder with nothing cached or compiled."""
    environment = os.environ | {
        "VOXSPACE_CACHE": str(folder / "cache"),
        "NUMBA_CACHE_DIR": str(folder / "numba"),
    }

    def row(title: str, work: Callable[[], object]) -> None:
        started = time.perf_counter()
        work()
        print(f"| {title} | {time.perf_counter() - started:.2f} |", flush=True)

    def command(title: str, line: str, *paths: str) -> None:
        words = [sys.executable, "-c", line] if "import" in line else [program, *line.split(), *paths]
        row(
            title,
            partial(subprocess.run, words, cwd=folder, env=environment, check=True, capture_output=True),
        )

    program = str(Path(sys.executable).with_name("voxspace"))
    clips, phrases = (
        load_corpus(name).table["path"].tolist() for name in ("demo-languages", "demo-speakers")
    )
    print("\n| Wait | Seconds |\n|---|--:|")
    command("`make reports`, the first time, compiling included", "run")
    command("`make reports` again", "run")
    command("`run tfpc` again with one more component count", "run tfpc -p order0=8,12,16,20,24")
    command("`import voxspace`", "import voxspace")
    command("`voxspace --help`", "--help")
    command("`import voxspace.systems`", "import voxspace.systems")
    command("`train language` on the demo's 480 clips", "train language demo-languages --out language.npz")
    command("`identify`, 1 file", "identify language.npz", clips[0])
    command("`identify`, 1,000 Opus files of about 4.5 s", "identify language.npz", *(clips * 3)[:1000])
    command("`train speaker` on the demo's 270 clips", "train speaker demo-speakers --out speaker.npz")
    command("`enroll`, 3 files", "enroll speaker.npz --out voice.npz", *phrases[:3])
    command("`verify`, 1 file", "verify speaker.npz voice.npz", phrases[3])
    command("`verify`, 1,000 files", "verify speaker.npz voice.npz", *(phrases * 4)[:1000])
    enrolled, tested, scores = np.random.default_rng(0).integers([[30], [30], [10**6]], size=(3, 200_000))
    row(
        "An EER's interval: 200,000 trials, 1,000 resamples",
        lambda: TrialBootstrap(enrolled, tested).eer(scores),
    )
    runs, executed = (
        load_runs(folder / "reports/tfpc/record.json"),
        nbformat.read(folder / "reports/tfpc/tfpc.ipynb", 4),
    )
    row("Rendering a report", lambda: report_page(find_notebook("tfpc"), runs, [executed]))
