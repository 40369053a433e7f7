import librosa
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from voxspace.dtw import dtw_distances, dtw_path, register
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
