"""Tell what each level of a folder tree stands for, or refuse where its names leave that in doubt."""

import difflib
import re
from collections.abc import Sequence
from functools import cache

from voxspace.corpus.corpus import LABELS
from voxspace.corpus.labels import SPLITS
from voxspace.corpus.listing import Task
from voxspace.errors import InputError

_NUMBER = r"([-_ ]?\d+|[-_ ][a-z])"
_CONTAINER = (
    r"(audio|clip|data|file|flac|mp3|ogg|raw|recording|sample|sound|speech|sph|wave?)s?"
    r"([-_ ]?(files|\d+k(hz)?|16|48))?"
)
_SPLIT = rf"({'|'.join(SPLITS)}|probe)([-_ \d].*|set)?"
_LOOKS = {
    "session": rf"(batch|call|channel|chapter|d|day|device|fold|mic|month|part|rec|rep|room|round|run|ses|sess|session"
    rf"|set|take|visit|week){_NUMBER}|(19|20)\d\d([-_.]?[01]\d([-_.]?[0-3]\d)?)?|\d\d?[-_.]\d\d?[-_.](20)?\d\d"
    r"|(mon|tues|wednes|thurs|fri|satur|sun)day|morning|afternoon|evening|(fe)?male|(wo)?men|[mf]|clean|noisy"
    r"|mon|tue|wed|thu|fri|sat|sun",
    "speaker": rf"(actor|client|id|participant|person|s|sp|speaker|spk|spkr|subject|talker|user|voice){_NUMBER}",
    "phrase": rf"(command|digit|phrase|prompt|sentence|text|word){_NUMBER}|(.*[-_ ])?(zero|one|two|three|four|five|six"
    r"|seven|eight|nine|yes|no|up|down|left|right|on|off|start|stop|go|open|close|hello|hey|ok|okay|my|the|is|me"
    r"|password|passphrase|unlock)([-_ ].*)?",
}


def stated_levels(text: str) -> list[str]:
    """The names in ``language/day/speaker``. Those that are not labels stand for levels that carry none."""
    levels = [name.strip().lower().strip("<>") for name in text.strip("/").split("/")]
    for name in levels:
        if name in LABELS and levels.count(name) > 1:
            raise InputError(f"::levels={text} names the {name} twice.")
        close = difflib.get_close_matches(name, LABELS, 1, 0.75) or {
            "lang": ["language"],
            "spk": ["speaker"],
        }.get(name)
        if close and close[0] not in levels:
            raise InputError(f"::levels={text} has '{name}', which is no label. Did you mean {close[0]}?")
    if not set(levels) & set(LABELS):
        raise InputError(f"::levels={text} names none of {', '.join(LABELS)}.")
    return levels


def infer_levels(folders: Sequence[tuple[str, ...]], task: Task | None) -> tuple[list[str], str]:
    """Name the levels of distinct folders of one depth. Also say why that is only a guess, if it is."""
    names = [{name.lower() for name in level} for level in zip(*folders, strict=True)]
    levels = [_plain_role(level) for level in names]
    if task == "speaker" and levels == ["", "split"] and len(names[1]) == 1:
        levels[1] = ""  # everyone says "test"
    unnamed = [i for i, role in enumerate(levels) if not role]
    while len(unnamed) > 1 and len(names[unnamed[0]]) == 1 and not _are_languages(names[unnamed[0]]):
        if len(unnamed) == 2 and not _are_languages(names[unnamed[1]]):
            break
        levels[unnamed.pop(0)] = "folder"  # a wrapper around the corpus

    branches = {tuple(folder[i] for i in unnamed) for folder in folders}
    roles, doubt = _labels([names[i] for i in unnamed], len(branches), task)
    for i, role in zip(unnamed, roles, strict=True):
        levels[i] = role
    if levels.count("split") > 1:
        levels[levels.index("split")] = "folder"
        doubt = "two levels look like a split"
    return levels, doubt


def _plain_role(names: set[str]) -> str:
    if names <= set(SPLITS):
        return "split"
    return "folder" if all(re.fullmatch(_CONTAINER, name) for name in names) else ""


def _labels(names: list[set[str]], n_branches: int, task: Task | None) -> tuple[list[str], str]:
    """Take the levels as language/speaker or speaker/phrase, unless their names speak against it."""
    if not names:
        return [], ""
    looks = [_look(level) for level in names]
    if len(names) > 2:
        return _guess(looks, task), f"{len(names)} of their levels could be labels"
    # Every speaker says the same phrases, while few speak several languages.
    shared = len(names) == 2 and n_branches >= 1.5 * len(names[1])
    people_first = shared or looks[0] == "speaker" or all(re.fullmatch(r"\d{3,}", name) for name in names[0])
    if task != "language" and looks[0] != "language" and (task == "speaker" or people_first):
        roles = ["speaker", "phrase"][: len(names)]
    else:
        roles = ["language", "speaker"][: len(names)]
    if len(names) == 2 and looks[1] == "language":
        # Short names and words are often codes of languages too.
        several_shared = 1 < len(names[1]) < n_branches
        if looks[0] == "language" or not several_shared:
            looks[1] = ""
    if names[0] == set("0123456789") and roles[0] == "speaker" and looks[-1] != "phrase":
        looks[0] = "phrase"
    for role, look in zip(roles, looks, strict=True):
        if look and look != role:
            return _guess(looks, task), f"the folders that would be {role}s are named like {look}s"
    return roles, ""


def _look(names: set[str]) -> str:
    """What most of a level's names suggest, if anything."""

    def count(pattern: str) -> int:
        return sum(bool(re.fullmatch(pattern, name)) for name in names)

    if count(_SPLIT) > 1 and any(name.startswith(("train", "test", "enrol")) for name in names):
        return "split"
    if _are_languages(names):
        return "language"
    return next((look for look, pattern in _LOOKS.items() if count(pattern) > len(names) / 2), "")


def _guess(looks: list[str], task: Task | None) -> list[str]:
    """A likely naming, to show in a refusal."""
    roles = [look if look not in looks[:i] else "" for i, look in enumerate(looks)]
    wanted = ["language", "speaker"] if task == "language" or "language" in roles else ["speaker", "phrase"]
    missing = [role for role in wanted if role not in roles]
    for i in [0, *range(len(roles) - 1, 0, -1)]:
        if not roles[i]:
            roles[i] = missing.pop(0) if missing else "other"
    return roles


def _are_languages(names: set[str]) -> bool:
    return all(re.split(r"[-_]", name)[0] in _languages() for name in names)


@cache
def _languages() -> set[str]:
    from babel import Locale

    languages = Locale("en").languages
    return {*languages, *(name.lower() for name in languages.values()), "mandarin", "farsi"}
