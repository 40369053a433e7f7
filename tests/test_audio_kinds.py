"""Audio as it really comes: joined, cut, rescaled, inverted or oddly named."""

import io
import os
import threading
import unicodedata
import warnings

import av
import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from threadpoolctl import threadpool_info, threadpool_limits

from voxspace import parallel
from voxspace.corpus import load_corpus, read_audio
from voxspace.corpus.audio import reading
from voxspace.corpus.audio.reading import inspect_audio, read_spans
from voxspace.errors import InputError
from voxspace.features import FrontEnd
from voxspace.protocols.diagnosis import diagnose
from voxspace.resources import bundled
from voxspace.subspace import TFPC
from voxspace.systems.recordings import listed, samples_of

RATE = 16000
SPEECH = read_audio(bundled("data", "demo", "prompts/fr/june/vm-intro.wav"), rate=RATE)[0][: 2 * RATE]
PCM = np.round(SPEECH * 32768).astype(np.int16)
CLEAN = PCM / np.float32(32768)


def encoded(form, codec, rate=RATE, layout="mono", video=False, samples=CLEAN, **options):
    with av.open(file := io.BytesIO(), "w", format=form, container_options=options) as container:
        track = container.add_stream(codec, rate=rate, layout=layout)
        if video:
            picture = container.add_stream("mpeg4", rate=1, width=16, height=16)
            for _ in range(5):
                container.mux(picture.encode(av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))))
        frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
        frame.sample_rate = RATE
        frame.pts = 0
        container.mux([*track.encode(frame), *track.encode(None)])
    return file.getvalue()


def written(form, subtype=None, rate=RATE, channels=1):
    samples = np.column_stack([soxr.resample(CLEAN, RATE, rate)] * channels)
    soundfile.write(file := io.BytesIO(), samples, rate, subtype, format=form)
    return file.getvalue()


def read(tmp_path, content, name="a"):
    (tmp_path / name).write_bytes(content)
    return read_audio(tmp_path / name, rate=RATE)[0]


@pytest.mark.parametrize(
    "second", [("OGG",), ("OGG", "VORBIS", 44100, 2), ("OGG", "OPUS", 48000), ("FLAC", None, 48000, 2)]
)
def test_chained_streams_are_read_in_turn(tmp_path, second):
    samples = read(tmp_path, written(second[0]) + written(*second))
    assert len(samples) == 4 * RATE
    assert np.corrcoef(samples, np.tile(CLEAN, 2))[0, 1] > 0.95


def test_joined_and_padded_mp3s_are_read_whole(tmp_path):
    one = encoded("mp3", "mp3")
    bare = encoded("mp3", "mp3", write_xing="0")
    other = written("MP3", None, 44100, 2)
    for content, seconds in [(one + one, 4), (one + other, 4), (one + bytes(3000), 2), (bare, 2)]:
        assert len(read(tmp_path, content)) / RATE == pytest.approx(seconds, abs=0.2)


@pytest.mark.parametrize(
    ("form", "codec", "video"),
    [
        ("caf", "alac", False),
        ("wav", "mp3", False),
        ("3gp", "aac", False),
        ("mp4", "aac", True),
        ("matroska", "flac", True),
        ("avi", "mp3", True),
    ],
)
def test_containers_give_their_sound(tmp_path, form, codec, video):
    samples = read(tmp_path, encoded(form, codec, video=video))
    assert len(samples) / RATE == pytest.approx(2, abs=0.15)
    assert samples.std() == pytest.approx(CLEAN.std(), rel=0.15)


def test_a_wav_whose_size_was_never_filled_in_is_read(tmp_path):
    whole = written("WAV")
    np.testing.assert_array_equal(read(tmp_path, whole[:40] + bytes(4) + whole[44:]), CLEAN)


@pytest.mark.parametrize(
    "kind", [("mp3", "mp3"), ("ogg", "libopus"), ("mp4", "aac"), ("flac", "flac"), ("webm", "libopus")]
)
def test_half_a_file_is_cut_short(tmp_path, kind):
    whole = encoded(*kind)
    with pytest.raises(InputError, match="a: cut short"):
        read(tmp_path, whole[: len(whole) // 2])


def test_playlists_stay_shut(tmp_path):
    (tmp_path / "b.wav").write_bytes(written("WAV"))
    for name, text in [
        ("a.ffconcat", "ffconcat version 1.0\nfile b.wav\n"),
        ("a.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nb.wav\n#EXT-X-ENDLIST\n"),
    ]:
        with pytest.raises(InputError, match="not an audio file"):
            read(tmp_path, text.encode(), name)


@pytest.mark.parametrize("bits", [0, 15, 23, 31])
def test_floats_on_any_scale_are_the_clean_file(tmp_path, bits):
    samples = np.concatenate([CLEAN, np.full(800, 2**-15, np.float32)])
    soundfile.write(path := tmp_path / "a.wav", samples * 2**bits, RATE, "FLOAT")
    soundfile.write(copy := tmp_path / "a.flac", np.column_stack([samples, samples]), RATE)
    np.testing.assert_array_equal(read_audio(path)[0], samples)
    np.testing.assert_array_equal(read_audio(path, start=2)[0], samples[2 * RATE :])
    assert inspect_audio(path).sound == inspect_audio(copy).sound


def test_integer_arrays_are_the_clean_samples():
    wide = PCM.astype(np.int32)
    for array in (PCM, wide, wide << 16, PCM.astype(float), PCM.tolist()):
        np.testing.assert_array_equal(samples_of((array, RATE))[0], CLEAN)
    np.testing.assert_allclose(samples_of((((wide >> 8) + 128).astype(np.uint8), RATE))[0], CLEAN, atol=2**-7)
    np.testing.assert_array_equal(FrontEnd(RATE)(PCM).energy, FrontEnd(RATE)(CLEAN).energy)


@pytest.mark.parametrize("gain", [-1, -0.8, -1.2, 0.5])
def test_inverted_channels_do_not_cancel(tmp_path, gain):
    soundfile.write(tmp_path / "a.wav", np.column_stack([CLEAN, gain * CLEAN]), RATE, "FLOAT")
    np.testing.assert_allclose(read_audio(tmp_path / "a.wav")[0], CLEAN * (1 + abs(gain)) / 2, atol=1e-6)


@pytest.mark.parametrize("name", ["a.raw", os.fsdecode(b"caf\xe9.wav")])
def test_names_do_not_matter(tmp_path, name):
    np.testing.assert_array_equal(read(tmp_path, written("WAV"), name), CLEAN)
    assert len(read(tmp_path, written("MP3"), name)) == len(CLEAN)


def test_headerless_samples_are_refused_with_the_cause(tmp_path):
    with pytest.raises(InputError, match="no header"):
        read(tmp_path, PCM.tobytes(), "a.raw")


@pytest.mark.parametrize(("on_disk", "typed"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_accents_match_in_either_form(tmp_path, on_disk, typed):
    path = tmp_path / unicodedata.normalize(on_disk, "été/café.wav")
    path.parent.mkdir()
    path.write_bytes(written("WAV"))
    (tmp_path / "m.csv").write_text(unicodedata.normalize(typed, "path,speaker\nété/café.wav,a\n"), "utf-8")
    np.testing.assert_array_equal(load_corpus(tmp_path / "m.csv").clips[0].read(RATE), CLEAN)


@pytest.mark.parametrize("remarks", [0, 80])
@pytest.mark.parametrize("count", [len(PCM), 2 * len(PCM)])
def test_sphere_with_a_long_header_or_a_joint_count(tmp_path, remarks, count):
    header = b"NIST_1A\n   3072\n" + b"remark -s8 anything\n" * remarks
    header += b"sample_rate -i 16000\nchannel_count -i 2\nsample_n_bytes -i 2\nsample_byte_format -s2 10\n"
    header += b"sample_count -i %d\nend_head\n" % count
    whole = header.ljust(3072) + PCM.repeat(2).astype(">i2").tobytes()
    np.testing.assert_array_equal(read(tmp_path, whole), CLEAN)
    with pytest.raises(InputError, match="cut short"):
        read(tmp_path, whole[:-4000])


@pytest.fixture(scope="module")
def long_call(tmp_path_factory):
    path = tmp_path_factory.mktemp("call") / "a.wav"
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, 40 * RATE)
    soundfile.write(path, np.column_stack([noise, -noise / 2]), RATE)
    return path


@settings(max_examples=20)
@given(st.lists(st.tuples(st.floats(0, 39), st.floats(0.01, 20) | st.none(), st.sampled_from([None, 0, 1]))))
def test_one_pass_gives_what_separate_reads_do(long_call, parts):
    parts.sort(key=lambda part: part[0])
    spans = [(start, length and start + length, channel) for start, length, channel in parts]
    for (start, end, channel), samples in zip(spans, read_spans(long_call, spans, 8000), strict=True):
        alone, _ = read_audio(long_call, rate=8000, start=start, end=end, channel=channel)
        np.testing.assert_allclose(samples, alone, atol=1e-6)


@pytest.fixture
def segments(tmp_path):
    """A manifest that goes back and forth between four MP3s, each speech and then silence."""
    for n in range(4):
        samples = np.concatenate([CLEAN / (n + 1), np.zeros(RATE, np.float32)])
        (tmp_path / f"{n}.mp3").write_bytes(encoded("mp3", "mp3", samples=samples))
    rows = [f"{n}.mp3,s{n},{start},{start + 0.5}\n" for start in (0.25, 1, 2.25) for n in range(4)]
    (tmp_path / "m.csv").write_text("path,speaker,start,end\n" + "".join(rows))
    return tmp_path / "m.csv"


@pytest.fixture
def opened(monkeypatch):
    paths = []
    real = reading.open_stream
    monkeypatch.setattr(reading, "open_stream", lambda path: paths.append(path) or real(path))
    return paths


def test_a_corpus_gives_its_spans_from_one_decoding_of_each_recording(segments, opened):
    clips = listed(load_corpus(segments))
    opened.clear()
    found = parallel.pmap(samples_of, clips, local=True)
    assert len(opened) == 4
    for clip, (samples, rate) in zip(clips, found, strict=True):
        assert rate == RATE
        np.testing.assert_array_equal(samples, read_audio(clip.path, start=clip.start, end=clip.end)[0])


def test_check_names_the_line_and_span_of_a_silent_segment(segments):
    _, problems = diagnose(str(segments))
    assert len(problems) == 4
    assert all(part in problems[0] for part in ("m.csv:10", "0.mp3", "2.25 s to 2.75 s", "no speech"))


@pytest.mark.parametrize("rate", [None, 0, -8000, "8000", np.nan, np.inf, 8000.5, True, 16])
def test_bad_rates_are_refused(rate):
    with pytest.raises(InputError, match="sample rate"):
        samples_of(*listed((CLEAN, rate)), 8000)
    with pytest.raises(InputError):
        FrontEnd(rate)(CLEAN)


@pytest.mark.parametrize("audio", [(RATE, CLEAN), CLEAN, (np.zeros((99, 2)), RATE), (["a"], RATE), None])
def test_what_is_no_recording_is_refused(audio):
    with pytest.raises(InputError):
        samples_of(listed(audio)[0])


def test_tfpc_takes_data_frames():
    arrays = list(np.random.default_rng(0).normal(size=(3, 40, 2)))
    frames = [pd.DataFrame(x, columns=["a", "b"]) for x in arrays]
    np.testing.assert_allclose(TFPC(1).fit_transform(frames), TFPC(1).fit_transform(arrays))
    for bad in (frames[0], [frames[0].assign(label="x")]):
        with pytest.raises(InputError):
            TFPC(1).fit(bad)


def test_overlapping_threads_give_blas_its_threads_back():
    entered = threading.Event()
    may_leave = threading.Event()

    def hold():
        with parallel.single_threaded():
            entered.set()
            may_leave.wait(10)

    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        with parallel.single_threaded():
            (other := threading.Thread(target=hold)).start()
            entered.wait(10)
            during = threads()
        may_leave.set()
        other.join()
        assert (during, threads()) == ({1}, {2})


def test_abandoned_tasks_raise_no_warning():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        results = parallel.imap(abs, range(500))
        next(results)
        results.close()
    assert not caught
