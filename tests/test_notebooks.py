import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from voxspace.corpus.simulated import simulate_ivectors
from voxspace.metrics import eer, mean_class_error
from voxspace.resources import bundled

SMALL_LFDA = ["-p", "alpha=1", "-p", "n_neighbors=3", "-p", "n_components=5,50", "-p", "costs=1"]
SMALL_TFPC = {"order0": 16, "order4": 24, "order0_vad": 24, "order4_vad": 44, "n_seeds": 1, "n_folds": 2}


def test_committed_notebooks_hold_no_output():
    for path in bundled("notebooks").glob("*.ipynb"):
        assert not any(cell.get("outputs") for cell in json.loads(path.read_bytes())["cells"]), path


@pytest.mark.parametrize(("name", "count"), [("lfda", 60), ("tfpc", 20), ("fpca", 7)])
def test_every_published_figure_has_a_counterpart(demo_reports, results, name, count):
    paired = results(demo_reports / name).dropna(subset="published")
    assert len(paired) == count
    computed = paired[paired["reason"].isna()]
    assert len(computed) > count / 2
    assert (computed["ci_low"] <= computed["value"]).all() and (
        computed["value"] <= computed["ci_high"]
    ).all()
    assert {"report.html", "provenance.json", f"{name}.ipynb", "figures", "tables", "scores"} <= {
        path.name for path in (demo_reports / name).iterdir()
    }


def test_tables_follow_from_the_scores_that_are_written(demo_reports, results):
    trials = pd.read_csv(demo_reports / "fpca/scores/trials.csv")
    expected = 100 * eer(trials["DTW"][trials["target"]], trials["DTW"][~trials["target"]])
    assert results(demo_reports / "fpca")["value"]["eer", "DTW", "EER"] == pytest.approx(expected, abs=0.05)
    items = pd.read_csv(demo_reports / "lfda/scores/decisions.csv")
    expected = 100 * mean_class_error(items["language"], items["LDA Set2 shrinkage 0"])
    assert results(demo_reports / "lfda")["value"]["table5", "Set2", "LDA"] == pytest.approx(
        expected, abs=1e-3
    )
    assert items["id"].is_unique


def test_reports_open_with_the_kind_of_data_and_are_all_indexed(demo_reports):
    page = (demo_reports / "tfpc/report.html").read_text()
    assert page.index("no evidence about the papers") < page.index("Contents") < page.index("<math")
    assert "it/s" not in page
    assert (demo_reports / "index.html").read_text().count("/report.html") == 7


def test_plain_papermill_works_from_anywhere_and_checks_names(tmp_path):
    def papermill(**parameters):
        options = [str(word) for name, value in parameters.items() for word in ("-p", name, value)]
        command = [
            sys.executable,
            "-m",
            "papermill",
            bundled("notebooks", "tfpc.ipynb"),
            "out.ipynb",
            *options,
        ]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert papermill(**SMALL_TFPC, languages="en,fr", n_states=4).returncode == 0
    assert len(list(tmp_path.glob("voxspace-results/tfpc-*/results.csv"))) == 1
    assert "Did you mean n_states?" in papermill(n_state=4).stderr


def test_labels_stay_text_and_narrow_vectors_say_why(tmp_path, voxspace, results):
    x, y, _ = simulate_ivectors(4, 40, 8)
    labels = np.array(["<script>", "=1+1", "$a_b$", "../x"])[np.unique(y, return_inverse=True)[1]]
    pd.DataFrame(x).assign(language=labels)[15:].to_csv(tmp_path / "own.csv")
    voxspace("run", "--corpus", tmp_path / "own.csv", *SMALL_LFDA, "--out", tmp_path / "out")
    reasons = results(tmp_path / "out/lfda")["reason"]
    assert "8 dimensions" in reasons["table4", "LFDA Set2", "D=50"]
    assert "no durations" in reasons["table5", "Set1", "LDA"]
    assert "<script" not in (tmp_path / "out/lfda/report.html").read_text()
    assert ",=1+1" not in (tmp_path / "out/lfda/scores/decisions.csv").read_text()


def test_the_nist_file_gets_the_papers_split(tmp_path, voxspace, results):
    x, y, durations = simulate_ivectors(3, 300, 20)
    table = pd.DataFrame({"duration": durations, "lang": y}).join(pd.DataFrame(x))
    table.to_csv(tmp_path / "ivec15_lre_train_ivectors.tsv", sep="\t", index_label="ivectorid")
    voxspace("run", "lfda", "--corpus", tmp_path, *SMALL_LFDA, "--out", tmp_path / "out")
    sizes = results(tmp_path / "out/lfda")["value"]["table1", "Set2"]
    assert sizes.to_dict() == {"Training": 600, "Dev.": 150, "Test": 150}


@pytest.mark.parametrize(
    ("name", "corpus", "parameters", "cell", "low", "high"),
    [
        ("lfda", "adi5", {"alpha": 1, "n_neighbors": 7, "n_components": 100}, ("table5", "Set2", "RAW"), 28, 38),
        ("tfpc", "voxlingua-dev", SMALL_TFPC, ("order4-vad", "Identification rate", "Reference"), 40, 66),
        ("fpca", "fsdd", {}, ("distances", "FPCA nharm=5", "Cosine"), 13, 21),
        ("fpca", "fsdd", {"standardise": "no"}, ("eer", "DTW", "EER"), 5, 14),
        ("language_systems", "voxlingua-dev", {"systems": "classic", "ablation": 0, "n_folds": 2},
         ("ranking", "classic", "Error (%)"), 10, 44),
        ("speaker_systems", "arabic-commands", {}, ("ranking", "Default: all three fused", "Share of DTW's"), 0.3, 0.7),
    ],
)  # fmt: skip
def test_real_corpora(
    shared, tmp_path, monkeypatch, voxspace, results, name, corpus, parameters, cell, low, high
):
    monkeypatch.setenv("VOXSPACE_DATA", str(shared / "corpora"))
    options = [f"-p{key}={value}" for key, value in parameters.items()]
    voxspace("run", name, "--corpus", corpus, *options, "--out", tmp_path)
    assert low < results(tmp_path / name)["value"][cell] < high


def test_lfda_takes_whisper_embeddings(tmp_path, voxspace, results):
    pytest.importorskip("transformers")
    options = ["-pembedding=whisper", "-pcheckpoint=openai/whisper-tiny", "-planguages=en,fr,ja", *SMALL_LFDA]
    voxspace("run", "lfda", *options, "--out", tmp_path)
    assert results(tmp_path / "lfda")["value"]["table5-shrinkage", "Set2", "LFDA"] < 20
