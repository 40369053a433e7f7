"""The software and machine that a result came from."""

import json
import os
import platform
import shutil
import subprocess
from importlib import metadata
from pathlib import Path
from typing import Any

_PACKAGES = (
    *("voxspace", "numpy", "scipy", "scikit-learn", "scikit-fda", "hmmlearn"),
    *("numba", "pandas", "soundfile", "soxr"),
)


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
        head, changes = (
            subprocess.run([*git, *query], capture_output=True, check=False).stdout.strip()
            for query in (["rev-parse", "HEAD"], ["status", "--porcelain", "lib", "notebooks"])
        )
        return (head.decode() or "unknown") + (" (modified)" if changes else "")
    source = json.loads(metadata.distribution("voxspace").read_text("direct_url.json") or "{}")
    return str(source.get("vcs_info", {}).get("commit_id", "unknown"))
