import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def temporary_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VOXSPACE_CACHE", str(tmp_path_factory.mktemp("cache")))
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
