"""Digests of values and of the code that made them: the keys of the cache."""

import ast
import dataclasses
import hashlib
import inspect
import sys
import threading
import time
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

_PACKAGE = Path(__file__).resolve().parents[1]
_PLUMBING = {"errors", "limits", "parallel", "progress", "resources", "storage"}  # these change no result
_STARTED = time.time()
_parsing = threading.Lock()  # Python 3.11's ast.parse can fail if two threads are in it


class UndigestableError(TypeError):
    """A value whose content or code cannot be pinned down, such as a lambda."""


def digest(*values: Any) -> str:
    """A hash of the content of `values`, and of the code behind any function or object among them."""
    hasher = hashlib.sha256()
    for piece in _pieces(values):
        hasher.update(piece.encode(errors="surrogatepass") + b"\0" if isinstance(piece, str) else piece)
    return hasher.hexdigest()[:40]


def _pieces(value: Any) -> Iterator[Any]:
    if isinstance(value, np.generic):
        yield repr(value.item())
    elif value is None or isinstance(value, str | bytes | int | float | range | slice | Path):
        yield repr(value)
    elif isinstance(value, np.ndarray):
        if value.dtype.kind in "OUT":
            yield repr(value.tolist())
        else:
            yield f"{value.dtype}{value.shape}"
            yield np.ascontiguousarray(value).reshape(-1).view(np.uint8).data
    elif isinstance(value, list | tuple):
        yield f"[{len(value)}"
        for item in value:
            yield from _pieces(item)
    elif isinstance(value, dict):
        yield from _pieces(("{", *value.items()))
    elif isinstance(value, partial):
        yield from _pieces((value.func, value.args, value.keywords))
    elif inspect.ismethod(value):
        yield from _pieces((value.__self__, value.__name__))
    elif inspect.isclass(value) or inspect.isroutine(value):
        if "<" in value.__qualname__:
            raise UndigestableError(f"{value.__qualname__} is not defined at the top of a module")
        yield f"{value.__module__}.{value.__qualname__}@{code_version(value.__module__)}"
    elif isinstance(getattr(value, "digest", None), str):
        yield from _pieces((type(value), value.digest))
    elif dataclasses.is_dataclass(value):
        yield from _pieces((type(value), [getattr(value, f.name) for f in dataclasses.fields(value)]))
    elif hasattr(value, "get_params"):
        yield from _pieces((type(value), sorted(vars(value).items())))
    else:
        raise UndigestableError(f"cannot digest a {type(value).__name__}")


@cache
def code_version(module: str) -> str:
    """Digest of a voxspace module and all it imports from voxspace; for others, their release."""
    top = module.partition(".")[0]
    if top in sys.stdlib_module_names:
        return sys.version
    if top != "voxspace":
        if not hasattr(sys.modules.get(top), "__version__"):
            raise UndigestableError(f"{top} has no version")
        return str(sys.modules[top].__version__)
    syntax: dict[str, str] = {}
    pending = [module]
    while pending:
        name = pending.pop()
        if name not in syntax:
            with _parsing:
                syntax[name], imports = _parse(name)
            pending += imports
    return digest(sorted(item for item in syntax.items() if item[1]))


@cache
def _parse(module: str) -> tuple[str, list[str]]:
    """A module's digest, blind to layout and comments, and the voxspace names that it imports."""
    parts = module.split(".")[1:]
    stem = _PACKAGE.joinpath(*parts)
    path = stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py")
    if not parts or parts[0] in _PLUMBING or not path.is_file():
        return "", []
    tree = ast.parse(path.read_bytes())
    imports = []
    for node in ast.walk(tree):
        if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            node.body = []  # never run
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module:
            imports += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = ""  # a docstring
    # A file edited under a running process may differ from the code in memory: share nothing then.
    edited = _STARTED if path.stat().st_mtime > _STARTED else None
    return digest(ast.dump(tree), edited), [name for name in imports if name.startswith("voxspace.")]
