import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.svm import LinearSVC

from voxspace.corpus import load_corpus
from voxspace.corpus.simulated import simulate_ivectors
from voxspace.metrics import mean_class_error
from voxspace.protocols.halves import halved_splits
from voxspace.scoring import lfda_backend

pytestmark = pytest.mark.slow

SMALL = [
    "-p",
    "alpha=1",
    "-p",
    "n_neighbors=3",
    "-p",
    "n_components=5,50",
    "-p",
    "costs=1",
    "-p",
    "n_seeds=1",
    "-p",
    "readings=false",
]
OWN = """
from sklearn.decomposition import PCA
from sklearn.preprocessing import FunctionTransformer

from voxspace import subspace

LDA = PCA(2)
wide = PCA(29)
broken = FunctionTransformer(lambda x: x * float("nan"))


class Halved(subspace.LFDA):
    def transform(self, X):
        return super().transform(X)[:, ::2]
"""


@pytest.fixture
def table():
    """Vectors with a split of their own. Every other item is long."""
    x, y, _ = simulate_ivectors(4, 60, 30)
    turn = np.arange(len(y)) % 60
    split = np.array(["train", "dev", "test"])[turn // 20]
    return pd.DataFrame(x).assign(language=y, split=split, duration=np.where(turn % 2, 40, 5))


def test_own_projections_get_rows_and_overwrite_nothing(tmp_path, table, voxspace, results):
    table = table[(table["split"] != "train") | (table.index % 60 < 12)]  # Set1 is too small for `wide`
    table.to_csv(tmp_path / "own.csv")
    (tmp_path / "mine.py").write_text(OWN)
    own = "own=mine:LDA,mine:Halved,mine:wide"
    voxspace("run", "lfda", "--corpus", "own.csv", *SMALL, "-p", own, "--out", "out", cwd=tmp_path)
    found = results(tmp_path / "out/lfda")
    value = found["value"]

    train, test = (table[table["split"] == part] for part in ("train", "test"))
    model = lfda_backend(PCA(2), [1]).fit(train[list(range(30))].to_numpy(), train["language"])
    predicted = model.predict(test[list(range(30))].to_numpy())
    expected = 100 * mean_class_error(test["language"], predicted)
    assert value["own", "LDA", "Set2"] == pytest.approx(expected, abs=1e-3)
    assert pd.read_csv(tmp_path / "out/lfda/scores/own.csv")["LDA Set2"].tolist() == predicted.tolist()
    assert (
        value["own", "LDA, Table 5", "Set2"] == value["table5", "Set2", "LDA"] != value["own", "LDA", "Set2"]
    )

    gain = found.loc["own", "Halved", "Gain over LFDA, Set2"]
    difference = value["table5", "Set2", "LFDA"] - value["own", "Halved", "Set2"]
    assert gain["value"] == pytest.approx(difference, abs=1e-3)
    assert gain["ci_low"] < gain["value"] < gain["ci_high"]
    assert "wide failed in training on 24 vectors" in found["reason"]["own", "wide", "Set1"]
    assert value["own", "wide", "Set2"] > 0
    assert "singular" in found["reason"]["table5", "Set1", "LFDA"]
    assert np.isfinite(value["own", "Halved", "Gain over LFDA with shrinkage, Set1"])


def test_a_broken_projection_is_named(tmp_path, table, voxspace):
    table.to_csv(tmp_path / "own.csv")
    (tmp_path / "mine.py").write_text(OWN)
    options = ["--corpus", "own.csv", *SMALL, "-p", "own=mine:broken", "--out", "out"]
    assert "broken gave NaN" in voxspace("run", "lfda", *options, cwd=tmp_path, status=2).stderr


def test_test_items_change_no_development_figure_and_no_pick(tmp_path, table, voxspace, results):
    tested = table["split"] == "test"
    changed = table.copy()
    changed.loc[tested, list(range(30))] += 5
    changed.loc[tested, "language"] = table["language"][tested].to_numpy()[::-1]
    changed.loc[tested, "duration"] = 900
    grids = [
        "-palpha=1,3",
        "-pn_neighbors=3,9",
        "-pn_components=2,5,20",
        "-plong_seconds=100",
        "-preadings=false",
    ]
    found, picks = [], []
    for name, each in {"first": table, "second": changed}.items():
        each.to_csv(tmp_path / f"{name}.csv")
        voxspace("run", "lfda", "--corpus", tmp_path / f"{name}.csv", *grids, "--out", tmp_path / name)
        found.append(results(tmp_path / name / "lfda")["value"])
        page = (tmp_path / name / "lfda/report.html").read_text()
        picks.append(re.findall(r"NDA: \(\d+, \d+\). LFDA: \(\d+, \d+\)", page))
    before_testing = ["table1", "table2", "table3", "table4"]
    pd.testing.assert_series_equal(found[0].loc[before_testing], found[1].loc[before_testing])
    assert picks[0] and picks[0] == picks[1]
    assert (found[0]["table5"] < found[1]["table5"]).all()
    assert (found[0]["compared"].xs("Here", level=1) < found[1]["compared"].xs("Here", level=1)).all()


def test_labels_stay_text_and_narrow_vectors_say_why(tmp_path, voxspace, results):
    x, y, _ = simulate_ivectors(4, 40, 8)
    labels = np.array(["<script>", "=1+1", "$a_b$", "../x"])[np.unique(y, return_inverse=True)[1]]
    pd.DataFrame(x).assign(language=labels)[15:].to_csv(tmp_path / "own.csv")
    voxspace("run", "--corpus", tmp_path / "own.csv", *SMALL, "--out", tmp_path / "out")
    reasons = results(tmp_path / "out/lfda")["reason"]
    assert "8 dimensions" in reasons["table4", "LFDA Set2", "D=50"]
    assert "no durations" in reasons["table5", "Set1", "LDA"]
    assert "<script" not in (tmp_path / "out/lfda/report.html").read_text()
    assert ",=1+1" not in (tmp_path / "out/lfda/scores/decisions.csv").read_text()


def test_the_nist_file_gets_the_papers_split(tmp_path, voxspace, results):
    x, y, durations = simulate_ivectors(3, 300, 20)
    table = pd.DataFrame({"duration": durations, "lang": y}).join(pd.DataFrame(x))
    table.to_csv(tmp_path / "ivec15_lre_train_ivectors.tsv", sep="\t", index_label="ivectorid")
    options = ["-pn_components=5,10", "-pn_seeds=2", "-precheck=true"]
    voxspace("run", "lfda", "--corpus", tmp_path, *options, "--out", tmp_path / "out")
    value = results(tmp_path / "out/lfda")["value"]
    assert value["table1", "Set2"].to_dict() == {"Training": 600, "Dev.": 150, "Test": 150}

    (run,) = json.loads((tmp_path / "out/lfda/record.json").read_text())
    verdict = run["verdicts"]["LFDA beats LDA"]
    difference = value["compared", "LDA", "Here"] - value["compared", "LFDA", "Here"]
    assert verdict["difference"]["value"] == pytest.approx(difference, abs=1e-3)
    assert verdict["paper_gain"] == pytest.approx(0.0845 * value["compared", "LDA", "Here"], rel=0.01)
    assert verdict["again"] and verdict["again_difference"] != verdict["difference"]
    assert value["readings", "The verdict: All repeats, D picked", "Gain"] == verdict["difference"]["value"]


def test_verdicts_on_fewer_items_than_dimensions_are_withheld(tmp_path, voxspace, results):
    x, y, _ = simulate_ivectors(3, 20, 80)
    pd.DataFrame(x).assign(language=y).to_csv(tmp_path / "own.csv")
    voxspace("run", "lfda", "--corpus", tmp_path / "own.csv", "-pn_seeds=1", "--out", tmp_path / "out")
    (run,) = json.loads((tmp_path / "out/lfda/record.json").read_text())
    assert [verdict["outcome"] for verdict in run["verdicts"].values()] == ["withheld"] * 4
    assert np.isfinite(results(tmp_path / "out/lfda")["value"]["table5-shrinkage", "Set2"]).all()


def test_lfda_takes_whisper_embeddings(tmp_path, voxspace, results):
    pytest.importorskip("onnx")
    options = ["-pembedding=whisper", "-pcheckpoint=openai/whisper-tiny", "-planguages=en,fr,ja", *SMALL]
    voxspace("run", "lfda", *options, "--out", tmp_path)
    assert results(tmp_path / "lfda")["value"]["table5-shrinkage", "Set2", "LFDA"] < 20


def test_the_table_follows_from_the_decisions_that_are_written(demo_reports, results):
    items = pd.read_csv(demo_reports / "lfda/scores/decisions.csv")
    expected = 100 * mean_class_error(items["language"], items["LDA Set2 shrinkage 0"])
    assert results(demo_reports / "lfda")["value"]["table5", "Set2", "LDA"] == pytest.approx(
        expected, abs=1e-3
    )
    assert items["id"].is_unique


def test_raw_ivectors_of_adi5_have_the_error_of_scikit_learns_svm(
    shared, tmp_path, monkeypatch, voxspace, results
):
    monkeypatch.setenv("VOXSPACE_DATA", str(shared / "corpora"))
    voxspace("run", "lfda", "--corpus", "adi5", *SMALL, "--out", tmp_path)
    corpus = load_corpus("adi5")
    labels = corpus.table["language"].to_numpy(str)
    truth, decided = [], []
    for train, _, test in halved_splits(corpus, 5, 0)[0]:
        peer = make_pipeline(StandardScaler(with_std=False), Normalizer(), LinearSVC(C=1))
        decided.extend(peer.fit(corpus.vectors[train], labels[train]).predict(corpus.vectors[test]))
        truth.extend(labels[test])
    error = results(tmp_path / "lfda")["value"]["table5", "Set2", "RAW"]
    assert error == pytest.approx(100 * (1 - balanced_accuracy_score(truth, decided)), abs=0.3)
    assert 28 < error < 38
