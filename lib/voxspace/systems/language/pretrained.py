"""Language identification with no training."""

import numpy as np

from voxspace.errors import InputError
from voxspace.features.stretches import SpeechFinder
from voxspace.systems.language.answers import Evidence, Identifier, Languages
from voxspace.systems.language.names import positions
from voxspace.systems.language.open_set import DecoderRule, rarity
from voxspace.systems.language.whisper import Whisper
from voxspace.systems.language.whisper_front import WhisperFront


class WhisperIdentifier(Identifier):
    """Tell the language by one step of Whisper's decoder. It needs the extra ``whisper``, and no corpus.

    The probabilities are Whisper's own, which favour its common languages.

    Parameters
    ----------
    languages : list of str, or one with commas
        The candidates, by Whisper's codes. The default is all of them, and then no answer is ``other``.
    checkpoint : str
        Whisper's name on the hub, or its folder.

    Attributes
    ----------
    classes_ : (n_languages,) array
    """

    def __init__(self, languages: Languages = None, checkpoint: str = "openai/whisper-base") -> None:
        whisper = Whisper.named(checkpoint)
        codes = whisper.codes
        if not codes:
            raise InputError(
                f"The Whisper checkpoint {checkpoint} names no languages. Use a multilingual one, such as "
                "openai/whisper-base, or train a model on this one."
            )
        self._columns = np.arange(len(codes)) if languages is None else positions(languages, codes)
        self._biases = rarity(whisper)
        self.classes_ = np.array(codes)[self._columns]
        self.finder_ = SpeechFinder()
        self.front_ = WhisperFront(whisper)

    @property
    def _tells_other_in_a_window(self) -> bool:
        return True

    def _values(self, speech: np.ndarray) -> np.ndarray | None:
        features = self.front_(speech)
        return None if features is None else features.logits.astype(float)

    def _weigh(self, evidence: Evidence, candidates: np.ndarray) -> tuple[np.ndarray, float]:
        columns = self._columns[candidates]
        rule = DecoderRule(self._biases, tuple(columns))
        return evidence.values[columns], float(rule.log_odds(evidence.values))
