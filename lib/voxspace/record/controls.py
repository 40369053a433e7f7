"""A picture that is drawn again whenever one of its controls moves."""

from collections.abc import Callable
from typing import Any

import ipywidgets
from matplotlib import pyplot
from matplotlib.figure import Figure

from voxspace.plots.style import render


def live_picture(draw: Callable[..., Figure], controls: dict[str, Any], first: bytes) -> ipywidgets.VBox:
    """The controls above the picture `first`. `draw` takes their values by name."""
    image = ipywidgets.Image(value=first, format="png", layout={"max_width": "min(100%, 900px)"})

    def redraw(_: object) -> None:
        figure = draw(**{name: control.value for name, control in controls.items()})
        image.value = render(figure)
        pyplot.close(figure)

    for name, control in controls.items():
        control.description = control.description or name
        if control.has_trait("continuous_update"):
            control.continuous_update = False  # a drag would queue up a picture for every step
        control.observe(redraw, "value")
    return ipywidgets.VBox(
        [ipywidgets.HBox(list(controls.values()), layout={"flex_flow": "row wrap"}), image]
    )
