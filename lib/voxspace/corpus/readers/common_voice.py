"""Mozilla Common Voice, scripted and spontaneous: a choice of its tables, their split, and a sample."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from voxspace.corpus.listing import Listing, some
from voxspace.corpus.options import Options
from voxspace.corpus.readers.common_voice_tables import (
    SPLITS,
    SPONTANEOUS,
    find_locales,
    is_clip_table,
    is_spontaneous,
    read_header,
    read_rows,
    used_columns,
)
from voxspace.errors import InputError
from voxspace.limits import MAX_CLASS_ITEMS

_CREDIT = "Mozilla Common Voice and its contributors. CC0."
_RANKS = {name: rank for rank, name in enumerate(SPLITS)}
_TRAIN_WEIGHT = 3  # a sample takes three training clips to one of dev and one of test


@dataclass(frozen=True)
class _Request:
    """What the user asked for. `typed` is the corpus as they named it."""

    typed: str
    tables: list[str]
    sample: int | None
    seed: int


@dataclass(frozen=True)
class _Locale:
    """The clips taken from a locale, out of `total`; `unassigned` of all those had no split."""

    rows: pd.DataFrame
    used: list[Path]
    total: int
    unassigned: int


def find_common_voice(path: Path, options: Options) -> Listing | None:
    """List a release, a locale or one of its tables, if `path` is one."""
    if path.is_dir():
        if any(path.glob("manifest.[ct]sv")) or (path / "wav.scp").exists():
            return None
        locales = find_locales(path)
    else:
        locales = [[path]] if is_clip_table(path) else []
    if not locales:
        return None
    request = _take_request(path, options)
    # The largest come first, so that one past the limit is refused before the others are read.
    by_size = sorted(locales, key=lambda tables: os.path.getsize(tables[0]), reverse=True)
    read = {tables[0]: _read_locale(tables, request) for tables in by_size}
    parts = [read[tables[0]] for tables in locales]
    rows = pd.concat([part.rows for part in parts], ignore_index=True)
    notes = _unused_notes(path, parts)
    if request.sample is not None:
        notes.append(
            f"This is a sample: {len(rows):,} of {sum(part.total for part in parts):,} clips, at most "
            f"{request.sample:,} a language, spread over speakers (seed {request.seed})."
        )
    rows, split_notes = _settle_split(rows, parts)
    return Listing("common-voice", rows, credit=_CREDIT, notes=notes + split_notes)


def _take_request(path: Path, options: Options) -> _Request:
    typed = str(path) + "".join(f"::{name}={value}" for name, value in options.values.items())
    names = (options.take("tables") or "").replace(",", " ").split()
    if names and not path.is_dir():
        raise InputError(f"::tables chooses among a folder's tables: {path.parent}::tables={','.join(names)}")
    sample = _whole_number(options, "sample", 1)
    seed = _whole_number(options, "seed", 0)
    if seed is not None and sample is None:
        raise InputError(f"::seed chooses a sample, which needs a size: {typed}::sample=1000")
    tables = list(dict.fromkeys(name.removesuffix(".tsv") for name in names))
    return _Request(typed, tables, sample, seed or 0)


def _whole_number(options: Options, name: str, least: int) -> int | None:
    text = options.take(name)
    if text is None:
        return None
    if not text.isdecimal() or int(text) < least:
        raise InputError(f"::{name} takes a whole number from {least}, not '{text}'.")
    return int(text)


def _choose_tables(present: list[Path], request: _Request) -> list[Path]:
    folder = present[0].parent
    if not request.tables:
        return [table for table in present if table.stem in ("validated", *SPLITS)] or present[:1]
    chosen = [folder / f"{name}.tsv" for name in request.tables]
    if missing := [table.name for table in chosen if not table.is_file()]:
        raise InputError(
            f"{folder} has no {some(missing)}. Its tables are {some(table.stem for table in present)}."
        )
    return chosen


def _read_locale(present: list[Path], request: _Request) -> _Locale:
    used = _choose_tables(present, request)
    rows = _merge_tables(used, request)
    known = rows["split"] != ""
    unassigned = int((~known).sum())
    if known.any() and unassigned:
        of_speaker = rows[known].drop_duplicates("speaker").set_index("speaker")["split"]
        rows.loc[~known, "split"] = rows.loc[~known, "speaker"].map(of_speaker).fillna("train")
    taken = rows if request.sample is None else _sample(rows, request.sample, request.seed)
    return _Locale(_locate(taken, used), used, len(rows), unassigned)


def _merge_tables(used: list[Path], request: _Request) -> pd.DataFrame:
    """The rows of a locale's tables, with `table` as a position in `used`.

    A clip of a table without a split, such as validated.tsv, takes the split of the table that repeats it.
    """
    most = MAX_CLASS_ITEMS + 1 if request.sample is None else None
    plain, splits = [], []
    for position, table in enumerate(used):
        rows = read_rows(table, most).assign(table=np.int16(position))
        _check_size(rows, table, request)
        if table.stem in SPLITS:
            splits.append(rows.assign(split=table.stem))
        elif "split" in rows:
            plain.append(rows.assign(split=rows["split"].str.lower().replace("unassigned", "")))
        else:
            plain.append(rows.assign(split=""))
    rows = pd.concat(plain + splits, ignore_index=True)
    if plain and splits:
        # The rows keep the order of the plain tables. A clip listed in two splits stays twice, to be refused.
        clip = pd.factorize(rows["file"])[0]
        in_split = (rows["split"] != "").to_numpy()
        kept = np.flatnonzero(in_split | ~np.isin(clip, clip[in_split]))
        rows = rows.iloc[kept[np.argsort(clip[kept], kind="stable")]].reset_index(drop=True)
    _check_size(rows, used[0], request)
    if "language" in rows and rows["language"].any():
        stated = rows["language"][rows["language"] != ""]
        return rows.assign(language=rows["language"].replace("", stated.mode()[0]))
    return rows.assign(language=_locale_of(used[0]))


def _locale_of(table: Path) -> str:
    return table.stem.removeprefix(SPONTANEOUS) if is_spontaneous(table) else table.parent.name


def _check_size(rows: pd.DataFrame, table: Path, request: _Request) -> None:
    if request.sample is None and len(rows) > MAX_CLASS_ITEMS:
        raise InputError(
            f"'{_locale_of(table)}' has more than {MAX_CLASS_ITEMS:,} clips, the limit for one language. "
            f"Take a sample of each language, spread over its speakers: {request.typed}::sample=1000"
        )


def _sample(rows: pd.DataFrame, size: int, seed: int) -> pd.DataFrame:
    """Take `size` clips of each language: in each split one of every speaker, then a second, and so on."""
    rng = np.random.default_rng(seed)
    draw = pd.DataFrame({name: pd.factorize(rows[name])[0] for name in ("language", "split", "speaker")})
    draw["weight"] = np.where(rows["split"] == "train", _TRAIN_WEIGHT, 1)
    # Speakers queue in an order of their own, so that having many clips is no advantage.
    draw["speaker"] = rng.permutation(len(draw))[draw["speaker"]]
    draw = draw.take(rng.permutation(len(draw)))
    draw["round"] = draw.groupby(["language", "speaker"]).cumcount()
    draw = draw.sort_values(["round", "speaker"])
    draw["turn"] = draw.groupby(["language", "split"]).cumcount() / draw["weight"]
    chosen = draw.sort_values("turn", kind="stable").groupby("language").head(size)
    return rows.iloc[np.sort(chosen.index)]


def _locate(rows: pd.DataFrame, used: list[Path]) -> pd.DataFrame:
    """Give each row its `id`, `path` and `where`."""
    folder = "audios" if is_spontaneous(used[0]) else "clips"
    clips = used[0].parent / folder
    locale = _locale_of(used[0])
    names = [name.removeprefix(f"{folder}/") for name in rows["file"]]
    # The first release has no suffixes.
    files = [name if os.path.splitext(name)[1] else f"{name}.mp3" for name in names]
    places = {
        "where": [f"{used[table]}:{line}" for table, line in zip(rows["table"], rows["line"], strict=True)],
        "id": [f"{locale}/{name}" for name in names],
        "path": [os.path.join(clips, file) for file in files],
    }
    labels = rows.drop(columns=["file", "table", "line"])
    return pd.DataFrame(places, index=rows.index, dtype=str).join(labels)


def _settle_split(rows: pd.DataFrame, parts: list[_Locale]) -> tuple[pd.DataFrame, list[str]]:
    """Keep each speaker in one split across locales, which Common Voice splits one by one."""
    if (rows["split"] == "").all():
        return rows, []
    unassigned = sum(part.unassigned for part in parts)
    beyond_split = unassigned or any(table.stem == "validated" for part in parts for table in part.used)
    rank = rows["split"].map(_RANKS).where(rows["speaker"] != "")
    overall = rank.groupby(rows["speaker"]).transform("max")
    crossing = rank.groupby([rows["speaker"], rows["language"]]).transform("max") < overall
    staying = rows[~crossing].groupby("language")["split"].agg(set)
    languages = rows["language"].unique()
    untestable = [name for name in languages if not {"train", "test"} <= staying.get(name, set())]
    if beyond_split and untestable:
        note = f"The release's split is not used: it lacks training or test clips for {some(untestable)}."
        return rows.assign(split=rows["split"].mask(rows["split"].isin(SPLITS), "")), [note]
    notes = ["The release's split is used."]
    if unassigned:
        notes.append(
            f"Clips to which it gives no split ({unassigned:,} in the tables) join their speaker's, or else "
            "train, so the parts differ from the release's own."
        )
        if not is_spontaneous(parts[0].used[0]):
            notes[-1] += (
                " For its own parts add ::tables=train,dev,test, and for no split ::tables=validated."
            )
    if not crossing.any():
        return rows, notes
    speakers = rows.loc[crossing, "speaker"].unique()
    notes.append(
        f"Speakers whom the locales put in different splits ({len(speakers):,}: "
        f"{some((name[:12] for name in speakers), 3)}) stay in the last of train, dev and test. Their other "
        f"clips ({crossing.sum():,}) are {'moved there' if beyond_split else 'left out'}."
    )
    if beyond_split:
        return rows.assign(split=rows["split"].mask(crossing, overall.map(dict(enumerate(SPLITS))))), notes
    return rows[~crossing], notes


def _unused_notes(path: Path, parts: list[_Locale]) -> list[str]:
    """Say which tables were read, and which tables, columns and folders were not."""
    used = [table for part in parts for table in part.used]
    folders = {table.parent for table in used}
    beside = {table for folder in folders for table in folder.glob("[!.]*.tsv")}
    notes = [f"Tables used: {some(dict.fromkeys(table.name for table in used))}."]
    if others := sorted({table.name for table in beside - set(used)}):
        notes[0] += f" Not used: {some(others)}."
        if not all(map(is_spontaneous, used)):
            notes[0] += " To choose, add ::tables=train,dev,test or the like to the folder's path."
    columns = [name for table in used for name in read_header(table) if name not in used_columns(table)]
    if any(columns):
        notes.append(f"Columns not used: {some(filter(None, dict.fromkeys(columns)), 40)}.")
    if empty := [_locale_of(part.used[0]) for part in parts if not part.total]:
        notes.append(f"No clips are listed for {some(empty)}.")
    if path.is_dir() and path not in folders:
        on_the_way = {parent for table in used for parent in table.parents if parent.is_relative_to(path)}
        visited = on_the_way - folders
        entries = [entry for folder in visited for entry in folder.glob("[!.]*") if entry.is_dir()]
        if skipped := sorted(entry.relative_to(path) for entry in entries if entry not in on_the_way):
            notes.append(f"Folders left out, having no Common Voice table: {some(skipped)}.")
    return notes
