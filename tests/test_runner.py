import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from click.testing import CliRunner

from voxspace.batch.plan import parse_assignments, plan
from voxspace.cli import main


def notebook(folder, name, *cells):
    start = [
        "from voxspace.record import Record, import_own",
        "seed: int = 0  # a number\nword: str = 'a'  # some text\nown: list[str] = []",
        "record = Record('any', globals())\nrecord.table('t', {(word, 'seed'): seed}, title='T')",
    ]
    book = nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_code_cell(c) for c in [*start, *cells, "record.finish()"]]
    )
    book.cells[1].metadata.tags = ["parameters"]
    book.cells.insert(3, nbformat.v4.new_markdown_cell("## Work\n\n$f''^2$"))
    book.metadata.kernelspec = {"name": "python3", "language": "python", "display_name": "Python 3"}
    nbformat.write(book, folder / f"{name}.ipynb")
    return folder / f"{name}.ipynb"


def as_in_a_terminal():
    os.setsid()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job inherits it ignored


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("fpca", "nharm=3,5,7", [3, 5, 7]),
        ("fpca", "nharm=[3,5,7]", [3, 5, 7]),
        ("fpca", "nharm=5", [5]),
        ("lfda", "checkpoint=a=b", "a=b"),
        ("lfda", "languages=no,en", ["no", "en"]),
        ("lfda", "shrinkage=0.5", 0.5),
    ],
)
def test_parameters_parse_as_meant(monkeypatch, name, text, value):
    monkeypatch.setattr("voxspace.batch.plan._corpus", lambda job, chosen: None)  # the demo has no Norwegian
    assert plan([name], "demo", parse_assignments([text]))[0].parameters[text.split("=")[0]] == value


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["lfda", "-p", "n_neighbours=7"], "Did you mean n_neighbors?"),
        (["fpca", "-p", "nharm=0"], "nharm must be"),
        (["fpca", "-p", "own=nosuch:thing"], "no module 'nosuch'"),
        (["lfda", "fpca", "-p", "own=math:sqrt"], "Name the notebook"),
        (["fpac"], "fpca?"),
        (["tfpc", "--corpus", "japanese-vowels"], "no language labels"),
        (["tfpc", "--corpus", "prompts"], "speakers or more"),
        (["--corpus", "nowhere"], "no corpus, file or folder"),
    ],
)
def test_mistakes_get_a_message_and_exit_2(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("papermill.execute_notebook", lambda *_, **__: pytest.fail("a kernel was started"))
    done = CliRunner().invoke(main, ["run", *arguments])
    assert done.exit_code == 2 and message in done.stderr
    assert not list(tmp_path.rglob("*.html"))


@pytest.mark.slow
def test_a_failure_keeps_the_last_report_and_no_run_touches_other_files(tmp_path, voxspace):
    out, path = tmp_path / "out", notebook(tmp_path, "mine", "1 / (seed - 1)")
    (out / "mine").mkdir(parents=True)
    (out / "mine/notes.txt").write_text("keep")
    voxspace("run", path, "--out", out)
    before = contents(out)
    assert "ZeroDivisionError" in voxspace("run", path, "-p", "seed=1", "--out", out, status=1).stderr
    assert contents(out) == before
    voxspace("run", path, "-p", "seed=2", "--out", out)
    assert (out / "mine/notes.txt").read_text() == "keep"
    (tmp_path / "index.html").write_text("my page")
    assert "not written by voxspace" in voxspace("run", path, "--out", tmp_path, status=2).stderr
    assert (tmp_path / "index.html").read_text() == "my page"


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_keeps_the_last_report(tmp_path, voxspace, stop):
    out, path = tmp_path / "out", notebook(tmp_path, "slow", "import time\ntime.sleep(seed)")
    voxspace("run", path, "--out", out)
    before = contents(out)
    command = [Path(sys.executable).with_name("voxspace"), "run", path, "-p", "seed=100", "--out", out]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=as_in_a_terminal) as process:
        next(line for line in process.stderr if "Work" in line)
        os.killpg(process.pid, stop)
        assert process.wait(60) != 0
    assert contents(out) == before


@pytest.mark.slow
def test_two_runs_at_once_both_reach_the_index(tmp_path, voxspace):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: voxspace("run", notebook(tmp_path, name), cwd=tmp_path), ["one", "two"]))
    assert (tmp_path / "reports/index.html").read_text().count("/report.html") == 2


@pytest.mark.slow
def test_a_sweep_gives_one_page_and_one_table(tmp_path, voxspace):
    (tmp_path / "sweep.yaml").write_text("seed: [1, 2]\nword: [no, 50%_a]\n")
    voxspace("run", notebook(tmp_path, "mine"), "-f", "sweep.yaml", cwd=tmp_path)
    table = pd.read_csv(tmp_path / "reports/comparison.csv")
    assert table[["row", "value"]].to_numpy().tolist() == [["no", 1], ["50%_a", 1], ["no", 2], ["50%_a", 2]]
    assert "seed=2, word=no" in (tmp_path / "reports/comparison.html").read_text()
    assert any(r"50\%\_a" in path.read_text() for path in tmp_path.rglob("*.tex"))


def test_init_never_overwrites_a_changed_notebook(tmp_path, voxspace):
    assert len(voxspace("init", tmp_path).stdout.splitlines()) == 7
    (tmp_path / "lfda.ipynb").write_text("mine")
    voxspace("init", tmp_path, status=2)
    assert (tmp_path / "lfda.ipynb").read_text() == "mine"


@pytest.mark.slow
def test_own_code_is_found_beside_the_notebook_and_the_sweep_file(tmp_path, voxspace):
    for number, name in enumerate(["books", "sweeps"]):
        (tmp_path / name).mkdir()
        (tmp_path / name / f"in_{name}.py").write_text(f"def {name}(): return {number}")
    (tmp_path / "sweeps/sweep.yaml").write_text("own: ['in_books:books', 'in_sweeps.py:sweeps']")
    cell = "record.table('t', {(name, 'x'): f() for name, f in import_own(own).items()}, title='T')"
    path = notebook(tmp_path / "books", "mine", cell, "import time\ntime.sleep(2)")
    voxspace("run", path, "sweeps/sweep.yaml", cwd=tmp_path)
    table = pd.read_csv(tmp_path / "reports/mine/results.csv")
    assert table[["row", "value"]].to_numpy().tolist() == [["books", 0], ["sweeps", 1]]
    assert "Working" not in (tmp_path / "reports/mine/report.html").read_text()


@pytest.mark.slow
def test_warnings_and_odd_bytes_stay_out_of_a_reports_way(tmp_path, voxspace):
    cell = "import numpy\nnumpy.mean([])\nrecord.say(word)\nprint(word)"
    done = voxspace("run", notebook(tmp_path, "mine", cell), "-p", "word=caf\udce9", cwd=tmp_path)
    assert "Mean of empty slice" in done.stderr
    assert "RuntimeWarning" not in (tmp_path / "reports/mine/report.html").read_text()
    assert not any(b"site-packages" in content for content in contents(tmp_path / "reports").values())
