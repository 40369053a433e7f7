import subprocess
import sys
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from voxspace.resources import bundled

pytestmark = pytest.mark.slow

ONE_COUNT = {"order0": 16, "order4": 24, "order0_vad": 24, "order4_vad": 44, "n_seeds": 1, "n_folds": 2}
TINY = ONE_COUNT | {"n_states": 2, "max_iter": 2}
BRIEF = {"readings": False}
RATE = "Identification rate"
OWN = """
import numpy as np
from voxspace.features import deltas
from voxspace import subspace

def two_slopes(x):
    "The reference, under the name of the notebook's example."
    return np.hstack([x[:, :12], deltas(x[:, :12], 4)])

class TFPC(subspace.TFPC):
    def __init__(self, order=4, components=44):
        super().__init__(order, components)

def short(x):
    return x[1:]
"""


def options(parameters):
    return [f"-p{name}={value}" for name, value in parameters.items()]


def write_frames(path, width, **columns):
    """Simulated frames of two languages, which differ only in how a frame follows from the one before."""
    rng = np.random.default_rng(0)
    languages = np.tile(["slow", "fast"], 12)
    poles = {"slow": 0.7, "fast": -0.7}
    clips = [lfilter([1], [1, -poles[name]], rng.normal(size=(150, width)), axis=0) for name in languages]
    frames = np.concatenate(clips)
    frames[:, 0] = 5  # a column that never varies
    speakers = [f"s{i}" for i in range(len(clips))]
    np.savez(path, frames=frames, lengths=[150] * len(clips), language=languages, speaker=speakers, **columns)


def test_own_filters_get_rows_of_their_own_whatever_their_names(tmp_path, voxspace, results):
    (tmp_path / "mine.py").write_text(OWN)
    parameters = TINY | BRIEF | {"languages": "en,fr", "own": "mine:two_slopes,mine:TFPC"}
    voxspace("run", "tfpc", *options(parameters), "--out", "out", cwd=tmp_path)
    table = results(tmp_path / "out/tfpc")
    values = table["value"]
    assert len(values["own"].unstack()) == 5
    assert values["own", "two_slopes", RATE] == values["order4-vad", RATE, "Reference"]
    assert values["own", "TFPC", RATE] == values["order4-vad", RATE, "44"]
    paired = table.loc["own", "two_slopes", "Gain over the reference"]
    assert paired[["value", "ci_low", "ci_high"]].tolist() == [0, 0, 0]

    items = pd.read_csv(tmp_path / "out/tfpc/scores/log-likelihoods.csv")
    decided = np.where(items["order 4, 24: en"] >= items["order 4, 24: fr"], "en", "fr")
    expected = 100 * (items["language"] == decided).groupby(items["language"]).mean().mean()
    assert values["order4", RATE, "24"] == pytest.approx(expected, abs=1e-3)


def test_a_wrong_filter_stops_the_run_with_its_name(tmp_path, voxspace):
    (tmp_path / "mine.py").write_text(OWN)
    write_frames(tmp_path / "frames.npz", 2)
    arguments = ["--corpus", "frames.npz", *options(TINY), "-pown=mine:short", "--out", "out"]
    done = voxspace("run", "tfpc", *arguments, cwd=tmp_path, status=2)
    assert "The filter short must give a row for each frame" in done.stderr


@pytest.mark.parametrize(("width", "columns"), [(13, {}), (40, {"split": ["train"] * 12 + ["test"] * 12})])
def test_precomputed_frames_leave_the_vad_untested(tmp_path, voxspace, results, width, columns):
    write_frames(tmp_path / "frames.npz", width, **columns)
    voxspace("run", "tfpc", "--corpus", tmp_path / "frames.npz", *options(TINY), "--out", tmp_path / "out")
    folder = tmp_path / "out/tfpc"
    table = results(folder)
    for name in ("order0-vad", "order4-vad"):
        assert table.loc[name, "value"].isna().all()
        assert table.loc[name, "reason"].str.contains("precomputed frames").all()
    assert table["value"]["order4", RATE, "Reference"] == 100
    assert table["value"]["discarded", f"{width} columns", "With the discarded term"] == 100
    if width == 13:
        assert "only 13 components" in table["reason"]["order0", RATE, "16"]
    verdicts = pd.read_csv(folder / "verdicts.csv").set_index("claim")["verdict"]
    untested = [claim for claim in verdicts.index if "VAD" in claim or "dimension" in claim]
    assert len(untested) == 4
    assert verdicts.index[verdicts == "untested"].tolist() == untested
    page = (folder / "report.html").read_text()
    assert f"All {width} columns of the precomputed frames are used." in page
    assert "Warning" not in page


def test_six_languages_are_judged_on_all_tasks_of_four_and_over_repeats(tmp_path, voxspace, results):
    rng = np.random.default_rng(0)
    languages = np.tile(list("abcdef"), 10)
    poles = dict(zip("abcdef", np.linspace(0, 0.5, 6), strict=True))
    clips = [lfilter([1], [1, -poles[name]], rng.normal(size=(80, 3)), axis=0) for name in languages]
    speakers = [f"s{i}" for i in range(60)]
    corpus = tmp_path / "frames.npz"
    np.savez(corpus, frames=np.concatenate(clips), lengths=[80] * 60, language=languages, speaker=speakers)
    parameters = TINY | {"n_seeds": 2, "recheck": True}
    voxspace("run", "tfpc", "--corpus", corpus, *options(parameters), "--out", tmp_path / "out")
    folder = tmp_path / "out/tfpc"
    table = results(folder)
    values = table["value"]

    items = pd.read_csv(folder / "scores/log-likelihoods.csv")
    rates = []
    for task in combinations("abcdef", 4):
        entered = items[items["language"].isin(task)]
        decided = entered[[f"order 4, 24: {name}" for name in task]].idxmax(axis=1).str[-1]
        rates.append((entered["language"] == decided).groupby(entered["language"]).mean().mean())
    assert values["order4", RATE, "24"] == pytest.approx(100 * np.mean(rates), abs=1e-3)

    claim = "TFPC beats the reference at order 4"
    by_seed = values["seeds", "Reference"].drop("Deviation")
    assert by_seed.nunique() == 2
    assert values["judged", claim, "Rival"] == pytest.approx(by_seed.mean(), abs=1e-3)
    verdicts = pd.read_csv(folder / "verdicts.csv").set_index("claim")
    verdict = verdicts.loc[claim]
    assert verdict["value"] == values["judged", claim, "Gain"]
    assert verdict["value"] == values["readings", "Discarded components: ignored (ours)", "order 4"]
    assert verdict["baseline"] == pytest.approx(100 - by_seed.mean(), abs=1e-3)
    assert verdict["paper_gain"] == pytest.approx(verdict["baseline"] * (63.5 - 60.3) / 39.7, abs=1e-3)
    assert np.isfinite(verdict["second_value"])
    assert verdict["second_value"] != verdict["value"]
    assert verdicts["headline"].tolist() == [True] * 4 + [False] * 3


def test_plain_papermill_works_from_anywhere_and_checks_names(tmp_path):
    def papermill(**parameters):
        words = [str(word) for name, value in parameters.items() for word in ("-p", name, value)]
        command = [sys.executable, "-m", "papermill", bundled("notebooks", "tfpc.ipynb"), "out.ipynb", *words]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    (tmp_path / "mine.py").write_text(OWN)
    done = papermill(**TINY, **BRIEF, languages="en,fr", own="mine:TFPC")
    assert done.returncode == 0, done.stderr
    (written,) = tmp_path.glob("voxspace-results/tfpc-*/results.csv")
    assert "TFPC" in set(pd.read_csv(written)["row"])
    assert "Did you mean n_states?" in papermill(n_state=4).stderr


def test_real_speech_is_identified_well_above_chance(shared, tmp_path, monkeypatch, voxspace, results):
    monkeypatch.setenv("VOXSPACE_DATA", str(shared / "corpora"))
    voxspace("run", "tfpc", "--corpus", "voxlingua-dev", *options(ONE_COUNT | BRIEF), "--out", tmp_path)
    assert 40 < results(tmp_path / "tfpc")["value"]["order4-vad", RATE, "Reference"] < 66
