import pandas as pd
import pytest

from voxspace.metrics import eer

pytestmark = pytest.mark.slow
DEFAULT = "Default system"


def test_the_demo_reports_the_real_system_throughout(demo_reports, results):
    folder = demo_reports / "speaker_systems"
    values = results(folder)["value"]
    assert values["conditions", "One enrolment", "EER (%)"] == values["ranking", DEFAULT, "EER (%)"]
    assert values["ranking", DEFAULT, "EER (%)"] != values["ranking", "Fusion alone", "EER (%)"]
    assert (
        values["simulated", "Test: pink noise at 15 dB", "Misses (%)"]
        > values["simulated", "Clean", "Misses (%)"]
    )

    dtw = min(
        values["ranking", name, "EER (%)"] for name in ("DTW baseline", "DTW, features not standardised")
    )
    assert values["headline", "Better DTW", "EER (%)"] == dtw
    assert values["headline", DEFAULT, "Misses (%)"] == values["conditions", "One enrolment", "Misses (%)"]
    lead = pd.read_csv(folder / "verdicts.csv").set_index("claim")["value"]["The default system beats DTW"]
    assert lead == pytest.approx(dtw - values["headline", DEFAULT, "EER (%)"], abs=1e-3)

    trials = pd.read_csv(folder / "scores/trials.csv")
    scores, target = trials[DEFAULT], trials["target"]
    expected = 100 * eer(scores[target], scores[~target])
    assert values["ranking", DEFAULT, "EER (%)"] == pytest.approx(expected, abs=0.05)


def test_japanese_vowels_are_identified_and_have_no_use_for_n_folds(tmp_path, voxspace, results):
    voxspace("run", "speaker_systems", "--corpus", "japanese-vowels", "-p", "n_folds=4", "--out", tmp_path)
    values = results(tmp_path / "speaker_systems")["value"]
    assert values["identification", "5 B-splines, shrinkage LDA", "Identified (%)"] > 97.5
    assert ("ranking", DEFAULT, "EER (%)") not in values
    assert "every pair of them is a fold" in (tmp_path / "speaker_systems/report.html").read_text()
