"""Time and memory on hours of audio: ``python -m benchmarks.streaming HOURS FOLDER`` prints a Markdown row."""

import os
import resource
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

from voxspace.corpus import load_corpus
from voxspace.features import FrontEnd, Utterance
from voxspace.features.dynamics import ShiftedDeltas
from voxspace.models import ErgodicHMM, IVectorExtractor
from voxspace.models.tfpc_hmm import HMMSystem
from voxspace.protocols.extraction import extract


def _frames(utterance: Utterance) -> np.ndarray:
    return ShiftedDeltas()(utterance.cepstra[:, :7], utterance.speech)


def main(hours: int, folder: Path) -> None:
    """Write 30 s clips of the demo's speech in new orders, then train on them all."""
    os.environ["VOXSPACE_CACHE"] = str(folder / "cache")
    rng, pieces = np.random.default_rng(0), [clip.read(8000) for clip in load_corpus("demo-languages").clips]
    (folder / "audio/en").mkdir(parents=True)
    for number in range(120 * hours):
        samples = np.concatenate([pieces[i] for i in rng.integers(len(pieces), size=15)])
        soundfile.write(folder / f"audio/en/{number}.wav", samples[:240_000], 8000)
    times = [time.perf_counter()]
    _, utterances = extract(load_corpus(folder / "audio"), FrontEnd(8000, 12))
    times.append(time.perf_counter())
    ErgodicHMM(max_iter=3).fit(utterances.map(partial(HMMSystem(n_ceps=12).frames, None)))
    times.append(time.perf_counter())
    IVectorExtractor(n_iter=3, ubm_iter=3).fit(utterances.map(_frames))
    times.append(time.perf_counter())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10
    print(f"| {hours} | {' | '.join(f'{t:.1f}' for t in np.diff(times))} | {peak:.0f} |")


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
