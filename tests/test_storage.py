import csv
import io
import json

import numpy as np
import pytest

from voxspace.corpus import load_corpus
from voxspace.errors import InputError
from voxspace.features import FrontEnd
from voxspace.protocols.extraction import extract
from voxspace.spreadsheet import write_rows
from voxspace.storage.archive import read_archive, write_archive
from voxspace.storage.cache import cache_dir


def test_the_cache_follows_content_and_settings_and_survives_damage(tmp_path, record_clip, monkeypatch):
    monkeypatch.setenv("VOXSPACE_CACHE", str(tmp_path / ".cache"))

    def cepstra(n_ceps=13):
        return extract(load_corpus(tmp_path), FrontEnd(n_ceps=n_ceps))[1][0].cepstra

    record_clip("en/a.wav")
    first = cepstra()
    entries = {path: path.stat().st_mtime_ns for path in cache_dir().glob("results/*/*")}
    np.testing.assert_array_equal(cepstra(), first)
    assert entries and entries == {path: path.stat().st_mtime_ns for path in cache_dir().glob("results/*/*")}
    for path in entries:
        path.write_bytes(path.read_bytes()[:-9] + b"something")
    np.testing.assert_array_equal(cepstra(), first)
    assert cepstra(5).shape[1] == 5
    record_clip("en/a.wav")
    assert not np.allclose(cepstra(), first)


def test_archives_refuse_other_kinds_versions_classes_and_pickles(tmp_path):
    path = tmp_path / "a.npz"
    write_archive(path, "voice", FrontEnd(n_ceps=3))
    assert read_archive(path, "voice", [FrontEnd]) == FrontEnd(n_ceps=3)
    for kind, message in [("speaker model", "is a voxspace voice"), ("voice", "is not a voxspace voice")]:
        with pytest.raises(InputError, match=message):
            read_archive(path, kind)
    headers = {json.dumps({"format": "voxspace voice", "version": 99}): "version 99", None: "not a voxspace"}
    for header, message in headers.items():
        np.savez(path, header=np.array(header))
        with pytest.raises(InputError, match=message):
            read_archive(path, "voice")


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    write_archive(tmp_path / "a.npz", "voice", {"n": 1})

    def full_disk(file, **arrays):
        file.write(b"half")
        raise OSError(28, "No space left")

    monkeypatch.setattr(np, "savez", full_disk)
    with pytest.raises(InputError, match="No space"):
        write_archive(tmp_path / "a.npz", "voice", {"n": 2})
    assert [read_archive(path, "voice") for path in tmp_path.iterdir()] == [{"n": 1}]


def test_csv_holds_no_formula():
    write_rows(text := io.StringIO(), ["label"], [["=1+1"], ["@x"], ["-1.5"], ["a,b"]])
    assert list(csv.reader(text.getvalue().splitlines()))[1:] == [["'=1+1"], ["'@x"], ["-1.5"], ["a,b"]]
