"""Everything that ``voxspace check`` says about a corpus."""

from voxspace.corpus.listing import Task
from voxspace.corpus.loading import examine
from voxspace.errors import InputError
from voxspace.features import FrontEnd
from voxspace.protocols.extraction import holds_speech
from voxspace.protocols.splits import given_split, require_languages


def diagnose(name_or_path: str, task: Task | None = None) -> tuple[list[str], list[str]]:
    """Return lines on what was understood, and a line for each problem."""
    found = examine(name_or_path, task)
    corpus, table = found.corpus, found.corpus.table
    lines = [f"{corpus.name}: {len(corpus):,} items of {corpus.content}, layout {corpus.layout}"]
    lines += ["", corpus.summary().to_string(), ""]
    problems = found.problems + found.bad_items
    if corpus.content == "vectors":
        lines.append(f"Width: {corpus.vectors.shape[1]}")
    elif corpus.content == "audio" and len(corpus):
        for column, title in (("rate", "Rates (Hz)"), ("channels", "Channels"), ("codec", "Codecs")):
            counts = table[column].value_counts().items()
            lines.append(f"{title}: " + ", ".join(f"{value} ({count:,} items)" for value, count in counts))
        silent = table["path"][~holds_speech(corpus, FrontEnd(), keep_features=False)]
        problems += [f"{path}: holds no speech (silent, steady or too short)" for path in silent]
    lines += [note for note in (corpus.credit, *corpus.notes) if note and not note.startswith("Bad items")]
    if table["language"].nunique() > 1:
        try:
            given_split(require_languages(corpus))
        except InputError as error:
            lines.append(f"Warning: {error}")
    return lines, problems
