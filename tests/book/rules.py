"""What a stored chapter must satisfy, beyond what nbval compares."""

import copy
import re

import nbformat

from banditattack.book.records import RECORD_MIME
from banditattack.book.sliders import PLOTLY_MIME
from tools import notebooks
from tools.chapters import LEDGER

# MyST's roles, directives, colon fences, targets and equation labels.
RAW_MARKUP = r"\{[\w:-]+\}`|(?:```|~~~)\{|:::|\([\w-]+\)=\n|\$\$ \([\w-]+\)"


def extract_inputs(notebook):
    return notebook.metadata, [(cell.id, cell.source, cell.metadata) for cell in notebook.cells]


def list_violations(path):
    notebook = nbformat.read(path, as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    tags = [tag for cell in code for tag in cell.metadata.get("tags", [])]
    outputs = [output for cell in code for output in cell.outputs]
    bundles = [output.data for output in outputs if "data" in output]
    figures = [d for d in bundles if any(m == PLOTLY_MIME or m.startswith("image/") for m in d)]
    records = [figure.get(RECORD_MIME, {}) for figure in figures]
    skip_markers = ("NBVAL", "PYTEST_VALIDATE", "nbval-", "raises-exception", "skip-execution")
    prose = "\n".join(
        [cell.source for cell in notebook.cells if cell.cell_type == "markdown"]
        + [bundle.get("text/markdown", "") for bundle in bundles]
    )
    refreshed = copy.deepcopy(notebook)
    notebooks.update_generated_cells(refreshed)
    notebooks.number_equations(refreshed)
    notebooks.normalize_notebook(refreshed)
    violations = {
        "not executed from top to bottom": (
            [cell.execution_count for cell in code] != list(range(1, len(code) + 1)) or not outputs
        ),
        "not stored by `make refresh`": extract_inputs(notebook) != extract_inputs(refreshed),
        "MyST markup": re.search(RAW_MARKUP, prose),
        "link without anchor": set(re.findall(r"\]\(#([\w-]+)\)", prose))
        - set(re.findall(r' id="([\w-]+)"', prose)),
        "slider without image": not all("image/png" in figure for figure in figures),
        "needs one parameters cell": path.stem != LEDGER and tags.count("parameters") != 1,
        "injected parameters": "injected-parameters" in tags,
        "error output": any(output.output_type == "error" for output in outputs),
        "stderr output": any(output.get("name") == "stderr" for output in outputs),
        "figure without caption or alt text": not all(
            record.get("caption") and record.get("alt") for record in records
        ),
        "cell hidden from nbval": any(
            marker in text for marker in skip_markers for text in [*tags, *(c.source for c in code)]
        ),
    }
    return [violation for violation, is_violated in violations.items() if is_violated]
