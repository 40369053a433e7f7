"""Find notebooks, and read what they declare: a title, parameters, presets and the data they need."""

import difflib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from voxspace.errors import InputError
from voxspace.record.parameters import Parameter, code_cells, declared
from voxspace.resources import bundled
from voxspace.storage.atomic import replacing


@dataclass(frozen=True)
class Notebook:
    """A notebook file. `about` is its ``voxspace`` metadata, described in ``docs/architecture.md``."""

    path: Path
    about: dict[str, Any]
    parameters: dict[str, Parameter]

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def title(self) -> str:
        return str(self.about.get("title", self.name))

    @property
    def is_bundled(self) -> bool:
        return self.path.parent.resolve() == bundled("notebooks").resolve()


def read_notebook(path: Path) -> Notebook:
    """Read a notebook's declarations without running it."""
    try:
        content = json.loads(path.read_bytes())
        cells = code_cells(content)
        return Notebook(path.absolute(), content["metadata"].get("voxspace", {}), declared(cells))
    except (OSError, ValueError, KeyError, TypeError, NameError) as error:
        raise InputError(f"{path} is not a readable notebook: {error}") from None


def collection() -> dict[str, Notebook]:
    """The bundled notebooks, in reading order."""
    notebooks = [read_notebook(path) for path in sorted(bundled("notebooks").glob("*.ipynb"))]
    return {notebook.name: notebook for notebook in sorted(notebooks, key=lambda n: n.about.get("order", 99))}


def find_notebook(name: str) -> Notebook:
    """A bundled notebook by its name, or any other by a path that ends in ``.ipynb``."""
    if name.endswith(".ipynb"):
        return read_notebook(Path(name))
    known = collection()
    if name not in known:
        close = difflib.get_close_matches(name, known, 2)
        hint = f"Did you mean {' or '.join(close)}?" if close else f"The names are {', '.join(known)}."
        raise InputError(f"No notebook is called '{name}'. {hint}")
    return known[name]


def copy_collection(folder: Path) -> list[Path]:
    """Copy the bundled notebooks into `folder`, unless that would overwrite a changed one."""
    copies = {folder / n.path.name: n.path.read_bytes() for n in collection().values()}
    if taken := [
        str(path) for path, content in copies.items() if path.exists() and path.read_bytes() != content
    ]:
        raise InputError(
            f"Nothing was copied, since it would overwrite {', '.join(taken)}. Choose another folder."
        )
    for path, content in copies.items():
        with replacing(path) as temporary:
            temporary.write_bytes(content)
    return list(copies)
