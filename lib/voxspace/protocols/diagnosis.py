"""Everything that ``voxspace check`` says about a corpus."""

from itertools import chain
from pathlib import Path

from voxspace.corpus.audio.clip import Clip
from voxspace.corpus.audio.reading import read_spans
from voxspace.corpus.listing import Task
from voxspace.corpus.loading import examine
from voxspace.errors import InputError
from voxspace.features import FrontEnd
from voxspace.lazy import chunks
from voxspace.parallel import pmap
from voxspace.protocols.extraction import spoken
from voxspace.protocols.splits import given_split, require_languages

_FRONT = FrontEnd()
_SHORT = 60  # seconds: a span that may be held with all its channels, at the file's rate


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
        silent = _silent_clips(corpus.clips, table["duration"].tolist())
        problems += [f"{clip}: holds no speech (silent, steady or too short)" for clip in silent]
    lines += [note for note in (corpus.credit, *corpus.notes) if note and not note.startswith("Bad items")]
    if table["language"].nunique() > 1:
        try:
            given_split(require_languages(corpus))
        except InputError as error:
            lines.append(f"Warning: {error}")
    return lines, problems


def _silent_clips(clips: list[Clip], durations: list[float]) -> list[Clip]:
    """Those without speech, in their order. The short segments of a recording share one pass over it."""
    segments: dict[Path, list[Clip]] = {}
    passes = []
    for clip, duration in zip(clips, durations, strict=True):
        if duration > _SHORT:
            passes.append([clip])
        else:
            segments.setdefault(clip.path, []).append(clip)
    passes += [sorted(group, key=lambda clip: clip.start) for group in segments.values()]
    batches = chunks(passes, 1 + len(passes) // 256)
    silent = set(chain(*pmap(_silent_in, batches, label="Looking for speech", local=True)))
    return [clip for clip in clips if clip in silent]


def _silent_in(passes: list[list[Clip]]) -> list[Clip]:
    silent = []
    for clips in passes:
        spans = [(clip.start, clip.end, clip.channel) for clip in clips]
        alone = len(clips) == 1
        audio = [clips[0].read(_FRONT.rate)] if alone else read_spans(clips[0].path, spans, _FRONT.rate)
        silent += [clip for clip, samples in zip(clips, audio, strict=True) if not spoken(_FRONT(samples))]
    return silent
