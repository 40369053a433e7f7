"""Systems that are applied to new recordings. All but `WhisperIdentifier` are trained on a corpus, and saved."""

from voxspace.systems.language.identifier import LanguageIdentifier
from voxspace.systems.language.pretrained import WhisperIdentifier
from voxspace.systems.speaker.verifier import SpeakerVerifier
from voxspace.systems.speaker.voice import Voice

__all__ = ["LanguageIdentifier", "SpeakerVerifier", "Voice", "WhisperIdentifier"]
