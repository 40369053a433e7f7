import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).resolve().parents[1]
RENAMED = {"pysoundfile": "soundfile", "soxr-python": "soxr", "matplotlib-base": "matplotlib"}


def test_the_conda_environment_lists_every_dependency():
    wanted = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    listed = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    from_conda = {RENAMED.get(x, x) for x in listed[:-1]}
    assert {*from_conda, *listed[-1]["pip"]} - {"python=3.14", "pip", "--editable ."} == set(wanted)


@pytest.mark.slow
def test_the_wheel_works_read_only_outside_the_checkout(tmp_path):
    def run(*command):
        subprocess.run(command, cwd=tmp_path, check=True)

    run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", ROOT)
    run(sys.executable, "-m", "venv", "env")
    run("env/bin/pip", "install", "--quiet", "--no-compile", *tmp_path.glob("*.whl"))
    package = next(tmp_path.glob("env/lib/*/site-packages/voxspace"))
    for folder in [package, *(path for path in package.glob("*") if path.is_dir())]:
        (folder / "__pycache__").touch()  # not even root can write a cache there now
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
        patch.setenv("VOXSPACE_CACHE", str(tmp_path / "cache"))
        run("env/bin/voxspace", "init", "mine")
        run("env/bin/voxspace", "run", "mine/fpca.ipynb", "start_here")
    assert (tmp_path / "reports/fpca/report.html").exists()
    shipped = {path.name for path in package.glob("_bundled/figures/*")}
    assert shipped == {path.name for path in ROOT.glob("figures/[ho]*.*")}
    assert ("Stored results" in (tmp_path / "reports/index.html").read_text()) == bool(shipped)
    assert list((tmp_path / "home").rglob("sweep.*.nbi"))
