"""What the name of a column, or of an array, says about its role."""

import re

_NAMES = {
    "path": "path file filename filepath audio audiopath audiofile audiofilepath audiofilename "
    "wav wavpath wavfile wavfilename wavfilepath",
    "id": "id utt uttid utterance utteranceid key",
    "language": "language lang locale languages languageid languagecode langid langcode label labels",
    "speaker": "speaker speakerid speakerids speakername spk spkid spkr clientid speakers talker",
    "phrase": "phrase passphrase phraseid",
    "split": "split splits set subset partition",
    "start": "start starttime begin begintime onset offset segmentstart tmin",
    "end": "end endtime stop stoptime segmentend tmax",
    "channel": "channel chan channelid",
    "duration": "duration dur durations",
    "vector": "vector vectors embedding embeddings ivector ivectors xvector xvectors x features",
}
ROLES = tuple(_NAMES)
TIMES = ("start", "end", "duration")
_ALIASES = {alias: role for role, aliases in _NAMES.items() for alias in aliases.split()}
_SECONDS = {"s", "sec", "secs", "second", "seconds"}
_MILLISECONDS = {"ms", "msec", "millis", "milliseconds"}
#: Words that suggest a role without settling it.
_HINTS = {
    "end": "end ends stop finish until endsample endframe",
    "start": "start starts begin beg onset offset time times timestamp span startsample startframe",
    "duration": "duration dur length len samples frames ms seconds secs",
    "channel": "channel chan ch side track",
    "split": "split partition fold folds kfold cv set subset train training test testing dev eval holdout",
    "speaker": "speaker spk spkr talker subject participant person user reader actor voice client",
}
_WHOLE_HINTS = {"from": "start", "to": "end", "t0": "start", "t1": "end", "channels": ""}
_TRAITS = {"age", "gender", "sex", "accent", "count"}


def words(name: str) -> list[str]:
    """The words of a name, however they are joined."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def plain(name: str) -> str:
    """A name without case, spaces or punctuation."""
    return "".join(words(name))


def role_of(name: str) -> str:
    """The role that a name settles, or "".

    Examples
    --------
    >>> role_of("Start time (ms)"), role_of("Speaker ID"), role_of("start_sample")
    ('start', 'speaker', '')
    """
    parts = words(name)
    if parts and parts[-1] in _SECONDS | _MILLISECONDS:
        parts = [part for part in parts[:-1] if part != "in"]
    return _ALIASES.get("".join(parts), "")


def in_milliseconds(name: str) -> bool:
    return not _MILLISECONDS.isdisjoint(words(name))


def hint_of(name: str) -> str:
    """The role that a name only suggests, or ""."""
    parts = {part.rstrip("0123456789") for part in words(name)}
    if parts & _TRAITS:
        return ""
    bare = "".join(part for part in words(name) if part not in _SECONDS | _MILLISECONDS)
    if bare in _WHOLE_HINTS:
        return _WHOLE_HINTS[bare]
    return next((role for role, hints in _HINTS.items() if not parts.isdisjoint(hints.split())), "")


def preferred(role: str, names: list[str]) -> list[str]:
    """Of names that give one role, those with the best claim: the role's own name, and last a mere "label"."""
    exact = [name for name in names if plain(name) == role]
    specific = [name for name in names if plain(name) not in ("label", "labels", "y")]
    return exact or specific or names
