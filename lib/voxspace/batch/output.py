"""An output folder that may hold other people's files: only files written here are replaced or removed."""

import json
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from voxspace.errors import InputError
from voxspace.storage.atomic import replacing

LEDGER = ".voxspace-files.json"


class Output:
    """A folder with a ledger of the files that each owner, such as a notebook, has written in it."""

    def __init__(self, root: Path) -> None:
        self.root = root.expanduser().absolute()

    def ledger(self) -> dict[str, list[str]]:
        """Each owner's files, relative to the folder."""
        with suppress(OSError, ValueError, AttributeError, TypeError):
            entries = json.loads((self.root / LEDGER).read_bytes())
            return {owner: [name for name in names if self._inside(name)] for owner, names in entries.items()}
        return {}

    def check(self, names: list[str]) -> None:
        """Refuse to write where a file already lies that is not in the ledger."""
        ours = {name for names in self.ledger().values() for name in names}
        if taken := [name for name in names if name not in ours and (self.root / name).exists()]:
            raise InputError(
                f"{self.root / taken[0]} was not written by voxspace, and is left as it is. "
                "Move it, or choose another folder."
            )

    def prepare(self, names: list[str]) -> None:
        """Make the folder, and refuse before any work is done if these files could not be published in it."""
        self.check(names)
        for folder in sorted({(self.root / name).parent for name in names}):
            try:
                if folder == self.root or folder.exists():
                    folder.mkdir(parents=True, exist_ok=True)
                    tempfile.TemporaryFile(dir=folder).close()
            except OSError as error:
                raise InputError(f"Cannot write in {folder}: {error.strerror}.") from error

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs from publishing meanwhile."""
        self.root.mkdir(parents=True, exist_ok=True)
        with FileLock(self.root / ".voxspace.lock"):
            yield

    def publish(self, owner: str, files: Mapping[str, Path | str]) -> None:
        """Make these, each a file to copy or a text, the files of `owner`. Call it while `locked`.

        All are written aside first, so that a full disk or an interrupt leaves the old set whole.
        """
        self.check(list(files))
        ledger = self.ledger()
        before = set(ledger.get(owner, []))
        staged = {name: (self.root / name).with_name(f".{Path(name).name}.part") for name in files}
        try:
            for name, content in files.items():
                staged[name].parent.mkdir(parents=True, exist_ok=True)
                staged[name].write_bytes(
                    content.read_bytes() if isinstance(content, Path) else content.encode()
                )
            self._save({**ledger, owner: sorted(before | set(files))})
            for name, path in staged.items():
                path.replace(self.root / name)
        finally:
            for path in staged.values():
                path.unlink(missing_ok=True)
        for name in before - set(files):
            (self.root / name).unlink(missing_ok=True)
            for folder in Path(name).parents[:-1]:
                with suppress(OSError):  # it is not empty
                    (self.root / folder).rmdir()
        self._save({**ledger, owner: sorted(files)})

    def _save(self, ledger: dict[str, list[str]]) -> None:
        with replacing(self.root / LEDGER) as temporary:
            temporary.write_text(json.dumps(ledger, indent=0, sort_keys=True), encoding="ascii")

    def _inside(self, name: str) -> bool:
        return not Path(name).anchor and ".." not in Path(name).parts
