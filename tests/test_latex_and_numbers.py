import csv
import re
import shutil
import subprocess

import numpy as np
import pytest

from voxspace.metrics import Estimate
from voxspace.record.claims import Stated, judge_together
from voxspace.record.files import write_results
from voxspace.record.latex import caption, escape_latex
from voxspace.record.results import Cell, Run, Table, unsigned_zeros

AWKWARD = r"50% & $a_b$ #1 {x} \input ~^ <|> [1] * a--b" + ' "q" αβΩ ≥ × Alumäe ğ ж 日本語 \x07'


def cell(value, published=""):
    return Cell(value, value - 1.5, value + 1.5, True, published=published)


def tables():
    paper = {
        "Alpha": {"K = 5": cell(11.1, "77.77"), "K = 9": Cell(reason="Withheld: λ < 0.", published="66.66")},
        "Beta": {"K = 5": Cell(-22.2, -30.0, -0.01, False), "K = 9": Cell(1234)},
    }
    wide = {f"Row {r}": {f"Heading of column {c}": cell(100.0 * r + c) for c in range(12)} for r in (1, 2)}
    tall = {f"Language {r}": {"Error": cell(r + 0.5, "1.0")} for r in range(50)}
    return {
        "paper": Table("paper", "Table 2. Error (%) against α", "A note.", 1, paper),
        "wide": Table("wide", "Wide", "", 2, wide),
        "tall": Table("tall", "Tall", "", 1, tall),
        "awkward": Table("awkward", AWKWARD, AWKWARD, 1, {AWKWARD: {AWKWARD: Cell(reason=AWKWARD)}, "": {}}),
        "empty": Table("empty", "Empty", "", 1, {}),
    }


@pytest.fixture
def folder(tmp_path):
    run = Run("test", label="my_corpus", corpus={"name": "my_corpus", "origin": "own"}, tables=tables())
    write_results(tmp_path, [run])
    return tmp_path / "tables"


def test_each_tables_csv_holds_its_rows_of_the_results(folder):
    def rows(path):
        return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))

    everything = rows(folder.parent / "results.csv")
    for name, table in tables().items():
        assert rows(folder / f"{name}.csv") == [row for row in everything if row["table"] == name]
        assert len(rows(folder / f"{name}.csv")) == len(table.cells)


def test_latex_is_balanced_has_one_caption_and_holds_every_number_once(folder):
    for name, table in tables().items():
        text = (folder / f"{name}.tex").read_text(encoding="utf-8")
        bare = re.sub(r"\\[{}]", "", text)
        assert bare.count("{") == bare.count("}")
        assert text.count(r"\begin{") == text.count(r"\end{")
        assert text.count(r"\caption") == 1
        assert r"\caption{Table" not in text
        assert r"\input" not in text
        first_lines = re.findall(r"\[t\]\{@\{\}c@\{\}\}([^\\]*)", text)
        ours = [escape_latex(c.text(table.digits).replace("-", "\N{MINUS SIGN}")) for c in table.cells]
        assert sorted(line for line in first_lines if "n/a" not in line) == sorted(filter(None, ours))


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex")
def test_compiled_tables_fit_the_page_with_each_label_beside_our_number(folder):
    inputs = "".join(rf"\input{{{name}.tex}}\clearpage" for name in tables())
    document = rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{inputs}\end{{document}}"
    (folder / "all.tex").write_text(document)
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "all.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
    assert not re.search("Overfull|too large", done.stdout), done.stdout
    text = subprocess.check_output(["pdftotext", "-layout", folder / "all.pdf", "-"], text=True)
    assert re.search(r"Alpha +11\.1 +n/a", text)
    assert re.search(r"paper 77\.77 +paper 66\.66", text)
    assert re.findall(r"Table (\d):", text) == ["1", "2", "3", "4", "5"]
    assert all(re.search(rf"Language {row} +{row}\.5\n", text) for row in range(50))


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("Table 5. Test error", "Test error, as in the paper's Table 5"),
        ("Tables 2 and 3: i-vectors.", "i-vectors, as in the paper's Tables 2 and 3"),
        ("Table of errors. All", "Table of errors. All"),
    ],
)
def test_a_caption_does_not_begin_with_the_papers_number(title, expected):
    assert caption(title) == expected


def test_no_zero_has_a_minus():
    tiny = Cell.of(Estimate(np.array([-0.0, -0.0004, -0.0003, -0.0001]), 30))
    assert str(tiny.value) == "0.0"
    assert Cell(-0.0004).text(3) == "0.000"
    assert Cell(-0.0006).text(3) == "-0.001"
    assert tiny.interval(3) == "[0.000, 0.000]"
    assert (
        unsigned_zeros("By -0.0 [-0.00, 1], or -0%. It is -0.000.") == "By 0.0 [0.00, 1], or 0%. It is 0.000."
    )
    untouched = "-0.01, -0.5, -10.0, take-0.0, -0.0.wav, 1e-0"
    assert unsigned_zeros(untouched) == untouched


@pytest.mark.parametrize(("spreads", "digits"), [((5, 0.2), 2), ((5, 0.002), 3)])
def test_a_runs_verdicts_share_one_precision(spreads, digits):
    rng = np.random.default_rng(0)
    differences = {str(spread): Estimate(rng.normal(0, spread, 500), 40) for spread in spreads}
    stated = {name: Stated(name, value, "", None, None, False, None) for name, value in differences.items()}
    shown = " ".join(v.evidence + v.explanation for v in judge_together(stated, "speaker").values())
    assert {len(decimals) for decimals in re.findall(r"\d\.(\d+)", shown)} == {digits}
