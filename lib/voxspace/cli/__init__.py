"""The ``voxspace`` command. Each subcommand imports what it needs only when it runs."""

import io
import os
import sys
from typing import Any

import click

from voxspace.cli import cache, experiments, researchers, systems
from voxspace.errors import COMMAND_VARIABLE, InputError
from voxspace.storage.folder import size_limit


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except InputError as error:
            click.echo(f"Error: {error}", err=True)
        except OSError as error:
            click.echo(
                f"Error: {os.fsdecode(error.filename or 'a file')}: {error.strerror or error}", err=True
            )
        except KeyboardInterrupt:
            click.echo(
                "Interrupted. Earlier results are kept, and a new run resumes from the cache.", err=True
            )
            sys.exit(130)
        sys.exit(2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="voxspace")
def main() -> None:
    """Reproduce three speech papers, and train language and speaker systems on your recordings."""
    context = click.get_current_context()
    os.environ[COMMAND_VARIABLE] = context.invoked_subcommand or ""
    context.call_on_close(lambda: os.environ.pop(COMMAND_VARIABLE, None))
    size_limit()  # a bad value is refused before any work
    if isinstance(sys.stdout, io.TextIOWrapper):  # labels and paths must survive any locale
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")


for _command in (*experiments.COMMANDS, *systems.COMMANDS, *researchers.COMMANDS, *cache.COMMANDS):
    main.add_command(_command)
