"""What the pages say and where they lead, with small notebooks run in this process and made-up results."""

import json
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import mistune
import nbformat
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from click.testing import CliRunner
from matplotlib import rc_context
from matplotlib.figure import Figure

from voxspace.batch import notebooks, plan, series, stored
from voxspace.batch.markdown import for_github
from voxspace.batch.output import Output
from voxspace.batch.page import Page
from voxspace.batch.ranking import rankings
from voxspace.cli import main
from voxspace.errors import NotebookError
from voxspace.record import wording
from voxspace.record.files import write_results
from voxspace.record.pages import part, render
from voxspace.record.results import Cell, Run, Table, Verdict

CLAIM = "Tilting beats standing still."
PARAMETERS = "corpus: str = 'made-up'\nsize: int = 1\nkind: str = 'plain'"
OPEN = [
    {"corpus": "real", "kind": "heard", "needs": "whisper"},
    {"corpus": "real"},
    {"corpus": "wild *one* <b>"},
    {"corpus": "made-up"},
]


def verdict(claim="Tilting beats rest", gain=2.0, **fields):
    cell = Cell(gain, gain - 1, gain + 1, True)
    usual = {"baseline": 20.0, "paper_gain": 4.0, "headline": True, "outcome": "holds", "detail": ""}
    return Verdict(claim, difference=cell, **usual | fields)


def execute(job, folder, stop):
    """The files and the outputs that a notebook's `Record` would give."""
    given = {"corpus": "made-up", "size": 1, "kind": "plain"} | job.parameters
    name = given["corpus"]
    size = given["size"]
    if job.notebook.about.get("fails") == name:
        raise NotebookError("unlucky")
    origin = {"made-up": "synthetic", "mine": "own"}.get(name, "open")
    corpus = {"name": name, "origin": origin, "digest": name, "credit": "", "notes": [], "unit": "video"}
    table = Table("main table", f"Error at size {size}", "", 1, {"r": {"c": Cell(1.5, 1.0, 2.0, True)}})
    verdicts = [verdict(gain=6.0 - abs(size - 2), detail=f"at size {size}", again="holds")]
    verdicts.append(verdict(f"Minor point on {name}", headline=False))
    run = Run("x", name, corpus=corpus, parameters=given, tables={table.name: table})
    run.verdicts = {each.claim: each for each in verdicts}
    run.figures = {"first": "The same caption.", "second": "The same caption."}
    run.provenance = {"started": "2020-02-03T04:05", "commit": "abcdef0123", "versions": {"python": "3"}}
    write_results(folder, [run])
    for file in ("figures/first", "figures/second", "scores/items"):
        (folder / file).parent.mkdir(exist_ok=True)
        for suffix in ("png", "pdf"):
            (folder / f"{file}.{suffix}").write_text(name)

    def shown(*fragments):
        cell = nbformat.v4.new_code_cell("secret_code()")
        for data in fragments:
            cell.outputs.append(nbformat.v4.new_output("display_data", data))
        return cell

    counts = pd.DataFrame({"items": [1200], "videos": [30]}, pd.Index(["all"], name="language")).to_html()
    picture = [{"image/png": "", "text/plain": "The same caption."}, {"text/html": part("caption", "Same.")}]
    difference = {"text/html": part("difference", verdicts[0]), "text/plain": "Tilting beats rest: +1"}
    judged = {"text/html": part("verdicts", verdicts)}
    cells = [
        nbformat.v4.new_markdown_cell("# Title\n\n## The claim\n\nA *tilt* is $x_i$."),
        shown({"text/html": part("corpus", corpus, counts)}, *picture),
        nbformat.v4.new_markdown_cell("## Results\n\nEdit this cell.", metadata={"tags": ["about-code"]}),
        shown({"text/html": part("table", table)}, *picture, difference, judged),
        nbformat.v4.new_markdown_cell("## Deviations\n\nSee [the other](other.ipynb)."),
    ]
    return nbformat.v4.new_notebook(cells=cells)


def write_notebook(name, **about):
    presets = {"demo": [{"corpus": "made-up"}], "open": OPEN}
    book = nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_code_cell(PARAMETERS, metadata={"tags": ["parameters"]})]
    )
    book.metadata.voxspace = {"title": name.title(), "paper": "A paper.", "claim": CLAIM, "presets": presets}
    book.metadata.voxspace.update(about)
    nbformat.write(book, f"notebooks/{name}.ipynb")


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A checkout with two papers, and an extra that is installed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VOXSPACE_OWN_FOLDERS", "")
    for module in (notebooks, stored):
        monkeypatch.setattr(module, "bundled", tmp_path.joinpath)
    monkeypatch.setattr(series, "execute", execute)
    monkeypatch.setitem(plan.EXTRAS, "whisper", ("wave",))
    monkeypatch.setattr(stored, "_draw", lambda _: {stored.PNG: b"png", stored.PDF: b"pdf"})
    Path("notebooks").mkdir()
    Path("README.md").write_text("Before\n{}\nold\n{}\nAfter\n".format(*stored.README_MARKERS))
    write_notebook("one")
    write_notebook("two")


def run(*arguments, status=0):
    done = CliRunner().invoke(main, ["run", *arguments], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.stderr


def make_figures(*names, status=0):
    return run(*names, "--preset", "open", "--out", "open", "--markdown", "figures", status=status)


def soup(path):
    text = Path(path).read_text(encoding="utf-8")
    return BeautifulSoup(mistune.html(text) if str(path).endswith(".md") else text, "html.parser")


def words(path):
    page = soup(path)
    return " ".join((page.body or page).get_text().split())


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("[!.]*") if path.is_file()}


def links(path):
    """The files that a page leads to, all of which must exist."""
    found = []
    for tag in soup(path).find_all("a", href=True) + soup(path).find_all("img", src=re.compile("^(?!data:)")):
        file, _, anchor = (tag.get("href") or tag["src"]).partition("#")
        target = Path(path).parent / unquote(file) if file else Path(path)
        assert target.is_file(), (path, tag)
        if anchor and target.suffix == ".html":
            assert soup(target).find(id=anchor), (path, tag)
        found.append(target.resolve())
    return found


def test_every_link_resolves_and_every_table_and_figure_is_linked(project):
    make_figures()
    Path("sweep.yaml").write_text("size: [1, 2]\ncorpus: ['wild *one* <b>', 'é #1']")
    run("one", "-f", "sweep.yaml", "--markdown", "pages")
    run("two", "-f", "sweep.yaml", "--markdown", "pages")
    run("two", "--out", "single", "--markdown", "single-pages")
    Path("README.md").write_text(stored.with_readme_table(Path("README.md").read_text()), encoding="utf-8")
    assert Path("figures/one/README.md").resolve() in links("README.md")
    for folder in ("figures", "open", "reports", "pages", "single", "single-pages"):
        pages = [path for path in contents(folder) if path.suffix in (".md", ".html")]
        linked = {target for page in pages for target in links(page)}
        wanted = [*Path(folder).rglob("tables/*"), *Path(folder).rglob("figures/*.pdf")]
        assert len(wanted) >= 4
        assert {path.resolve() for path in wanted} <= linked
    assert not list(Path("figures").rglob("scores"))


def test_a_page_written_by_code_links_its_files(tmp_path):
    with rc_context():
        page = Page("evaluate", "T", {})
        page.table("a b", {("r", "c"): 1}, title="T")
        page.figure("c d", Figure(figsize=(1, 1)), "Empty.")
    page.publish(Output(tmp_path))
    assert {path.name for path in links(tmp_path / "report.html")} >= {"a-b.csv", "a-b.tex", "c-d.pdf"}


def test_the_index_opens_with_stored_findings_and_synthetic_runs_show_none(project):
    run("--markdown", "pages")
    assert "Stored" not in words("reports/index.html")
    for path in ("reports/index.html", "reports/one/report.html", "pages/one/README.md"):
        assert "no evidence" in words(path)
        assert ": holds" not in words(path) and not soup(path).find(class_="badge")
    assert set(pd.read_csv("reports/one/verdicts.csv")["verdict"]) == {"holds"}

    make_figures("one")
    run("--markdown", "pages")
    for path in ("reports/index.html", "pages/README.md"):
        text = words(path)
        order = ["2020-02-03", "abcdef0", CLAIM, "1,200 items, 30 videos", "Tilting beats rest", "This run"]
        assert sorted(order, key=text.index) == order
        assert "Holds on real (kind=plain) and on wild *one* <b>." in text
        assert "Minor point" not in text and "speakers" not in text
        assert len(soup(path).find_all("img")) == 1


def test_stored_results_grow_one_notebook_at_a_time_and_hold_only_real_headlines(project):
    make_figures("two")
    make_figures("one")
    assert [findings.name for findings in stored.load()] == ["one", "two"]
    labels = [run.label for run in stored.load()[0].runs]
    assert labels == ["real (kind=heard)", "real (kind=plain)", "wild *one* <b>"]
    text = Path("figures/headlines.json").read_text()
    assert "made-up" not in text and "Minor" not in text
    before = contents("figures")
    shutil.rmtree("figures")
    make_figures()
    assert contents("figures") == before


def test_nothing_but_a_whole_open_preset_replaces_the_stored_results(project, monkeypatch):
    make_figures()
    before = contents("figures")
    shutil.copy("notebooks/one.ipynb", "one.ipynb")
    for arguments in (["--preset=demo"], ["--corpus=mine"], ["-p", "size=2"], ["one.ipynb"]):
        assert "stored results" in run("--preset=open", *arguments, "--markdown", "figures", status=2)
    run("--corpus=mine", "--markdown", "pages")
    write_notebook("one", fails="real")
    assert "stay as they were" in make_figures("one", status=1)
    monkeypatch.setitem(sys.modules, "wave", None)
    assert "stay as they were" in make_figures("two")
    assert contents("figures") == before


def test_a_run_that_lacks_its_extra_is_left_out_and_named(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "wave", None)
    said = [run("one", "--preset=open", "--markdown", "pages")]
    said += map(
        words, ["reports/index.html", "reports/one/report.html", "pages/README.md", "pages/one/README.md"]
    )
    assert all("one real was left out" in text and 'pip install ".[whisper]"' in text for text in said)
    runs = json.loads(Path("reports/one/provenance.json").read_text())["runs"]
    assert [each["parameters"]["kind"] for each in runs] == ["plain"] * 3

    write_notebook("two", presets={"open": OPEN[:1]})
    assert "left out" in run("two", "--preset=open")


def test_a_markdown_page_reads_on_its_own(project):
    make_figures("one")
    for path in ("figures/one/README.md", "figures/one/wild-one-b/README.md"):
        text = words(path)
        order = [CLAIM, "30 videos", ": holds", "second run", "A tilt is", "Error at size 1", "Deviations"]
        assert sorted(order, key=text.index) == order
        assert soup(path).blockquote.text.strip() == "Tilting beats rest: +1"
        assert "secret_code" not in text and "Edit this cell" not in text
        assert [h.text for h in soup(path).find_all("h2")] == [
            "Summary",
            "The claim",
            "Results",
            "Deviations",
        ]
        assert [Path(image["src"]).stem for image in soup(path).find_all("img")] == ["first", "second"]
        assert Path("figures/README.md").resolve() in links(path)
    assert "not judged in this run" in words("figures/one/README.md")


@pytest.mark.parametrize(
    ("prose", "wanted"),
    [
        ("$a_i$ and $b_j *\nc$", "$`a_i`$ and $`b_j * c`$"),
        ("So\n\n$$a \\, b$$\n\nthen", "So\n\n\n```math\na \\, b\n```\n\n\nthen"),
        ("- So\n  $$a$$", "- So\n\n  ```math\n  a\n  ```\n"),
        ("From $5 to $6, or \\$a\\$", None),
        ("```sh\necho $a$b\n```", None),
    ],
)
def test_maths_gets_githubs_delimiters(prose, wanted):
    assert for_github(prose) == (wanted or prose)


def test_a_sweep_marks_its_best_run_and_gives_each_its_own_settings(project):
    Path("sweep.yaml").write_text("size: [1, 2, 9]\ncorpus: [real]")
    run("one", "-f", "sweep.yaml")
    for path in ("reports/comparison.html", "reports/one/comparison.html", "reports/one/report.html"):
        page = soup(path)
        (best,) = page.find_all("tr", class_="best")
        assert "size=2" in best.text and "14.00%" in best.text and best.a["href"].endswith("#run1")
        assert "flatters" in words(path)
        label, *cells = page.find(class_="matrix").tbody.tr.find_all(["th", "td"])
        assert "size" not in label.text
        assert [cell.text.split()[-1] for cell in cells] == ["1", "2", "9"]
    assert not any(
        "size" in title.text for title in soup("reports/comparison.html").find_all(class_="caption")
    )
    assert Path("reports/one/comparison.html").resolve() in links("reports/one/report.html")
    assert Path("reports/comparison.html").resolve() in links("reports/index.html")
    run("one")
    assert not any("comparison" in path.name for path in links("reports/index.html"))


def test_runs_are_ranked_by_the_methods_error_on_the_same_data_only():
    def made(label, digest, baseline, gain):
        verdicts = [verdict(gain=gain, baseline=baseline), verdict("Tilting matches rest", gain=-gain)]
        return Run("x", label, corpus={"digest": digest}, verdicts={each.claim: each for each in verdicts})

    runs = [made("weak rival", "a", 40, 10), made("low error", "a", 10, -1), made("easy data", "b", 2, 1)]
    (ranking,) = rankings(runs)
    assert [(run.label, error) for run, error in ranking.errors] == [("low error", 11), ("weak rival", 30)]
    (level,) = rankings([runs[0], replace(runs[0], label="again")])
    assert not level.is_best(30)


def test_the_picture_shows_shares_of_the_baseline_and_no_withheld_figure():
    corrected = Cell(2.0, -1.0, 5.0, True)
    assert stored.shares(verdict(corrected=corrected)) == (10, (-5, 25), 20)
    assert stored.shares(verdict(outcome="withheld")) == (None, None, 20)
    assert stored.shares(verdict(baseline=0)) == (None, None, None)
    claims = [verdict(), verdict("B", outcome="withheld"), verdict("C", baseline=None, paper_gain=None)]
    files = stored.files([Run("lfda", "$a_b$", "T", verdicts={each.claim: each for each in claims})])
    assert files["overview.png"].startswith(b"\x89PNG") and files["overview.pdf"].startswith(b"%PDF")


def test_a_summary_explains_a_verdict_that_its_plain_interval_seems_to_contradict():
    undecided = verdict(outcome="undecided", corrected=Cell(2.0, -0.5, 4.5, True), again="holds")
    assert "[-0.50, +4.50]" in wording.effect(undecided).replace("\N{MINUS SIGN}", "-")
    assert "from undecided to holds" in wording.second_run(Run("x", verdicts={"c": undecided}))


def test_the_index_keeps_a_folder_of_the_first_release_and_says_which_rule_it_followed(project):
    Path("reports/mine").mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("saved") / "record-v1.json", "reports/mine/record.json")
    Path("reports/.voxspace-files.json").write_text(json.dumps({"mine/": ["mine/record.json"]}))
    run("one")
    assert "Utterances are short" in words("reports/index.html")
    assert "earlier release" in words("reports/index.html")


def test_a_headline_claim_that_only_a_later_run_judges_is_shown_too():
    runs = [
        Run("x", "first", verdicts={"A beats B": verdict("A beats B")}),
        Run("x", "second", verdicts={"C beats D": verdict("C beats D")}),
    ]
    for page in ("index.html", "index.md"):
        text = render(page, stored=[stored.Findings("x", {}, runs)], reports=[])
        assert (
            text.index("A beats B")
            < text.index("second<" if "html" in page else "second*")
            < text.index("C beats")
        )
