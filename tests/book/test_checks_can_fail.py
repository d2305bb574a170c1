"""Break a small chapter in each way that matters, and see the tools and checks notice."""

import json
import subprocess
import sys

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from banditattack.book import read_verdicts
from banditattack.book.sliders import PLOTLY_MIME
from tests.book.rules import list_violations
from tools import chapters

CELLS = {
    "parameters": "rate = 0.25",
    "setup": "import matplotlib.pyplot as plt, pandas as pd\n"
    "from banditattack import book\n"
    "book.setup()",
    "prose": "book.show_text('The rate is {rate}.', rate=rate * 1)",
    "table": "book.table(pd.DataFrame({'rate': [rate * 1]}), 't', caption='c')",
    "figure": "book.figure(plt.plot([0, rate * 1])[0].axes, 'f', caption='c', alt='a')",
    "slider": "book.slider({0: {'a': ([0, 1], [0, rate * 1])}}, 's', control='c', xlabel='x',"
    " ylabel='y', caption='c', alt='a')",
    "verdict": "book.verdict('Lemma 1', says='s', measured='m',"
    " holds=rate * 1 <= 0.25, general=True)",
}


def write_chapter(path, cells):
    code = [new_code_cell(source, metadata={"tags": [tag]}) for tag, source in cells.items()]
    nbformat.write(new_notebook(cells=code), path)
    return path


@pytest.fixture(scope="module")
def executed(tmp_path_factory):
    path = write_chapter(tmp_path_factory.mktemp("chapter") / "small.ipynb", CELLS)
    chapters.execute_chapter(path)
    return path.read_bytes()


@pytest.fixture
def chapter(executed, tmp_path):
    path = tmp_path / "small.ipynb"
    path.write_bytes(executed)
    return path


def edit_cells(path, change):
    notebook = nbformat.read(path, as_version=4)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            change(cell)
    nbformat.write(notebook, path)


def build_markdown_change(text):
    return {"outputs": [new_output("display_data", {"text/markdown": text})]}


def list_nbval_failures(path):
    command = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", "-rf", path.name]
    run = subprocess.run(command, cwd=path.parent, capture_output=True, text=True)
    cells = [cell for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == "code"]
    failed = [
        cell.metadata.tags[0]
        for index, cell in enumerate(cells)
        if f"FAILED {path.name}::Cell {index}" in run.stdout
    ]
    assert run.returncode == bool(failed), run.stdout
    return failed


def test_valid_notebook_passes_validation_and_nbval(chapter):
    assert list_violations(chapter) == []
    assert list_nbval_failures(chapter) == []


def test_nbval_detects_one_percent_change_in_every_output_kind(chapter):
    edit_cells(chapter, lambda cell: cell.update(source=cell.source.replace("* 1", "* 1.01")))
    assert list_nbval_failures(chapter) == ["prose", "table", "figure", "slider", "verdict"]


def test_cell_error_fails_nbval_and_preserves_stored_notebook(chapter):
    edit_cells(chapter, lambda cell: cell.update(source=cell.source.replace("1 <=", "1 / 0 <=")))
    assert list_nbval_failures(chapter) == ["verdict"]
    before = chapter.read_bytes()
    with pytest.raises(chapters.BookError, match="ZeroDivisionError"):
        chapters.execute_chapter(chapter)
    assert chapter.read_bytes() == before


@pytest.mark.parametrize(
    ("change", "violation"),
    [
        ({"outputs": [], "execution_count": None}, "not executed from top to bottom"),
        ({"outputs": []}, "not executed from top to bottom"),
        ({"metadata": {}}, "needs one parameters cell"),
        ({"source": "# NBVAL_SKIP"}, "cell hidden from nbval"),
        ({"outputs": [new_output("stream", name="stderr", text="!")]}, "stderr output"),
        (
            {"outputs": [new_output("display_data", {"image/png": ""})]},
            "figure without caption or alt text",
        ),
        ({"source": "rate = 0.5"}, "not stored by `make refresh`"),
        ({"outputs": [new_output("display_data", {PLOTLY_MIME: {}})]}, "slider without image"),
        (build_markdown_change("It is {glue:text}`rate`."), "MyST markup"),
        (build_markdown_change("```{prf:proof}\nTrivial.\n```"), "MyST markup"),
        (build_markdown_change("$$\nx\n$$ (eq-x)"), "MyST markup"),
        (build_markdown_change("See [the map](#figure-map)."), "link without anchor"),
    ],
)
def test_invalid_notebook_fails_validation(chapter, change, violation):
    edit_cells(chapter, lambda cell: cell.update(change))
    assert violation in list_violations(chapter)


def test_execution_is_reproducible_and_ignores_user_kernels(chapter, executed, monkeypatch):
    other_kernel = chapter.parent / "kernels" / "python3"
    other_kernel.mkdir(parents=True)
    (other_kernel / "kernel.json").write_text(json.dumps({"argv": ["false"], "language": "python"}))
    monkeypatch.setenv("JUPYTER_PATH", str(chapter.parent))
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(chapter.parent))
    chapters.execute_chapter(chapter)
    assert chapter.read_bytes() == executed


def test_injected_parameters_change_verdict_and_fail_validation(chapter):
    (before,) = read_verdicts(chapter)
    chapters.execute_chapter(chapter, chapters.parse_parameters(["rate=0.5"], [chapter]))
    (after,) = read_verdicts(chapter)
    assert (before.verdict, after.verdict) == ("reproduced", "not reproduced")
    assert "injected parameters" in list_violations(chapter)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [("rat=1", "'rat' is no parameter. Choose from: rate"), ("rate=[1,", "Python literal")],
)
def test_invalid_assignment_raises_book_error(chapter, assignment, message):
    with pytest.raises(chapters.BookError, match=message):
        chapters.parse_parameters([assignment], [chapter])


@pytest.mark.parametrize("name", ["source", "html"])
def test_staging_does_not_overwrite_unrelated_directory(tmp_path, name):
    (tmp_path / name).mkdir()
    with pytest.raises(chapters.BookError, match="not the book's"):
        chapters.stage_sources(tmp_path)
