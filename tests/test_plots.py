import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.figure import Figure

from voxspace.metrics import Estimate
from voxspace.plots import effects
from voxspace.plots.style import STYLE, render


@pytest.fixture(autouse=True)
def style():
    with mpl.rc_context(STYLE):
        yield


def estimate(value, spread=1.0):
    resamples = np.random.default_rng(0).normal(value, spread, 200)
    return Estimate(np.concatenate([[value], resamples]), 30)


def test_readings_put_each_bar_beside_its_label():
    first, second = estimate(-3), estimate(-5)
    groups = {"Scaling": {"Whitened (ours)": first, "None": second}, "Shrinkage": {"None": "Singular."}}
    figure = Figure()
    left, right = figure.subplots(1, 2, sharey=True)
    for ax in (left, right):
        effects.readings(ax, groups, paper_gain=2.1)
    render(figure)

    labels = left.get_yticklabels()
    assert [label.get_text() for label in labels] == [
        "Scaling",
        "Whitened (ours)",
        "None",
        "Shrinkage",
        "None",
    ]
    assert [label.get_fontweight() == "bold" for label in labels] == [True, False, False, True, False]
    for ax in (left, right):
        assert ax.yaxis_inverted()
        bars = [collection.get_segments()[0].tolist() for collection in ax.collections]
        assert bars == [[[first.low, 1], [first.high, 1]], [[second.low, 2], [second.high, 2]]]
        ours, other, zero, paper = ax.lines
        assert ours.get_xydata().tolist() == [[-3, 1]]
        assert ours.get_marker() != other.get_marker()
        assert [zero.get_xdata()[0], paper.get_xdata()[0]] == [0, 2.1]
        assert ax.get_xlim()[0] < second.low < 2.1 < ax.get_xlim()[1]
        assert [text.get_text() for text in ax.texts] == ["Singular.", "the paper's gain"]
        assert ax.texts[0].get_position()[1] == 4
