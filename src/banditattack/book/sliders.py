"""Line plots with a slider, which need no kernel because each frame is precomputed."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from numpy.typing import ArrayLike

from banditattack.book.figures import show_figure
from banditattack.book.formatting import format_number, round_significant_digits
from banditattack.plots import style

PLOTLY_MIME = "application/vnd.plotly.v1+json"


def slider(
    frames: Mapping[Any, Mapping[str, tuple[ArrayLike, ArrayLike]]],
    name: str,
    *,
    control: str,
    xlabel: str,
    ylabel: str,
    caption: str,
    alt: str,
    start: Any = None,
    colours: Mapping[str, str] | None = None,
    phases: Mapping[Any, tuple[float, float]] | None = None,
    log_x: bool = False,
    log_y: bool = False,
    fill: bool = False,
) -> None:
    """Show a line plot with a slider, and a static image of its first state for other viewers.

    Parameters
    ----------
    frames : mapping
        ``{slider value: {line's name: (x, y)}}``, with the same lines at every value.
    name, caption, alt : str
        As for `figure`.
    control, xlabel, ylabel : str
        The names of the slider and the axes, in plain text.
    start : optional
        The slider's initial value.
    colours : mapping, optional
        A colour by line's name.
    phases : mapping, optional
        ``{slider value: (c1, c2)}``, to shade the attack.
    log_x, log_y : bool
        Whether an axis is logarithmic.
    fill : bool
        Whether to fill the area under each line, as for a density.
    """
    slider_values = list(frames)
    active = 0 if start is None else slider_values.index(start)
    start = slider_values[active]
    lines = list(frames[start])
    palette = {line: style.SERIES[i % len(style.SERIES)] for i, line in enumerate(lines)}
    palette |= colours or {}

    xs, ys = (
        [[_round_coordinates(frame[line][axis]) for line in lines] for frame in frames.values()]
        for axis in (0, 1)
    )
    xaxis = _build_axis(xlabel, xs, log_x, margin=0)
    yaxis = _build_axis(ylabel, ys, log_y, margin=0.04)
    left = 10 ** xaxis["range"][0] if log_x else 0
    shapes = [_build_phase_shapes(*phases[value], left) if phases else [] for value in frames]
    steps = [
        {
            "label": format_number(value),
            "method": "update",
            "args": [{"x": x, "y": y}, {"shapes": frame_shapes}],
        }
        for value, x, y, frame_shapes in zip(frames, xs, ys, shapes)
    ]
    data = [
        {"type": "scatter", "mode": "lines", "name": line, "x": x, "y": y}
        | {"line": {"color": palette[line], "width": 2.5}, "fill": "tozeroy" if fill else "none"}
        for line, x, y in zip(lines, xs[active], ys[active])
    ]
    slider_layout = {"active": active, "steps": steps, "pad": {"t": 55}, "bgcolor": style.MUTED}
    layout = {
        "height": 440,
        "margin": {"l": 10, "r": 25, "t": 40, "b": 10},
        "font": {"color": style.INK, "size": 13},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
        "xaxis": xaxis,
        "yaxis": yaxis,
        "shapes": shapes[active],
        "sliders": [slider_layout | {"currentvalue": {"prefix": f"{control}: "}}],
    }
    # With "responsive", JupyterLab collapses the plot to no height after Run All.
    plot = {"data": data, "layout": layout, "config": {"displayModeBar": False}}

    fig, ax = plt.subplots()
    for line, (x, y) in frames[start].items():
        ax.plot(x, y, color=palette[line], label=line)
        if fill:
            ax.fill_between(np.asarray(x), np.asarray(y), color=palette[line], alpha=0.2, lw=0)
    ax.set(xscale="log" if log_x else "linear", yscale="log" if log_y else "linear")
    ax.set(xlabel=xlabel, ylabel=ylabel, title=f"{control}: {format_number(start)}")
    ax.margins(x=0)
    if phases:
        style.shade_phases(ax, *phases[start])
    fig.legend(loc="outside lower center", ncols=min(len(lines), 3))
    show_figure(fig, name, caption, alt, {PLOTLY_MIME: plot})


def _round_coordinates(values: ArrayLike) -> list[float | None]:
    """Keep five digits: enough to draw, and few enough that every machine agrees."""
    array = np.asarray(values, dtype=float)
    return [
        float(f"{round_significant_digits(value):.5g}") if np.isfinite(value) else None
        for value in array
    ]


def _build_axis(title: str, frames: list[Any], log: bool, *, margin: float) -> dict[str, Any]:
    """Return an axis that holds every frame, so that only the lines move."""
    values = np.array([v for frame in frames for line in frame for v in line if v is not None])
    values = np.log10(values[values > 0]) if log else values
    padding = margin * np.ptp(values)
    return {
        "title": {"text": title},
        "type": "log" if log else "linear",
        "range": _round_coordinates([values.min() - padding, values.max() + padding]),
        "fixedrange": True,  # A finger on the plot scrolls the page.
        "automargin": True,
        "showgrid": False,
        "zeroline": False,
        "linecolor": style.MUTED,
        "ticks": "outside",
        **({"dtick": 1} if log and np.ptp(values) >= 2 else {}),
    }


def _build_phase_shapes(c1: float, c2: float, left: float) -> list[dict[str, Any]]:
    """Return the attack's two phases as shaded rectangles that start no earlier than `left`."""
    edges = _round_coordinates(np.maximum([0, c1, c1 + c2], left))
    return [
        {"type": "rect", "x0": x0, "x1": x1, "yref": "paper", "y0": 0, "y1": 1}
        | {"fillcolor": colour, "line": {"width": 0}, "layer": "below"}
        for x0, x1, colour in zip(edges, edges[1:], style.PHASES)
    ]
