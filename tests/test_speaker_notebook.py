import pandas as pd
import pytest

from voxspace.metrics import eer

pytestmark = pytest.mark.slow
DEFAULT = "Default: all three fused"


def test_the_default_system_halves_the_errors_of_dtw(shared, tmp_path, monkeypatch, voxspace, results):
    monkeypatch.setenv("VOXSPACE_DATA", str(shared / "corpora"))
    voxspace("run", "speaker_systems", "--corpus", "arabic-commands", "--out", tmp_path)
    values = results(tmp_path / "speaker_systems")["value"]
    assert 0.3 < values["ranking", DEFAULT, "Share of DTW's"] < 0.7

    trials = pd.read_csv(tmp_path / "speaker_systems/scores/trials.csv")
    scores, target = trials[DEFAULT], trials["target"]
    expected = 100 * eer(scores[target], scores[~target])
    assert values["ranking", DEFAULT, "EER (%)"] == pytest.approx(expected, abs=0.05)


def test_japanese_vowels_are_identified_and_have_no_use_for_n_folds(tmp_path, voxspace, results):
    voxspace("run", "speaker_systems", "--corpus", "japanese-vowels", "-p", "n_folds=4", "--out", tmp_path)
    values = results(tmp_path / "speaker_systems")["value"]
    assert values["identification", "5 B-splines, shrinkage LDA", "Identified (%)"] > 97.5
    assert "every pair of them is a fold" in (tmp_path / "speaker_systems/report.html").read_text()
