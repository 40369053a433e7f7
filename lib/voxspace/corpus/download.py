"""Fetch files into a folder that appears whole or not at all."""

import gzip
import os
import re
import shutil
import sys
import tarfile
import time
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from voxspace.errors import InputError

_RETRIES = 4
_FIRST_WAIT = 1.0  # seconds; each further wait is twice as long
_LONGEST_WAIT = 120  # seconds, of those that a server may ask for
_TIMEOUT = 30  # seconds of silence
_CHUNK = 2**16


def download(urls: Sequence[str], members: str, target: Path, verify: Callable[[Path], object]) -> None:
    """Fill `target` from plain files and ``.tar.gz`` archives, once `verify` has accepted the result.

    `members` matches the paths to take from an archive; its first group is the name to give them.
    What a failed transfer has received is kept for the next call. What proves damaged is not.
    """
    work = target.with_name(f".{target.name}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(work.with_suffix(".lock")):
            if target.is_dir():  # another run fetched it meanwhile
                return
            received = [_fetch(url, work / "received") for url in urls]
            try:
                _gather(received, members, work / "files")
                verify(work / "files")
            except InputError:
                shutil.rmtree(work)
                raise
            (work / "files").rename(target)
            shutil.rmtree(work)
    except OSError as error:
        raise InputError(f"the download cannot be stored in {target.parent} ({error.strerror})") from error


def _fetch(url: str, folder: Path) -> Path:
    """Bring one file into `folder` unless it is there, trying again after a fault that may pass."""
    import requests
    from urllib3.exceptions import InvalidHeader
    from urllib3.util import Retry

    path = folder / url.rpartition("/")[2]
    folder.mkdir(parents=True, exist_ok=True)
    attempts = 0
    while not path.exists():
        attempts += 1
        try:
            _transfer(url, path)
        except requests.RequestException as error:
            wait = _FIRST_WAIT * 2 ** (attempts - 1)
            cause = f"the connection failed ({type(error).__name__})"
            may_pass = True
            if isinstance(error, requests.HTTPError) and (answer := error.response) is not None:
                cause = f"the server answered {answer.status_code} {answer.reason}"
                may_pass = answer.status_code in (408, 416, 429) or answer.status_code >= 500
                with suppress(InvalidHeader):
                    wait = Retry().get_retry_after(answer.raw) or wait
            if wait > _LONGEST_WAIT:
                raise InputError(f"{cause} for {url}, and asks for a wait of {wait:,.0f} s") from error
            if not may_pass:
                raise InputError(f"{cause} for {url}") from error
            if attempts > _RETRIES:
                raise InputError(f"{cause} for {url}, on the last of {attempts} tries") from error
            print(f"{path.name}: {cause}; trying again in {wait:.0f} s.", file=sys.stderr, flush=True)
            time.sleep(wait)
    return path


def _transfer(url: str, path: Path) -> None:
    """Make one request, for what is still missing if the server can send a part."""
    import requests
    from tqdm import tqdm

    partial = path.with_name(f"{path.name}.partial")
    held = partial.stat().st_size if partial.exists() else 0
    headers = {"Accept-Encoding": "identity"}
    if held:
        headers["Range"] = f"bytes={held}-"
    with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT) as answer:
        if answer.status_code == 416:  # what is held is no beginning of this file
            partial.unlink(missing_ok=True)
        answer.raise_for_status()
        start = held if answer.status_code == 206 else 0
        length = answer.raw.length_remaining
        total = start + length if length else None
        bar = tqdm(total=total, initial=start, unit="B", unit_scale=True, ncols=79, delay=1)
        with partial.open("ab" if start else "wb") as file, bar:
            for chunk in answer.iter_content(_CHUNK):
                bar.update(file.write(chunk))
    if length is None and not answer.raw.chunked and path.name.endswith(".tar.gz") and not _is_whole(partial):
        raise requests.ConnectionError("the archive ends early")
    partial.replace(path)


def _is_whole(archive: Path) -> bool:
    """Whether a gzip file reaches its end: a transfer of unstated length can stop without an error."""
    try:
        with gzip.open(archive) as stream:
            stream.seek(0, os.SEEK_END)
    except EOFError:
        return False
    except zlib.error, gzip.BadGzipFile:
        pass  # damaged rather than short, which unpacking reports
    return True


def _gather(received: list[Path], members: str, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for path in received:
        if not path.name.endswith(".tar.gz"):
            shutil.copy(path, folder)
            continue
        try:
            _unpack(path, members, folder)
        except (EOFError, zlib.error, gzip.BadGzipFile, tarfile.TarError) as error:
            raise InputError(f"the archive that arrived is damaged ({error})") from error


def _unpack(path: Path, members: str, folder: Path) -> None:
    """Copy out the bytes of regular files alone, so that no link, device or mode comes with them."""
    inside = folder.resolve()
    with tarfile.open(path) as archive:
        for member in archive:
            match = re.fullmatch(members, member.name)
            source = archive.extractfile(member) if match and member.isfile() else None
            if match is None or source is None:
                continue
            destination = (inside / match[1]).resolve()
            if inside not in destination.parents:
                raise InputError(f"the archive's member {member.name!r} points outside its folder")
            destination.parent.mkdir(parents=True, exist_ok=True)
            with destination.open("wb") as file:
                shutil.copyfileobj(source, file)
