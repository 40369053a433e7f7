"""Digests of values and of the code behind them: the keys of the cache."""

import enum
import hashlib
import inspect
import sys
from functools import cache, cached_property, partial
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from voxspace.storage.code import PLAIN, code_digest, is_own
from voxspace.storage.releases import UndigestableError, release

__all__ = ["UndigestableError", "digest"]

_SEEDS = {"random_state", "random_seed", "seed", "rng"}
# A library's function may read a file, the clock or a random generator. These ones do not.
_PURE_BUILTINS = (abs, len, max, min, sum)
_PURE_MODULES = (
    "math",
    "_operator",
    "scipy.spatial.distance",
    "sklearn.feature_selection",
    "sklearn.metrics",
    "sklearn.preprocessing",
)


def digest(*values: Any) -> str:
    """A hash of the content of `values`, and of the code behind any function or object among them.

    Raises
    ------
    UndigestableError
        If equal digests might not mean equal behaviour: for code that is neither voxspace's nor an
        installed release's, for an estimator without a fixed seed, and for any unknown kind of object.
    """
    hasher = _Hasher()
    try:
        hasher.add(values)
    except Exception as error:  # such as a value that holds itself, or an estimator that cannot be inspected
        raise UndigestableError(str(error)) from error
    return hasher.state.hexdigest()[:40]


class _Hasher:
    def __init__(self) -> None:
        self.state = hashlib.sha256()
        self._code: dict[Any, str] = {}

    def add(self, value: Any) -> None:
        kind = type(value)
        if kind in PLAIN:
            self._write(repr(value))
        elif kind in (list, tuple):
            self._write(f"{kind.__name__} {len(value)}")
            if PLAIN.issuperset(map(type, value)):
                self._write(repr(value))
            else:
                for item in value:
                    self.add(item)
        elif kind is dict:
            self._tagged("dict", list(value), list(value.values()))
        elif kind in (set, frozenset):
            self._tagged(kind.__name__, sorted(map(digest, value)))
        elif kind is slice:
            self._tagged("slice", value.start, value.stop, value.step)
        elif kind in (np.ndarray, np.memmap) or isinstance(value, np.generic):
            self._array(value)
        elif isinstance(value, np.dtype):
            self._write(repr(value))
        elif kind is partial:
            self._tagged("partial", value.func, value.args, value.keywords, vars(value))
        elif kind is MethodType:
            self._tagged("method", value.__self__)
            self._add_code(value.__func__)
        elif isinstance(value, type) or (callable(value) and hasattr(value, "__name__")):
            _require_repeatable(value)
            self._add_code(value)
        elif kind.__module__.startswith("pandas"):
            self._table(value)
        else:
            self._object(value)

    def _write(self, text: str) -> None:
        self.state.update(text.encode(errors="surrogatepass") + b"\0")

    def _tagged(self, tag: str, *parts: Any) -> None:
        self._write(tag)
        for part in parts:
            self.add(part)

    def _add_code(self, code: Any) -> None:
        if code not in self._code:
            self._code[code] = code_digest(code)
        self._write(self._code[code])

    def _array(self, array: Any) -> None:
        dtype = array.dtype.str if array.dtype.kind in "biufc" else repr(array.dtype)
        self._write(f"{type(array).__name__} {dtype} {array.shape} {array.flags.fnc}")
        if array.dtype.hasobject or array.dtype.kind == "T":
            self.add(array.tolist())
        elif array.nbytes:
            self.state.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)

    def _table(self, table: Any) -> None:
        pandas = sys.modules["pandas"]
        if type(table) is pandas.DataFrame:
            self._tagged("table", table.index, table.columns, [column.array for _, column in table.items()])
        elif type(table) is pandas.Series:
            self._tagged("series", table.index, table.name, table.array)
        elif isinstance(table, pandas.Categorical):
            self._tagged("categories", table.categories, table.codes, table.ordered)
        elif isinstance(table, pandas.Index | pandas.api.extensions.ExtensionArray):
            self._tagged("column", str(table.dtype), list(getattr(table, "names", [])), table.to_numpy())
        else:
            raise UndigestableError(f"cannot digest a {type(table).__name__}")

    def _object(self, value: Any) -> None:
        kind: Any = type(value)
        if not is_own(kind.__module__):
            release(kind.__module__)
            if not hasattr(value, "get_params"):
                raise UndigestableError(f"cannot digest a {kind.__name__}")
        self._add_code(kind)
        if isinstance(value, enum.Enum):
            self.add(value.name)
        elif isinstance(value, tuple):
            self.add(tuple(value))
        elif _states_its_digest(kind):
            self.add(value.digest)
        else:
            self.add(_state(value))


@cache
def _states_its_digest(kind: type) -> bool:
    """Whether the `digest` property of a class of ours stands for all that its objects hold.

    That of a corpus names the data in reports, and leaves out its notes and some columns.
    """
    stated = isinstance(getattr(kind, "digest", None), property | cached_property)
    return stated and is_own(kind.__module__) and kind.__name__ != "Corpus"


def _state(value: Any) -> dict[str, Any]:
    """All attributes, whether or not they are fields or parameters, but for those derived on demand."""
    kind = type(value)
    if (
        not hasattr(value, "__dict__")
        or getattr(kind, "__slots__", False)
        or isinstance(value, dict | list | set)
    ):
        raise UndigestableError(f"cannot see all that a {kind.__name__} holds")
    held = vars(value).copy()
    state = {
        name: held[name] for name in sorted(held) if type(getattr(kind, name, None)) is not cached_property
    }
    if hasattr(value, "get_params"):
        from sklearn import get_config

        settings = held | value.get_params(deep=False)
        if any(not isinstance(settings[name], int | np.integer) for name in _SEEDS & settings.keys()):
            raise UndigestableError(f"this {kind.__name__} has no fixed seed")
        state["scikit-learn"] = get_config()
    return state


def _require_repeatable(code: Any) -> None:
    """Refuse a function or class, given as an argument, unless it always does the same."""
    name = getattr(code, "__qualname__", code.__name__)
    module = getattr(code, "__module__", None) or ""
    if "<locals>" in name or type(code).__hash__ is None:
        raise UndigestableError(f"{name} is not defined at the top of a module")
    if isinstance(code, FunctionType) and not is_own(code.__globals__.get("__name__")):
        release(code.__globals__.get("__name__"))
    if is_own(module) and not isinstance(code, type):
        return
    if (
        isinstance(code, np.ufunc | type(np.mean))
        or code in _PURE_BUILTINS
        or code in (bool, int, float, str)
    ):
        return
    if isinstance(code, type) and issubclass(code, np.generic):
        return
    if not (is_own(module) or module.startswith(_PURE_MODULES) or hasattr(code, "get_params")):
        raise UndigestableError(f"{name} may depend on more than its arguments")
    parameters = inspect.signature(code).parameters if isinstance(code, type | FunctionType) else {}
    if any(parameters[seed].default is None for seed in _SEEDS & parameters.keys()):
        raise UndigestableError(f"{name} has no fixed seed")
