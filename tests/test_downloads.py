import io
import shutil
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from voxspace.corpus import download as downloading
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
        """Answers by `script`, then in full. A step is a status, "drop", "hang up" or "drop unsized"."""

        body = packed.getvalue()
        script = ()
        retry_after = None
        resumes = True
        requests = 0
        start = 0

        def do_GET(self):
            step = self.script[self.requests] if self.requests < len(self.script) else 200
            Handler.requests += 1
            if step == "hang up":
                return
            start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if self.resumes else 0
            Handler.start = start
            rest = self.body[start:]
            is_refusal = isinstance(step, int) and step != 200
            self.send_response(step if is_refusal else 206 if start else 200)
            if self.retry_after:
                self.send_header("Retry-After", self.retry_after)
            if step != "drop unsized":
                self.send_header("Content-Length", "0" if is_refusal else str(len(rest)))
            self.end_headers()
            if not is_refusal:
                self.wfile.write(rest if step == 200 else rest[: len(rest) // 2])

    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        monkeypatch.setenv("VOXSPACE_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(open_corpora, "_GITHUB", f"http://127.0.0.1:{httpd.server_port}")
        monkeypatch.setattr(
            open_corpora.Recipe, "digests", recipe.part_digests(source, recipe.listing(source))
        )
        monkeypatch.setattr(downloading, "_CHUNK", 256)
        Handler.waits = []
        monkeypatch.setattr(downloading, "time", SimpleNamespace(sleep=Handler.waits.append))
        threading.Thread(target=httpd.serve_forever, args=[0.01], daemon=True).start()
        yield Handler
        httpd.shutdown()


def test_a_corpus_is_announced_and_downloaded_once(server, capsys):
    assert len(load_corpus("fsdd")) == len(load_corpus("fsdd")) == 3
    assert server.requests == 1
    assert "27 MB. The Free Spoken Digit Dataset. CC BY-SA" in capsys.readouterr().err


@pytest.mark.parametrize("resumes", [True, False])
@pytest.mark.parametrize("fault", [429, 500, 503, "drop", "hang up", "drop unsized"])
def test_a_passing_fault_is_tried_again(server, fault, resumes):
    server.script = [fault, fault]
    server.resumes = resumes
    assert len(load_corpus("fsdd")) == 3
    assert server.waits == [1, 2]


@pytest.mark.parametrize(("header", "wait"), [("7", 7), ("soon", 1)])
def test_the_wait_is_the_one_asked_for(server, header, wait):
    server.script = [429]
    server.retry_after = header
    load_corpus("fsdd")
    assert server.waits == [wait]


@pytest.mark.parametrize(
    ("status", "retry_after", "requests"), [(429, None, 5), (502, None, 5), (404, None, 1), (429, "3600", 1)]
)
def test_a_lasting_refusal_is_named_by_its_status(server, status, retry_after, requests):
    server.script = [status] * 9
    server.retry_after = retry_after
    with pytest.raises(InputError, match=rf"answered {status} .*VOXSPACE_DATA/fsdd"):
        load_corpus("fsdd")
    assert server.requests == requests


def test_the_next_run_resumes_an_interrupted_download(server, tmp_path):
    server.script = ["drop"] * 5
    with pytest.raises(InputError, match="connection failed"):
        load_corpus("fsdd")
    assert not (tmp_path / "cache/corpora/fsdd").exists()
    assert len(load_corpus("fsdd")) == 3
    assert server.start > 0.9 * len(server.body)
    assert not (tmp_path / "cache/corpora/.fsdd.part").exists()


def test_finished_files_are_not_fetched_again(server, tmp_path):
    urls = [f"{open_corpora._GITHUB}/{name}" for name in "ab"]
    server.script = [200, 404]
    with pytest.raises(InputError, match="404"):
        downloading.download(urls, "", tmp_path / "out", print)
    downloading.download(urls, "", tmp_path / "out", print)
    assert server.requests == 3
    assert [(tmp_path / "out" / name).read_bytes() for name in "ab"] == [server.body] * 2


def test_a_damaged_archive_is_not_kept(server):
    whole = server.body
    server.body = whole[:-2000]
    with pytest.raises(InputError, match="damaged"):
        load_corpus("fsdd")
    server.body = whole
    assert len(load_corpus("fsdd")) == 3


@pytest.mark.parametrize("name", ["../../stray", "{}/stray"])
def test_no_member_leaves_the_folder(server, tmp_path, name):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("top/" + name.format(tmp_path)))
    server.body = packed.getvalue()
    with pytest.raises(InputError, match="outside its folder"):
        downloading.download([f"{open_corpora._GITHUB}/a.tar.gz"], "top/(.+)", tmp_path / "out", print)
    assert not list(tmp_path.rglob("stray"))


def test_a_partial_copy_verifies_and_a_changed_one_does_not(server, tmp_path, record_clip, monkeypatch):
    monkeypatch.setenv("VOXSPACE_DATA", str(tmp_path))
    shutil.copytree(tmp_path / "source", tmp_path / "fsdd", ignore=shutil.ignore_patterns("1_*"))
    assert "partial copy: 1 of 2" in " ".join(load_corpus("fsdd").notes)
    record_clip("fsdd/0_ann_0.wav")
    with pytest.raises(InputError, match="not fsdd as published"):
        load_corpus("fsdd")
    assert server.requests == 0
