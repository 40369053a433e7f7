"""Audio labelled by the folders that hold it."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from voxspace.corpus.labels import SPLITS
from voxspace.corpus.listing import Listing, Task, some
from voxspace.errors import InputError

_AUDIO = re.compile(
    r"\.(wave?|flac|mp[34]|og[ga]|opus|m4a|aac|sph|nist|aiff?|au|caf|w64|webm|wma|amr)$", re.I
)


def is_hidden(name: str) -> bool:
    """Tell what operating systems and archivers leave in folders."""
    return name.startswith(".") or name in ("__MACOSX", "$RECYCLE.BIN", "@eaDir")


def find_audio(root: Path) -> pd.DataFrame:
    """List the audio under `root` as `id` (relative) and `path`, with take 2 before take 10."""

    def unreadable(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot be read ({error.strerror})")

    rows = []
    for folder, subfolders, names in os.walk(root, followlinks=True, onerror=unreadable):
        here = Path(folder)
        if here.is_symlink() and here.resolve() in [above.resolve() for above in here.parents]:
            subfolders.clear()
            continue
        subfolders[:] = [name for name in subfolders if not is_hidden(name)]
        prefix = "".join(f"{part}/" for part in here.relative_to(root).parts)
        rows += [
            (prefix + name, os.path.join(folder, name))
            for name in names
            if _AUDIO.search(name) and not is_hidden(name)
        ]
    rows.sort(key=lambda row: (re.sub(r"\d+", lambda n: n[0].zfill(12), row[0]), row[0]))
    return pd.DataFrame(rows, columns=["id", "path"], dtype=str)


def read_folders(files: pd.DataFrame, root: Path, task: Task | None) -> Listing:
    """Label the files of `find_audio` by their first one or two folders."""
    folders = [name.split("/")[:-1] for name in files["id"]]
    roles = []
    if all(parts and parts[0].lower() in SPLITS for parts in folders):
        roles.append("split")
    below = [parts[len(roles) :] for parts in folders]
    depths = pd.Series([min(len(parts), 2) for parts in below])
    depth = int(depths.mode().max())
    if depth == 0 and not depths.any():
        raise InputError(
            f"{root}: the audio has no labels. Put it in <language>/<speaker>/ or "
            "<speaker>/<phrase>/ folders, or list it in a manifest"
        )
    depth = depth or int(depths.max())
    roles += _roles([parts for parts in below if len(parts) >= depth], depth, task)
    labels = pd.DataFrame([dict(zip(roles, parts, strict=False)) for parts in folders])
    listing = Listing("folders", files.join(labels))
    pattern = "/".join(f"<{role}>" for role in roles)
    listing.reject(depths < depth, f"not inside {pattern}/ folders like the other files")
    if depth == 1 and (depths > 1).any():
        deeper = some(files["id"][depths > 1], 3)
        listing.problems.append(
            f"{root}: most files lie in {pattern}/, but some lie deeper ({deeper}); "
            "give every file the same depth, or list them in a manifest"
        )
    listing.notes.append(f"Folders were read as {pattern}.")
    return listing


def _roles(folders: list[list[str]], depth: int, task: Task | None) -> list[str]:
    """Decide between language/speaker and speaker/phrase."""
    if task != "language" and not _are_languages({parts[0] for parts in folders}):
        pairs = {tuple(parts[:2]) for parts in folders}
        # Every speaker says the same phrases, while few speak several languages.
        shared = depth == 2 and len(pairs) >= 1.5 * len({pair[1] for pair in pairs})
        if task == "speaker" or shared:
            return ["speaker", "phrase"][:depth]
    return ["language", "speaker"][:depth]


def _are_languages(names: Iterable[str]) -> bool:
    from babel import Locale

    languages = Locale("en").languages
    known = {*languages, *(name.lower() for name in languages.values()), "mandarin", "farsi"}
    return all(re.split(r"[-_]", name.lower())[0] in known for name in names)
