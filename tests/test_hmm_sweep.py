from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal
from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA

from voxspace.corpus import Corpus
from voxspace.errors import InputError
from voxspace.experiments.hmm_sweep import HMMSweep, as_utterance
from voxspace.features import Utterance
from voxspace.models import ErgodicHMM
from voxspace.models.tfpc_hmm import HMMSystem, LanguageHMM, WithDeltas
from voxspace.protocols.splits import Split
from voxspace.subspace import TFPC

HMM = ErgodicHMM(2, 1, max_iter=3)
LABELS = np.tile(["a", "b"], 8)
SPLIT = Split(np.arange(8), np.arange(0), np.arange(8, 16))


def clips(seed=0):
    rng = np.random.default_rng(seed)
    scales = {"a": [1, 2, 3], "b": [3, 2, 1]}
    speech = np.arange(60) % 20 < 15
    cepstra = [(rng.normal(size=(60, 3)) * scales[label]).astype(np.float32) for label in LABELS]
    return [Utterance(x, np.zeros(60), speech.copy()) for x in cepstra]


def sweep_of(utterances, content="audio"):
    names = [f"item{i}" for i in range(len(LABELS))]
    table = pd.DataFrame({"id": names, "language": LABELS, "speaker": names, "duration": np.nan})
    return HMMSweep(Corpus("toy", "synthetic", "toy", content, table, []), [SPLIT], utterances)


def scores(filter, utterances=None):
    return sweep_of(utterances or clips()).run({0: HMMSystem(filter, HMM)})[0].scores


class Unchanged(TFPC):
    pass


class Forwarding(TFPC):
    def fit(self, *arguments, **options):
        return super().fit(*arguments, **options)


class Doubled(TFPC):
    def transform(self, sequences):
        return [2 * x for x in super().transform(sequences)]


class Scaler(BaseEstimator):
    def fit(self, sequences):
        self.scale_ = np.concatenate(sequences).std(axis=0)

    def transform(self, sequences):
        return [x / self.scale_ for x in sequences]


def test_the_discarded_term_makes_a_density_of_the_whole_frame():
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(500, 4)) @ rng.normal(size=(4, 4))).astype(np.float32)
    expected = multivariate_normal(x.mean(axis=0), np.cov(x.T, bias=True)).logpdf(x).mean()
    model = LanguageHMM.train(HMMSystem(TFPC(0, 2), ErgodicHMM(1, 1), discarded=True), [as_utterance(x)])
    assert model.score([as_utterance(x)])[0] == pytest.approx(expected, rel=1e-3)
    with pytest.raises(InputError, match="needs TFPC"):
        HMMSystem(Doubled(0, 2), discarded=True)


@pytest.mark.parametrize("subclass", [Unchanged, Forwarding])
def test_the_fast_path_for_tfpc_equals_the_general_one(subclass):
    np.testing.assert_allclose(scores(subclass(1, 4)), scores(TFPC(1, 4)), rtol=1e-4)


def test_a_subclass_is_heeded_and_a_class_stands_for_its_defaults():
    np.testing.assert_allclose(scores(Doubled(1, 4)), scores(TFPC(1, 4)) - 4 * np.log(2), rtol=1e-4)
    np.testing.assert_array_equal(scores(TFPC), scores(TFPC()))


def test_each_language_fits_a_copy_and_the_original_is_left_alone():
    fitted = TFPC(1, 4).fit([np.random.default_rng(1).normal(size=(50, 3))])
    before = fitted.components_.copy()
    np.testing.assert_array_equal(scores(fitted), scores(TFPC(1, 4)))
    np.testing.assert_array_equal(fitted.components_, before)
    assert not hasattr(HMM, "means_")


def test_context_is_taken_before_the_vad_drops_frames():
    utterance = clips()[0]
    model = LanguageHMM.train(HMMSystem(lambda x: np.roll(x, 1, axis=0), HMM), [utterance])
    centred = utterance.cepstra - utterance.cepstra[utterance.speech].mean(axis=0)
    np.testing.assert_allclose(model.frames([utterance])[0], centred[np.flatnonzero(utterance.speech) - 1])


def test_a_function_that_writes_to_its_input_is_harmless():
    def in_place(x):
        x *= 3
        return x

    utterances = clips()
    np.testing.assert_array_equal(scores(in_place, utterances), scores(lambda x: 3 * x))
    np.testing.assert_array_equal(utterances[0].cepstra, clips()[0].cepstra)


def test_a_sweep_follows_a_filter_that_has_changed():
    sweep, settings = sweep_of(clips()), {"factor": 1}
    system = HMMSystem(lambda x: settings["factor"] * x, HMM)
    before = sweep.run({0: system})[0].scores
    settings["factor"] = 2
    np.testing.assert_allclose(sweep.run({0: system})[0].scores, before - 3 * np.log(2), rtol=1e-4)


@pytest.mark.parametrize(
    ("filter", "message"),
    [
        (lambda x: x[1:], r"row for each frame.*\(60, d\).*\(59, 3\)"),
        (lambda x: x.T, "row for each frame"),
        (lambda x: x[:, 0], "row for each frame"),
        (lambda x: x[:, :0], "row for each frame"),
        (lambda x: None, "NoneType"),
        (lambda x: [[1], [1, 2]], "unequal lengths"),
        (lambda x: x * np.nan, "NaN"),
        (lambda x: x * 1j, "real numbers"),
        (PCA(2), "PCA could not be fitted to a list"),
        (slice, "needs arguments"),
        ("tfpc", "neither"),
    ],
)
def test_a_wrong_filter_is_refused_with_the_cause(filter, message):
    with pytest.raises(InputError, match=message):
        scores(filter)


@pytest.mark.parametrize("filter", [None, WithDeltas(2), TFPC(1, 4), Unchanged(1, 4), Scaler])
def test_test_items_influence_no_fit(filter, monkeypatch, tmp_path):
    """With all test items but the first replaced, the models are the same and so is that item's score."""
    fit, means = ErgodicHMM.fit, []

    def watched(self, sequences):
        means.append(fit(self, sequences).means_.tobytes())
        return self

    monkeypatch.setattr(ErgodicHMM, "fit", watched)
    results = []
    for run, utterances in enumerate([clips(), clips()[:9] + clips(seed=1)[:7]]):
        monkeypatch.setenv("VOXSPACE_CACHE", str(tmp_path / str(run)))
        results.append(scores(filter, utterances))
    assert len(means) == 4
    assert set(means[:2]) == set(means[2:])
    np.testing.assert_allclose(results[0][0], results[1][0], rtol=1e-6)
    assert not np.allclose(results[0][1:], results[1][1:])


def test_what_a_corpus_rules_out_gets_a_reason():
    plain = HMMSystem(None, HMM, vad=False)
    systems = {"vad": replace(plain, vad=True), "plain": plain, "wide": replace(plain, filter=TFPC(0, 4))}
    outcomes = sweep_of(clips(), "sequences").run(systems)
    assert list(outcomes) == list(systems)
    assert outcomes["plain"].rate.value == 100
    assert "precomputed frames" in outcomes["plain"].gain(outcomes["vad"])
    assert "only 3 components" in outcomes["wide"].rate


@pytest.mark.parametrize("weight", [0, 0.3])
def test_a_redundant_column_favours_no_language(weight):
    """Its component is rounding noise, whose size differs from one language's filter to the next."""
    padded = [u._replace(cepstra=np.column_stack([u.cepstra, weight * u.cepstra[:, 0]])) for u in clips()]
    extra = scores(TFPC(0, 4), padded) - scores(TFPC(0, 3), padded)
    assert np.ptp(extra) < 0.1


def test_frames_too_small_for_single_precision_are_refused():
    with pytest.raises(InputError, match="Scale them up"):
        scores(lambda x: 1e-20 * x)
