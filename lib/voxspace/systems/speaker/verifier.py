"""Text-dependent speaker verification of recordings."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, Self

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
from voxspace.systems.heard import SavedHeard, heard
from voxspace.systems.recordings import Audio, Recordings, listed, samples_of
from voxspace.systems.saved_front import SavedFront
from voxspace.systems.speaker.calibration import check_rate
from voxspace.systems.speaker.decisions import Decision, decide
from voxspace.systems.speaker.fusion import Fusion, sample
from voxspace.systems.speaker.gates import Gates, why_unusable
from voxspace.systems.speaker.saved import SavedBand, SavedVerifier, verifier_from_v1
from voxspace.systems.speaker.saved_gates import SavedGates
from voxspace.systems.speaker.takes import Take, TakeFront
from voxspace.systems.speaker.v1_guard import Guard
from voxspace.systems.speaker.voice import Voice

if TYPE_CHECKING:
    from voxspace.corpus import Corpus

_TRIM = Trimmed(margin=10, order=3)
FRONTS = {
    16000: TakeFront(FrontEnd(16000, 36, 0.032, n_mels=64, taper="hann"), _TRIM),
    8000: TakeFront(FrontEnd(8000, 30, 0.032, n_mels=44, taper="hann"), _TRIM),
}
_NO_SPEECH = Decision.refused("holds no speech")


class Band(NamedTuple):
    """The analysis and the fused scores for one sample rate. Only models of format version 1 have two."""

    front: TakeFront
    fusion: Fusion

    def take(self, recording: tuple[np.ndarray, int], name: str) -> Take | None:
        """None if there is no speech."""
        try:
            return self.front(samples_of(recording, self.front.rate)[0])
        except InputError as error:
            raise InputError(f"{name}: {error}") from None

    def fused(self, voices: Sequence[Voice], tests: Sequence[Take]) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each voice of one phrase, the tests' fused ratios and whether they reach the fusion's threshold."""
        takes = [voice.sequences[self.front.rate] for voice in voices]
        enrolments = [x for own in takes for x in own]
        parts = self.fusion.parts(enrolments, [test.trajectory for test in tests], voices[0].phrase)
        by_voice = np.split(parts, np.cumsum([len(own) for own in takes])[:-1], axis=1)
        return [self.fusion.decide(own.mean(axis=1), own.shape[1]) for own in by_voice]


class SpeakerVerifier(BaseEstimator):
    """Tell whether a recording is an enrolled speaker saying the pass phrase.

    Train it on clean takes: it adapts itself to each trial's noise and bandwidth. Nothing here resists a replayed
    recording or a synthetic voice. See the ``speaker_systems`` notebook.

    Parameters
    ----------
    false_accept : float
        The share of held-out impostors that is let in unless `verify` is told another.
    skip_bad : bool
        Leave out unusable training items, and list them in `notes_`.

    Attributes
    ----------
    phrases_, notes_ : lists of str
    """

    def __init__(self, false_accept: float = 0.01, skip_bad: bool = False) -> None:
        self.false_accept = false_accept
        self.skip_bad = skip_bad

    def fit(self, corpus: Corpus | str | os.PathLike[str], y: object = None) -> Self:
        """Train on a corpus of audio, its name or its path. Items that it marks as test are left out."""
        from voxspace.corpus.loading import training_part
        from voxspace.protocols.trials import require_phrases

        check_rate(self.false_accept)
        corpus = require_phrases(training_part(corpus, "speaker", self.skip_bad), skip_bad=self.skip_bad)
        table = corpus.table.assign(phrase=corpus.table["phrase"].map(plain_phrase), split="")
        front = FRONTS[phrase_rate(corpus)]
        corpus, every_take = extract(replace(corpus, table=table), front, skip_bad=self.skip_bad)
        used, takes = sample(corpus, every_take)
        fusion = Fusion(self.false_accept).fit(used, [take.trajectory for take in takes])
        self.gates_: Gates | None = Gates.train(front, used, [take.spectrum for take in takes])
        self.bands_ = [Band(front, fusion)]
        self.heard_: np.ndarray | None = heard(corpus)
        self.notes_ = list(corpus.notes)
        if corpus.table["speaker"].nunique() < 10:
            self.notes_.append(
                "With under ten speakers, the true false-accept rate may be far from the stated one."
            )
        self.identity_ = digest(corpus.digest, repr(front), self.false_accept)
        return self

    @property
    def phrases_(self) -> list[str]:
        return [phrase.name for phrase in self.bands_[-1].fusion.comparer_.phrases_]

    def enroll(self, audio: Recordings, phrase: str | None = None) -> Voice:
        """Make a voice from recordings of one phrase: paths or ``(samples, rate)``. Three do better than one.

        A phrase that is not in `phrases_`, or none, is compared without the background's knowledge of it.
        """
        check_is_fitted(self)
        given = listed(audio)
        if not given:
            raise InputError("Enrolment takes one recording or more.")
        recordings = [samples_of(item) for item in given]
        names = [_name(item) for item in given]
        known = plain_phrase("" if phrase is None else str(phrase))
        voice = Voice(self.identity_, known if known in self.phrases_ else None, {})
        for band in self._bands(min(rate for _, rate in recordings)):
            found = list(map(band.take, recordings, names, strict=True))
            if silent := [name for name, take in zip(names, found, strict=True) if take is None]:
                raise InputError(f"No speech in {', '.join(silent)}, so nobody was enrolled.")
            takes = [take for take in found if take]
            voice.sequences[band.front.rate] = [take.trajectory for take in takes]
        if self.gates_:
            voice.spectra = [take.spectrum for take in takes]
            for name, spectrum in zip(names, voice.spectra, strict=True):
                if why := why_unusable(spectrum):
                    raise InputError(f"{name} is {why}, so nobody was enrolled.")
        return voice

    def verify(
        self, voice: Voice, audio: Recordings, false_accept: float | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each recording's natural-log likelihood ratio and whether it is accepted; NaN and False if refused."""
        decisions = self.judge(voice, audio, false_accept)
        return np.array([d.score for d in decisions], float), np.array([d.accepted for d in decisions], bool)

    def judge(self, voice: Voice, audio: Recordings, false_accept: float | None = None) -> list[Decision]:
        """The same as a `Decision` for each recording, which gives the cause of a refusal."""
        return self.judge_all([voice], audio, false_accept)[0]

    def judge_all(
        self, voices: Sequence[Voice], audio: Recordings, false_accept: float | None = None
    ) -> list[list[Decision]]:
        """`judge` for each voice, analysing each recording once."""
        check_is_fitted(self)
        rate = self.false_accept if false_accept is None else check_rate(false_accept)
        if not self.gates_ and rate != self.bands_[0].fusion.false_accept:
            raise InputError(
                "This model is from an earlier release, and holds one threshold. Retrain it to choose another."
            )
        if not all(map(self._made, voices)):
            raise InputError("This voice was enrolled with another model. Enrol it again with this one.")
        batches = pmap(
            partial(self._judge, voices, rate), chunks(listed(audio), 64), label="Recordings", local=True
        )
        return [[decision for batch in batches for decision in batch[i]] for i in range(len(voices))]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an ``.npz`` file with no pickle. It holds features of some training utterances."""
        check_is_fitted(self)
        bands = [
            SavedBand.of(SavedFront.of(front.cepstra), front.trim.margin, front.trim.order, fusion)
            for front, fusion in self.bands_
        ]
        state = SavedVerifier(
            false_accept=self.false_accept,
            skip_bad=self.skip_bad,
            identity=self.identity_,
            notes=self.notes_,
            bands=bands,
            gates=None if self.gates_ is None else SavedGates.of(self.gates_),
            heard=None if self.heard_ is None else SavedHeard(digests=self.heard_),
        )
        write_archive(path, "speaker model", state)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote."""
        state = read_archive(path, "speaker model", SavedVerifier, verifier_from_v1)
        verifier = cls(state.false_accept, state.skip_bad)
        verifier.bands_ = []
        for band in state.bands:
            front = TakeFront(band.front.build(), Trimmed(band.margin, band.delta_order))
            verifier.bands_.append(Band(front, band.fusion(state.false_accept)))
        verifier.gates_ = None if state.gates is None else state.gates.build(verifier.bands_[0].front.full)
        verifier.heard_ = None if state.heard is None else state.heard.digests
        verifier.notes_ = list(state.notes)
        verifier.identity_ = state.identity
        return verifier

    def _made(self, voice: Voice) -> bool:
        """Whether the voice is one of this model's."""
        widths = {front.rate: len(fusion.comparer_.frames_.mean_) for front, fusion in self.bands_}
        front = self.bands_[-1].front
        if voice.model != self.identity_ or front.rate not in voice.sequences:
            return False
        if self.gates_ and {len(spectrum.noise) for spectrum in voice.spectra} != {front.cepstra.n_mels}:
            return False
        return all(widths.get(rate) == takes[0].shape[1] for rate, takes in voice.sequences.items())

    def _bands(self, rate: int) -> list[Band]:
        """Those that audio of this rate fills, the widest first; or else the narrowest."""
        return [band for band in self.bands_ if band.front.rate <= rate] or self.bands_[-1:]

    def _judge(
        self, voices: Sequence[Voice], false_accept: float, batch: list[Audio]
    ) -> list[list[Decision]]:
        """The trials of some recordings. Voices of one phrase and rate share the tests' scores on the cohort."""
        recordings = [samples_of(audio) for audio in batch]
        decisions = [[_NO_SPEECH] * len(batch) for _ in voices]
        groups: dict[tuple[str | None, int], list[int]] = {}
        for number, voice in enumerate(voices):
            groups.setdefault((voice.phrase, max(voice.sequences)), []).append(number)
        for band in self.bands_:
            takes: dict[int, Take | None] = {}
            for (_, voice_rate), members in groups.items():
                rows = [
                    i
                    for i, (_, rate) in enumerate(recordings)
                    if self._bands(min(rate, voice_rate))[0] is band
                ]
                takes |= {i: band.take(recordings[i], _name(batch[i])) for i in rows if i not in takes}
                tests = {i: take for i in rows if (take := takes[i])}
                if not tests:
                    continue
                found = self._decide(band, [voices[n] for n in members], list(tests.values()), false_accept)
                for number, own in zip(members, found, strict=True):
                    for row, decision in zip(tests, own, strict=True):
                        decisions[number][row] = decision
        return decisions

    def _decide(
        self, band: Band, voices: list[Voice], tests: list[Take], false_accept: float
    ) -> list[list[Decision]]:
        phrase = voices[0].phrase
        fused = band.fused(voices, tests)
        if not self.gates_:
            guard = Guard(band.fusion.comparer_, band.front.cepstra, phrase)
            return [
                guard.decisions(voice.sequences[band.front.rate], tests, *own)
                for voice, own in zip(voices, fused, strict=True)
            ]
        outcomes = self.gates_.outcomes(
            [voice.spectra for voice in voices], [test.spectrum for test in tests], phrase
        )
        decisions = []
        for voice, own, (llrs, _) in zip(voices, outcomes, fused, strict=True):
            gate = self.gates_.speaker_gate(phrase, len(voice.spectra))
            trained = gate.threshold(self.false_accept)
            asked = gate.threshold(false_accept)
            decisions.append([decide(*trial, trained, asked) for trial in zip(own, llrs, strict=True)])
        return decisions


def plain_phrase(phrase: str) -> str:
    return unicodedata.normalize("NFC", " ".join(phrase.casefold().split()))


def _name(audio: Audio) -> str:
    return f"a recording of {len(audio[0])} samples" if isinstance(audio, tuple) else str(audio)
