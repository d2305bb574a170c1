"""Paragraphs and tables that quote computed values."""

import re
import textwrap
from collections.abc import Mapping
from typing import Any

import pandas as pd
from IPython.display import display

from banditattack.book import records
from banditattack.book.formatting import format_number

_GLUE_PREFIX = "application/papermill.record/"  # MyST-NB's mark for a value that is not shown.
_CODE_MATH_OR_PLACEHOLDER = re.compile(r"(`+|\$+).+?\1|\{(\w+)\}", re.DOTALL)


def show_text(template: str, /, **values: Any) -> None:
    """Show Markdown in which each ``{name}`` is replaced by that value, formatted as a number.

    Braces in mathematics and in code are left alone. A string is inserted as Markdown.
    """
    template = textwrap.dedent(template).strip()
    names = {match[2] for match in _CODE_MATH_OR_PLACEHOLDER.finditer(template)} - {None}
    if names != set(values):
        raise ValueError(f"values must be the template's {sorted(names)}; got {sorted(values)}")
    markdown = _CODE_MATH_OR_PLACEHOLDER.sub(
        lambda match: format_number(values[match[2]]) if match[2] else match[0], template
    )
    records.show_record({"text/markdown": markdown}, kind="text")


def glue(**values: Any) -> None:
    """Store values for MyST's role ``glue:text``. Only the site renders it: prefer `show_text`."""
    for name, value in values.items():
        display(
            {_GLUE_PREFIX + "text/plain": repr(format_number(value))},  # Parsed as a literal.
            metadata={"scrapbook": {"name": name, "mime_prefix": _GLUE_PREFIX}},
            raw=True,
        )


def table(
    frame: pd.DataFrame, name: str, *, caption: str, formats: Mapping[Any, str] | None = None
) -> None:
    """Show a numbered table, whose every entry nbval compares.

    Parameters
    ----------
    frame : DataFrame
        Text in it is Markdown. The index is shown if it has a name or is not made of integers.
        Put the deciding column second, since a phone may show only two.
    name : str
        The chapter links to the table as ``#table-<name>``, and exports it as ``<name>.csv``.
    caption : str
        What to notice, in Markdown.
    formats : mapping, optional
        A format for `format_number`, by column.
    """
    if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
        names = [level or "" for level in frame.index.names]
        frame = frame.reset_index(names=names, allow_duplicates=True)
    header = [
        " ".join(map(format_number, column)) if isinstance(column, tuple) else format_number(column)
        for column in frame.columns
    ]
    if path := records.prepare_export_path(name, ".csv"):
        frame.map(_escape_formula).to_csv(
            path,
            header=list(map(_escape_formula, header)),
            index=False,
            encoding="utf-8-sig",  # Spreadsheets need the byte order mark to detect UTF-8.
        )
    specs = [(formats or {}).get(column, "") for column in frame.columns]
    rows = [
        header,
        ["--:" if pd.api.types.is_any_real_numeric_dtype(d) else ":--" for d in frame.dtypes],
        *(list(map(format_number, row, specs)) for row in frame.itertuples(index=False)),
    ]
    body = "\n".join(
        "| " + " | ".join(cell.replace("|", r"\|").replace("\n", " ") for cell in row) + " |"
        for row in rows
    )
    markdown = f"{records.format_caption('table', name, caption)}\n\n{body}"
    records.show_record({"text/markdown": markdown}, kind="table", name=name, caption=caption)


def _escape_formula(value: Any) -> Any:
    """Prefix a string with an apostrophe if a spreadsheet would evaluate it."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value
