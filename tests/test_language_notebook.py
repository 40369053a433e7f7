import itertools
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from voxspace.corpus import load_corpus
from voxspace.experiments import identification
from voxspace.experiments.identification import Identification
from voxspace.features import FrontEnd, conditions
from voxspace.metrics import mean_class_error
from voxspace.protocols.splits import Split, choose_splits
from voxspace.systems.language.classifiers import DualRidge
from voxspace.systems.language.designs import Design
from voxspace.systems.language.encoders import Supervectors

SMALL = Design(FrontEnd(n_ceps=4), Supervectors(4), DualRidge())


@pytest.fixture(scope="module")
def few():
    """One item from each speaker of two languages, and a split that tests every third."""
    corpus = load_corpus("demo-languages")
    table = corpus.table
    corpus = corpus.select(
        (table["language"].isin(["en", "fr"]) & ~table.duplicated(["speaker", "language"])).to_numpy()
    )
    rows = np.arange(len(corpus))
    return corpus, Split(rows[rows % 3 > 0], rows[:0], rows[rows % 3 == 0])


def trial_of(corpus, split):
    trial = Identification(corpus, [split])
    trial.add("small", SMALL)
    return trial


def test_timings_are_measured_again_when_the_results_come_from_the_cache(few, monkeypatch):
    monkeypatch.setattr(identification, "process_time", itertools.count(step=1).__next__)
    first = trial_of(*few)
    monkeypatch.setattr(identification, "process_time", itertools.count(step=5).__next__)
    second = trial_of(*few)
    assert second.seconds["small"] == pytest.approx(5 * first.seconds["small"])
    np.testing.assert_array_equal(second.posteriors["small"], first.posteriors["small"])


def test_an_items_probabilities_depend_on_no_other_test_item_and_no_test_label(few):
    corpus, split = few
    original = trial_of(corpus, split).posteriors["small"]
    table = corpus.table.copy()
    table.loc[split.test, "language"] = table["language"][split.test].map({"en": "fr", "fr": "en"})
    changed = trial_of(replace(corpus, table=table), split._replace(test=split.test[::2]))
    np.testing.assert_allclose(changed.posteriors["small"], original[::2], atol=1e-5)


def test_a_repeat_decides_as_a_whole_run_with_its_seed_and_errors_are_averaged(few):
    corpus, _ = few
    trials = [Identification(corpus, choose_splits(corpus, 2, seed, dev=False)[0], seed) for seed in (0, 1)]
    for trial in trials:
        trial.add("small", SMALL)
    first, second = trials
    assert first.test.table["id"].tolist() != second.test.table["id"].tolist()
    repeated = dict(zip(first.test.table["id"], first.decisions("small", 1), strict=True))
    assert repeated == dict(zip(second.test.table["id"], second.decisions("small"), strict=True))
    mean = (first.error("small").value + second.error("small").value) / 2
    assert first.error("small", [0, 1]).value == pytest.approx(mean)
    np.testing.assert_allclose(first.error("small", [1]).values, second.error("small").values)


def test_a_split_that_is_given_is_never_drawn_again(few):
    trial = trial_of(*few)
    np.testing.assert_allclose(trial.error("small", [0, 1, 2]).values, trial.error("small").values)


def test_conditions_count_errors_as_the_ranking_does_and_silence_as_wrong(few):
    trial = trial_of(*few)
    wrong, unanswered = trial.under(None, ["small"])["small"]
    assert wrong.value == pytest.approx(100 * np.mean(trial.decisions("small") != trial.test.labels))
    assert unanswered.value == 0
    wrong, unanswered = trial.under(lambda samples, rate, rng: 0 * samples, ["small"])["small"]
    assert wrong.value == unanswered.value == 100
    assert trial.without_language([conditions.ringing], ["small"]) == {"small": 100}


@pytest.mark.slow
def test_the_classic_system_on_real_speech_at_its_default_settings(
    shared, tmp_path, monkeypatch, voxspace, results
):
    monkeypatch.setenv("VOXSPACE_DATA", str(shared / "corpora"))
    only_classic = ["-psystems=classic", "-pablation=false"]  # these choose rows, and change none
    voxspace("run", "language_systems", "--corpus", "voxlingua-dev", *only_classic, "--out", tmp_path)
    folder = tmp_path / "language_systems"
    ranking = results(folder)["value"]["ranking", "classic"]
    assert ranking["Error (%)"] == pytest.approx(14.4, abs=2)
    assert ranking["Expected error (%)"] == pytest.approx(ranking["Error (%)"], abs=3)

    items = pd.read_csv(folder / "scores/log-probabilities.csv")
    assert len(items) == items["id"].nunique() == 277
    decisions = items.filter(like="classic: ").idxmax(axis=1).str.removeprefix("classic: ")
    assert 100 * mean_class_error(items["language"], decisions) == pytest.approx(
        ranking["Error (%)"], abs=1e-3
    )


@pytest.mark.slow
def test_every_table_is_made_and_parameters_without_effect_are_named(few, tmp_path, voxspace, results):
    corpus, split = few
    table = corpus.table[["path", "language", "speaker"]].assign(split="train")
    table.loc[split.test, "split"] = "test"
    table.to_csv(tmp_path / "list.csv", index=False)
    options = ["-psystems=classic,reference", "-pn_folds=3"]
    voxspace(
        "run", "language_systems", "--corpus", tmp_path / "list.csv", *options, "--out", tmp_path / "out"
    )
    folder = tmp_path / "out/language_systems"
    values = results(folder)["value"]
    assert set(values.index.get_level_values("table")) >= {"ranking", "durations", "baselines", "ablation"}
    assert len(values["conditions"]) == 12
    assert values["no-language", "classic", "Sounds alone"] == 100
    assert len(values["ablation"]) == 13
    (run,) = json.loads((folder / "record.json").read_text())
    assert set(run["unused"]) == {"n_folds", "n_seeds", "checkpoint", "own_detection"}
    (verdict,) = run["verdicts"].values()
    assert verdict["headline"]
    assert verdict["baseline"] == values["ranking", "reference", "Error (%)"]
