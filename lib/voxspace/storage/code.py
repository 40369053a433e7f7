"""Digests of the code that is in memory: a function or class, and all that it refers to.

Source files are never read, since they need not be what runs: a module may have been edited and not
reloaded, or have had a function or constant replaced from a notebook.
"""

import builtins
import enum
import hashlib
import importlib
import operator
import re
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from voxspace.storage import releases
from voxspace.storage.releases import UndigestableError, release

PLAIN = frozenset({type(None), bool, int, float, complex, str, bytes, range, type(...)})
_PLUMBING = {"errors", "parallel", "progress", "resources", "storage"}  # these change no result
# Instances of these modules' classes are locks, type hints and descriptors, which hold no setting.
_INERT = {"_abc", "_collections", "_contextvars", "_thread", "dataclasses", "logging", "threading", "typing"}
_INERT_TYPES = {"GenericAlias", "UnionType", "_tuplegetter", "member_descriptor", "object"}
_BOOKKEEPING = {
    "__annotate__",
    "__annotate_func__",
}  # these hold a class's whole namespace, for its type hints
_NATIVE_TYPE = 1 << 8  # the flag of classes that cannot be changed, as those written in C

#: Called before code is digested afresh, to drop whatever was compiled from code that has changed.
on_change: list[Callable[[], None]] = []
_known: dict[Any, tuple[Fingerprint, str]] = {}
_memoised_from: dict[Any, str] = {}
_walking = threading.RLock()


def is_own(module: str | None) -> bool:
    """Whether a module is part of voxspace."""
    return str(module).partition(".")[0] == "voxspace"


def code_digest(root: Any) -> str:
    """The digest of a function or class, and of the libraries' versions.

    It is worked out again only if something in it was replaced.
    """
    if not _is_known(root):
        with _walking:
            if not _is_known(root):
                fingerprint = Fingerprint(root)
                _drop_outdated(fingerprint.memoised)
                _known[root] = fingerprint, _hash([fingerprint.digest, *releases.environment()])
    fingerprint, digest = _known[root]
    if fingerprint.doubt:
        raise UndigestableError(fingerprint.doubt)
    return digest


def _is_known(root: Any) -> bool:
    return root in _known and _known[root][0].is_current()


def _drop_outdated(memoised: list[Any]) -> None:
    """Forget what was compiled or memoised from code that has since changed."""
    for callback in on_change:
        callback()
    for function in memoised:
        now = Fingerprint(function)
        before = _memoised_from.get(function)
        # An unbounded cache holds what is costly to load, such as a checkpoint, so it is trusted at first.
        trusted = before is None and function.cache_info().maxsize is None
        if now.doubt or (before != now.digest and not trusted):
            function.cache_clear()
        _memoised_from[function] = now.digest


def _hash(text: list[str]) -> str:
    return hashlib.sha256(ascii(text).encode()).hexdigest()


class Fingerprint:
    """A walk from `root` through voxspace's code, which notes each place where it read something.

    Attributes
    ----------
    digest : str
    doubt : str
        Why the digest cannot be relied on, if the walk met a user's code or an unknown kind of object.
    memoised : list
        The functions met that have a `functools` cache.
    """

    def __init__(self, root: Any) -> None:
        self.doubt = ""
        self.memoised: list[Any] = []
        self._seen: dict[int, tuple[int, Any]] = {}
        self._places: list[Callable[[], Any]] = []
        self._watched: set[tuple[Any, ...]] = set()
        self._objects: list[Any] = []
        self._measures: list[Callable[[], Any]] = []
        self._measured: list[Any] = []
        self._text: list[str] = []
        self._measure(releases.installed_at)
        self._visit(root)
        self.digest = _hash(self._text)
        self._text.clear()

    def is_current(self) -> bool:
        """Whether every place still holds the same object. This takes some tens of microseconds."""
        if list(map(operator.call, self._measures)) != self._measured:
            return False
        return all(map(operator.is_, map(operator.call, self._places), self._objects, strict=True))

    def _read(self, getter: Callable[..., Any], *args: Any) -> Any:
        """The object that ``getter(*args)`` gives, which `is_current` will look for there again."""
        found = getter(*args)
        if (getter, *args) not in self._watched:
            self._watched.add((getter, *args))
            self._places.append(partial(getter, *args))
            self._objects.append(found)
        return found

    def _measure(self, getter: Callable[..., Any], *args: Any) -> Any:
        """As `_read`, for a value that must stay equal rather than the same object."""
        self._measures.append(partial(getter, *args))
        self._measured.append(getter(*args))
        return self._measured[-1]

    def _visit(self, value: Any) -> None:
        if type(value) in PLAIN:
            self._text.append(repr(value))
        elif id(value) in self._seen:
            self._text.append(f"as {self._seen[id(value)][0]}")
        else:
            if callable(value) or isinstance(value, dict | list) or hasattr(value, "__dict__"):
                self._seen[id(value)] = len(self._seen), value
            self._text.append(f"<{type(value).__name__}")
            try:
                for part in self._parts(value):
                    self._visit(part)
            except Exception as error:  # whatever cannot be inspected is in doubt
                self.doubt = repr(error)
            self._text.append(">")

    def _parts(self, value: Any) -> Iterator[Any]:
        kind = type(value)
        if kind is FunctionType:
            yield from self._function(value)
        elif kind is CodeType:
            yield from _instructions(value, None)
        elif isinstance(value, type):
            yield from self._class(value)
        elif isinstance(value, ModuleType):
            yield from self._module(value.__name__)
        elif kind in (staticmethod, classmethod):
            yield value.__func__
        elif kind is MethodType:
            yield from (value.__func__, value.__self__)
        elif kind is property:
            yield from (value.fget, value.fset)
        elif kind is cached_property:
            yield value.func
        elif kind is partial:
            yield from (value.func, value.args, value.keywords)
        elif kind.__name__ == "CPUDispatcher":
            yield self._read(getattr, value, "py_func")
            yield {name: value.targetoptions.get(name) for name in ("fastmath", "error_model", "parallel")}
        elif kind.__name__ == "_lru_cache_wrapper":
            self.memoised.append(value)
            yield value.__wrapped__
        else:
            yield from self._data(value)

    def _data(self, value: Any) -> Iterator[Any]:
        kind = type(value)
        if kind.__module__ != "builtins" and (
            kind.__module__ in sys.modules or not kind.__flags__ & _NATIVE_TYPE
        ):
            yield kind
        if isinstance(value, Mapping):
            for name in self._measure(list, value):
                yield from (name, self._read(value.get, name))
        elif isinstance(value, tuple):
            yield from value
        elif isinstance(value, list):
            for index in range(self._measure(len, value)):
                yield self._read(value.__getitem__, index)
        elif isinstance(value, set | frozenset):
            yield from sorted(self._measure(frozenset, value), key=repr)
        elif isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            yield from (str(value.dtype), value.shape, self._measure(value.tobytes))
        elif isinstance(value, re.Pattern):
            yield from (value.pattern, value.flags)
        elif isinstance(value, slice | PurePath | np.dtype | np.ufunc | enum.Enum):
            yield repr(value)
        elif kind.__module__ == "operator":
            yield value.__reduce__()
        elif kind.__module__ in _INERT or kind.__name__ in _INERT_TYPES:
            return
        elif callable(value) and hasattr(value, "__qualname__"):  # compiled into a library
            owner = getattr(value, "__self__", None)
            yield value.__qualname__
            yield release(getattr(value, "__module__", "builtins")) if owner is None else owner
        elif name := _name_in_library(value):
            yield name
        elif hasattr(value, "__dict__"):
            yield vars(value)
        else:
            raise UndigestableError(f"cannot digest a {kind.__name__}")

    def _module(self, name: str) -> Iterator[Any]:
        yield name
        if name in releases.NATIVE:
            yield releases.native_version(name)
        if not is_own(name):
            yield release(name)

    def _function(self, function: FunctionType) -> Iterator[Any]:
        module = function.__globals__.get("__name__")  # `functools.wraps` cannot forge this
        if _is_followed(module):
            code = self._read(getattr, function, "__code__")
            yield from _instructions(code, function.__doc__)
            yield self._read(getattr, function, "__defaults__") if code.co_argcount else None
            yield self._read(getattr, function, "__kwdefaults__") if code.co_kwonlyargcount else None
            yield [cell.cell_contents for cell in function.__closure__ or ()]
            yield from self._referred(function.__globals__, _names(code))
            return
        yield from (module, function.__code__.co_qualname)
        if str(module).startswith("namedtuple_"):
            yield function.__defaults__
        elif not is_own(module):
            yield release(module)
        if hasattr(function, "__wrapped__"):
            yield function.__wrapped__
        elif not is_own(module):
            yield from [
                cell.cell_contents for cell in function.__closure__ or () if callable(cell.cell_contents)
            ]

    def _referred(self, namespace: dict[str, Any], names: list[str]) -> Iterator[Any]:
        """What `names` stand for: globals, imports made inside the function, and attributes of modules."""
        modules = []
        for name in names:
            if name in namespace or hasattr(builtins, name):
                value = self._read(namespace.get, name)
                yield from (name, value)
                if isinstance(value, ModuleType):
                    modules.append(value)
            elif is_own(name):
                modules.append(importlib.import_module(name))
            elif name in releases.NATIVE:
                yield releases.native_version(name)
        for module in modules:
            for name in names:
                if is_own(module.__name__) and hasattr(module, name):
                    value = self._read(getattr, module, name, None)
                    yield from (name, value)
                    if isinstance(value, ModuleType) and value not in modules:
                        modules.append(value)
                elif callable(vars(module).get(name)):
                    self._require_unpatched(vars(module), name)

    def _class(self, kind: type) -> Iterator[Any]:
        module = kind.__module__
        yield from (module, kind.__qualname__)
        if not is_own(module):
            yield release(module)
        if module == "builtins" or (is_own(module) and not _is_followed(module)):
            return
        yield from kind.__bases__
        if not is_own(module):
            if (
                hasattr(kind, "get_params")
                and getattr(sys.modules.get(module), kind.__name__, None) is not kind
            ):
                raise UndigestableError(f"{kind.__name__} was made at run time")
            self._require_unpatched_methods(kind)
            return
        members = vars(kind)
        self._measure(len, members)
        for name, member in list(members.items()):
            is_method = callable(member) or isinstance(member, classmethod)
            if name not in _BOOKKEEPING and (is_method or not name.startswith(("__", "_abc_"))):
                yield from (name, self._read(members.get, name))

    def _require_unpatched(self, namespace: Mapping[str, Any], name: str) -> None:
        """Refuse a user's function, or a mock, that stands in a library's module or class."""
        member = self._read(namespace.get, name)
        if isinstance(member, classmethod | staticmethod):
            member = member.__func__
        if isinstance(member, type):
            self._require_unpatched_methods(member)
        elif isinstance(member, FunctionType):
            module = member.__globals__.get("__name__")
            is_generated = member.__code__.co_filename == "<string>" and module != "__main__"
            if not is_generated:
                release(module)
        elif type(member).__module__ in sys.modules:
            release(type(member).__module__)

    def _require_unpatched_methods(self, kind: type) -> None:
        if kind.__flags__ & _NATIVE_TYPE:
            return
        members = vars(kind)
        self._measure(len, members)
        for name, member in list(members.items()):
            if isinstance(member, classmethod) or (callable(member) and not isinstance(member, type)):
                self._require_unpatched(members, name)


def _is_followed(module: Any) -> bool:
    return is_own(module) and module.partition(".")[2].partition(".")[0] not in _PLUMBING


def _name_in_library(value: Any) -> str | None:
    """The name of an object that a library itself made, such as ``scipy.stats.norm``."""
    module = type(value).__module__
    if is_own(module) or module not in sys.modules:
        return None
    return next((name for name, other in vars(sys.modules[module]).items() if other is value), None)


def _instructions(code: CodeType, docstring: str | None) -> Iterator[Any]:
    """All of a code object but its docstring and its place in the file."""
    yield from (code.co_qualname, code.co_code, code.co_exceptiontable, code.co_names, code.co_varnames)
    yield from (code.co_argcount, code.co_kwonlyargcount, code.co_flags, code.co_freevars)
    for constant in code.co_consts:
        yield None if constant is docstring else constant


def _names(code: CodeType) -> list[str]:
    inner = [
        name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names(constant)
    ]
    return list(dict.fromkeys([*code.co_names, *inner]))
