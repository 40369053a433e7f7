import struct

import av
import numpy as np
import pytest
import soundfile
import soxr

from voxspace.corpus import load_corpus, read_audio
from voxspace.errors import InputError
from voxspace.features import mfcc


@pytest.fixture(scope="module")
def speech():
    return load_corpus("prompts").clips[0].read(8000)


@pytest.mark.parametrize(
    ("name", "tolerance", "options"),
    [
        ("a.wav", 0, {"subtype": "PCM_24"}),
        ("a.wav", 0, {"subtype": "PCM_32"}),
        ("a.wav", 0, {"subtype": "FLOAT"}),
        ("a.wav", 1e-4, {"subtype": "PCM_16", "endian": "BIG"}),
        ("a.wav", 0.01, {"subtype": "PCM_U8"}),
        ("a.wav", 0.02, {"subtype": "ULAW"}),
        ("a.flac", 1e-4, {}),
        ("sphere.wav", 1e-4, {"format": "NIST"}),
    ],
)
def test_stereo_copies_in_every_encoding_give_the_samples(tmp_path, speech, name, tolerance, options):
    soundfile.write(tmp_path / name, np.column_stack([speech, speech]), 8000, **options)
    samples, rate = read_audio(tmp_path / name)
    assert (rate, samples.dtype) == (8000, np.float32)
    np.testing.assert_allclose(samples, speech, atol=tolerance)


def test_a_48_khz_copy_gives_matching_features(tmp_path, speech):
    soundfile.write(tmp_path / "a.wav", soxr.resample(speech, 8000, 48000), 48000, "FLOAT")
    plain, copy = mfcc(speech, 8000), mfcc(*read_audio(tmp_path / "a.wav", rate=8000))
    assert plain.shape == copy.shape
    assert np.corrcoef(plain.ravel(), copy.ravel())[0, 1] > 0.995


def test_m4a_is_read(tmp_path, speech):
    with av.open(str(tmp_path / "a.m4a"), "w") as container:
        stream = container.add_stream("aac", rate=8000, layout="mono")
        frame = av.AudioFrame.from_ndarray(speech[None], "fltp", "mono")
        frame.sample_rate, frame.pts = 8000, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    assert np.corrcoef(read_audio(tmp_path / "a.m4a")[0][: len(speech)], speech)[0, 1] > 0.95


def test_a_named_channel_is_read_alone(record_clip):
    path = record_clip("call.wav", channels=2)
    np.testing.assert_array_equal(
        read_audio(path, channel=1)[0], soundfile.read(path, dtype="float32")[0][:, 1]
    )
    with pytest.raises(InputError, match="no channel 2"):
        read_audio(path, channel=2)


@pytest.mark.parametrize("name", ["123_1pcle_shn", "123_2pcle_shn", "123_2alaw"])
def test_sphere_equals_its_wav(shared, name):
    folder = shared / "formats/sphere"
    expected = soundfile.read(folder / f"{name.removesuffix('_shn')}.wav", dtype="float32", always_2d=True)[0]
    for channel, column in enumerate(expected.T):
        samples, rate = read_audio(folder / f"{name}.sph", channel=channel)
        assert (rate, len(samples)) == (20000, 37120)
        np.testing.assert_array_equal(samples, column)


def test_shorten_that_would_be_misread_is_refused(shared, tmp_path):
    folder, path = shared / "formats/sphere", tmp_path / "a.wav"
    with pytest.raises(InputError, match="sph2pipe"):
        read_audio(folder / "123_1ulaw_shn.sph")
    whole = (folder / "123_1pcle_shn.sph").read_bytes()
    for content, cause in [
        (whole[:9000], "sample_count"),
        (whole.replace(b"sample_coding", b"sample_remark"), "shorten"),
    ]:
        path.write_bytes(content)
        with pytest.raises(InputError, match=cause):
            read_audio(path)


def test_public_samples_have_their_lengths(shared):
    folder = shared / "formats"
    for path in [folder / "sphere/stereo.sph", *folder.glob("audio/*")]:
        samples, rate = read_audio(path)
        assert (rate, len(samples)) == (
            8000,
            {"stereo.opus": 8043, "mono_c0.opus": 4043}.get(path.name, 8000),
        ), path
        if path.stem == "sin1k":
            assert np.abs(np.fft.rfft(samples)).argmax() == 1000


def test_bad_files_are_named_with_their_cause(record_clip):
    path = record_clip("a.wav")
    whole = path.read_bytes()
    absurd = b"NIST_1A\n   1024\nsample_rate -i 8000\nchannel_count -i 1\nsample_n_bytes -i 2\n"
    absurd += b"sample_byte_format -s2 01\nsample_count -i 999999999999\nend_head\n"
    cases = {
        b"": "empty",
        b"hello" * 99: "not an audio file",
        whole[:5000]: "cut short",
        whole[:40] + struct.pack("<I", 2**30) + whole[44:]: "cut short",
        absurd.ljust(2048): "past the limit",
    }
    for content, cause in cases.items():
        path.write_bytes(content)
        with pytest.raises(InputError, match=f"a.wav: .*{cause}"):
            read_audio(path)
