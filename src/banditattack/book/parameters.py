"""Detect which of a chapter's parameters differ from their defaults."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from banditattack.book import records

# Name -> (default, value). A kernel runs one chapter, so this state is the chapter's.
_changes: dict[str, tuple[Any, Any]] = {}


def compare_parameters(namespace: Mapping[str, Any], /, **defaults: Any) -> None:
    """Show a notice of the parameters in `namespace` that differ from their `defaults`.

    Later verdicts take these differences into account.
    """
    _changes.clear()
    for name, default in defaults.items():
        if not np.array_equal(namespace[name], default):
            _changes[name] = default, namespace[name]
    if not _changes:
        return
    # One line each, starting with a name, so that no value can close the code fence.
    lines = [
        " ".join(f"{name} = {value!r}".splitlines()) + f"  # default: {default!r}"
        for name, (default, value) in _changes.items()
    ]
    show_notice(
        "\n".join(["These parameters differ from the defaults:", "", "```", *lines, "```", ""])
        + "\nThe numbers, figures and verdicts below are those of this run. **Headings, captions "
        "and commentary describe the defaults**, and may be false here. A dash in place of a "
        "number means that this run gave none."
    )


def show_notice(body: str) -> None:
    """Show a warning about changed parameters, which the site moves to the top of the page."""
    markdown = f"<blockquote>\n\n**Warning**\n\n{body}\n\n</blockquote>"
    records.show_record({"text/markdown": markdown}, kind="notice")


def list_instance_changes() -> list[str]:
    """Return the changed parameters, other than the seed and the run counts."""
    return [name for name in _changes if name != "seed" and not _is_run_count(name)]


def list_reduced_run_counts() -> list[str]:
    """Return the run counts that are below their defaults."""
    return [
        name
        for name, (default, value) in _changes.items()
        if _is_run_count(name) and value < default
    ]


def _is_run_count(name: str) -> bool:
    return name.split("_")[-1] == "runs"
