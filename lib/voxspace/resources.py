"""Where the bundled notebooks and data are."""

from pathlib import Path


def bundled(*parts: str) -> Path:
    """Path of a shipped file, such as ``bundled("data", "demo")``, in a wheel or a checkout."""
    package = Path(__file__).resolve().parent
    in_wheel = package / "_bundled"
    return (in_wheel if in_wheel.is_dir() else package.parents[1]).joinpath(*parts)
