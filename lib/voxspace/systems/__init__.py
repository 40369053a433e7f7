"""Systems that are trained on a corpus, saved, and applied to new recordings."""

from voxspace.systems.language.identifier import LanguageIdentifier
from voxspace.systems.speaker.verifier import SpeakerVerifier
from voxspace.systems.speaker.voice import Voice

__all__ = ["LanguageIdentifier", "SpeakerVerifier", "Voice"]
