"""Whole grids from an empty cache, against the sum of the peers' measured stage times."""

import time
from collections.abc import Iterator
from itertools import product

import numpy as np

from benchmarks.stages import COSTS, sequences
from voxspace.corpus import load_corpus
from voxspace.experiments.candidates import Candidate
from voxspace.experiments.projections import ProjectionSweep
from voxspace.features import Utterance
from voxspace.models.tfpc_hmm import HMMSystem, LanguageHMM, WithDeltas
from voxspace.parallel import pmap
from voxspace.protocols.splits import sized_split
from voxspace.subspace import LDA, LFDA, NDA, TFPC


def lfda_grid(peer: dict[str, float]) -> tuple[float, float]:
    """Tables 2 to 5 on the simulated NIST set. The peers' times shrink with a cell's items and dimensions."""
    corpus = load_corpus("simulated-nist")
    grids = {
        "alpha": [0.5, 1, 2, 3],
        "n_neighbors": range(3, 14, 2),
        "n_components": [50, 100, 200, 300, 400],
    }
    local = [NDA(200, n_neighbors=11, shrinkage=0), LFDA(200, n_neighbors=11, shrinkage=0)]
    candidates = []
    for shortest in (30, 0):
        candidates += [Candidate(None, shortest), Candidate(LDA(shrinkage=0), shortest)]
        for projection, name in product(local, grids):
            candidates += [Candidate(projection, shortest).changed(**{name: value}) for value in grids[name]]
    candidates = list(dict.fromkeys(candidates))

    started = time.perf_counter()
    sweep = ProjectionSweep(corpus, [sized_split(corpus, (200, 50, 50))], [corpus.vectors], COSTS)
    sweep.prepare(candidates)
    ours = time.perf_counter() - started

    share = {shortest: len(sweep.training(0, shortest)) / 10_000 for shortest in (30, 0)}
    theirs = 0.0
    for candidate in candidates:
        width = 400 if candidate.projection is None else candidate.settings["n_components"] or 49
        theirs += peer["svm_cv"] * share[candidate.min_duration] * width / 400
    for fit in {c.changed(n_components=None) for c in candidates if c.name in ("NDA", "LFDA")}:
        theirs += peer[fit.name.lower()] * share[fit.min_duration]
    return ours, theirs


def tfpc_grid(peer: dict[str, float]) -> tuple[float, float]:
    """The 20 systems for one language of OGI's size. The peer is charged for its HMMs alone, at 24 dimensions."""
    speech = np.arange(1500) % 100 < 80
    clips = [Utterance(x, np.zeros(1500), speech) for x in sequences(80 + 4 * 54, (1500, 1500), 24)]
    counts = {
        (0, False): [12, 16, 20, 24],
        (4, False): [20, 24, 28, 32],
        (0, True): [16, 20, 24],
        (4, True): [24, 36, 44, 50],
    }
    systems = []
    for (q, vad), ns in counts.items():
        systems.append(HMMSystem(WithDeltas(q), n_ceps=12, vad=vad) if q else HMMSystem(vad=vad))
        systems += [HMMSystem(TFPC(q, n), vad=vad) for n in ns]

    def cell(system: HMMSystem) -> float:
        model = LanguageHMM.train(system, clips[:80])
        model.score(clips[80:])
        seconds = model.hmm.n_iter_ * peer["hmm_training"] + 4 * 54 / 80 * peer["hmm_scoring"]
        return seconds * (0.8 if system.vad else 1)

    started = time.perf_counter()
    theirs = sum(pmap(cell, [*systems, HMMSystem(WithDeltas(4))]))
    return time.perf_counter() - started, theirs


def table(peer: dict[str, float]) -> Iterator[str]:
    """The lines of a Markdown table."""
    yield "| Grid | Ours (s) | Peers, summed (s) | Ratio |"
    yield "|---|--:|--:|--:|"
    for title, grid in [("LFDA, Tables 2 to 5", lfda_grid), ("TFPC, one language's 20 systems", tfpc_grid)]:
        ours, theirs = grid(peer)
        yield f"| {title} | {ours:.1f} | ≈{theirs:,.0f} | **{theirs / ours:.1f}** |"
