"""A notebook's parameters, read from the source of its cells.

The runner passes the cells of the file and a running notebook those it has
executed, so a mistake meets the same check wherever it is made.
"""

import ast
import difflib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from voxspace.errors import InputError
from voxspace.record import values
from voxspace.resources import bundled

_TYPES = {name: getattr(values, name) for name in ("Count", "Fraction", "Natural", "Positive")}
_INJECTED = "# Parameters\n"  # how papermill starts the cell that it adds


@dataclass(frozen=True)
class Parameter:
    """One line of a parameters cell: ``name: kind = default  # help``."""

    name: str
    kind: Any
    default: str
    help: str

    def convert(self, value: Any) -> Any:
        """Return the value in this parameter's type, or say what it should have been."""
        try:
            result = values.convert(value, self.kind)
        except ValueError:
            wanted = values.describe(self.kind)
            raise InputError(f"{self.name} must be {wanted}; got {value!r}.") from None
        if result in ([], "") and self.default not in ("[]", "''"):
            raise InputError(f"{self.name} must not be empty.")
        return result

    def is_default(self, value: Any) -> bool:
        """Whether a converted value equals the one written in the parameters cell."""
        try:
            return bool(value == self.convert(ast.literal_eval(self.default)))
        except ValueError:  # the default is an expression
            return False


def declared(cells: Sequence[str]) -> dict[str, Parameter]:
    """Read the parameters cell: the last one that gives ``corpus`` or ``seed`` a type."""
    index = _parameters_cell(cells)
    if index is None:
        return {}
    types = {**_TYPES, "Literal": Literal}
    for cell in cells[:index]:
        for name, node in _assignments(cell, ast.Assign):
            if "Literal[" in ast.unparse(node.value):
                types[name] = eval(ast.unparse(node.value), types)
    lines = cells[index].splitlines()
    return {
        name: Parameter(
            name,
            eval(ast.unparse(node.annotation), types),
            ast.unparse(node.value),
            lines[node.end_lineno - 1][node.end_col_offset :].strip(" #"),
        )
        for name, node in _assignments(cells[index], ast.AnnAssign)
    }


def check_names(names: Iterable[str], known: Iterable[str]) -> None:
    """Refuse a name that is no parameter, suggesting the nearest one."""
    known = list(known)
    for name in names:
        if name not in known:
            nearest = difflib.get_close_matches(name.lower(), known, n=1)
            hint = f"Did you mean {nearest[0]}?" if nearest else f"Known: {', '.join(known)}."
            raise InputError(f"Unknown parameter {name!r}. {hint}")


def validate(given: Mapping[str, Any], parameters: Mapping[str, Parameter]) -> dict[str, Any]:
    """Check the names given and convert their values."""
    check_names(given, parameters)
    return {name: parameters[name].convert(value) for name, value in given.items()}


def current(namespace: Mapping[str, Any]) -> dict[str, Any]:
    """Validate what a running notebook's parameters cell, and papermill after it, have set."""
    cells = namespace.get("In", [])
    index = _parameters_cell(cells)
    if index is None:
        return {}
    parameters = declared(cells)
    for cell in [cells[index], *(c for c in cells[index:] if c.startswith(_INJECTED))]:
        check_names((name for name, _ in _assignments(cell, ast.Assign)), parameters)
    return validate({name: namespace[name] for name in parameters}, parameters)


def is_parameters_cell(cell: str) -> bool:
    """Whether a cell gives ``corpus`` or ``seed`` a type."""
    return any(name in ("corpus", "seed") for name, _ in _assignments(cell, ast.AnnAssign))


def original(notebook: str, history: Sequence[str]) -> dict[str, Parameter]:
    """The parameters before the reader's edits: of the bundled notebook, else of the cell's first run."""
    path = bundled("notebooks") / f"{notebook}.ipynb"
    if path.is_file():
        return declared(code_cells(json.loads(path.read_bytes())))
    first = next((index for index, cell in enumerate(history) if is_parameters_cell(cell)), 0)
    return declared(history[: first + 1])


def code_cells(content: Mapping[str, Any]) -> list[str]:
    """The source of each code cell, from a notebook's JSON."""
    return ["".join(cell["source"]) for cell in content["cells"] if cell["cell_type"] == "code"]


def _parameters_cell(cells: Sequence[str]) -> int | None:
    for index in reversed(range(len(cells))):
        if is_parameters_cell(cells[index]):
            return index
    return None


def _assignments(cell: str, kind: type[ast.stmt]) -> list[tuple[str, Any]]:
    try:
        statements: list[Any] = [node for node in ast.parse(cell).body if isinstance(node, kind)]
    except SyntaxError:  # a magic, or a cell that failed earlier in the session
        return []
    targets = [node.targets[0] if kind is ast.Assign else node.target for node in statements]
    return [
        (target.id, node)
        for target, node in zip(targets, statements, strict=True)
        if isinstance(target, ast.Name) and node.value
    ]
