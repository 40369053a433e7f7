from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from voxspace.corpus import load_corpus
from voxspace.features import Utterance
from voxspace.models import ErgodicHMM
from voxspace.models.tfpc_hmm import HMMSystem, LanguageHMM
from voxspace.protocols.splits import choose_splits
from voxspace.protocols.trials import Trials
from voxspace.subspace import TFPC


@pytest.mark.parametrize("seed", range(3))
def test_parts_share_no_speaker_and_each_item_is_tested_once(seed):
    corpus = load_corpus("demo-languages")
    splits, _ = choose_splits(corpus, 5, seed, dev=True)
    for split in splits:
        assert (
            sum(corpus.table["speaker"][part].nunique() for part in split)
            == corpus.table["speaker"].nunique()
        )
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(len(corpus)))


@pytest.mark.parametrize("name", ["demo-speakers", "japanese-vowels"])
def test_trials_keep_to_one_phrase_and_away_from_the_background(name):
    trials = Trials(corpus := load_corpus(name))
    for block in trials.blocks:
        background, enrolments, tests = (corpus.table.iloc[rows] for rows in block[2:])
        assert not set(background["speaker"]) & {*enrolments["speaker"], *tests["speaker"]}
        assert not set(enrolments["id"]) & set(tests["id"])
        assert {*enrolments["phrase"], *tests["phrase"]} == {block.phrase}
        assert "test" not in {*background["split"], *enrolments["split"]}


def test_the_discarded_term_makes_a_density_of_the_whole_frame():
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(500, 4)) @ rng.normal(size=(4, 4))).astype(np.float32)
    utterances = [Utterance(x, np.zeros(500), np.ones(500, bool))]
    system = HMMSystem(TFPC(0, 2), ErgodicHMM(1, 1))
    expected = multivariate_normal(x.mean(axis=0), np.cov(x.T, bias=True)).logpdf(x).mean()
    model = LanguageHMM.train(replace(system, discarded=True), utterances)
    assert model.score(utterances)[0] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("n_test", [2, 5])
def test_a_training_part_is_the_background_of_all_test_speakers(n_test):
    corpus = load_corpus("demo-speakers")
    held = corpus.table["speaker"].isin(corpus.table["speaker"].unique()[:n_test])
    trials = Trials(replace(corpus, table=corpus.table.assign(split=np.where(held, "test", "train"))))
    assert f"{n_test} speakers are evaluated, with {15 - n_test} others" in trials.describe()
