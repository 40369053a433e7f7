"""What users wait for, beside the first release on the same machine."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.peers import ROOT
from voxspace.corpus import load_corpus

RELEASE = "7af988f"
_COMMAND = "from voxspace.cli import main; main()"


def seconds(checkout: Path, folder: Path, words: list[str]) -> float:
    """Time a command of the voxspace in `checkout`, which works, caches and compiles into `folder`."""
    folder.mkdir(exist_ok=True)
    environment = os.environ | {
        "PYTHONPATH": str(checkout / "lib"),
        "VOXSPACE_CACHE": str(folder / "cache"),
        "NUMBA_CACHE_DIR": str(folder / "numba"),
    }
    started = time.perf_counter()
    subprocess.run(
        [sys.executable, "-c", _COMMAND, *words], cwd=folder, env=environment, check=True, capture_output=True
    )
    return time.perf_counter() - started


def table(folder: Path) -> Iterator[str]:
    """The lines of a Markdown table. Each side starts with nothing cached or compiled."""
    release = folder / "release"
    subprocess.run(["git", "archive", "--output", folder / "release.tar", RELEASE], cwd=ROOT, check=True)
    shutil.unpack_archive(folder / "release.tar", release)
    clips = load_corpus("demo-languages").table["path"].tolist()
    takes = load_corpus("demo-speakers").table["path"].tolist()
    in_both = [
        ("`make reports`, the first time, compiling included", "run", []),
        ("`make reports` again", "run", []),
        ("`train language` on the demo's 480 clips", "train language demo-languages --out language.npz", []),
        ("`identify`, 1 file", "identify language.npz", clips[:1]),
        ("`identify`, 1,000 Opus files of about 4.5 s", "identify language.npz", (clips * 3)[:1000]),
        ("`train speaker` on the demo's 270 clips", "train speaker demo-speakers --out speaker.npz", []),
        ("`enroll`, 3 files", "enroll speaker.npz --out voice.npz", takes[:3]),
        ("`verify`, 1 file", "verify speaker.npz voice.npz", takes[3:4]),
        ("`verify`, 1,000 files", "verify speaker.npz voice.npz", (takes * 4)[:1000]),
        ("`voxspace --help`", "--help", []),
    ]
    yield "| Wait | Seconds | In 0.1.0 | Ratio |"
    yield "|---|--:|--:|--:|"
    for title, line, paths in in_both:
        words = line.split() + paths
        n_runs = 3 if len(paths) == 1 else 1  # one decision is quick to repeat, and may first compile
        now = min(seconds(ROOT, folder / "now", words) for _ in range(n_runs))
        then = min(seconds(release, folder / "then", words) for _ in range(n_runs))
        yield f"| {title} | {now:.2f} | {then:.2f} | **{then / now:.2f}** |"
