"""The command ``cache``."""

import click

from voxspace.storage.folder import LIMIT_VARIABLE, cache_dir, entries, evict, size_limit


@click.command()
@click.option("--clear", is_flag=True, help="Delete the stored results. Downloaded corpora are kept.")
def cache(clear: bool) -> None:
    """Say where the cache is, and how large."""
    limit = size_limit()
    if clear:
        evict(0)
    sizes = [entry.size for entry in entries()]
    corpora = cache_dir() / "corpora"
    downloaded = sum(path.stat().st_size for path in corpora.rglob("*") if path.is_file())
    click.echo(f"Folder: {cache_dir().absolute()}")
    click.echo(f"Results: {_size(sum(sizes))} in {len(sizes):,} files")
    click.echo(f"Limit: {_size(limit)} (set by {LIMIT_VARIABLE})")
    click.echo(f"Downloaded corpora: {_size(downloaded)}, outside the limit")


def _size(size: int) -> str:
    for unit, scale in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if size >= scale:
            return f"{size / scale:,.1f} {unit}"
    return f"{size} bytes"


COMMANDS = (cache,)
