"""Fetch files into a folder that appears whole or not at all."""

import re
import shutil
import tarfile
from collections.abc import Callable, Sequence
from pathlib import Path

from filelock import FileLock

from voxspace.errors import InputError


def download(urls: Sequence[str], members: str, target: Path, verify: Callable[[Path], object]) -> None:
    """Fill `target` from plain files and ``.tar.gz`` archives, once `verify` has accepted the result.

    `members` matches the paths to take from an archive; its first group is the name to give them.
    """
    import pooch

    pooch.get_logger().setLevel("WARNING")
    target.parent.mkdir(parents=True, exist_ok=True)
    work = target.with_name(f".{target.name}.part")
    with FileLock(work.with_suffix(".lock")):
        if target.is_dir():  # another run fetched it meanwhile
            return
        shutil.rmtree(work, ignore_errors=True)
        try:
            for url in urls:
                archive, name = url.endswith(".tar.gz"), url.rpartition("/")[2]
                path = pooch.retrieve(url, None, name, work if archive else work / "files", progressbar=True)
                if archive:
                    _unpack(path, members, work / "files")
            verify(work / "files")
            (work / "files").rename(target)
        except (OSError, EOFError, tarfile.TarError) as error:
            raise InputError(f"the download failed ({type(error).__name__})") from error
        finally:
            shutil.rmtree(work, ignore_errors=True)


def _unpack(path: str, members: str, folder: Path) -> None:
    with tarfile.open(path) as archive:
        for member in archive:
            if member.isfile() and (match := re.fullmatch(members, member.name)):
                archive.extract(member.replace(name=match[1], deep=False), folder, filter="data")
