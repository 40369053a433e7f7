"""Systems that are trained on a corpus, saved, and applied to new recordings."""

from voxspace.systems.identifier import LanguageIdentifier
from voxspace.systems.verifier import SpeakerVerifier, Voice

__all__ = ["LanguageIdentifier", "SpeakerVerifier", "Voice"]
