"""Figures with a caption and alt text, whose numbers nbval checks."""

import base64
import hashlib
import io
from collections.abc import Iterator
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from banditattack.book import records
from banditattack.plots import style


def setup() -> None:
    """Prepare a chapter: the book's figure style, whatever the reader's own rcParams are."""
    plt.close(plt.figure())  # Jupyter's backend sets its own style as it starts, so start it first.
    plt.style.use("default")
    style.use()


def figure(fig: Figure | Axes, name: str, *, caption: str, alt: str) -> None:
    """Show a numbered figure, and close it.

    nbval ignores images, so the output also holds a digest of what was plotted.

    Parameters
    ----------
    fig : Figure or Axes
        The figure, or any of its axes.
    name : str
        The chapter links to the figure as ``#figure-<name>``, and exports it as ``<name>.svg``.
    caption : str
        What to notice, in Markdown.
    alt : str
        What the figure shows, in plain text, for a reader who cannot see it.
    """
    root_figure = fig.get_figure(root=True)
    assert root_figure is not None
    show_figure(root_figure, name, caption, alt, {})


def show_figure(fig: Figure, name: str, caption: str, alt: str, extra_data: dict[str, Any]) -> None:
    """Show a caption and an image, with `extra_data` for viewers that support its MIME types."""
    digest, png = compute_digest(fig), io.BytesIO()
    fig.savefig(png, format="png", bbox_inches="tight", metadata={"Software": None})
    if path := records.prepare_export_path(name, ".svg"):
        fig.savefig(path, bbox_inches="tight", metadata={"Title": alt, "Date": None})
    plt.close(fig)
    inches = float(fig.get_figwidth())
    # The caption comes first, so that a link to its anchor brings the image into view.
    markdown = records.format_caption("figure", name, caption)
    records.show_record({"text/markdown": markdown}, kind="caption")
    records.show_record(
        {"image/png": base64.b64encode(png.getvalue()).decode(), "text/plain": alt, **extra_data},
        {"image/png": {"width": round(110 * inches)}},
        kind="figure",
        name=name,
        caption=caption,
        alt=alt,
        digest=digest,
        inches=inches,
    )


def compute_digest(fig: Figure) -> str:
    """Return a hash of the data and annotations in a figure, but not of its style.

    It notices a change of one part in 10,000 (or of 1e-13, near zero), and not the rounding
    errors in which machines differ.
    """
    hasher = hashlib.sha256()
    for ax in fig.findobj(Axes):
        for values in _iter_plotted_arrays(ax):
            array: Any = np.ma.filled(np.ma.asarray(values, dtype=float), np.nan)
            # On this scale, round numbers do not sit on the edge between two steps.
            steps = np.rint(1e4 * np.arcsinh(1e9 * array))
            steps = np.nan_to_num(steps, nan=1e9, posinf=2e9, neginf=-2e9)
            hasher.update(steps.astype("<i8").tobytes())
        hasher.update("\n".join(text.get_text() for text in ax.texts).encode())
    return hasher.hexdigest()[:16]


def _iter_plotted_arrays(ax: Axes) -> Iterator[Any]:
    """Yield the arrays behind the axes' lines, bands, points, bars and heat maps."""
    for line in ax.lines:
        yield line.get_xydata()
    for collection in ax.collections:
        if isinstance(collection, QuadMesh):
            yield collection.get_coordinates()
        else:
            yield collection.get_offsets()
            yield from (path.vertices for path in collection.get_paths())
        if collection.get_array() is not None:
            yield collection.get_array()
    for patch in ax.patches:
        if not isinstance(patch, FancyArrowPatch):  # An arrow's outline depends on the layout.
            yield patch.get_patch_transform().transform(patch.get_path().vertices)
    for image in ax.images:
        yield image.get_array()
