"""The corpora that come with the package."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from voxspace.corpus.corpus import Origin
from voxspace.corpus.listing import Listing
from voxspace.corpus.readers.folders import find_audio
from voxspace.resources import bundled

_ESPEAK = "Spoken by eSpeak NG (GPL-3.0-or-later) from this project's own text."
_SYNTHETIC = "This speech is synthetic: results on it are no evidence about the papers."


def _audio(name: str, pattern: str, origin: Origin, credit: str, note: str) -> Listing:
    files = find_audio(bundled("data", "demo") / name)
    table = files.join(files["id"].str.extract(pattern))
    return Listing("folders", table, origin=origin, credit=credit, notes=[note])


def _japanese_vowels() -> Listing:
    with np.load(bundled("data", "demo") / "japanese-vowels.npz") as data:
        frames, lengths = data["millionths"] / 1e6, data["lengths"]
        table = pd.DataFrame({"speaker": data["speaker"], "split": data["split"], "phrase": "ae"})
    table["id"] = table["split"] + "-" + (table.groupby("split").cumcount() + 1).astype(str)
    table["duration"] = lengths * 0.0064
    return Listing(
        "sequences",
        table,
        sequences=np.split(frames, np.cumsum(lengths)[:-1]),
        origin="open",
        credit="Japanese Vowels, by Kudo, Toyama and Shimbo (1999), from the UCI Machine Learning "
        "Repository. CC BY 4.0.",
        notes=["Nine speakers say /ae/. The set gives 12 LPC cepstra a frame, and no audio."],
    )


def _simulated_nist() -> Listing:
    from voxspace.corpus.simulated import simulate_ivectors

    vectors, labels, durations = simulate_ivectors()
    ids = [f"simulated-{number:05}" for number in range(len(vectors))]
    return Listing(
        "nist",
        pd.DataFrame({"id": ids, "speaker": ids, "language": labels, "duration": durations}),
        np.asarray(vectors, dtype=float),
        origin="synthetic",
        notes=[
            "These vectors are simulated in the shape of the NIST 2015 i-vector set: results on "
            "them are no evidence about real speech."
        ],
    )


BUNDLED: dict[str, Callable[[], Listing]] = {
    "demo-languages": partial(
        _audio, "demo-languages", r"(?P<language>\w+)/(?P<speaker>\w+)-", "synthetic",
        _ESPEAK, _SYNTHETIC,
    ),
    "demo-speakers": partial(
        _audio, "demo-speakers", r"(?P<speaker>\w+)/(?P<phrase>[\w-]+)/", "synthetic",
        _ESPEAK, _SYNTHETIC,
    ),
    "prompts": partial(
        _audio, "prompts", r"(?P<language>\w+)/(?P<speaker>\w+)/(?P<phrase>[\w-]+)", "open",
        "Telephone prompts from Asterisk's core sounds, spoken by Allison Smith and June "
        "Wallack. CC BY-SA 3.0.",
        "A few real clips to look at and listen to: too few voices for an experiment.",
    ),
    "japanese-vowels": _japanese_vowels,
    "simulated-nist": _simulated_nist,
}  # fmt: skip
