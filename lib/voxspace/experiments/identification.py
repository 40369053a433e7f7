"""Language identifiers on the test parts of some splits, each trained and calibrated on the rest."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from time import process_time
from typing import Any

import numpy as np
from scipy.special import log_softmax
from sklearn.base import clone

from voxspace.corpus import Clip, Corpus
from voxspace.features.conditions import Condition, Sound
from voxspace.features.stretches import SpeechFinder
from voxspace.lazy import Lazy
from voxspace.metrics import Bootstrap, Estimate
from voxspace.metrics.classification import cavg_estimate, class_mean_estimate
from voxspace.metrics.estimates import Result, average
from voxspace.parallel import pmap, single_threaded
from voxspace.progress import track
from voxspace.protocols.evaluation import EvaluationSet
from voxspace.protocols.extraction import extract
from voxspace.protocols.splits import Split, choose_splits
from voxspace.sampling import spread
from voxspace.storage.cache import cached
from voxspace.systems.language.calibration import encoded
from voxspace.systems.language.designs import Design, checked
from voxspace.systems.language.identifier import LanguageIdentifier
from voxspace.systems.language.labelled import LabelledFront, labelled_speech
from voxspace.systems.language.whisper import RATE, Whisper
from voxspace.systems.language.whisper_codes import whisper_code
from voxspace.systems.language.whisper_front import WhisperFront
from voxspace.systems.recordings import samples_of

_TIMED_CLIPS = 6
_ALTERED_CLIPS = 60
_SOUND_SECONDS = 8


class Identification:
    """Log-probabilities of the test items by system, their measures, and each system's processor time."""

    def __init__(self, corpus: Corpus, splits: list[Split], seed: int = 0) -> None:
        self.corpus = corpus
        self.splits = splits
        self.test = EvaluationSet(corpus, [split.test for split in splits], seed)
        self.posteriors: dict[str, np.ndarray] = {}
        self.seconds: dict[str, float] = {}
        self._seed = seed
        self._designs: dict[str, Design] = {}
        self._repeats: dict[tuple[str, int], np.ndarray] = {}
        self._first_models: dict[str, LanguageIdentifier] = {}
        self._rows = np.concatenate([split.test for split in splits])
        clips = corpus.clips
        self._clips = [clips[row] for row in self._rows]
        self._durations = self.test.table["duration"].to_numpy()

    def add(self, name: str, design: Design) -> None:
        """Train and test a system on every split."""
        design = checked(design)
        _, features = extract(self.corpus, LabelledFront(design.front))
        posteriors = []
        for split in track(self.splits, name, len(self.splits)):
            training = self.corpus.select(np.union1d(split.train, split.dev))
            model, logs = _trained_and_tested(design, training, features.take(split.test))
            posteriors.append(logs)
            if split is self.splits[0]:
                self._first_models[name] = model
        self.seconds[name] = _seconds(model.predict_proba, self._typical_clips())
        self.posteriors[name] = np.concatenate(posteriors)
        self._designs[name] = design
        self._repeats = {key: found for key, found in self._repeats.items() if key[0] != name}

    def add_untrained(self, name: str, whisper: Whisper, padded: bool = False) -> bool:
        """Add a checkpoint's detection among these languages, if each label names another of its languages.

        With `padded` it is Whisper's own, on 30 s. Without, it is that of ``voxspace identify whisper``.
        """
        codes = [whisper_code(label, whisper.codes) for label in self.test.languages]
        if None in codes or len(set(codes)) < len(codes):
            return False
        columns = [whisper.codes.index(str(code)) for code in codes]
        if padded:
            logits = pmap(partial(_padded_logits, whisper), self._clips, label=name)
        else:  # the trained system's features hold them
            _, features = extract(self.corpus, LabelledFront(WhisperFront(whisper)))
            logits = [item.logits for item in features.take(self._rows)]
        self.posteriors[name] = log_softmax(np.array(logits, float)[:, columns], axis=1)
        self.seconds[name] = _seconds(lambda audio: _logits(whisper, padded, audio[0]), self._typical_clips())
        return True

    def decisions(self, name: str, seed: int | None = None) -> np.ndarray:
        """The likeliest language of each test item; with another `seed`, after training on folds drawn by it.

        The seed changes nothing for an untrained system, or where the splits do not test every item.
        """
        rotates = len(self._rows) == len(self.corpus)
        if seed is None or seed == self._seed or name not in self._designs or not rotates:
            return self.test.decide(self.posteriors[name])
        if (name, seed) not in self._repeats:
            self._repeats[name, seed] = self._repeated(name, seed)
        return self._repeats[name, seed]

    def error(self, name: str, seeds: Sequence[int] = ()) -> Result:
        """The mean per-class error in percent, averaged over the `decisions` of these seeds.

        The first seed draws the resamples, so errors with the same first seed are paired.
        """
        seeds = seeds or [self._seed]
        test = self.test if seeds[0] == self._seed else EvaluationSet(self.corpus, [self._rows], seeds[0])
        return average([test.error(self.decisions(name, seed)) for seed in seeds])

    def _repeated(self, name: str, seed: int) -> np.ndarray:
        design = self._designs[name]
        _, features = extract(self.corpus, LabelledFront(design.front))
        languages, labels = np.unique(self.corpus.table["language"].to_numpy(str), return_inverse=True)
        speakers = self.corpus.table["speaker"].to_numpy(str)
        splits, _ = choose_splits(self.corpus, len(self.splits), seed, dev=False)
        decided = np.empty(len(labels), int)
        for train, _, test in track(splits, f"{name} again", len(splits)):
            training = (features.take(train), labels[train], speakers[train])
            decided[test] = _decided(design, *training, features.take(test))
        return languages[decided[self._rows]]

    def measures(self, name: str, seeds: Sequence[int] = ()) -> dict[str, Result | float]:
        """Error, Cavg, the cross-entropy and confidence that tell of calibration, and time.

        The error is averaged over `seeds`. The rest are those of the first splits.
        """
        logs = self.posteriors[name]
        labels = self.test.labels
        bootstrap = self.test.bootstrap
        p = np.clip(np.exp(logs), 1e-12, 1 - 1e-12)
        mean_of_others = (1 - p) / (p.shape[1] - 1)
        log_likelihood_ratios = np.log(p / mean_of_others)
        doubt = 1 - p.max(axis=1)
        is_true_language = labels[:, None] == self.test.languages
        bits = -logs[is_true_language] / np.log(2)
        return {
            "Error (%)": self.error(name, seeds),
            "Cavg × 100": 100 * cavg_estimate(labels, log_likelihood_ratios, bootstrap),
            "Expected error (%)": 100 * class_mean_estimate(labels, doubt, bootstrap),
            "Cross-entropy (bits)": class_mean_estimate(labels, bits, bootstrap),
            "CPU s an hour": self.seconds[name],
        }

    def by_duration(self, name: str) -> dict[str, Estimate]:
        """The percentage of items wrong in each third of the durations."""
        wrong = self.decisions(name) != self.test.labels
        mean = self.test.bootstrap.mean
        errors = {}
        for rows in np.array_split(np.argsort(self._durations, kind="stable"), 3):
            in_third = np.isin(np.arange(len(wrong)), rows)
            durations = self._durations[rows]
            span = f"{durations.min():.1f} to {durations.max():.1f} s"
            errors[span] = 100 * mean(wrong & in_third) / mean(in_third)
        return errors

    def under(
        self, condition: Condition | None, names: Sequence[str]
    ) -> dict[str, tuple[Estimate, Estimate]]:
        """Each system's percentages of items not named rightly, and given no language, in a simulated condition.

        The items are a sample of the first split's test part, the same for every condition.
        """
        rows = spread(len(self.splits[0].test), _ALTERED_CLIPS)
        clips = [self._clips[row] for row in rows]
        models = {name: self._first_models[name] for name in names}
        bootstrap = Bootstrap(self.test.table["speaker"].to_numpy(str)[rows], seed=self._seed)
        percentages = {}
        for name, answers in _answers_under(condition, models, clips, self._seed).items():
            wrong = bootstrap.mean(answers != self.test.labels[rows])
            unanswered = bootstrap.mean(answers == "")
            percentages[name] = (100 * wrong, 100 * unanswered)
        return percentages

    def without_language(self, sounds: Sequence[Sound], names: Sequence[str]) -> dict[str, float]:
        """The percentage of some simulated sounds to which each system gives no language."""
        rng = np.random.default_rng(self._seed)
        recordings = [0.1 * sound(_SOUND_SECONDS, RATE, rng) for sound in sounds]
        models = {name: self._first_models[name] for name in names}
        return {
            name: 100 * float(np.mean(found == "")) for name, found in _answers(models, recordings).items()
        }

    def _typical_clips(self) -> list[Clip]:
        """A few test clips with durations like those of all, the shortest first."""
        by_duration = np.argsort(self._durations, kind="stable")
        groups = np.array_split(by_duration, min(_TIMED_CLIPS, len(by_duration)))
        return [self._clips[group[len(group) // 2]] for group in groups]


@cached
def _trained_and_tested(
    design: Design, training: Corpus, tests: Lazy[Any]
) -> tuple[LanguageIdentifier, np.ndarray]:
    model = LanguageIdentifier(design).fit(training)
    return model, model.log_posteriors(tests)


@cached
def _decided(
    design: Design, items: Lazy[Any], labels: np.ndarray, speakers: np.ndarray, tests: Lazy[Any]
) -> np.ndarray:
    """A `LanguageIdentifier`'s decisions without its calibration, which changes none and may cost ten fits."""
    if design.encoder is not None:
        encoder, items = encoded(design.encoder, items)
        tests = encoder.transform(tests)
    return clone(design.classifier).fit(items, labels, speakers).scores(tests).argmax(axis=1)


@cached
def _padded_logits(whisper: Whisper, clip: Clip) -> np.ndarray:
    return _logits(whisper, True, clip.read(RATE))


def _logits(whisper: Whisper, padded: bool, samples: np.ndarray) -> np.ndarray:
    speech = labelled_speech(samples, RATE, SpeechFinder())
    return whisper.padded_logits(speech) if padded else whisper.language_logits(speech)


@cached
def _answers_under(
    condition: Condition | None, models: Mapping[str, LanguageIdentifier], clips: list[Clip], seed: int
) -> dict[str, np.ndarray]:
    def altered(number: int) -> np.ndarray:
        samples = clips[number].read(RATE)
        if condition is None:
            return samples
        return condition(samples, RATE, np.random.default_rng([seed, number]))

    return _answers(models, Lazy(altered, range(len(clips))))


def _answers(
    models: Mapping[str, LanguageIdentifier], recordings: Sequence[np.ndarray]
) -> dict[str, np.ndarray]:
    """Each model's closed-set answer, with "" for no language. Models share the search for speech."""

    def answer(samples: np.ndarray) -> list[str]:
        @cache
        def speech(finder: SpeechFinder, rate: int) -> np.ndarray:
            return finder.speech(*samples_of((samples, RATE), rate))

        languages = []
        for model in models.values():
            (p,) = model.probabilities_of_speech([speech(model.finder_, model.front_.rate)])
            languages.append("" if np.isnan(p[0]) else model.classes_[p.argmax()])
        return languages

    by_recording = np.array(pmap(answer, recordings, label="Conditions", local=True), str)
    return dict(zip(models, by_recording.T, strict=True))


def _seconds(apply: Callable[[Any], Any], clips: Sequence[Clip]) -> float:
    """Processor seconds for an hour of audio. It is measured on every run, and never kept in the cache."""
    recordings = [(clip.read(RATE), RATE) for clip in clips]
    spent = 0.0
    with single_threaded():
        apply(recordings[0])  # the first call also loads and compiles
        for recording in track(recordings, "Timing", len(recordings)):
            start = process_time()
            apply(recording)
            spent += process_time() - start
    hours = sum(len(samples) for samples, _ in recordings) / RATE / 3600
    return spent / hours
