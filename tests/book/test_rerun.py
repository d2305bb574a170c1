"""Rerun the experiments with other means, as the opening page suggests."""

import csv
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from banditattack.book import read_verdicts
from tests.book.browsing import serve_directory, visit_page
from tools import chapters

PAGE = "book/paper/experiments.html"


@pytest.fixture(scope="module")
def rerun(tmp_path_factory):
    directory = tmp_path_factory.mktemp("rerun")
    chapters.rerun_chapter("experiments", ["means=[0.6,0.5]", "runs=50"], directory)
    return directory


def test_claims_about_the_papers_instance_get_no_verdict_or_correction(rerun):
    verdicts = read_verdicts(rerun / "source/book/paper/experiments.ipynb")
    defaults = read_verdicts(chapters.find_chapter("experiments"))
    assert [each.claim for each in verdicts] == [each.claim for each in defaults]
    assert {each.verdict for each in verdicts} == {"no verdict"}
    assert any("Correction" in each.body for each in defaults)
    assert not any("Correction" in each.body for each in verdicts)


def test_site_opens_on_the_chapter_with_a_notice_and_this_runs_numbers(rerun, tab):
    with serve_directory(rerun / "html") as base_url:
        tab.goto(base_url)
        expect(tab).to_have_url(base_url + PAGE)
        assert visit_page(tab, base_url, PAGE) == []
        notice = tab.locator("h1 + .warning")
        expect(notice).to_be_in_viewport()
        expect(notice).to_contain_text("means = [0.6, 0.5]  # default: [0.9, 0.8]")
        expect(notice).to_contain_text("describe the defaults")
        expect(tab.locator("article")).to_contain_text("the true mean is 0.5.")
        expect(tab.locator("article")).to_contain_text("50 for each curve")
        links = tab.locator("article a.export, article a.internal").all()
        assert all(tab.request.get(link.evaluate("a => a.href")).ok for link in links)
        expect(tab.locator("a.export")).to_have_count(5)


def test_figures_and_tables_are_exported(rerun):
    directory = rerun / "html/exports/experiments"
    for name in ("figure-1", "figure-2"):
        svg = ElementTree.parse(directory / f"{name}.svg")
        assert svg.findall(".//{*}path")
        assert not svg.findall(".//{*}image")
    with (directory / "table-1.csv").open(encoding="utf-8-sig") as file:
        ucb, *_ = csv.DictReader(file)
    assert (ucb["learner"], ucb["$C_1$"], ucb["$C_2$"]) == ("UCB", "34", "66")
    assert ucb["runs taken"].startswith("0.0%")
