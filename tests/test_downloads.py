import io
import shutil
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from voxspace.corpus import load_corpus
from voxspace.corpus.readers import open_corpora
from voxspace.errors import InputError


@pytest.fixture
def server(tmp_path, record_clip, monkeypatch):
    """A loopback stand-in for the host of fsdd, with two words of our own."""
    for name in ("0_ann_0", "0_bob_0", "1_ann_0"):
        record_clip(f"source/{name}.wav")
    recipe, source = open_corpora.OPEN["fsdd"], tmp_path / "source"
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        archive.add(source, "top/recordings")

    class Handler(BaseHTTPRequestHandler):
        body, share, requests = packed.getvalue(), 1, 0

        def do_GET(self):
            Handler.requests += 1
            self.send_response(200)
            self.send_header("Content-Length", str(len(self.body)))
            self.end_headers()
            self.wfile.write(self.body[: int(self.share * len(self.body))])

    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        monkeypatch.setenv("VOXSPACE_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(open_corpora, "_GITHUB", f"http://127.0.0.1:{httpd.server_port}")
        monkeypatch.setattr(
            open_corpora.Recipe, "digests", recipe.part_digests(source, recipe.listing(source))
        )
        threading.Thread(target=httpd.serve_forever, daemon=True).start()
        yield Handler
        httpd.shutdown()


def test_a_corpus_is_announced_and_downloaded_once(server, capsys):
    assert len(load_corpus("fsdd")) == len(load_corpus("fsdd")) == 3
    assert server.requests == 1
    assert "27 MB. The Free Spoken Digit Dataset. CC BY-SA" in capsys.readouterr().err


def test_an_interrupted_download_leaves_nothing_and_says_where_to_put_the_files(server, tmp_path):
    server.share = 0.5
    with pytest.raises(InputError, match=r"VOXSPACE_DATA/fsdd"):
        load_corpus("fsdd")
    assert [path for path in (tmp_path / "cache/corpora").iterdir() if path.suffix != ".lock"] == []
    server.share = 1
    assert len(load_corpus("fsdd")) == 3


def test_a_partial_copy_verifies_and_a_changed_one_does_not(server, tmp_path, record_clip, monkeypatch):
    monkeypatch.setenv("VOXSPACE_DATA", str(tmp_path))
    shutil.copytree(tmp_path / "source", tmp_path / "fsdd", ignore=shutil.ignore_patterns("1_*"))
    assert "partial copy: 1 of 2" in " ".join(load_corpus("fsdd").notes)
    record_clip("fsdd/0_ann_0.wav")
    with pytest.raises(InputError, match="not fsdd as published"):
        load_corpus("fsdd")
    assert server.requests == 0
