"""Which release an installed library is. Code that belongs to no release has no name to be cached under."""

import importlib
import json
import os
import platform
import re
import sys
import sysconfig
from functools import cache
from importlib import metadata
from pathlib import Path

#: The distributions that voxspace computes with, by the name that they are imported under.
LIBRARIES = {
    "av": "av",
    "faster_whisper": "faster_whisper",
    "hmmlearn": "hmmlearn",
    "llvmlite": "llvmlite",
    "numba": "numba",
    "numpy": "numpy",
    "onnx": "onnx",
    "onnxruntime": "onnxruntime",
    "pandas": "pandas",
    "safetensors": "safetensors",
    "scipy": "scipy",
    "skfda": "scikit_fda",
    "sklearn": "scikit_learn",
    "soundfile": "soundfile",
    "soxr": "soxr",
}
#: Where a module states the version of a C library, which may be the system's and change apart from it.
NATIVE = {"av": "library_versions", "soundfile": "__libsndfile_version__", "soxr": "__libsoxr_version__"}
SITE = sysconfig.get_path("purelib")
_STANDARD = (sysconfig.get_path("stdlib"), os.path.join(sys.base_exec_prefix, "DLLs"))
_INSTALL_SECONDS = 600  # a file written this long after its distribution's record was edited by hand


class UndigestableError(TypeError):
    """A value whose content or code cannot be pinned down, such as a function defined in a notebook."""


def installed_at() -> int:
    """A number that changes when a package is installed or removed."""
    return os.stat(SITE).st_mtime_ns if os.path.isdir(SITE) else 0


def environment() -> list[str]:
    """Python, the processor's kind and the versions of `LIBRARIES`, without importing any."""
    found = [sys.version, platform.machine()]
    installed = _installed(tuple(sys.path), installed_at())
    for module, name in LIBRARIES.items():
        versions = [version for other, version in installed if other in (name, f"{name}_gpu")]
        running = getattr(sys.modules.get(module), "__version__", None)
        if running is not None and str(running) not in versions:  # upgraded under this process
            versions.append(str(running))
        found.append(f"{name} {versions}")
    return found


def all_installed() -> list[tuple[str, str]]:
    """Every distribution's name and version. Raises `UndigestableError` if one but voxspace is editable."""
    for distribution in metadata.distributions():
        origin = json.loads(distribution.read_text("direct_url.json") or "{}")
        if origin.get("dir_info", {}).get("editable") and distribution.name != "voxspace":
            raise UndigestableError(f"{distribution.name} is editable")
    return sorted(_installed(tuple(sys.path), installed_at()))


def native_version(module: str) -> str:
    """The version of the C library behind a module in `NATIVE`."""
    return repr(getattr(importlib.import_module(module), NATIVE[module], None))


@cache
def _installed(folders: tuple[str, ...], stamp: int) -> list[tuple[str, str]]:
    """Names and versions, from the names of the metadata folders: reading the metadata is far slower."""
    found = []
    for folder in filter(os.path.isdir, dict.fromkeys(folders)):
        for entry in os.listdir(folder) if os.access(folder, os.R_OK) else []:
            if match := re.fullmatch(r"([^-]+)-([^-]+).*\.(?:dist|egg)-info", entry):
                found.append((match[1].lower(), match[2]))
    return found


def release(module: str | None) -> str:
    """Name the release that holds `module`, or raise `UndigestableError` if it is a user's own code."""
    top = str(module).partition(".")[0]
    file = getattr(sys.modules.get(str(module)) or sys.modules.get(top), "__file__", None)
    return _release(top, file, installed_at())


@cache
def _release(top: str, file: str | None, stamp: int) -> str:
    folders = Path(file or "").parts
    in_site = "site-packages" in folders or "dist-packages" in folders
    if top in sys.stdlib_module_names and top not in ("__main__", "unittest"):
        if file is None or (file.startswith(_STANDARD) and not in_site):
            return "python"
    elif top in LIBRARIES and in_site:
        return top  # `environment` has its version
    elif file and in_site:
        for name in _distributions(stamp).get(top, []):
            if _holds(metadata.distribution(name), file):
                return repr(sorted(_with_requirements(name).items()))
    raise UndigestableError(f"{top} is not part of an installed release")


@cache
def _distributions(stamp: int) -> dict[str, list[str]]:
    return dict(metadata.packages_distributions())


def _holds(distribution: metadata.Distribution, file: str) -> bool:
    """Whether a distribution came from an index, and installed `file` as it now is."""
    from_conda = (distribution.read_text("INSTALLER") or "").strip() == "conda"
    if distribution.read_text("direct_url.json") and not from_conda:
        return False  # editable, or built from a folder whose version says nothing
    paths = {str(path.locate()): path.name for path in distribution.files or []}
    records = [os.path.getmtime(path) for path, name in paths.items() if name == "RECORD"]
    return file in paths and os.path.getmtime(file) <= max(records, default=0) + _INSTALL_SECONDS


def _with_requirements(name: str) -> dict[str, str]:
    """The versions of a distribution and of all that it requires."""
    versions: dict[str, str] = {}
    pending = [name]
    while pending:
        name = re.split(r"[^\w.-]", pending.pop())[0].lower()
        if name not in versions:
            found = next(iter(metadata.distributions(name=name)), None)
            versions[name] = found.version if found else ""
            pending += [line for line in (found and found.requires) or [] if "extra ==" not in line]
    return versions
