import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from voxspace.metrics import Estimate
from voxspace.plots import effects, errors, subspaces
from voxspace.plots.colours import colour_of
from voxspace.plots.style import STYLE, render, render_each
from voxspace.subspace import TFPC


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


def ink_under_legend(ax):
    """How many pixels of the legend's box are not blank when the legend and the grid are hidden."""
    canvas = FigureCanvasAgg(ax.figure)
    canvas.draw()
    box = ax.get_legend().get_window_extent()
    assert ax.figure.bbox.padded(1).contains(*box.min)
    assert ax.figure.bbox.padded(1).contains(*box.max)
    ax.figure.set_layout_engine("none")
    ax.get_legend().set_alpha(0)
    ax.get_legend().set_visible(False)
    ax.grid(False)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1]
    return np.count_nonzero(pixels[int(box.y0) + 1 : int(box.y1), int(box.x0) + 1 : int(box.x1)] < 255)


def crowded_trends(ax, rng):
    series = {f"Series {i}": {x: estimate(rng.uniform(0, 9), 2) for x in range(6)} for i in range(4)}
    errors.trends(ax, series, {"Level": estimate(1)}).legend(ncols=2, loc="lower left")


def det(ax, rng):
    systems = {f"System {gap}": (rng.normal(gap, 1, 900), rng.normal(0, 1, 900)) for gap in (0.3, 2, 4, 5)}
    errors.det_curves(ax, systems)


def histograms(ax, rng):
    errors.score_histograms(ax, rng.uniform(0, 1, 9000), rng.uniform(0, 1, 9000), 0.5)


def cloud(ax, rng):
    ax.scatter(*rng.uniform(size=(2, 300)), label="Points")
    ax.legend()


def band(ax, rng):
    ax.fill_between([0, 1], [0, 0], [1, 0.1], label="Band")
    ax.legend(loc="lower left")


@pytest.mark.parametrize("draw", [crowded_trends, det, histograms, cloud, band])
def test_a_rendered_legend_covers_nothing_and_keeps_its_entries(draw):
    untouched, rendered = (Figure(figsize=(4, 3)).subplots() for _ in range(2))
    for ax in (untouched, rendered):
        draw(ax, np.random.default_rng(0))
    render(rendered.figure)
    before, after = ([text.get_text() for text in ax.get_legend().texts] for ax in (untouched, rendered))
    assert after == before
    assert ink_under_legend(untouched) > 0
    assert ink_under_legend(rendered) == 0


def test_a_colour_means_one_thing_in_all_panels():
    figure = Figure()
    left, right = figure.subplots(1, 2)
    errors.trends(left, {name: {1: estimate(3)} for name in ("Cosine", "Euclidean")}, {"DTW": estimate(2)})
    scores = (np.arange(5.0) + 1, np.arange(5.0))
    errors.det_curves(right, dict.fromkeys(["Raw", "DTW", "Euclidean", "Cosine"], scores))
    first, second = ({line.get_label(): line.get_color() for line in ax.lines} for ax in (left, right))
    assert [second[name] for name in ("Cosine", "Euclidean", "DTW")] == list(first.values())
    assert second["Raw"] not in first.values()
    assert colour_of(Figure().subplots(), "Raw") == first["Cosine"]  # each figure starts afresh


def test_fifty_languages_can_be_read():
    rng = np.random.default_rng(0)
    labels = np.repeat([f"language {number}" for number in range(50)], 4)
    figure = Figure(figsize=(9.5, 4))
    left, right = figure.subplots(1, 2)
    subspaces.eigenvalues(left, dict.fromkeys(labels, TFPC(0).fit([rng.normal(size=(30, 3))])))
    errors.confusions(right, labels, np.roll(labels, 1))
    render(figure)
    assert len(left.lines) == 50
    assert len(left.get_legend().texts) == 1
    names = right.get_yticklabels()
    assert len(names) == 50
    assert names[0].get_size() >= 7
    assert right.bbox.height / 50 >= names[0].get_size() * figure.dpi / 72


def test_classes_that_outnumber_the_colours_are_named_where_they_lie():
    points = np.repeat(np.arange(50.0), 3)[:, None] * [1, 2]
    labels = np.repeat([f"{number:02}" for number in range(50)], 3)
    ax = subspaces.scatter(Figure().subplots(), points, labels)
    assert ax.get_legend() is None
    assert {text.get_text(): text.get_position() for text in ax.texts} == {
        f"{n:02}": (n, 2 * n) for n in range(50)
    }


def test_formats_share_one_layout_and_leave_the_figure_its_engine():
    figure = Figure(figsize=(3, 2), layout="constrained")
    ax = figure.subplots()
    ax.set_ylabel("three\nwhole\nlines")
    engine = figure.get_layout_engine()
    png, pdf = render_each(figure, ["png", "pdf"])
    assert png.startswith(b"\x89PNG") and pdf.startswith(b"%PDF")
    assert figure.get_layout_engine() is engine
    assert ax.get_tightbbox().x0 >= 0
