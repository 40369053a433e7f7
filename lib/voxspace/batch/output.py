"""An output folder that may hold people's files: only what is as voxspace wrote it is replaced or removed."""

import hashlib
import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from voxspace.corpus.listing import some
from voxspace.errors import InputError
from voxspace.storage.atomic import replacing

LEDGER = ".voxspace-files.json"

#: By their names relative to the folder, each a file to copy, a text or bytes.
Files = Mapping[str, Path | str | bytes]
#: For each file, the SHA-256 digests that it may have: two while it is being replaced, none in version 1.
Digests = dict[str, list[str]]


class Output:
    """A folder with a ledger of the files that each owner, such as a notebook, has written in it."""

    def __init__(self, root: Path) -> None:
        self.root = root.expanduser().absolute()

    def ledger(self) -> dict[str, Digests]:
        """Each owner's files."""
        with suppress(OSError, ValueError, AttributeError, TypeError):
            entries = json.loads((self.root / LEDGER).read_bytes())
            return {owner: _digests(files) for owner, files in entries.items()}
        return {}

    def prepare(self, owner: str, names: Iterable[str]) -> None:
        """Refuse, before any work is done, unless `owner` could publish these files and replace its others."""
        names = sorted({*names, *self.ledger().get(owner, {})})
        for folder in sorted({self.root, *((self.root / name).parent for name in names)}):
            _check_writable(folder)
        with self.locked() if (self.root / LEDGER).exists() else ExitStack():
            self._check(owner, names)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs from publishing meanwhile."""
        self.root.mkdir(parents=True, exist_ok=True)
        with FileLock(self.root / ".voxspace.lock"):
            yield

    def publish(self, owner: str, files: Files, *, keep_earlier: bool = False) -> None:
        """Make these the files of `owner`. Call it while `locked`.

        Earlier files are first copied to a new subfolder if `keep_earlier`, or if they have no digest.

        Raises
        ------
        InputError
            If something is in the way. It names a new folder, which holds the files instead.
        """
        try:
            self._check(owner, files)
            self._replace(owner, files, keep_earlier)
        except (InputError, OSError) as error:
            folder = _new_folder(self.root if isinstance(error, InputError) else None, "new-results")
            for name, content in files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(_bytes(content))
            raise InputError(f"{error}\nThe new files are in {folder}.") from None

    def _check(self, owner: str, names: Iterable[str]) -> None:
        ours = self.ledger().get(owner, {})
        taken = [name for name in names if os.path.lexists(self.root / name)]
        if foreign := [str(self.root / name) for name in taken if name not in ours]:
            raise InputError(
                f"In the way, and not written by voxspace for these results: {some(foreign)}. "
                "Nothing was replaced. Move what is in the way, or choose another folder."
            )
        if edited := [str(self.root / name) for name in taken if self._edited(name, ours[name])]:
            raise InputError(
                f"Changed since voxspace wrote it: {some(edited)}. "
                "Nothing was replaced. Rename or delete what was changed, or choose another folder."
            )

    def _edited(self, name: str, digests: list[str]) -> bool:
        path = self.root / name
        if path.is_symlink() or not path.is_file():
            return True
        return bool(digests) and _digest(path) not in digests

    def _replace(self, owner: str, files: Files, keep_earlier: bool) -> None:
        """All are written aside first, so that a full disk or an interrupt leaves the old set whole."""
        ledger = self.ledger()
        before = {name: old for name, old in ledger.get(owner, {}).items() if not self._edited(name, old)}
        for name, digests in before.items():
            if keep_earlier or not digests:
                (self._earlier / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(self.root / name, self._earlier / name)
        after = {name: [_digest(content)] for name, content in files.items()}
        either = {name: [_digest(self.root / name), *after.get(name, [])] for name in before}
        with ExitStack() as staged:
            for name, content in files.items():
                staged.enter_context(replacing(self.root / name)).write_bytes(_bytes(content))
            self._save({**ledger, owner: after | either})
        for name in before.keys() - after.keys():
            (self.root / name).unlink(missing_ok=True)
            for folder in Path(name).parents[:-1]:
                with suppress(OSError):  # it is not empty
                    (self.root / folder).rmdir()
        self._save({**ledger, owner: after})

    @cached_property
    def _earlier(self) -> Path:
        folder = _new_folder(self.root, "earlier-results")
        print(f"The earlier files that this run replaces are kept in {folder}.", file=sys.stderr)
        return folder

    def _save(self, ledger: dict[str, Digests]) -> None:
        with replacing(self.root / LEDGER) as temporary:
            temporary.write_text(json.dumps(ledger, indent=0, sort_keys=True), encoding="ascii")


def _digests(files: Digests | list[str]) -> Digests:
    """One owner's entry in a ledger of either version, less any name that leads out of the folder."""
    inside = [name for name in files if not Path(name).anchor and ".." not in Path(name).parts]
    return {name: list(files[name]) if isinstance(files, dict) else [] for name in inside}


def _bytes(content: Path | str | bytes) -> bytes:
    if isinstance(content, str):
        return content.encode(errors="backslashreplace")
    return content.read_bytes() if isinstance(content, Path) else content


def _digest(content: Path | str | bytes) -> str:
    return hashlib.sha256(_bytes(content)).hexdigest()


def _new_folder(parent: Path | None, name: str) -> Path:
    return Path(tempfile.mkdtemp(prefix=f"{name}-{time.strftime('%Y%m%d-%H%M%S')}-", dir=parent))


def _check_writable(folder: Path) -> None:
    """Try to make what is missing of a folder, leaving nothing behind."""
    existing = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    try:
        with tempfile.TemporaryDirectory(prefix=".", dir=existing) as trial:
            missing = [part for part in folder.relative_to(existing).parts if part != ".."]
            Path(trial, *missing).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        cause = error.strerror if os.path.isdir(existing) else f"{existing} is not a folder"
        raise InputError(f"Cannot write in {folder}: {cause}.") from None
