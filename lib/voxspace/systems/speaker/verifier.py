"""Text-dependent speaker verification of recordings."""

import os
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from voxspace.errors import InputError
from voxspace.features import FrontEnd
from voxspace.features.phrases import Trimmed, phrase_rate
from voxspace.lazy import chunks
from voxspace.parallel import pmap
from voxspace.protocols.extraction import extract
from voxspace.storage.archive import read_archive, write_archive
from voxspace.storage.digest import digest
from voxspace.systems.recordings import Audio, listed, samples_of
from voxspace.systems.saved_front import SavedFront
from voxspace.systems.speaker import saved
from voxspace.systems.speaker.fusion import Fusion

if TYPE_CHECKING:
    from voxspace.corpus import Corpus

FRONTS = {16000: FrontEnd(16000, 36, 0.032, n_mels=64), 8000: FrontEnd(8000, 30, 0.032, n_mels=44)}
TRIM = Trimmed(margin=10, order=3)


@dataclass
class Voice:
    """An enrolled speaker: the model's identity, the pass phrase if it is known, and trajectories by rate."""

    model: str
    phrase: str | None
    sequences: dict[str, list[np.ndarray]]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an ``.npz`` file with no pickle. It is biometric data."""
        takes = {int(rate): saved.SavedSequences.of(found) for rate, found in self.sequences.items()}
        write_archive(path, "voice", saved.SavedVoice(model=self.model, phrase=self.phrase, takes=takes))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote."""
        state = read_archive(path, "voice", saved.SavedVoice, saved.voice_from_v1)
        return cls(
            state.model, state.phrase, {str(rate): takes.build() for rate, takes in state.takes.items()}
        )


@dataclass
class Band:
    """The system for one sample rate."""

    front: FrontEnd
    trim: Trimmed
    fusion: Fusion

    def trajectory(self, audio: Audio, name: str) -> np.ndarray | None:
        """None if there is no speech."""
        utterance = self.front(samples_of(audio, self.front.rate)[0])
        try:
            return self.trim(utterance) if utterance.speech.any() else None
        except InputError as error:
            raise InputError(f"{name}: {error}") from None


class SpeakerVerifier(BaseEstimator):
    """Tell whether a recording is an enrolled speaker saying the pass phrase.

    Nothing here resists a replayed recording or a synthetic voice. Training on wide-band audio makes a
    system for 8 kHz too, which takes over when either side of a trial is sampled below 16 kHz.
    See the ``speaker_systems`` notebook.

    Parameters
    ----------
    false_accept : float
        The share of held-out impostors that the threshold lets in.
    skip_bad : bool
        Leave out unusable training items, and list them in `notes_`.

    Attributes
    ----------
    phrases_, notes_ : lists of str
    """

    def __init__(self, false_accept: float = 0.01, skip_bad: bool = False) -> None:
        self.false_accept = false_accept
        self.skip_bad = skip_bad

    def fit(self, corpus: "Corpus | str | os.PathLike[str]", y: object = None) -> Self:
        """Train on a corpus of audio, its name or its path. Items that it marks as test are left out."""
        from voxspace.corpus.loading import training_part
        from voxspace.protocols.trials import require_phrases

        corpus = require_phrases(training_part(corpus, "speaker", self.skip_bad), skip_bad=self.skip_bad)
        corpus = replace(
            corpus, table=corpus.table.assign(phrase=corpus.table["phrase"].map(_plain), split="")
        )
        self.bands_ = []
        for front in (front for rate, front in FRONTS.items() if rate <= phrase_rate(corpus)):
            corpus, utterances = extract(corpus, front, skip_bad=self.skip_bad)
            self.bands_.append(Band(front, TRIM, Fusion(self.false_accept).fit(corpus, utterances.map(TRIM))))
        self.phrases_ = [phrase.name for phrase in self.bands_[-1].fusion.comparer_.phrases_]
        self.notes_ = list(corpus.notes)
        if corpus.table["speaker"].nunique() < 10:
            self.notes_.append(
                "With under ten speakers, the true false-accept rate may be far from the stated one."
            )
        self.identity_ = digest(
            corpus.digest, repr([(band.front, band.trim) for band in self.bands_]), self.false_accept
        )
        return self

    def enroll(self, audio: Audio | Sequence[Audio], phrase: str | None = None) -> Voice:
        """Make a voice from recordings of one phrase: paths or ``(samples, rate)``. Three do better than one.

        A phrase that is not in `phrases_`, or none, is compared without the background's knowledge of it.
        """
        check_is_fitted(self)
        given = listed(audio)
        if not given:
            raise InputError("Enrolment takes one recording or more.")
        recordings = [samples_of(item) for item in given]
        bands = self._bands(min(rate for _, rate in recordings))
        names = list(map(_name, given))
        sequences = {str(band.front.rate): list(map(band.trajectory, recordings, names)) for band in bands}
        if silent := {names[i] for found in sequences.values() for i, x in enumerate(found) if x is None}:
            raise InputError(f"No speech in {', '.join(sorted(silent))}, so nobody was enrolled.")
        known = _plain("" if phrase is None else str(phrase))
        return Voice(self.identity_, known if known in self.phrases_ else None, sequences)  # type: ignore[arg-type]

    def verify(self, voice: Voice, audio: Audio | Sequence[Audio]) -> tuple[np.ndarray, np.ndarray]:
        """Each recording's natural-log likelihood ratio and whether it is accepted; NaN and False for silence."""
        check_is_fitted(self)
        widths = {str(band.front.rate): len(band.fusion.comparer_.frames_.mean_) for band in self.bands_}
        fits = all(widths.get(rate) == takes[0].shape[1] for rate, takes in voice.sequences.items())
        if (
            voice.model != self.identity_
            or not fits
            or str(self.bands_[-1].front.rate) not in voice.sequences
        ):
            raise InputError("This voice was enrolled with another model. Enrol it again with this one.")
        batches = pmap(partial(self._verify, voice), chunks(listed(audio), 32), local=True)
        llrs, accepted = np.concatenate([np.empty((2, 0)), *batches], axis=1)
        return llrs, accepted == 1

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an ``.npz`` file with no pickle. It holds features of some training utterances."""
        check_is_fitted(self)
        bands = [
            saved.SavedBand.of(SavedFront.of(band.front), band.trim.margin, band.trim.order, band.fusion)
            for band in self.bands_
        ]
        state = saved.SavedVerifier(
            false_accept=self.false_accept,
            skip_bad=self.skip_bad,
            identity=self.identity_,
            notes=self.notes_,
            bands=bands,
        )
        write_archive(path, "speaker model", state)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote."""
        state = read_archive(path, "speaker model", saved.SavedVerifier, saved.verifier_from_v1)
        verifier = cls(state.false_accept, state.skip_bad)
        verifier.bands_ = [
            Band(band.front.build(), Trimmed(band.margin, band.delta_order), band.fusion(state.false_accept))
            for band in state.bands
        ]
        verifier.phrases_ = [phrase.name for phrase in state.bands[-1].phrases]
        verifier.notes_ = list(state.notes)
        verifier.identity_ = state.identity
        return verifier

    def _bands(self, rate: int) -> list[Band]:
        """Those that audio of this rate fills, the widest first."""
        return [band for band in self.bands_ if band.front.rate <= rate] or self.bands_[-1:]

    def _verify(self, voice: Voice, batch: list[Audio]) -> np.ndarray:
        tests: dict[int, dict[int, np.ndarray]] = {}
        for i, recording in enumerate(map(samples_of, batch)):
            band = self._bands(min(recording[1], max(map(int, voice.sequences))))[0]
            if (x := band.trajectory(recording, _name(batch[i]))) is not None:
                tests.setdefault(band.front.rate, {})[i] = x
        result = np.full((2, len(batch)), np.nan)
        for rate, found in tests.items():
            fusion, enrolments = self._bands(rate)[0].fusion, voice.sequences[str(rate)]
            parts = fusion.parts(enrolments, list(found.values()), voice.phrase).mean(axis=1)
            result[:, list(found)] = fusion.decide(parts, len(enrolments))
        return result


def _plain(phrase: str) -> str:
    return unicodedata.normalize("NFC", " ".join(phrase.casefold().split()))


def _name(audio: Audio) -> str:
    return f"a recording of {len(audio[0])} samples" if isinstance(audio, tuple) else str(audio)
