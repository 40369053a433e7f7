"""Language identifiers on the test parts of some splits, each trained and calibrated on the rest."""

from collections.abc import Callable, Sequence
from functools import partial
from time import process_time
from timeit import Timer
from typing import Any

import numpy as np
from scipy.special import log_softmax

from voxspace.corpus import Clip, Corpus
from voxspace.lazy import Lazy
from voxspace.metrics import Estimate
from voxspace.metrics.classification import cavg_estimate, class_mean_estimate
from voxspace.metrics.estimates import Result
from voxspace.parallel import pmap, single_threaded
from voxspace.progress import track
from voxspace.protocols.evaluation import EvaluationSet
from voxspace.protocols.extraction import extract
from voxspace.protocols.splits import Split
from voxspace.storage.cache import cached
from voxspace.systems.language.designs import Design
from voxspace.systems.language.identifier import LanguageIdentifier
from voxspace.systems.language.whisper import RATE, Whisper, own_detection

_TIMED = 12  # clips


class Identification:
    """Log-probabilities of the test items by system, their measures, and each system's processor time."""

    def __init__(self, corpus: Corpus, splits: list[Split], seed: int = 0) -> None:
        self.corpus, self.splits = corpus, splits
        self.test = EvaluationSet(corpus, [split.test for split in splits], seed)
        self.posteriors: dict[str, np.ndarray] = {}
        self.seconds: dict[str, float] = {}
        self._clips = [corpus.clips[i] for split in splits for i in split.test]
        ranks = ((np.arange(_TIMED) + 0.5) / _TIMED * len(self._clips)).astype(
            int
        )  # durations like the whole set's
        self._timed = [
            self._clips[i] for i in np.argsort(self.test.table["duration"].to_numpy(), kind="stable")[ranks]
        ]

    def add(self, name: str, design: Design) -> None:
        """Train and test a system on every split."""
        features, parts = extract(self.corpus, design.front)[1], []
        for split in track(self.splits, name, len(self.splits)):
            training = self.corpus.select(np.union1d(split.train, split.dev))
            parts.append(_posteriors(design, training, features.take(split.test)))
        self.posteriors[name] = np.concatenate(parts)
        self.seconds[name] = _seconds(_trained(design, training).predict_proba, self._timed)

    def add_own_detection(self, name: str, whisper: Whisper) -> bool:
        """Add a checkpoint's own detection among these languages, if it knows them all by these labels."""
        if not set(self.test.languages) <= set(own_detection(whisper, self._clips[0].read(RATE))):
            return False
        found = pmap(
            lambda clip: own_detection(whisper, clip.read(RATE)), self._clips, label=name, local=True
        )
        self.posteriors[name] = log_softmax(
            [[row[code] for code in self.test.languages] for row in found], axis=1
        )
        self.seconds[name] = _seconds(partial(_detect, whisper), self._timed)
        return True

    def decisions(self, name: str) -> np.ndarray:
        return self.test.decide(self.posteriors[name])

    def error(self, name: str) -> Result:
        """The mean per-class error in percent."""
        return self.test.error(self.decisions(name))

    def measures(self, name: str) -> dict[str, Result | float]:
        """Error, Cavg, the cross-entropy and confidence that tell of calibration, and time."""
        logs, test = self.posteriors[name], self.test
        p = np.clip(np.exp(logs), 1e-12, 1 - 1e-12)
        bits = -logs[test.labels[:, None] == test.languages] / np.log(2)
        return {
            "Error (%)": self.error(name),
            "Cavg × 100": 100
            * cavg_estimate(test.labels, np.log(p / (1 - p) * (p.shape[1] - 1)), test.bootstrap),
            "Expected error (%)": 100 * class_mean_estimate(test.labels, 1 - p.max(axis=1), test.bootstrap),
            "Cross-entropy (bits)": class_mean_estimate(test.labels, bits, test.bootstrap),
            "CPU s an hour": self.seconds[name],
        }

    def by_duration(self, name: str) -> dict[str, Estimate]:
        """The percentage of items wrong in each third of the durations."""
        durations, mean = self.test.table["duration"].to_numpy(), self.test.bootstrap.mean
        thirds, wrong = (
            np.array_split(np.argsort(durations, kind="stable"), 3),
            self.decisions(name) != self.test.labels,
        )
        masks = [np.isin(np.arange(len(wrong)), rows) for rows in thirds]
        return {
            f"{durations[m].min():.1f} to {durations[m].max():.1f} s": 100 * mean(wrong & m) / mean(m)
            for m in masks
        }


@cached
def _trained(design: Design, training: Corpus) -> LanguageIdentifier:
    return LanguageIdentifier(design).fit(training)


@cached
def _posteriors(design: Design, training: Corpus, tests: Lazy[Any]) -> np.ndarray:
    return _trained(design, training).log_posteriors(tests)


def _detect(whisper: Whisper, recording: tuple[np.ndarray, int]) -> dict[str, float]:
    return whisper.languages(recording[0])


@cached
def _seconds(apply: Callable[[Any], Any], clips: Sequence[Clip]) -> float:
    """Processor seconds for an hour of audio, from each clip's better of two runs.

    The cache keeps it, so reruns give one table.
    """
    recordings = [(clip.read(RATE), RATE) for clip in clips]
    with single_threaded():
        times = [min(Timer(partial(apply, x), timer=process_time).repeat(2, 1)) for x in recordings]
    return 3600 * RATE * sum(times) / sum(len(samples) for samples, _ in recordings)
