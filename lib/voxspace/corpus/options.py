"""What a user can state about a corpus after its path, as in ``data::levels=language/day/speaker``.

Being part of the path, they work wherever a corpus is named: in commands, notebooks, sweep files and the library.
"""

import os
from dataclasses import dataclass, field

from voxspace.errors import InputError

SEPARATOR = "::"


@dataclass
class Options:
    """Values by name. A reader takes those that it understands, and any left over are refused."""

    values: dict[str, str] = field(default_factory=dict)

    def take(self, name: str) -> str | None:
        """The value of an option, or None if it was not given."""
        return self.values.pop(name, None)

    def check_used(self, layout: str) -> None:
        if self.values:
            raise InputError(f"A corpus of the layout {layout} has no option {', '.join(self.values)}.")


def split_options(name_or_path: str | os.PathLike[str]) -> tuple[str | os.PathLike[str], Options]:
    """Part a corpus's name or path from its options. A path that exists as it stands has none.

    Examples
    --------
    >>> split_options("cv::sample=100::seed=1")
    ('cv', Options(values={'sample': '100', 'seed': '1'}))
    """
    text = os.fspath(name_or_path)
    if SEPARATOR not in text or os.path.exists(os.path.expanduser(text)):
        return name_or_path, Options()
    place, *assignments = text.split(SEPARATOR)
    options = Options()
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals or not value:
            raise InputError(f"An option after a corpus's path is written ::name=value, not ::{assignment}.")
        options.values[name.strip()] = value.strip()
    return place, options
