"""The largest inputs that must work, each in a process of its own."""

import subprocess
import sys

import numpy as np
import pytest
import soundfile

from voxspace.corpus import load_corpus

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc"),
]


def peak_gigabytes(code):
    ending = "\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    return int(subprocess.check_output([sys.executable, "-c", code + ending])) / 2**20


def test_a_recording_of_one_hour(tmp_path):
    samples = load_corpus("prompts").clips[0].read(48000)
    with soundfile.SoundFile(tmp_path / "hour.wav", "w", 48000, 2) as file:
        for _ in range(3600 * 48000 // len(samples)):
            file.write(np.column_stack([samples, samples]))
    code = f"""
from voxspace.corpus import load_corpus, read_audio
from voxspace.features import FrontEnd
from voxspace.systems import LanguageIdentifier
from voxspace.subspace import TFPC
from voxspace.models import ErgodicHMM
from voxspace.models.tfpc_hmm import HMMSystem, LanguageHMM
utterance = FrontEnd(8000, 24)(read_audio(path := {str(tmp_path / "hour.wav")!r}, rate=8000)[0])
assert LanguageHMM.train(HMMSystem(TFPC(4, 44), ErgodicHMM(max_iter=2)), [utterance]).score([utterance])[0] > -1e3
assert LanguageIdentifier().fit(load_corpus("demo-languages").select(range(120))).predict(path)[0]
"""
    assert peak_gigabytes(code) < 2
    (tmp_path / "hour.wav").unlink()


def test_a_class_of_50000_items():
    code = """
import numpy as np
from voxspace.scoring import LinearSVMCV
from voxspace.subspace import LFDA, NDA
y = np.arange(51_000) < 50_000
x = np.random.default_rng(0).normal(size=(len(y), 100)) + y[:, None]
for method in (LFDA, NDA):
    z = method(5).fit_transform(x, y)
    assert LinearSVMCV().fit(z / z.std(), y).score(z / z.std(), y) > 0.99
"""
    assert peak_gigabytes(code) < 2
