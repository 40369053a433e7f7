"""The reader's own methods, named in a parameter as ``module:name``."""

import hashlib
import importlib
import importlib.util
import os
import site
import sys
import sysconfig
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from voxspace.errors import InputError
from voxspace.record.lineage import lineage_of

#: The environment variable in which the runner lists the folders of the sweep file and the notebook.
FOLDERS_VARIABLE = "VOXSPACE_OWN_FOLDERS"

#: For each ``module:name``, a digest of the source that it was last loaded from.
source_digests: dict[str, str] = {}


def import_own(own: list[str], *, beside: Sequence[Path] = ()) -> dict[str, Any]:
    """Import each ``module:name`` or ``file.py:name``, and return the objects by name.

    A module is looked for in the working directory, beside the sweep file and the notebook, in the
    folders `beside`, and on Python's path.
    Unless it is installed it is read afresh, with the modules beside it that it
    imports. Two objects of one name are keyed as ``name (module)``.

    Examples
    --------
    >>> import_own(["math:sqrt"])
    {'sqrt': <built-in function sqrt>}
    """
    entries = list(dict.fromkeys([own] if isinstance(own, str) else own))
    pairs = [_split(entry) for entry in entries]
    uses = Counter(name for _, name in pairs)
    folders = _folders(beside)
    modules = {source: _load(source, folders) for source in dict.fromkeys(source for source, _ in pairs)}
    found = {}
    for entry, (source, name) in zip(entries, pairs, strict=True):
        module, digest = modules[source]
        key = name if uses[name] == 1 else f"{name} ({source})"
        found[key] = _attribute(module, name)
        source_digests[entry] = digest
        lineage_of().note(f"the code of {entry}", digest)
    return found


def _split(entry: object) -> tuple[str, str]:
    if isinstance(entry, str):
        source, _, name = (part.strip() for part in entry.rpartition(":"))
        if source and name:
            return source, name
    raise InputError(f"own is a list of 'module:name' or 'file.py:name'; got {entry!r}.")


def _attribute(module: ModuleType, name: str) -> Any:
    where = getattr(module, "__file__", module.__name__)
    try:
        value = reduce(getattr, name.split("."), module)
    except AttributeError:
        public = [key for key, value in vars(module).items() if callable(value) and key[0] != "_"]
        raise InputError(
            f"own: {where} has no {name!r}. It has {', '.join(public[:20]) or 'no function'}."
        ) from None
    if not callable(value) and not hasattr(value, "fit"):
        raise InputError(
            f"own: {name!r} in {where} is a {type(value).__name__}, not a function, class or estimator."
        )
    return value


def _folders(beside: Sequence[Path]) -> list[Path]:
    """The working directory, then the folders of the sweep file and the notebook."""
    named = os.environ.get(FOLDERS_VARIABLE, "").split(os.pathsep)
    notebook = os.environ.get("JPY_SESSION_NAME", "")  # Jupyter's server sets it
    folders = [Path.cwd(), *map(Path, named), Path(notebook).parent, *beside]
    return list(dict.fromkeys(folder.absolute() for folder in folders))


def _load(source: str, folders: list[Path]) -> tuple[ModuleType, str]:
    """Import a module or file; also return a digest of the code that came with it."""
    importlib.invalidate_caches()
    is_file = source.endswith(".py")
    folder, name = _find_file(source, folders) if is_file else _find_module(source, folders)
    try:
        if folder is None:
            module = importlib.import_module(name)
            return module, _digest([module])
        with _afresh(folder):
            module = _run_file(folder / f"{name}.py") if is_file else importlib.import_module(name)
    except (Exception, SystemExit) as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise InputError(f"own: importing {source} from {folder or 'its package'} failed. {cause}") from error
    return module, _digest([module, *_imported_from(folder).values()])


def _find_file(source: str, folders: list[Path]) -> tuple[Path, str]:
    candidates = dict.fromkeys(folder / Path(source).expanduser() for folder in folders)
    for path in candidates:
        if path.is_file():
            return path.parent, path.stem
    raise InputError(f"own: there is no file {source}. Looked for {', '.join(map(str, candidates))}.")


def _find_module(name: str, folders: list[Path]) -> tuple[Path | None, str]:
    """The folder that holds a module, or None for an installed one."""
    if not all(part.isidentifier() for part in name.split(".")):
        raise InputError(f"own: {name!r} is neither a module's name nor the path of a .py file.")
    top = name.partition(".")[0]
    loaded = sys.modules.get(top)
    places = [*folders, *(Path(entry).absolute() for entry in sys.path)]
    specs = {folder: PathFinder.find_spec(top, [str(folder)]) for folder in places}
    holders = [folder for folder, spec in specs.items() if spec and spec.origin]
    holders = holders or [folder for folder, spec in specs.items() if spec]  # a folder with no __init__.py
    if holders and not _installed(holders[0] / top):
        if loaded and _installed(Path(getattr(loaded, "__file__", None) or holders[0])):
            raise InputError(f"own: {holders[0] / top} has the name of an installed module. Rename it.")
        return holders[0], name
    if loaded or importlib.util.find_spec(top):
        return None, name
    looked = ", ".join(map(str, folders))
    raise InputError(f"own: there is no module {top!r}. Looked in {looked} and on Python's path.")


def _installed(path: Path) -> bool:
    roots = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return any(path.is_relative_to(root) for root in [*roots, str(Path(__file__).parents[1])])


def _imported_from(folder: Path) -> dict[str, ModuleType]:
    """The reader's modules that Python has found directly in `folder`, and their submodules."""
    found = {}
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and file.startswith(str(folder)):
            top = folder / name.partition(".")[0]
            path = Path(file)
            if (path.with_suffix("") == top or path.is_relative_to(top)) and not _installed(path):
                found[name] = module
    return found


_visited: set[Path] = set()


@contextmanager
def _afresh(folder: Path) -> Iterator[None]:
    """Import from `folder` first, forgetting the reader's modules that were imported before."""
    _visited.add(folder)
    for place in _visited:
        for name, module in _imported_from(place).items():
            del sys.modules[name]
            if cached := getattr(module, "__cached__", None):  # it misses an edit within the same second
                Path(cached).unlink(missing_ok=True)
    wrote_none = sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.dont_write_bytecode = wrote_none
        sys.path.remove(str(folder))
        if str(folder) not in sys.path:
            sys.path.append(str(folder))  # for imports that the code makes when it is called


def _run_file(path: Path) -> ModuleType:
    """Import a file, under its own name unless that belongs to another module."""
    name = path.stem
    if name in sys.modules or not name.isidentifier():
        name = "own_" + hashlib.sha256(os.fsencode(path)).hexdigest()[:8]
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def _digest(modules: list[ModuleType]) -> str:
    files = {getattr(module, "__file__", None) for module in modules}
    contents = sorted(Path(file).read_bytes() for file in files if file and Path(file).is_file())
    return hashlib.sha256(b"\0".join(contents)).hexdigest()[:16]
