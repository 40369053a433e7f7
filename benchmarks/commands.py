"""The commands that release 0.1.0 did not have, on a small and a large input."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

from benchmarks.peers import ROOT
from benchmarks.waits import seconds
from voxspace.corpus import Corpus, load_corpus
from voxspace.sampling import spread

N_SPEAKERS = 40
#: Each command's title, and its words. It finds its inputs in the folder `small` or `large`.
COMMANDS = {
    "`score`, on 10,000 and 1,000,000 trials": "score {0}/trials {0}/scores --out {0}/scored",
    "`evaluate`, on 20 and 200 clips": "evaluate language.npz {0}/clips.csv --out {0}/evaluated",
    "`embed`, on the same clips": "embed language.npz {0}/clips.csv --out {0}/vectors.npz",
    "`identify whisper`, on the same clips": "identify whisper {0}/clips.csv",
    "`identify --segments`, on those clips joined": "identify language.npz {0}/joined.wav --segments",
}


def write_trials(folder: Path, n_trials: int) -> None:
    """Simulated scores of all pairs of some enrolments and as many tests."""
    n_items = round(n_trials**0.5)
    enrolment, test = np.divmod(np.arange(n_items**2), n_items)
    is_target = enrolment % N_SPEAKERS == test % N_SPEAKERS
    trials = pd.DataFrame(
        {
            "enrolment": [f"s{item % N_SPEAKERS}-e{item}" for item in enrolment],
            "test": [f"s{item % N_SPEAKERS}-t{item}" for item in test],
        }
    )
    last_columns = {
        "trials": np.where(is_target, "target", "nontarget"),
        "scores": np.random.default_rng(0).normal(3.0 * is_target).round(5),
    }
    for name, column in last_columns.items():
        trials.assign(last=column).to_csv(folder / name, sep=" ", header=False, index=False)


def write_clips(folder: Path, corpus: Corpus, n_clips: int) -> None:
    """A manifest of some clips, and one recording of them all."""
    chosen = corpus.select(spread(len(corpus), n_clips))
    chosen.table[["path", "language", "speaker"]].to_csv(folder / "clips.csv", index=False)
    soundfile.write(
        folder / "joined.wav", np.concatenate([clip.read(16_000) for clip in chosen.clips]), 16_000
    )


def table(folder: Path) -> Iterator[str]:
    """The lines of a Markdown table. The kernels are compiled beforehand, but no features are cached."""
    corpus = load_corpus("voxlingua-dev")
    for size, n_trials, n_clips in [("small", 10_000, 20), ("large", 1_000_000, 200)]:
        (folder / size).mkdir(parents=True)
        write_trials(folder / size, n_trials)
        write_clips(folder / size, corpus, n_clips)
    seconds(ROOT, folder, ["train", "language", "demo-languages", "--out", "language.npz"])
    yield "| Command | Small (s) | Large (s) |"
    yield "|---|--:|--:|"
    for title, line in COMMANDS.items():
        seconds(ROOT, folder, line.format("small").split())
        times = []
        for size in ("small", "large"):
            seconds(ROOT, folder, ["cache", "--clear"])
            times.append(seconds(ROOT, folder, line.format(size).split()))
        yield f"| {title} | {times[0]:.1f} | {times[1]:.1f} |"
