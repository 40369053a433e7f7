import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from filelock import FileLock
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def common(tmp_path_factory):
    """A folder that parallel workers share."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture(scope="session", autouse=True)
def temporary_cache(common):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VOXSPACE_CACHE", str(common / "cache"))
        patch.delenv("VOXSPACE_DATA", raising=False)
        patch.delenv("VOXSPACE_SCHEDULER", raising=False)
        yield


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the folder of real corpora and format samples beside the checkout")
    return folder


@pytest.fixture
def record_clip(tmp_path):
    """Write a different second of speech-like sound under each name."""
    rng = np.random.default_rng(0)

    def write(name, rate=8000, channels=1, **options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        level = np.repeat([0.002, 0.2, 0.002, 0.2], rate // 4)[:, None]
        soundfile.write(path, level * rng.normal(size=(len(level), channels)), rate, **options)
        return path

    return write


@pytest.fixture(scope="session")
def voxspace():
    """Run the command as a user would, and check its exit status."""

    def run(*arguments, status=0, **options):
        command = [Path(sys.executable).with_name("voxspace"), *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def demo_reports(common, voxspace):
    """Every notebook, run once on the bundled data."""
    out = common / "reports"
    with FileLock(common / "reports.lock"):
        if not (out / "explore").exists():
            voxspace("run", "--out", out, "--markdown", common / "figures")
            voxspace("run", "language_systems", "-p", "systems=classic,reference", "--out", out)
            voxspace("run", "speaker_systems", "start_here", "explore", "--out", out)
    return out


@pytest.fixture(scope="session")
def results():
    """Read a notebook's results, by table, row and column."""

    def read(folder):
        text = dict.fromkeys(["table", "row", "column", "published"], str)
        return (
            pd.read_csv(folder / "results.csv", dtype=text).set_index(["table", "row", "column"]).sort_index()
        )

    return read
