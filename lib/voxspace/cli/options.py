"""The kinds of argument that several commands take."""

from pathlib import Path

import click

FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
report_folder = click.option(
    "--out", type=FOLDER, required=True, metavar="DIR", help="Where the report goes."
)
skip_bad_flag = click.option("--skip-bad", is_flag=True, help="Leave out unusable items, and list them.")
