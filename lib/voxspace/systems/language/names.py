"""The languages that a user names, among those of a model."""

import difflib
from collections.abc import Sequence

import numpy as np

from voxspace.errors import InputError


def positions(languages: str | Sequence[str], known: list[str]) -> np.ndarray:
    """Where each of these languages is among those `known`. Any that is not is refused."""
    names = [name.strip() for name in languages.split(",")] if isinstance(languages, str) else list(languages)
    names = list(dict.fromkeys(filter(None, names)))
    choice = f"The languages are {', '.join(sorted(known))}."
    if not names:
        raise InputError(f"Name at least one language. {choice}")
    for name in names:
        if name not in known:
            raise InputError(f"The model has no language '{name}'. {_suggestion(str(name), known)}{choice}")
    return np.array([known.index(name) for name in names])


# Countries' codes and English names that do not begin with their language's code.
_MISTAKEN = {
    "jp": "ja", "cn": "zh", "kr": "ko", "dk": "da", "se": "sv", "gr": "el", "cz": "cs", "ua": "uk", "vn": "vi",
    "nb": "no", "iw": "he", "jv": "jw", "fil": "tl", "cmn": "zh", "spa": "es", "jpn": "ja", "por": "pt",
    "spanish": "es", "german": "de", "chinese": "zh", "mandarin": "zh", "cantonese": "yue", "dutch": "nl",
    "portuguese": "pt", "polish": "pl", "swedish": "sv", "turkish": "tr", "greek": "el", "czech": "cs",
    "persian": "fa", "estonian": "et", "armenian": "hy", "indonesian": "id", "bengali": "bn",
}  # fmt: skip


def _suggestion(name: str, known: list[str]) -> str:
    by_lower = {code.lower(): code for code in known}
    lower = name.lower()
    guesses = [lower, _MISTAKEN.get(lower), lower[:2], *difflib.get_close_matches(lower, by_lower, 1, 0.5)]
    return next((f"Did you mean {by_lower[guess]}? " for guess in guesses if guess in by_lower), "")
