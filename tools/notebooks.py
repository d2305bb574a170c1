"""Bring a notebook into its stored form: generated cells, equation numbers and metadata."""

import ast
import re
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell
from pybtex.database import Entry, parse_file

BIBLIOGRAPHY = Path(__file__).resolve().parents[1] / "book" / "references.bib"
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}
REPOSITORY_PLACEHOLDER = "git+REPOSITORY_URL"
INSTALL_NOTE = f"""\
*To run this notebook,* use `make lab` in a copy of the book's repository. Anywhere else, first run
`%pip install "banditattack[book] @ {REPOSITORY_PLACEHOLDER}"`, with that repository's address."""
COLLAPSED_SOURCE_TAGS = {"hide-input", "remove-input", "hide-cell", "remove-cell"}
COLLAPSED_OUTPUT_TAGS = {"hide-output", "hide-cell"}
LABELLED_EQUATION = re.compile(
    r'(<a id="(eq-[\w-]+)"></a>\s*\$\$\n.*?)(?:\n\\tag\{\d+\})?\n\$\$', re.DOTALL
)


def get_tags(cell: NotebookNode) -> set[str]:
    """Return a cell's tags."""
    return set(cell.metadata.get("tags", []))


def read_defaults(notebook: NotebookNode) -> dict[str, str]:
    """Return the source of each value that the parameters cell assigns, by name."""
    return {
        target.id: ast.get_source_segment(cell.source, statement.value)
        for cell in notebook.cells
        if "parameters" in get_tags(cell)
        for statement in ast.parse(cell.source).body
        if isinstance(statement, ast.Assign | ast.AnnAssign)
        for target in getattr(statement, "targets", None) or [statement.target]
        if isinstance(target, ast.Name)
    }


def update_generated_cells(notebook: NotebookNode) -> None:
    """Rewrite the install note, the copy of the defaults and the list of references."""
    cells = []
    for cell in notebook.cells:
        if "generated" not in get_tags(cell):
            cells.append(cell)
        if "parameters" in get_tags(cell):
            source = _format_defaults(read_defaults(notebook))
            cells.append(new_code_cell(source, metadata={"tags": ["generated", "remove-input"]}))

    # The site has its own install step and bibliography.
    metadata = {"tags": ["generated", "remove-cell"]}
    text = "\n".join(cell.source for cell in cells)
    if keys := set(re.findall(r"\]\(#cite-(\w+)\)", text)):
        entries = parse_file(BIBLIOGRAPHY).entries
        items = [_format_reference(entries[key]) for key in sorted(keys)]
        cells.append(new_markdown_cell("\n".join(["## References", "", *items]), metadata=metadata))
    cells.insert(1, new_markdown_cell(INSTALL_NOTE, metadata=metadata))
    notebook.cells = cells


def number_equations(notebook: NotebookNode) -> None:
    """Number the labelled equations from 1, and write those numbers into the links to them."""
    numbers: dict[str, int] = {}

    def tag_equation(match: re.Match[str]) -> str:
        number = numbers.setdefault(match[2], len(numbers) + 1)
        return f"{match[1]}\n\\tag{{{number}}}\n$$"

    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = LABELLED_EQUATION.sub(tag_equation, cell.source)
    for cell in notebook.cells:
        for label, number in numbers.items():
            cell.source = re.sub(
                rf"\[[^\[\]]*\]\(#{label}\)", f"[({number})](#{label})", cell.source
            )


def normalize_notebook(notebook: NotebookNode) -> None:
    """Remove what differs between runs or machines, and collapse what the site hides."""
    notebook.metadata = nbformat.from_dict(METADATA)
    notebook.nbformat_minor = 5
    for index, cell in enumerate(notebook.cells):
        cell.id = f"cell-{index}"
        metadata = {key: cell.metadata.get(key) for key in ("tags", "mystnb")}
        tags = get_tags(cell)
        if cell.cell_type == "code" and "parameters" not in tags:
            hidden = {
                "source_hidden": tags & COLLAPSED_SOURCE_TAGS,
                "outputs_hidden": tags & COLLAPSED_OUTPUT_TAGS,
            }
            metadata["jupyter"] = {key: True for key, matches in hidden.items() if matches}
            metadata["cellView"] = hidden["source_hidden"] and "form"  # The same, for Colab.
        cell.metadata = nbformat.from_dict({key: value for key, value in metadata.items() if value})
        outputs = cell.get("outputs", [])
        # Where a stream is split into outputs depends on timing.
        for i in range(len(outputs) - 1, 0, -1):
            if "name" in outputs[i] and outputs[i].name == outputs[i - 1].get("name"):
                outputs[i - 1].text += outputs.pop(i).text


def _format_defaults(defaults: dict[str, str]) -> str:
    arguments = [f"{name}={source},".replace("\n", "\n    ") for name, source in defaults.items()]
    return "\n".join(
        [
            "# `make refresh` copies these defaults from the parameters cell: edit that one.",
            "from banditattack import book",
            "",
            "book.compare_parameters(",
            *(f"    {argument}" for argument in ["globals(),", *arguments]),
            ")",
        ]
    )


def _format_reference(entry: Entry) -> str:
    fields = entry.fields
    authors = ", ".join(
        " ".join([*person.first_names, *person.middle_names, *person.last_names])
        for person in entry.persons["author"]
    )
    title = f"[{fields['title']}]({fields['url']})" if "url" in fields else fields["title"]
    venue_keys = ("journal", "booktitle", "publisher", "howpublished")
    venue = next(fields[key] for key in venue_keys if key in fields)
    text = f"{authors} ({fields['year']}). {title}. *{venue}*."
    return f'- <a id="cite-{entry.key}"></a>' + re.sub("[{}]", "", text)
