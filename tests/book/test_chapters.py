"""The stored chapters are complete, and reach the verdicts that we expect."""

import re
import tomllib
from pathlib import Path

import nbformat
import pytest

import banditattack as ba
from banditattack.book import read_verdicts
from tests.book.rules import list_violations
from tools.chapters import README_FIGURE, ROOT, list_chapters, read_opening_figure

VERDICT_DIRECTORY = Path(__file__).with_name("verdicts")
each_chapter = pytest.mark.parametrize("chapter", list_chapters(), ids=lambda chapter: chapter.stem)


@each_chapter
def test_stored_chapter_is_valid(chapter):
    assert list_violations(chapter) == []


@each_chapter
def test_verdicts_at_the_default_parameters(chapter):
    expected_path = VERDICT_DIRECTORY / f"{chapter.stem}.toml"
    expected = (
        tomllib.loads(expected_path.read_text(encoding="utf-8")) if expected_path.exists() else {}
    )
    actual = [(verdict.claim, verdict.verdict) for verdict in read_verdicts(chapter)]
    assert sorted(actual) == sorted(expected.items())


def test_toc_lists_every_notebook():
    notebooks = [path for path in ROOT.glob("book/**/*.ipynb") if path.parent.name[0] != "."]
    assert sorted(notebooks) == sorted(list_chapters())


def test_expected_verdicts_belong_to_chapters():
    assert {expected_path.stem for expected_path in VERDICT_DIRECTORY.glob("*.toml")} <= {
        path.stem for path in list_chapters()
    }


@each_chapter
def test_title_is_short(chapter):
    title = nbformat.read(chapter, as_version=4).cells[0].source.splitlines()[0]
    assert re.fullmatch("# .{1,40}", title)


def test_readme_figure_equals_opening_figure():
    assert README_FIGURE.read_bytes() == read_opening_figure()


def test_api_reference_lists_every_public_name():
    page = (ROOT / "book/reference/api.md").read_text(encoding="utf-8")
    assert set(ba.__all__) <= set(re.findall(r"^\.\. \w+:: (\w+)", page, flags=re.MULTILINE))
