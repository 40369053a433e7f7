"""What every language identifier does with recordings, once it can weigh a piece of speech."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, softmax

from voxspace.corpus.audio.clip import Clip
from voxspace.errors import InputError
from voxspace.features.stretches import Span, SpeechFinder
from voxspace.parallel import imap, pmap
from voxspace.systems.language import switches
from voxspace.systems.language.inputs import Input, inputs
from voxspace.systems.language.names import positions
from voxspace.systems.recordings import BLOCK, Audio, Recordings, blocks_of, listed

Languages = str | Sequence[str] | None

_BLOCKS_AT_ONCE = 4


class Answer(NamedTuple):
    """A row of `Identifier.identify`.

    `language` is None and `probability` NaN where there is no speech, or where `error` says what went wrong.
    `start` and `end` are those of a segment, in seconds from the start of its file.
    """

    path: str
    language: str | None = None
    probability: float = math.nan
    start: float = math.nan
    end: float = math.nan
    error: str = ""


class Evidence(NamedTuple):
    """A system's numbers for some speech. Those of several pieces are averaged by their seconds."""

    values: np.ndarray
    seconds: float


class Question(NamedTuple):
    """Which of `classes_` may be answered, whether nothing else may, and which channel to hear."""

    candidates: np.ndarray
    closed_set: bool = False
    channel: int | None = None


class Identifier(ABC):
    """The methods that `LanguageIdentifier` and `WhisperIdentifier` share.

    Music, tones, noise and long pauses are cut out first, and a recording with nothing else gets no language.
    A long recording is read a minute at a time, and all its speech counts.
    """

    classes_: np.ndarray
    finder_: SpeechFinder
    front_: Any

    @property
    def _rate(self) -> int:
        return self.front_.rate

    @property
    @abstractmethod
    def _tells_other_in_a_window(self) -> bool:
        """Whether a few seconds of speech are enough to see a switch to another language."""

    @abstractmethod
    def _values(self, speech: np.ndarray) -> np.ndarray | None:
        """The values of `Evidence`, or None if the system hears no speech."""

    @abstractmethod
    def _weigh(self, evidence: Evidence, candidates: np.ndarray) -> tuple[np.ndarray, float]:
        """The candidates' log-probabilities, up to a constant, and the log-odds that it is none of them."""

    @property
    def other_(self) -> str:
        """The answer for speech in none of the candidates: ``other``, in brackets if a language is called so."""
        name = "other"
        while name in self.classes_:
            name = f"({name})"
        return name

    def predict(self, audio: Recordings, closed_set: bool = False) -> list[str | None]:
        """The language of each path, clip, ``(samples, rate)`` or item of a corpus; None if no speech.

        Speech in none of `classes_` gets `other_`, unless `closed_set`.
        """
        names = [*self.classes_.tolist(), self.other_]
        rows = self.predict_proba(audio) if closed_set else joint(self.predict_with_other(audio))
        return [None if np.isnan(p[0]) else names[p.argmax()] for p in rows]

    def predict_proba(self, audio: Recordings) -> np.ndarray:
        """The (n_recordings, n_languages) probabilities, given that it is one of them; NaN if no speech."""
        return self.predict_with_other(audio)[:, :-1]

    def predict_with_other(self, audio: Recordings) -> np.ndarray:
        """`predict_proba`, and a last column with the probability that the speech is in none of them."""
        question = Question(self._candidates(None))
        task = partial(self._of_recording, question=question)
        return np.reshape(list(_each(task, listed(audio))), (-1, len(self.classes_) + 1))

    def identify(
        self,
        audio: Recordings,
        *,
        languages: Languages = None,
        closed_set: bool = False,
        top: int = 1,
        segments: bool = False,
        channel: int | None = None,
    ) -> Iterator[Answer]:
        """Yield the rows of ``voxspace identify``. A recording that cannot be read gets one with an `error`.

        Parameters
        ----------
        audio
            What `predict` takes, and also folders and manifests.
        languages : list of str, or one with commas
            The candidates, if not all of `classes_`. The others then count as `other_`.
        closed_set : bool
            Never answer `other_`.
        top : int
            So many rows for each recording or segment, the likeliest first.
        segments : bool
            Answer for each stretch of one language. Pauses and music do not end one.
        channel : int, optional
            Counted from 0. The default is their average. A manifest's own channels win.
        """
        if top < 1:
            raise InputError(f"top is the number of rows for a recording, 1 or more, not {top}.")
        question = Question(self._candidates(languages), closed_set, channel)
        task = partial(self._answers, question=question, top=top, segments=segments)
        return itertools.chain.from_iterable(_each(task, inputs(audio)))

    def _candidates(self, languages: Languages) -> np.ndarray:
        known = self.classes_.tolist()
        return np.arange(len(known)) if languages is None else positions(languages, known)

    def _answers(self, item: Input, question: Question, top: int, segments: bool) -> list[Answer]:
        if item.audio is None:
            return [Answer(item.name, error=item.error)]
        try:
            if segments:
                found = self._segments(item.audio, question)
            else:
                found = [((math.nan, math.nan), self._whole(item.audio, question.channel))]
        except InputError as error:
            return [Answer(item.name, error=str(error))]
        names = [*self.classes_[question.candidates].tolist(), self.other_]
        offset = item.audio.start if isinstance(item.audio, Clip) else 0
        answers = []
        for (start, end), evidence in found:
            if evidence is not None:
                p = self._choices(evidence, question)
                for i in np.argsort(-p, kind="stable")[:top]:
                    answers.append(Answer(item.name, names[i], float(p[i]), offset + start, offset + end))
        return answers or [Answer(item.name)]

    def _of_recording(self, audio: Audio, question: Question) -> np.ndarray:
        return self._probabilities(self._whole(audio, question.channel), question)

    def _probabilities(self, evidence: Evidence | None, question: Question) -> np.ndarray:
        if evidence is None:
            return np.full(len(question.candidates) + 1, np.nan)
        scores, log_odds = self._weigh(evidence, question.candidates)
        return np.append(softmax(scores), expit(log_odds))

    def _choices(self, evidence: Evidence | None, question: Question) -> np.ndarray:
        """The probability of each answer that may be given."""
        p = self._probabilities(evidence, question)
        return p[:-1] if question.closed_set else joint(p)

    def _evidence(self, block: np.ndarray, spans: list[Span]) -> Evidence | None:
        pieces = [block[round(start * self._rate) : round(end * self._rate)] for start, end in spans]
        speech = np.concatenate([block[:0], *pieces])
        values = self._values(speech) if len(speech) else None
        return None if values is None else Evidence(values, len(speech) / self._rate)

    def _by_block[T](
        self, task: Callable[[int, np.ndarray], T], audio: Audio, channel: int | None
    ) -> list[T]:
        """`task` of each block's number and samples, with only a few in memory."""
        blocks = enumerate(blocks_of(audio, self._rate, channel))
        results: list[T] = []
        while group := list(itertools.islice(blocks, _BLOCKS_AT_ONCE)):
            results += pmap(lambda numbered: task(*numbered), group, local=True)
        return results

    def _whole(self, audio: Audio, channel: int | None) -> Evidence | None:
        def heard(_: int, block: np.ndarray) -> Evidence | None:
            return self._evidence(block, self.finder_.stretches(block, self._rate))

        return _pooled(self._by_block(heard, audio, channel))

    def _segments(self, audio: Audio, question: Question) -> list[tuple[Span, Evidence | None]]:
        """Short windows propose the switches. Each part is then judged whole, and joins a like neighbour."""
        stretches, parts = self._proposed(audio, question)

        def heard(number: int, block: np.ndarray) -> list[Evidence | None]:
            return [
                self._evidence(
                    block, _within(stretches[number], start - number * BLOCK, end - number * BLOCK)
                )
                for start, end in parts
            ]

        by_block = self._by_block(heard, audio, question.channel) if parts else []
        evidences = map(_pooled, zip(*by_block, strict=True))
        spoken = [(part, found) for part, found in zip(parts, evidences, strict=True) if found is not None]
        joined = []
        for _, run in itertools.groupby(spoken, lambda pair: self._choices(pair[1], question).argmax()):
            spans, pieces = zip(*run, strict=True)
            joined.append(((spans[0][0], spans[-1][1]), _pooled(pieces)))
        return joined

    def _proposed(self, audio: Audio, question: Question) -> tuple[list[list[Span]], list[Span]]:
        """Each block's stretches of speech, and the parts of the recording that seem to be in one language."""
        if not self._tells_other_in_a_window:
            question = Question(self._candidates(None), True, question.channel)
        spans: dict[int, list[Span]] = {}
        choices: dict[int, list[np.ndarray]] = {}

        def heard(number: int, block: np.ndarray) -> list[Span]:
            stretches = self.finder_.stretches(block, self._rate)
            windows = switches.windows(stretches)
            spans[number] = [(start + number * BLOCK, end + number * BLOCK) for start, end in windows]
            choices[number] = [self._choices(self._evidence(block, [span]), question) for span in windows]
            return stretches

        stretches = self._by_block(heard, audio, question.channel)
        windows = [span for number in sorted(spans) for span in spans[number]]
        probabilities = np.array([p for number in sorted(choices) for p in choices[number]])
        return stretches, switches.runs(windows, probabilities) if windows else []


def joint(probabilities: np.ndarray) -> np.ndarray:
    """From rows of `Identifier.predict_with_other` to rows that sum to 1."""
    other = probabilities[..., -1:]
    return np.concatenate([probabilities[..., :-1] * (1 - other), other], axis=-1)


def _each[T, U](task: Callable[[T], U], items: list[T]) -> Iterator[U]:
    """`task` of each recording, in order. A lone one leaves the bar and the threads to its blocks."""
    return imap(task, items, label="Recordings" if len(items) > 1 else None, local=True)


def _pooled(pieces: Sequence[Evidence | None]) -> Evidence | None:
    spoken = [piece for piece in pieces if piece is not None]
    if not spoken:
        return None
    seconds = [piece.seconds for piece in spoken]
    return Evidence(np.average([piece.values for piece in spoken], axis=0, weights=seconds), sum(seconds))


def _within(spans: list[Span], first: float, last: float) -> list[Span]:
    return [(max(start, first), min(end, last)) for start, end in spans if start < last and end > first]
