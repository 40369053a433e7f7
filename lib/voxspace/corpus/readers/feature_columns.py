"""Tell which columns of a table are the features, so that a label never becomes one."""

import re
from fnmatch import fnmatchcase

from voxspace.corpus.listing import some
from voxspace.corpus.readers.columns import Columns, spelling
from voxspace.corpus.readers.delimited import Sheet
from voxspace.corpus.readers.headings import hint_of, plain, words
from voxspace.errors import InputError

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?$", re.I)
_WHOLE = re.compile(r"[-+]?\d+([.,]0*)?$")
_INDEX = re.compile(r"(unnamed\d*|column\d+unnamed|index|idx|level0|row|rowid)$")
_VECTOR_STEM = re.compile(r"([xvfde]|[ix]?vec(tor)?|emb(ed|edding)?|dim|feat(ure)?|pc)?s?#$")
_METADATA = {
    *("label", "class", "target", "y", "id", "code", "group", "cluster", "category", "language", "lang"),
    *("age", "gender", "sex", "year", "session", "take", "snr", "mos", "score", "weight", "votes"),
}
# In fewer rows, a feature may well hold only whole numbers.
_TELLING_ROWS = 6
#: Fewer numbered columns than this may well be metadata.
FEWEST_FEATURES = 8


def families(columns: Columns) -> dict[str, list[int]]:
    """Columns whose names differ only in a number, in its order, under a name such as ``mfcc#mean``."""
    found: dict[str, list[int]] = {}
    for i in _candidates(columns):
        found.setdefault(_stem(columns.sheet.names[i]), []).append(i)
    return {
        stem: sorted(members, key=lambda i: _numbers(columns.sheet.names[i]))
        for stem, members in found.items()
        if len(members) > 1 and "#" in stem
    }


def is_vector_stem(stem: str) -> bool:
    """Whether a family is named as the dimensions of an embedding usually are."""
    return bool(_VECTOR_STEM.match(stem))


def choose_features(columns: Columns) -> list[int]:
    """The column of lists, the one numbered family, or else all the columns of numbers."""
    sheet = columns.sheet
    if "vector" in columns.roles:
        return [columns.roles["vector"]]
    numeric = _candidates(columns)
    numbered = families(columns)
    lists = [i for i in columns.free() if columns.holds_lists(i)]
    if len(lists) == 1 and not numeric:
        return lists
    if not numeric:
        raise InputError(
            f"{sheet.where}: no column holds paths or features. Name one after the path, "
            "as in ::columns=NAME:path or ::features=FIRST..LAST"
        )
    stem = max(numbered, key=lambda stem: len(numbered[stem]), default="")
    chosen = numbered.get(stem, numeric)
    doubtful = [i for i in chosen if _is_whole(sheet, i)]
    if stem:
        if len(doubtful) == len(chosen) and is_vector_stem(stem):
            doubtful = []  # quantised embeddings
        doubtful += _strays(sheet, chosen)
        doubtful += [i for other, members in numbered.items() if other != stem for i in members]
        if not is_vector_stem(stem) or len(chosen) < FEWEST_FEATURES:
            others = set(numeric) - set(chosen)
            doubtful += [
                i for i in others if not sheet.mostly(i, _WHOLE.match) and not _is_metadata(sheet, i)
            ]
    else:
        doubtful += [i for i in chosen if _is_metadata(sheet, i)]
    if doubtful := sorted({*doubtful, *set(lists).difference(chosen)}):
        likely = [i for i in chosen if i not in doubtful] or chosen
        raise InputError(
            f"{sheet.where}: the columns {some((sheet.names[i] for i in doubtful), 30)} may or may not be "
            f"features. Name the features after the path, as in {features_option(sheet, likely)} "
            "(names and FIRST..LAST ranges, with commas between)"
        )
    return chosen


def stated_features(sheet: Sheet, text: str) -> list[int]:
    """Read ``::features=``: names, patterns with ``*``, and ranges by number, or else by position."""
    names = [spelling(name).lower() for name in sheet.names]
    chosen: list[int] = []
    for item in text.lower().split(","):
        ends = [spelling(end) for end in item.split("..")]
        if "*" in item:
            found = [i for i, name in enumerate(sheet.names) if fnmatchcase(name.lower(), item.strip())]
        elif len(ends) > 2 or any(names.count(end) != 1 for end in ends):
            found = []
        elif _stem(ends[0]) == _stem(ends[-1]) and ends[0] != ends[-1]:
            family = sorted(
                (_numbers(name), i) for i, name in enumerate(names) if _stem(name) == _stem(ends[0])
            )
            found = [i for number, i in family if _numbers(ends[0]) <= number <= _numbers(ends[-1])]
        else:
            found = list(range(names.index(ends[0]), names.index(ends[-1]) + 1))
        if not found:
            raise InputError(
                f"{sheet.where}: {item!r} in ::features= is no column, FIRST..LAST range or pattern with *; "
                f"the columns are {some(sheet.names, 30)}"
            )
        chosen += found
    return list(dict.fromkeys(chosen))


def features_option(sheet: Sheet, chosen: list[int]) -> str:
    """The text that states these columns as the features."""
    runs: list[list[str]] = []
    previous = None
    for name in (sheet.names[i] for i in chosen):
        numbers = _numbers(name)
        if len(numbers) != 1 or previous != (_stem(name), [numbers[0] - 1]):
            runs.append([])
        runs[-1].append(spelling(name))
        previous = (_stem(name), numbers)
    return "::features=" + ",".join(run[0] if len(run) == 1 else f"{run[0]}..{run[-1]}" for run in runs)


def _candidates(columns: Columns) -> list[int]:
    """The free columns of numbers. A numbered one with bad cells is kept, so that they are reported."""
    sheet = columns.sheet
    free = [i for i in columns.free() if not _INDEX.match(plain(sheet.names[i]))]
    numeric = {i for i in free if sheet.mostly(i, _NUMBER.match)}
    stems = {_stem(sheet.names[i]) for i in numeric}
    return [i for i in free if i in numeric or _stem(sheet.names[i]) in stems]


def _stem(name: str) -> str:
    return re.sub(r"[\W_]", lambda mark: "#" if mark[0] == "#" else "", re.sub(r"\d+", "#", name.lower()))


def _numbers(name: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d{1,9}", name)]


def _strays(sheet: Sheet, family: list[int]) -> list[int]:
    """The members from the first gap or repeat in a family's numbers onwards."""
    numbers = [_numbers(sheet.names[i]) for i in family]
    for place in range(1, len(family)):
        before, number = numbers[place - 1], numbers[place]
        if number == before or (number[:-1] == before[:-1] and number[-1] != before[-1] + 1):
            return family[place:]
    return []


def _is_whole(sheet: Sheet, i: int) -> bool:
    cells = sheet.sample[i]
    return len(cells) >= _TELLING_ROWS and all(map(_WHOLE.match, cells)) and len(set(cells)) > 1


def _is_metadata(sheet: Sheet, i: int) -> bool:
    return bool(hint_of(sheet.names[i])) or not _METADATA.isdisjoint(words(sheet.names[i]))
