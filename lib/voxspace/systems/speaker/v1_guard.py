"""Refuse the trials that a model of format version 1 accepts for the wrong reason.

Such a model knows clean speech alone. A filter or a noise that both sides of a trial share makes them alike,
and unlike its cohort, whoever is speaking. That likeness lies mostly in their mean frames. So the further both
means lie from the cohort's in one direction, the better the two sides must still match without them.
"""

from collections.abc import Sequence

import numpy as np
from scipy import fft
from sklearn.preprocessing import normalize

from voxspace.dtw import dtw_distances
from voxspace.features import FrontEnd
from voxspace.sampling import spread
from voxspace.systems.speaker.decisions import Decision
from voxspace.systems.speaker.scorers import PhraseComparer, Sequences
from voxspace.systems.speaker.takes import Take

# The match that a trial needs is linear in two measures of what its sides share. The weights come from a logistic
# regression of degraded impostors against clean genuine trials, on the development words of arabic-commands.
_BASE = -0.032
_PER_DEVIATION = 0.036
_PER_OVERLAP = 0.27

_ADVICE = ", and a model from an earlier release cannot judge that safely. Retrain the model and enrol again."
_STRANGERS = 32  # utterances of the cohort, at most, that show how far apart different speakers lie
_MARKED = 2.5  # deviations in a mel band, from which a cause is named


class Guard:
    """The check for one band of a version 1 model, and one phrase or None. Build it once for many trials."""

    def __init__(self, comparer: PhraseComparer, front: FrontEnd, phrase: str | None) -> None:
        self._frames = comparer.frames_
        known = comparer.find(phrase)
        cohort = known.cohort if known else self._frames.cohort_
        members = cohort.sequences
        means = np.array([x.mean(axis=0) for x in members])
        self._mean = means.mean(axis=0)

        # Undo the whitening and the DCT: a mean frame becomes the shape of a log mel spectrum.
        cosines = fft.dct(np.eye(front.n_mels or 32), norm="ortho", axis=0)[1 : front.n_ceps + 1]
        to_bands = np.linalg.pinv(self._frames.whitening_)[:, : front.n_ceps] @ cosines
        of_others = np.array([means[cohort.speakers != own].mean(axis=0) for own in cohort.speakers])
        variances = np.mean(((means - of_others) @ to_bands) ** 2, axis=0)
        self._to_deviations = to_bands / np.sqrt((variances + variances.mean()) / 2)

        # Any phrase will do for the distance between strangers, as long as they all say the same one.
        same_phrase = (known or comparer.phrases_[0]).cohort if comparer.phrases_ else cohort
        sequences = same_phrase.sequences
        rows = spread(len(sequences), _STRANGERS)
        distances = dtw_distances([_shape(sequences[row]) for row in rows])
        speakers = same_phrase.speakers[rows]
        self._strangers = distances[speakers[:, None] != speakers].mean()

    def decisions(
        self, enrolments: Sequences, tests: Sequence[Take], llrs: np.ndarray, accepted: np.ndarray
    ) -> list[Decision]:
        """The model's own decisions, less the acceptances that cannot be trusted. A rejection is never refused."""
        enrolled = [self._frames.whitened(x) for x in enrolments]
        decisions = []
        for test, llr, passed in zip(tests, llrs, accepted, strict=True):
            cause = None
            if passed and test.noisy:
                cause = "The recording is noisy"
            elif passed:
                cause = self._shared(enrolled, self._frames.whitened(test.trajectory))
            decisions.append(
                Decision.refused(cause + _ADVICE) if cause else Decision(float(llr), bool(passed))
            )
        return decisions

    def _shared(self, enrolled: list[np.ndarray], tested: np.ndarray) -> str | None:
        distance = dtw_distances([_shape(x) for x in enrolled], [_shape(tested)]).mean()
        match = 1 - distance / self._strangers

        sides = [[normalize(x) for x in side] for side in (enrolled, [tested])]
        offsets = np.array([np.mean([x.mean(axis=0) for x in side], axis=0) for side in sides]) - self._mean
        overlap = offsets[0] @ offsets[1]
        deviations = offsets @ self._to_deviations
        shared = np.sign(deviations[0]) * np.sqrt(np.maximum(deviations.prod(axis=0), 0))
        if match >= _BASE + _PER_DEVIATION * np.abs(shared).max() + _PER_OVERLAP * overlap:
            return None
        return _cause(shared)


def _cause(shared: np.ndarray) -> str:
    """A guess from how many deviations each mel band lies above the cohort's, on both sides."""
    third = len(shared) // 3
    if shared[-third:].min() < -_MARKED and -shared.min() > 0.7 * shared.max():
        return "Both recordings lack high frequencies, as after a telephone line or a codec"
    if shared.max() > _MARKED:
        return "Both recordings seem to have the same noise or hum"
    if shared[:third].min() < -_MARKED:
        return "Both recordings lack low frequencies, as after a telephone line"
    return "Both recordings seem to share a microphone, a room or a faint noise"


def _shape(x: np.ndarray) -> np.ndarray:
    """Unit frames about the utterance's own mean, which a fixed filter does not change."""
    return normalize(x - x.mean(axis=0))
