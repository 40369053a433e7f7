import json

import numpy as np
import pandas as pd
import papermill
import pytest

from voxspace.metrics import eer
from voxspace.resources import bundled

pytestmark = pytest.mark.slow

OWN = """
from scipy.spatial.distance import cdist

def Cosine(enrolled, tested):
    return -cdist(enrolled, tested, "cityblock")

def DTW(enrolled, tested):
    scores = 1 - cdist(enrolled, tested, "cosine")
    enrolled[:] = 0
    return scores
"""


def write_frames(path, n_speakers, n_takes, width):
    """Simulated speakers, each with a wave of its own in every feature."""
    rng = np.random.default_rng(0)
    speakers = np.repeat(np.arange(n_speakers), n_takes)
    phases = rng.uniform(0, 6, (n_speakers, width))
    lengths = rng.integers(5, 30, len(speakers))
    waves = [
        np.sin(np.linspace(0, 4, n)[:, None] + phases[s]) for s, n in zip(speakers, lengths, strict=True)
    ]
    frames = np.concatenate(waves) + rng.normal(0, 1, (lengths.sum(), width))
    np.savez(
        path, frames=frames, lengths=lengths, speaker=speakers.astype(str), phrase=["$a_b$"] * len(speakers)
    )
    return path


def test_every_published_figure_has_a_counterpart_that_follows_from_the_scores(demo_reports, results):
    found = results(demo_reports / "fpca")
    paired = found.dropna(subset="published")
    assert len(paired) == 7
    assert paired["value"].between(paired["ci_low"], paired["ci_high"]).all()
    trials = pd.read_csv(demo_reports / "fpca/scores/trials.csv")
    cells = {"DTW": ("eer", "DTW", "EER"), "FPCA-5 Cosine": ("distances", "FPCA nharm=5", "Cosine")}
    for column, cell in cells.items():
        expected = 100 * eer(trials[column][trials["target"]], trials[column][~trials["target"]])
        assert found["value"][cell] == pytest.approx(expected, abs=0.05)


def test_a_replaced_scorer_gives_its_own_numbers_and_spares_the_next_run(tmp_path, monkeypatch, results):
    monkeypatch.setenv("VOXSPACE_CACHE", str(tmp_path / "cache"))
    corpus = write_frames(tmp_path / "frames.npz", 5, 8, 3)

    def run(name, text, nharm):
        (tmp_path / name).mkdir()
        notebook = tmp_path / name / "fpca.ipynb"
        notebook.write_text(text, encoding="utf-8")
        parameters = {"corpus": str(corpus), "nharm": nharm, "readings": False}
        papermill.execute_notebook(notebook, notebook, parameters, cwd=notebook.parent, progress_bar=False)
        (folder,) = notebook.parent.glob("voxspace-results/fpca-*")
        return results(folder)["value"]["distances"]

    text = bundled("notebooks", "fpca.ipynb").read_text(encoding="utf-8")
    entry = json.dumps('"Cosine": cosine_scores')[1:-1]
    assert text.count(entry) == 1
    edited = text.replace(entry, entry.replace("cosine_scores", "lambda a, b: -cosine_scores(a, b)"))
    original = run("original", text, [5])
    replaced = run("edited", edited, [5, 6])
    again = run("again", text, [5, 6])
    cell = ("FPCA nharm=5", "Cosine")
    assert original[cell] < 30
    assert replaced[cell] == pytest.approx(100 - original[cell], abs=0.01)
    assert again[original.index].equals(original)
    assert again["FPCA nharm=6", "Cosine"] == pytest.approx(
        100 - replaced["FPCA nharm=6", "Cosine"], abs=0.01
    )


def test_own_scorers_stand_beside_the_papers_whatever_their_names(tmp_path, voxspace, results):
    (tmp_path / "mine.py").write_text(OWN)
    corpus = write_frames(tmp_path / "frames.npz", 5, 8, 3)
    options = ["-p", "own=mine:DTW,mine:Cosine", "-p", "n_ceps=12", "-p", "readings=false", "--out", "out"]
    voxspace("run", "fpca", "--corpus", corpus, *options, cwd=tmp_path)
    value = results(tmp_path / "out/fpca")["value"]
    paper = value["distances", "FPCA nharm=5"]
    assert paper["Manhattan"] != paper["Cosine"]
    assert value["own", "Cosine", "EER"] == paper["Manhattan"]
    assert value["own", "DTW", "EER"] == value["own", "The paper's Cosine", "EER"] == paper["Cosine"]
    dtws = [value["eer", row, "EER"] for row in ("DTW", "DTW, features not standardised")]
    assert value["own", "DTW baseline", "EER"] == min(dtws)
    difference = paper["Manhattan"] - paper["Cosine"]
    assert value["own", "Cosine", "Minus cosine's"] == pytest.approx(difference, abs=1e-3)
    assert value["own-distances", "FPCA nharm=3", "Cosine"] == value["distances", "FPCA nharm=3", "Manhattan"]
    page = (tmp_path / "out/fpca/report.html").read_text()
    assert "own, 3 a frame" in page
    assert "It holds ready-made frames, not audio." in page


def test_verdicts_and_readings_follow_from_the_tables_over_repeats(tmp_path, voxspace, results):
    corpus = write_frames(tmp_path / "frames.npz", 12, 6, 3)
    options = ["-p", "recheck=true", "-p", "judged_nharm=3", "-p", "standardise=false"]
    voxspace("run", "fpca", "--corpus", corpus, *options, "--out", tmp_path / "out")
    value = results(tmp_path / "out/fpca")["value"]
    verdicts = pd.read_csv(tmp_path / "out/fpca/verdicts.csv").set_index("claim")
    dtw = min(value["eer", "DTW", "EER"], value["eer", "DTW, features standardised", "EER"])
    raw = value["eer", "Raw coefficients", "EER"]
    fpca = value["distances", "FPCA nharm=3"]
    expected = {
        "Raw coefficients lose to DTW": raw - dtw,
        "FPCA beats raw coefficients": raw - fpca["Euclidean"],
        "Euclidean FPCA matches DTW": 1 + dtw - fpca["Euclidean"],
        "Cosine is the best distance": fpca.drop("Cosine").min() - fpca["Cosine"],
        "Cosine FPCA beats DTW": dtw - fpca["Cosine"],
    }
    assert verdicts["value"].to_dict() == pytest.approx(expected, abs=1e-3)
    matches = verdicts.loc["Euclidean FPCA matches DTW"]
    assert matches["baseline"] == dtw
    assert matches["paper_gain"] == pytest.approx(1 + dtw * (6.13 - 7.95) / 6.13, abs=1e-3)
    assert verdicts["second_verdict"][verdicts["headline"]].notna().tolist() == [True] * 3
    assert (verdicts["second_value"] != verdicts["value"]).any()
    ours = value["readings", "Standardising: Not standardised (ours)", "FPCA's lead"]
    assert ours == verdicts["value"]["Cosine FPCA beats DTW"]
    assert pd.read_csv(tmp_path / "out/fpca/scores/trials.csv")["fold"].nunique() == 9


def test_the_smallest_corpus_runs_and_says_what_it_cannot_give(tmp_path, voxspace, results):
    corpus = write_frames(tmp_path / "frames.npz", 2, 2, 1)
    voxspace(
        "run", "fpca", "--corpus", corpus, "-p", "basis=fourier", "-p", "n_basis=3", "--out", tmp_path / "out"
    )
    assert "only 3 basis functions" in results(tmp_path / "out/fpca")["reason"]["eer", "FPCA nharm=5", "EER"]
    assert "A background of 2 recordings" in (tmp_path / "out/fpca/report.html").read_text()


def test_fsdd_on_the_default_settings(shared, tmp_path, monkeypatch, voxspace, results):
    """DTW's figures are librosa's, which test_trajectories.py computes. FPCA's only guards against change."""
    monkeypatch.setenv("VOXSPACE_DATA", str(shared / "corpora"))
    voxspace("run", "fpca", "--corpus", "fsdd", "-p", "readings=false", "--out", tmp_path)
    value = results(tmp_path / "fpca")["value"]
    assert value["eer", "DTW", "EER"] == pytest.approx(14.84, abs=0.3)
    assert value["controls", "DTW, features not standardised", "EER"] == pytest.approx(8.36, abs=0.3)
    assert value["distances", "FPCA nharm=5", "Cosine"] == pytest.approx(15.87, abs=0.3)
