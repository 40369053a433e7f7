"""A result is shown and saved only under what produced it, in whatever order cells are run."""

import json
import signal
import sys
import threading
import time
from _thread import interrupt_main
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from voxspace.errors import InputError
from voxspace.parallel import pmap
from voxspace.record import Record, import_own, provenance
from voxspace.record.pages import render
from voxspace.record.results import load_runs

CELLS = {
    "imports": """
from pathlib import Path
from types import SimpleNamespace
import pandas as pd
from voxspace.record import Record, import_own, lineage_of

lineage_of()  # as the import does in a fresh kernel

def load(name):
    text = Path(name).read_text()
    about = dict(name=name, origin="own", digest=text, credit="", notes=[], unit="speaker")
    return SimpleNamespace(size=int(text), summary=pd.DataFrame, **about)
""",
    "parameters": "corpus: str = 'a'\nseed: int = 0\ngrid: list[float] = [1]\nown: list[str] = []",
    "data": "record = Record('mine', globals())\ndata = load(corpus)\nrecord.corpus(data)",
    "helper": "def score(x):\n    return data.size * x + seed",
    "sweep": "scores = {}\nfor x in grid:\n    scores[x] = score(x)",
    "table": "cells = {(x, 'paper'): y for x, y in scores.items()}\nrecord.table('main', cells, title='T')",
    "try": "methods = {'double': lambda y: 2 * y} | import_own(own)",
    "compare": """
cells = {(name, 'own'): f(sum(scores.values())) for name, f in methods.items()}
for name in methods:
    record.table(name, {(name, 'own'): cells[name, 'own']}, title='Own')
    record.verdict(f'{name} wins', 'Untested.')
""",
    "finish": "record.finish()",
}


class Notebook:
    """Runs `CELLS` in IPython as a reader would, with or without the cells' ids."""

    def __init__(self, ids):
        InteractiveShell.clear_instance()
        self.shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
        self.shell.showtraceback = lambda *args, **options: None
        self.cells = dict(CELLS)
        self.ids = ids

    def run(self, *names):
        """Run cells, or loose code, and return the last one's error."""
        for name in names:
            cell_id = name if self.ids else None
            result = self.shell.run_cell(self.cells.get(name, name), store_history=True, cell_id=cell_id)
        return result.error_before_exec or result.error_in_exec

    def edit(self, name, old, new):
        assert old in self.cells[name]
        self.cells[name] = self.cells[name].replace(old, new)
        return self.run(name)

    def run_from(self, first):
        """Run on to the end, and return the saved values by row."""
        for name in list(CELLS)[list(CELLS).index(first) :]:
            assert self.run(name) is None, name
        return dict(pd.read_csv(saved() / "results.csv", dtype={"row": str})[["row", "value"]].to_numpy())

    def refusal(self, *names):
        error = self.run(*names)
        assert isinstance(error, InputError)
        assert "\n" not in str(error)
        return str(error)


def saved():
    return max(Path("voxspace-results").iterdir(), key=lambda folder: folder.stat().st_mtime_ns)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    monkeypatch.setattr(provenance, "environment", lambda: {"versions": {}})
    Path("a").write_text("10")
    Path("b").write_text("20")
    yield tmp_path
    InteractiveShell.clear_instance()


@pytest.fixture(params=[True, False], ids=["ids", "no-ids"])
def book(request, folder):
    book = Notebook(request.param)
    assert book.run_from("imports") == {"1.0": 10, "double": 20}
    return book


@pytest.mark.parametrize(
    "change", ["seed = 1", "grid.append(2)", "for seed in range(3): pass", "corpus = load('a')"]
)
def test_a_changed_parameter_is_refused(book, change):
    assert "record = Record(" in book.refusal(change, "table")
    book.refusal("finish")
    assert len(list(Path("voxspace-results").iterdir())) == 1


def test_an_edited_parameters_cell_takes_effect_from_the_data_cell(book):
    book.edit("parameters", "= 0", "= 5")
    assert "seed" in book.refusal("sweep", "table")
    assert book.run_from("data") == {"1.0": 15, "double": 30}
    assert json.loads((saved() / "provenance.json").read_text())["runs"][0]["parameters"]["seed"] == 5


def test_a_parameter_that_was_changed_and_put_back_leaves_its_mark(book):
    assert "scores = {}" in book.refusal("seed = 1", "sweep", "seed = 0", "table")


@pytest.mark.parametrize("how", ["parameter", "cell", "file"])
def test_an_old_sweep_cannot_feed_a_new_corpus(book, how):
    if how == "parameter":
        book.edit("parameters", "'a'", "'b'")
    elif how == "cell":
        book.edit("data", "load(corpus)", "load('b')")
    else:
        Path("a").write_text("20")
    assert "scores = {}" in book.refusal("data", "table")
    assert book.run_from("sweep") == {"1.0": 20, "double": 40}


def test_nothing_is_saved_after_a_failed_data_cell(book):
    book.edit("parameters", "'a'", "'missing'")
    assert isinstance(book.run("data"), FileNotFoundError)
    for name in ("table", "compare", "finish"):
        assert "record = Record(" in book.refusal("helper", "sweep", name)


def test_a_sweep_that_was_stopped_halfway_is_not_used(book):
    book.edit("sweep", "score(x)", "score(x)\n    raise KeyboardInterrupt")
    assert "did not finish" in book.refusal("table")
    book.edit("sweep", "\n    raise KeyboardInterrupt", "")
    assert book.run_from("table") == {"1.0": 10, "double": 20}


def test_an_edited_function_needs_its_sweep_again(book):
    book.edit("helper", "+ seed", "+ seed + 1")
    assert "scores = {}" in book.refusal("finish")
    assert book.run_from("sweep")["1.0"] == 11


def test_any_one_cell_may_be_run_again_or_tried_out(book):
    for name in [*reversed(CELLS), "pritn(scores)", "data.sise()", "x = scores"]:
        book.run(name)
        assert book.run_from("finish") == {"1.0": 10, "double": 20}, name


def test_trying_ones_own_after_a_failure_leaves_nothing_stale(book):
    assert isinstance(book.edit("try", "lambda y: 2 * y", "typo"), NameError)
    book.refusal("compare")
    book.edit("try", "'double': typo", "'triple': lambda y: 3 * y")
    assert book.run_from("compare") == {"1.0": 10, "triple": 30}
    assert not any("double" in f"{path} {path.read_text()}" for path in saved().rglob("*.*"))


def test_run_all_always_works(book):
    book.run("seed = 3", "sweep", "table", "scores = typo")
    book.edit("parameters", "'a'", "'b'")
    assert book.run_from("imports") == {"1.0": 20, "double": 40}


STEPS = [*CELLS, "seed = 1", "seed = 0", "corpus = 'b'", "corpus = 'none'", "grid.append(2)"]


@pytest.mark.slow
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(st.lists(st.sampled_from(STEPS), max_size=10), st.booleans())
def test_in_any_order_of_cells_what_is_saved_follows_from_its_parameters(folder, steps, ids):
    book = Notebook(ids)
    book.run_from("imports")
    if book.run(*steps, "finish") is None:
        [run] = load_runs(saved() / "record.json")
        size = {"a": 10, "b": 20}[run.parameters["corpus"]]
        truth = [size * x + run.parameters["seed"] for x in dict.fromkeys(run.parameters["grid"])]
        expected = {"main": truth, "double": [2 * sum(truth)]}
        for name, table in run.tables.items():
            assert [cell.value for cell in table.cells] == expected[name]
    assert book.run_from("imports") == {"1.0": 10, "double": 20}


def test_edited_own_code_is_loaded_afresh_and_named_in_the_provenance(book):
    Path("mine.py").write_text("from factor import K\ndef scale(y): return K * y")
    digests = set()
    book.edit("parameters", "list[str] = []", "list[str] = ['mine:scale']")
    for factor in (3, 4):
        Path("factor.py").write_text(f"K = {factor}")
        assert book.run_from("data")["scale"] == 10 * factor
        digests.add(json.loads((saved() / "provenance.json").read_text())["runs"][0]["own"]["mine:scale"])
    assert len(digests) == 2
    Path("factor.py").write_text("K = 5")
    assert "mine:scale" in book.refusal("try", "finish")


def test_two_own_methods_of_one_name_stay_apart(folder):
    for number in (1, 2):
        Path(f"v{number}").mkdir()
        Path(f"v{number}/method.py").write_text(f"def f(): return {number}")
    methods = import_own(["v1/method.py:f", "v2/method.py:f", "v2.method:f", "v1/method.py:f"])
    assert [f() for f in methods.values()] == [1, 2, 2]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("nosuch:f", "no module 'nosuch'. Looked in {folder}"),
        ("nosuch.py:f", "Looked for {folder}"),
        ("good", "module:name"),
        ("good:g", "has no 'g'. It has f"),
        ("good:n", "not a function"),
        ("bad:f", "No module named 'absent'"),
    ],
)
def test_mistakes_in_own_are_named(folder, entry, message):
    Path("good.py").write_text("n = 1\ndef f(): pass")
    Path("bad.py").write_text("import absent")
    with pytest.raises(InputError) as caught:
        import_own([entry])
    assert message.format(folder=folder) in str(caught.value)


def test_an_unused_parameter_stands_out_only_if_it_was_set(book):
    book.edit("parameters", "= 0", "= 5")
    book.cells["data"] += "\nrecord.unused('seed', 'No draw.')\nrecord.unused('grid', 'No grid.')"
    book.run_from("data")
    unused = json.loads((saved() / "provenance.json").read_text())["runs"][0]["unused"]
    assert unused == {
        "seed": {"reason": "No draw.", "set": True},
        "grid": {"reason": "No grid.", "set": False},
    }
    runs = load_runs(saved() / "record.json")
    assert "**seed=5 has no effect" in render("report.md", notebook={"about": {}}, runs=runs)
    index = render("index.html", reports=[runs])
    assert "No draw." in index
    assert "No grid." not in index


def test_a_record_works_outside_ipython(folder):
    record = Record("mine", {})
    record.table("t", {("a", "b"): 1}, title="First")
    record.table("t", {("c", "d"): 2}, title="Second")
    record.finish()
    assert pd.read_csv(saved() / "results.csv")["value"].tolist() == [2]


def test_results_of_the_first_release_still_open():
    runs = load_runs(Path(__file__).with_name("saved") / "record-v1.json")
    assert runs[0].tables["lengths"].rows["Mean"]["Seconds"].value == 0.25
    for page in ("index.html", "comparison.html", "index.md"):
        assert "Utterances are short" in render(page, reports=[runs])
    assert "0.250" in render("report.md", notebook={"about": {}}, runs=runs)


def test_an_interrupt_reaches_the_worker_threads():
    steps = []

    def work(_):
        for _ in range(1000):
            steps.append(time.sleep(0.01))

    def press_stop():
        while len(steps) < 10:
            time.sleep(0.01)
        interrupt_main()

    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
    threading.Thread(target=press_stop).start()
    with pytest.raises(KeyboardInterrupt):
        pmap(work, range(8))
    signal.signal(signal.SIGINT, before)
    time.sleep(0.2)
    count = len(steps)
    time.sleep(0.2)
    assert len(steps) == count < 1000
