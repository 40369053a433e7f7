from unittest.mock import Mock

import librosa
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from voxspace.dtw import distances, dtw_distances, dtw_path, register
from voxspace.errors import InputError


def by_librosa(x, y):
    cost = cdist(x, y)
    total, path = librosa.sequence.dtw(C=cost, weights_mul=np.array([2, 1, 1]))
    return (total[-1, -1] + cost[0, 0]) / (len(x) + len(y)), path  # its first cell counts once


def sequences(lengths, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.normal(5, 1, (n, 3)) for n in lengths]


LENGTHS = st.lists(st.integers(1, 25), min_size=1, max_size=20)


@given(LENGTHS, LENGTHS)
def test_distances_match_librosa(first, second):
    queries, references = sequences(first), sequences(second, 1)
    expected = [[by_librosa(x, y)[0] for y in references] for x in queries]
    np.testing.assert_allclose(dtw_distances(queries, references), expected, rtol=1e-9)


def test_precisions_agree_and_a_sequence_is_at_zero_from_itself():
    double = sequences([40, 410, *range(5, 40)])
    single = [x.astype(np.float32) for x in double]
    np.testing.assert_allclose(dtw_distances(single), dtw_distances(double, double), rtol=1e-4)
    assert not dtw_distances(single, single).diagonal().any()


@given(st.integers(1, 25), st.integers(1, 25))
def test_the_path_is_librosas_and_costs_the_distance(n, m):
    x, y = sequences([n, m])
    path = dtw_path(x, y)
    np.testing.assert_array_equal(path, by_librosa(x, y)[1][::-1])
    weights = np.diff(path, axis=0, prepend=-1).sum(axis=1)
    cost = weights @ cdist(x, y)[tuple(path.T)]
    assert cost / (n + m) == pytest.approx(dtw_distances([x], [y]).item())


def test_registration_averages_along_librosas_path():
    x, template = sequences([31, 20])
    path = by_librosa(x, template)[1]
    np.testing.assert_allclose(
        register(x, template), [x[path[path[:, 1] == j, 0]].mean(0) for j in range(20)]
    )


@pytest.mark.parametrize("bad", [np.empty((0, 3)), np.ones((4, 2)), np.full((4, 3), np.nan)])
def test_bad_sequences_are_refused(bad):
    with pytest.raises(InputError):
        dtw_distances(sequences([5]), [bad])


def walks(lengths, n_features=5):
    rng = np.random.default_rng(0)
    return [rng.normal(size=(n, n_features)).cumsum(axis=0) for n in lengths]


def near_copies(size):
    rng = np.random.default_rng(1)
    return [x + size * rng.normal(size=x.shape) for x in walks([90, 70, 110]) for _ in range(4)]


USUAL = walks(range(40, 130, 8))
LARGE_JOBS = {
    "usual": USUAL,
    "uneven": walks([1, 1000, 2, 10, 500, 1, 33, 64], 2),
    "wide": walks([130] * 7, 64),
    "offset": [x + 1e9 for x in USUAL],
    "two offsets": [x + 1e7 * (i % 2) for i, x in enumerate(USUAL)],
    "tiny": [x * 1e-120 for x in USUAL],
    "huge": [x * 1e120 for x in USUAL],
    "many scales": [x * 1e-8**i for i, x in enumerate(USUAL)],
    "one wild frame": [*USUAL, np.array([[0.0] * 5, [1e60] * 5, [0.0] * 5])],
    "constant": [np.full((200, 2), 0.1)] * 6,
    "constant costs": [np.full((1000, 1), value) for value in (0.1, 0.47, 1.3)],
    **{f"copies within {size}": near_copies(size) for size in (0, 1e-12, 1e-6, 1e-3, 0.03, 0.1)},
}


@pytest.mark.parametrize("name", LARGE_JOBS)
def test_large_jobs_keep_their_digits(name, monkeypatch):
    monkeypatch.setattr(distances, "_rounded_distances", rounded := Mock(wraps=distances._rounded_distances))
    data = LARGE_JOBS[name]
    expected = np.array([[by_librosa(x, y)[0] for y in data] for x in data])
    tolerance = 3e-5 if name == "constant costs" else 3e-6  # equal terms are all rounded the same way
    np.testing.assert_allclose(dtw_distances(data), expected, rtol=tolerance)
    np.testing.assert_allclose(dtw_distances(data, data[1:]), expected[:, 1:], rtol=tolerance)
    assert rounded.call_count == 2


@given(LENGTHS, st.sampled_from([np.float32, np.float64]))
def test_a_distance_does_not_depend_on_the_other_sequences(lengths, dtype):
    data = [x.astype(dtype) for x in sequences(lengths)]
    alone = [[dtw_distances([x], [y]).item() for y in data] for x in data]
    np.testing.assert_array_equal(dtw_distances(data), alone)


def test_no_sequences_give_no_distances():
    assert dtw_distances([]).shape == (0, 0)
    assert dtw_distances([], sequences([3, 4])).shape == (0, 2)
    assert dtw_distances(sequences([3, 4]), []).shape == (2, 0)
