"""Know items by their content, so that parts which share no speaker share no sound either.

Every fold and trial is made from speakers and their takes. So it is enough to see, once, that no sound is left
under two speakers or in two takes of a phrase.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from voxspace.corpus.listing import Listing, describe, some

_ROUNDING = 0.0101  # seconds by which neighbouring spans may overlap
_NAMED = 20
_EXTENT = ["sound", "channel", "start", "end"]


def settle_copies(listing: Listing, *, takes: bool) -> pd.Series:
    """Reject the copies whose labels disagree, and return whether each item only repeats an earlier one.

    With `takes`, the items of one speaker may meet in a trial, and so they must not overlap either.
    """
    table = listing.table
    usable = table[table["fault"] == ""]
    shared = usable[usable["sound"].duplicated(keep=False)]
    copies = shared[shared.duplicated(_EXTENT, keep=False)]
    kinds = copies.groupby(_EXTENT, dropna=False).ngroup()
    ambiguous = _reject_ambiguous(listing, copies, kinds)

    agreeing = kinds.drop(ambiguous)
    originals = agreeing.index.to_series().groupby(agreeing).transform("first")
    repeats = originals[agreeing.duplicated()].to_dict()
    _note(listing, "Left out as copies", "is", repeats)

    apart = shared.drop([*ambiguous, *repeats])
    overlaps = dict(_overlaps(apart, takes))
    _note(listing, "Left out, since they share sound with another item", "overlaps", overlaps)
    return table.index.to_series().isin([*repeats, *overlaps])


def sources(table: pd.DataFrame) -> pd.Series:
    """Number the recordings. The channels of a call count apart, unless their mix is listed too."""
    mixed = table["sound"].isin(table["sound"][table["channel"].isna()])
    return table.groupby(["sound", table["channel"].mask(mixed)], dropna=False).ngroup()


def stand_in_speakers(table: pd.DataFrame) -> pd.Series:
    """Name what must stay together where speakers are unknown: all that a source or a recording's name links."""
    names = table["recording"].mask(table["recording"] == "", table["id"])
    if not table["recording"].any() or not table["source"].duplicated().any():
        return names.groupby(table["source"]).transform("first")
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n = len(table)
    recordings = pd.factorize(names)[0]
    links = coo_array((np.ones(n), (recordings, n + table["source"].to_numpy())), shape=(2 * n, 2 * n))
    _, components = connected_components(links, directed=False)
    return names.groupby(components[recordings]).transform("first")


def _reject_ambiguous(listing: Listing, copies: pd.DataFrame, kinds: pd.Series) -> list[int]:
    """Nothing tells which label of a copy is the true one, so none of them is used."""
    labels = ["language", "speaker", "phrase"]
    differs = copies[labels].groupby(kinds).transform("nunique") > 1
    disputed = copies[differs.any(axis="columns")]
    if disputed.empty:
        return []
    kinds = kinds[disputed.index]
    variants = disputed.groupby(labels).ngroup()
    like_first = variants == variants.groupby(kinds).transform("first")
    first = disputed["id"].groupby(kinds).transform("first")
    unlike = disputed["id"].mask(like_first).groupby(kinds).transform("first")
    label = differs.loc[disputed.index].idxmax(axis="columns")
    faults = "an identical copy, '" + unlike.where(like_first, first) + "', has another " + label
    faults = faults.reindex(listing.table.index, fill_value="")
    listing.reject(faults != "", faults)
    return disputed.index.tolist()


def _overlaps(table: pd.DataFrame, takes: bool) -> Iterator[tuple[int, int]]:
    """Each row that must give way to an earlier span of the same recording, with that span's row."""
    spans = table.sort_values(["sound", "start"], kind="stable")
    ends = spans["end"].fillna(np.inf)
    owners = spans.index if takes else spans.get("group", spans["speaker"])
    channels = spans["channel"].fillna(-1)  # the mix holds every channel
    current = None
    latest: dict[float, tuple[float, object, int]] = {}  # by channel, the kept span that ends last
    rows = zip(spans.index, spans["sound"], channels, spans["start"], ends, owners, strict=True)
    for row, sound, channel, start, end, owner in rows:
        if sound != current:
            current = sound
            latest = {}
        rivals = [
            rival
            for side, (until, whose, rival) in latest.items()
            if whose != owner and until - start > _ROUNDING and (side == channel or -1 in (side, channel))
        ]
        if rivals:
            yield row, rivals[0]
        elif channel not in latest or end > latest[channel][0]:
            latest[channel] = (end, owner, row)


def _note(listing: Listing, title: str, verb: str, pairs: dict[int, int]) -> None:
    if pairs:
        table = listing.table
        shown = list(pairs.items())[:_NAMED]
        named = [f"{describe(table.loc[row])} {verb} {describe(table.loc[other])}" for row, other in shown]
        listing.notes.append(f"{title} ({len(pairs):,}): {some(named, _NAMED, len(pairs))}.")
