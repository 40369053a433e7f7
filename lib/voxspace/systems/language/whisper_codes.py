"""Which of Whisper's languages a label names."""

import re
from collections.abc import Sequence
from functools import cache

# Where Whisper's code is not the usual one, or its English name is not in Unicode's locale data.
_ALIASES = {
    "jv": "jw",
    "nb": "no",
    "fil": "tl",
    "mandarin": "zh",
    "farsi": "fa",
    "bengali": "bn",
    "nynorsk": "nn",
    "slovene": "sl",
}


def whisper_code(label: str, codes: Sequence[str]) -> str | None:
    """The one of `codes` that a label names, by a code or an English name, with or without a region.

    Examples
    --------
    >>> [whisper_code(label, ["en", "sv"]) for label in ["EN", "sv-SE", "swe", "English (UK)", "Klingon"]]
    ['en', 'sv', 'sv', 'en', None]
    """
    whole = label.strip().lower()
    first_word = re.split(r"[\W_]", whole)[0]
    for name in (whole, first_word):
        usual = _usual_codes().get(name, name)
        for code in (name, usual, _ALIASES.get(usual)):
            if code in codes:
                return code
    return None


@cache
def _usual_codes() -> dict[str, str]:
    """By English name, and by three-letter or former code."""
    from babel import Locale
    from babel.core import get_global

    names = {name.lower(): code for code, name in Locale("en").languages.items()}
    others = {**get_global("language_aliases"), **names}
    return {other: code.partition("_")[0] for other, code in others.items()}
