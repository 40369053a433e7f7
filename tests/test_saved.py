"""Small files of each format, written when it was introduced, must keep giving the scores that they gave then."""

from pathlib import Path

import pytest

from voxspace.resources import bundled
from voxspace.systems import LanguageIdentifier, SpeakerVerifier, Voice

SAVED, DEMO = Path(__file__).with_name("saved"), bundled("data", "demo")


@pytest.mark.parametrize(("system", "english"), [("classic", 0.9602), ("tfpc", 0.45697), ("lfda", 0.45976)])
def test_language_models_of_version_1(system, english):
    model = LanguageIdentifier.load(SAVED / f"v1-language-{system}.npz")
    assert model.predict_proba(DEMO / "prompts/fr/june/vm-intro.wav")[0, 0] == pytest.approx(
        english, rel=0.01
    )


def test_speaker_model_and_voice_of_version_1():
    model, voice = SpeakerVerifier.load(SAVED / "v1-speaker.npz"), Voice.load(SAVED / "v1-voice.npz")
    llrs, _ = model.verify(voice, DEMO / "demo-speakers/adam/call-my-office/2.opus")
    assert llrs[0] == pytest.approx(0.5532, abs=0.005)
