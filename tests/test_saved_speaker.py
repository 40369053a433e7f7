"""Speaker models and voices of each format keep giving the scores that they gave when they were written."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from voxspace.errors import InputError
from voxspace.resources import bundled
from voxspace.systems import SpeakerVerifier, Voice

SAVED = Path(__file__).with_name("saved")
TAKE = bundled("data", "demo", "demo-speakers/adam/call-my-office/2.opus")


def test_version_1_opens_and_is_saved_again_with_the_same_score(tmp_path):
    model, voice = SpeakerVerifier.load(SAVED / "v1-speaker.npz"), Voice.load(SAVED / "v1-voice.npz")
    llrs, _ = model.verify(voice, TAKE)
    assert llrs[0] == pytest.approx(0.5532, abs=0.005)
    model.save(tmp_path / "model.npz")
    voice.save(tmp_path / "voice.npz")
    again = SpeakerVerifier.load(tmp_path / "model.npz")
    assert again.verify(Voice.load(tmp_path / "voice.npz"), TAKE)[0] == llrs
    assert (again.phrases_, again.notes_) == (model.phrases_, model.notes_)


def test_version_1_on_real_speech(shared):
    folder = shared / "saved-v1"
    expected = pd.read_csv(folder / "speaker.csv")
    paths = [shared / "corpora" / name for name in expected["path"]]
    llrs, accepted = SpeakerVerifier.load(folder / "speaker.npz").verify(
        Voice.load(folder / "voice.npz"), paths
    )
    assert accepted.tolist() == expected["accepted"].tolist()
    np.testing.assert_allclose(llrs, expected["score"], atol=0.005)


def test_every_renamed_field_and_shortened_array_is_refused_when_loading(tmp_path):
    path = tmp_path / "model.npz"
    SpeakerVerifier.load(SAVED / "v1-speaker.npz").save(path)
    arrays = dict(np.load(path))
    header = str(arrays.pop("header"))
    fields = set()
    json.loads(header, object_hook=fields.update)
    for field in sorted(fields - {"format", "version", "state", "$array"}):
        np.savez(path, header=header.replace(f'"{field}":', '"renamed":', 1), **arrays)
        with pytest.raises(InputError, match=field):
            SpeakerVerifier.load(path)
    for name, array in arrays.items():
        np.savez(path, header=header, **arrays | {name: array[:-1]})
        with pytest.raises(InputError, match="damaged"):
            SpeakerVerifier.load(path)
