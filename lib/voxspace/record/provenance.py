"""The software and machine that a result came from."""

import json
import os
import platform
import shutil
import subprocess
import time
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from voxspace.record.own import source_digests

_PACKAGES = (
    *("voxspace", "numpy", "scipy", "scikit-learn", "scikit-fda", "hmmlearn"),
    *("numba", "pandas", "soundfile", "soxr"),
)


def of_run(parameters: dict[str, Any], started: float) -> dict[str, Any]:
    """Describe a run that began at the time `started` and ends at this moment."""
    own = parameters.get("own")
    entries = own if isinstance(own, list) else []
    return {
        "seed": parameters.get("seed"),
        "own": {entry: source_digests[entry] for entry in entries if entry in source_digests},
        "started": datetime.fromtimestamp(started, UTC).isoformat(timespec="seconds"),
        "seconds": round(time.time() - started, 1),
        **environment(),
    }


def environment() -> dict[str, Any]:
    """Describe versions, commit and hardware, naming no user, host or path."""
    versions = {name: metadata.version(name) for name in _PACKAGES}
    return {
        "versions": {"python": platform.python_version(), **versions},
        "commit": _commit(),
        "machine": f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores",
    }


def _commit() -> str:
    """Name the commit of this package, never that of a repository it is installed in."""
    root = Path(__file__).parents[3]
    if Path(__file__).parents[2].name == "lib" and (root / ".git").exists() and shutil.which("git"):
        git = ["git", "--no-optional-locks", "-C", str(root)]
        head = _output([*git, "rev-parse", "HEAD"]) or "unknown"
        changes = _output([*git, "status", "--porcelain", "lib", "notebooks"])
        return f"{head} (modified)" if changes else head
    source = json.loads(metadata.distribution("voxspace").read_text("direct_url.json") or "{}")
    return str(source.get("vcs_info", {}).get("commit_id", "unknown"))


def _output(command: list[str]) -> str:
    return subprocess.run(command, capture_output=True, check=False).stdout.decode(errors="replace").strip()
