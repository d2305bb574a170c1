"""Records: the metadata of a text, figure, table or verdict, stored in its cell's output.

A notebook viewer ignores the record and shows the rest of the output. nbval compares the record,
the site turns it into a numbered figure, table or box, and the ledger reads it back.
"""

import json
import os
import re
from pathlib import Path
from typing import Any

from IPython.display import display

RECORD_MIME = "application/vnd.banditattack+json"
EXPORT_VARIABLE = "BOOK_EXPORT_DIRECTORY"


def show_record(
    data: dict[str, Any], metadata: dict[str, Any] | None = None, **record: Any
) -> None:
    """Display `data`, keyed by MIME type, with a record beside it."""
    display({**data, RECORD_MIME: record}, metadata=metadata, raw=True)


def read_records(notebook: Path, kind: str) -> list[dict[str, Any]]:
    """Return a notebook's records of one kind, in order, each with its ``cell_id``."""
    return [
        record | {"cell_id": cell.get("id", "")}
        for cell in json.loads(notebook.read_bytes())["cells"]
        for output in cell.get("outputs", [])
        if (record := output.get("data", {}).get(RECORD_MIME)) and record["kind"] == kind
    ]


def make_label(*parts: str) -> str:
    """Return an identifier for a link or a file.

    Examples
    --------
    >>> make_label("verdict", "ucb", "Theorem 2")
    'verdict-ucb-theorem-2'
    """
    return "-".join(re.findall("[a-z0-9]+", " ".join(parts).lower()))


def format_caption(kind: str, name: str, caption: str) -> str:
    """Return a caption for notebook viewers, with the anchor that links in the chapter use."""
    return f'<a id="{make_label(kind, name)}"></a>**{kind.capitalize()}.** {caption}'


def prepare_export_path(name: str, suffix: str) -> Path | None:
    """Return where to export a figure or table, or None if the build did not ask for exports."""
    if not (directory := os.environ.get(EXPORT_VARIABLE)):
        return None
    Path(directory).mkdir(parents=True, exist_ok=True)
    return Path(directory, make_label(name) + suffix)
