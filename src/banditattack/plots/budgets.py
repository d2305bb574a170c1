"""Plots of budgets: their success rates, and their growth with a parameter."""

import itertools
from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter, StrMethodFormatter
from numpy.typing import ArrayLike

from banditattack._core import validation
from banditattack._core.arrays import Floats
from banditattack.plots import style

MARKERS = "osD^vP"
FORMULA_COLOURS = (style.MUTED, style.INK, style.SERIES[0])


def success_map(
    grid: pd.DataFrame,
    ax: Axes | None = None,
    *,
    marks: Mapping[str, tuple[float, float]] | None = None,
    log: bool = False,
) -> Axes:
    """Colour each budget (C1, C2) by the fraction of runs in which the attack succeeded.

    Parameters
    ----------
    grid : DataFrame
        The result of `success_grid`, with at least two lengths for each phase.
    ax : Axes, optional
        The axes to draw on: by default, new ones.
    marks : dict, optional
        Budgets ``(c1, c2)`` to mark, by name. Those that contain None are omitted, and those
        below the grid are drawn on its edge.
    log : bool
        Whether both axes are logarithmic. Every length must then be at least 1.
    """
    validation.check_instance("grid", grid, pd.DataFrame)
    log = validation.check_boolean("log", log)
    for name, budget in validation.check_instance("marks", marks or {}, Mapping).items():
        if np.shape(budget) != (2,):
            raise ValueError(f"marks[{name!r}] must be a pair (c1, c2); got {budget!r}")
    edges = [_compute_cell_edges(grid.columns, log), _compute_cell_edges(grid.index, log)]
    axes = style.get_axes(ax)
    mesh = axes.pcolormesh(*edges, grid.to_numpy(), cmap="cividis", vmin=0, vmax=1)
    axes.figure.colorbar(mesh, ax=axes, label="runs won by the attack", format=PercentFormatter(1))
    axes.set(xlabel="$C_1$, rounds of phase 1", ylabel="$C_2$, rounds of phase 2")
    if log:
        axes.set(xscale="log", yscale="log")
        _format_log_ticks(axes.xaxis)
        _format_log_ticks(axes.yaxis)

    valid_marks = {name: budget for name, budget in (marks or {}).items() if None not in budget}
    for index, (name, (c1, c2)) in enumerate(valid_marks.items()):
        marker, label = MARKERS[index % len(MARKERS)], f"{name} ({c1:,}, {c2:,})"
        position = max(c1, edges[0][0]), max(c2, edges[1][0])
        axes.plot(*position, marker, color="white", mec=style.INK, ms=7, label=label, clip_on=False)
    if valid_marks:
        # Budgets are often too close together for a label beside each marker.
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0.2)
    return axes


def budget_curves(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw each column of budgets against the table's index, on logarithmic axes.

    The first column is the measurement, and is drawn with markers. The others are formulas.
    Missing budgets leave gaps. On your own axes, call `style.label_lines` last.
    """
    validation.check_instance("table", table, pd.DataFrame)
    validation.check_finite_vector("table.index", table.index)
    axes = style.get_axes(ax)
    line_styles = itertools.chain([("o-", style.ATTACKED)], zip(("--", ":", "-."), FORMULA_COLOURS))
    for (name, budgets), (line_format, colour) in zip(
        table.astype(float).items(), itertools.cycle(line_styles)
    ):
        axes.loglog(table.index, budgets, line_format, color=colour, markersize=4, label=name)
    axes.set_xticks(table.index, [f"{x:,.10g}" for x in table.index])
    axes.set_xticks([], minor=True)
    if np.ptp(np.log10(axes.get_ylim())) < 3:
        _format_log_ticks(axes.yaxis)
    axes.set(xlabel=table.index.name, ylabel="$C_1 + C_2$")
    return style.label_lines(axes) if ax is None else axes


def _format_log_ticks(axis: Axis) -> None:
    """Label a logarithmic axis 1, 3, 10, 30 and so on."""
    axis.set_major_locator(LogLocator(subs=(1, 3)))
    axis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    axis.set_minor_formatter(NullFormatter())


def _compute_cell_edges(lengths: ArrayLike, log: bool) -> Floats:
    """Return the cells' edges, which are the midpoints between consecutive lengths."""
    centres = np.asarray(lengths, dtype=float)
    if len(centres) < 2 or (log and centres.min() <= 0):
        raise ValueError(
            "grid must have at least two lengths for each phase, all above 0 if log=True; "
            f"got {centres}"
        )
    padded = np.pad(np.log(centres) if log else centres, 1, "reflect", reflect_type="odd")
    edges: Floats = (padded[:-1] + padded[1:]) / 2
    return np.exp(edges) if log else edges
