import numpy as np
import pytest

from voxspace.corpus import load_corpus, read_audio
from voxspace.errors import InputError
from voxspace.protocols.splits import require_languages, sized_split

CLEAN = "path,language,speaker,start,end\nx/a.wav,no,007,0.25,0.75\nx/b.wav,NA,7,0,0.5\nx/é.wav,nan,Zoë,0,1\n"


@pytest.fixture
def manifest(tmp_path, record_clip):
    for name in "abé":
        record_clip(f"x/{name}.wav")

    def load(content, **options):
        (tmp_path / "list.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return load_corpus(tmp_path / "list.csv", **options)

    return load


SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("0.", "0,"),
    "tabs": CLEAN.replace(",", "\t"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "header": CLEAN.replace("path,language,speaker", "PATH, Language , Speaker ID"),
    "blank rows": CLEAN.replace("\n", "\n\n,,,,\n"),
    "title": "My recordings, by language\n\n" + CLEAN,
    "backslashes": CLEAN.replace("/", "\\"),
    "quotes": "\n".join(",".join(f'"{cell}"' for cell in line.split(",")) for line in CLEAN.split()),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_manifest_reads_the_same_however_it_was_saved(manifest, form):
    assert manifest(SAVED[form]).table[["id", "language", "speaker", "duration"]].to_numpy().tolist() == [
        ["x/a.wav", "no", "007", 0.5],
        ["x/b.wav", "NA", "7", 0.5],
        ["x/é.wav", "nan", "Zoë", 1],
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("path,language\nx/a.wav,en\nx/b.wav,EN \n", "'en' .*:2.*'EN' .*:3"),
        (
            "path,language,speaker,split\nx/a.wav,en,ann,train\nx/b.wav,fr,ann,test\n",
            "'ann' is in train.*test",
        ),
        ("path,language,speaker,split\nx/a.wav,en,ann,train\nx/a.wav,en,bob,test\n", "one recording .*a.wav"),
        ("path,start,end\nx/a.wav,0,9\n", ":2: .*past the recording's end"),
        ("path,start\nx/a.wav,soon\n", ":2: the start 'soon'"),
        ("a,b\n1,2\n", "no header"),
    ],
)
def test_a_faulty_manifest_is_refused_by_line(manifest, content, message):
    with pytest.raises(InputError, match=message):
        manifest(content)


def test_all_bad_audio_is_named_at_once_and_skipped_on_request(manifest, tmp_path):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "corrupt.wav").write_text("no audio")
    content = "path,language\nx/a.wav,en\nmissing.wav,en\nempty.wav,en\ncorrupt.wav,fr\n"
    with pytest.raises(InputError, match=r"(?s):3: .*missing.*:4: .*empty.*:5: .*corrupt.*skip_bad"):
        manifest(content)
    corpus = manifest(content, skip_bad=True)
    assert len(corpus) == 1
    assert all(name in corpus.notes[-1] for name in ("missing", "empty", "corrupt"))


@pytest.mark.parametrize("names", ["01", "12", "AB"])
def test_a_channel_column_picks_that_channel(manifest, record_clip, names):
    path = record_clip("call.wav", channels=2)
    corpus = manifest("path,channel\n" + "".join(f"call.wav,{name}\n" for name in names))
    for channel, clip in enumerate(corpus.clips):
        np.testing.assert_array_equal(clip.read(8000), read_audio(path, channel=channel)[0])


def test_folders_ignore_litter_and_read_capitals(tmp_path, record_clip):
    for name in ("en/ann/A.WAV", "fr/bob/b.flac"):
        record_clip(name)
    for name in (".DS_Store", "._a.wav", "README.txt"):
        (tmp_path / "en/ann" / name).write_text("litter")
    assert load_corpus(tmp_path).table[["language", "speaker"]].to_numpy().tolist() == [
        ["en", "ann"],
        ["fr", "bob"],
    ]
    with pytest.raises(InputError, match="3 speakers or more"):
        require_languages(load_corpus(tmp_path))


def test_speaker_and_phrase_folders_keep_the_order_of_takes(tmp_path, record_clip):
    for name in (f"{who}/open up/{take}.wav" for who in ("ann", "bob") for take in (10, 2)):
        record_clip(name)
    assert load_corpus(tmp_path).table.loc[1, ["speaker", "phrase", "repetition"]].tolist() == [
        "ann",
        "open up",
        2,
    ]
    assert load_corpus(tmp_path).table["id"][1].endswith("10.wav")


def test_check_reports_what_it_read_and_what_is_wrong(tmp_path, record_clip, voxspace):
    for take in range(3):
        record_clip(f"en/{take}.wav")
        record_clip(f"fr/{take}.wav", rate=16000)
    text = voxspace("check", tmp_path).stdout
    assert all(
        s in text for s in ("6 items", "Speakers are unknown", "sample rate predicts the language", "16000")
    )
    (tmp_path / "en/9.wav").touch()
    (tmp_path / "fr/9.wav").write_bytes((tmp_path / "fr/0.wav").read_bytes()[:44] + bytes(32000))
    text = voxspace("check", tmp_path, status=2).stdout
    assert "en/9.wav: the file is empty" in text
    assert "fr/9.wav: holds no speech" in text


def test_common_voice(tmp_path, record_clip):
    for locale in ("en", "no"):
        rows = [
            f'{who}\t{record_clip(f"{locale}/clips/{who}.mp3").name}\t"An open quote' for who in ("a1", "b2")
        ]
        (tmp_path / locale / "validated.tsv").write_text("\n".join(["client_id\tpath\tsentence", *rows]))
    table = load_corpus(tmp_path).table
    assert (table["language"].tolist(), table["speaker"].tolist()) == (
        ["en", "en", "no", "no"],
        ["a1", "b2"] * 2,
    )


def test_kaldi_segments_and_pipes(tmp_path, record_clip):
    call, _ = record_clip("call.sph", channels=2, format="NIST"), record_clip("b.flac")
    files = {
        "wav.scp": f"a /opt/sph2pipe -f wav -p -c 2 {call} |\nb flac -c -d -s b.flac |\nc sox b.flac -t wav - |\n",
        "segments": "u1 a 0.25 0.5\nu2 b 0 -1\nu3 c 0.5 1\n",
        "utt2spk": "u1 007\nu2 7\nu3 7\n",
        "utt2lang": "u1 no\nu2 en\nu3 en\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    corpus = load_corpus(tmp_path)
    assert corpus.table[["speaker", "duration"]].to_numpy().tolist() == [["007", 0.25], ["7", 1], ["7", 0.5]]
    np.testing.assert_array_equal(corpus.clips[0].read(8000), read_audio(call, channel=1)[0][2000:4000])
    (tmp_path / "wav.scp").write_text(
        files["wav.scp"].replace("flac -c -d -s b.flac", f"touch {tmp_path}/ran")
    )
    with pytest.raises(InputError, match=r"wav\.scp:2: commands are never run"):
        load_corpus(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("pattern", "form"),
    [("calls/{0}/{1:02}/{0:.2}{1:03}{2}.wav", "NIST"), ("speech/{0}/{1}/{0:.2}call-{1}-G.{2}.wav", "WAV")],
)
def test_ogi_gets_the_papers_split(tmp_path, record_clip, pattern, form):
    for language in ("english", "french"):
        for call in range(34):
            for kind in ("nlg", "stb", "htl", "roo", "mea"):
                record_clip(pattern.format(language, call, kind), rate=1000, format=form)
    corpus = load_corpus(tmp_path)
    assert (corpus.layout, corpus.origin) == ("ogi", "original")
    train, _, test = (corpus.table["speaker"][rows] for rows in sized_split(corpus, (80, 0, 54), (20, 0, 12)))
    assert (len(train), train.nunique(), len(test), test.nunique()) == (160, 40, 108, 24)
    assert not set(train) & set(test)
