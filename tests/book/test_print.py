"""Single pages printed from the browser, and the book's PDF."""

import io
import re
import shutil
import unicodedata
from collections import Counter
from urllib.parse import unquote

import pytest
from pypdf import PdfReader

from tests.book.browsing import DESKTOP, visit_page
from tools import pdf

SAMPLE_PAGES = ["intro", "ucb", "bibliography"]

# It is synchronous because, as in a real print, Plotly must get no opportunity to redraw.
MEASURE_PLOTS_SCRIPT = """(width) => {
  const article = document.querySelector("article");
  dispatchEvent(new Event("beforeprint"));
  article.style.width = `${width}px`;
  return [...article.querySelectorAll(".scatterlayer")].map(
    (lines) => lines.getBoundingClientRect().right - article.getBoundingClientRect().left,
  );
}"""


def normalize_text(text):
    """Remove whitespace and expand ligatures, which extraction from a PDF does not preserve."""
    return re.sub(r"\s", "", unicodedata.normalize("NFKC", text))


def extract_page_texts(reader):
    return [normalize_text(page.extract_text()) for page in reader.pages]


def get_main_text_color(page):
    """Return the RGB fill color that most text operations on a PDF page use."""
    color, counts = None, Counter()
    for operands, operator in page.get_contents().operations:
        if operator == b"rg":
            color = tuple(operands)
        elif operator in (b"Tj", b"TJ"):
            counts[color] += 1
    return counts.most_common(1)[0][0]


def print_tab(tab):
    return PdfReader(io.BytesIO(tab.pdf(format="A4", print_background=True)))


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_slider_pages_print_whole_figures_in_dark_ink(browser, site, base_url, theme):
    paths = [path for path in pdf.list_pages(site) if "plotly-graph-div" in path.read_text("utf-8")]
    assert paths
    for path in paths:
        with browser.new_page(viewport=DESKTOP) as tab:
            tab.add_init_script(f"localStorage.setItem('mode', '{theme}')")
            visit_page(tab, base_url, path.relative_to(site).as_posix())
            reader = print_tab(tab)
            assert tab.locator("html").get_attribute("data-theme") == theme
            assert max(get_main_text_color(reader.pages[0])) < 0.3, path.name

            texts = extract_page_texts(reader)
            for figure in tab.locator("figure:has(.plotly-graph-div)").all():
                ticks = normalize_text("".join(figure.locator(".xtick").all_text_contents()))
                caption = normalize_text(figure.locator("figcaption").text_content())[:20]
                (index,) = (index for index, text in enumerate(texts) if caption in text)
                assert ticks
                assert ticks in texts[index], path.name

            tab.emulate_media(media="print")
            width = pdf.PRINTABLE_AREA["width"]
            assert width / 2 < max(tab.evaluate(MEASURE_PLOTS_SCRIPT, width)) <= width, path.name


def test_printing_opens_folded_text_and_folds_it_again(browser, base_url):
    with browser.new_page(viewport=DESKTOP) as tab:
        visit_page(tab, base_url, "book/paper/ucb.html")
        answer = tab.locator("details:not(:has(.cell_input)) > :not(summary) p").last
        text = "".join(extract_page_texts(print_tab(tab)))
        assert normalize_text(answer.text_content())[-30:] in text
        assert "Showthecode" not in text
        assert not answer.is_visible()


@pytest.fixture(scope="module")
def sample_parts(site):
    """A few pages stand for the book, which `.ci/run` prints in full."""
    return {path: part for path, part in pdf.list_pages(site).items() if path.stem in SAMPLE_PAGES}


@pytest.fixture(scope="module")
def book(browser, sample_parts, tmp_path_factory):
    path = tmp_path_factory.mktemp("pdf") / pdf.PDF_NAME
    pdf.build_pdf(browser, sample_parts, path)
    return PdfReader(path)


def test_contents_and_bookmarks_give_each_heading_its_page(book, sample_parts):
    expected_titles = [
        heading.text.removesuffix("#")
        for path in sample_parts
        for heading in pdf.parse_html(path).select("article :is(h1, h2)")
    ]
    bookmarks = [
        bookmark
        for item in book.outline
        for bookmark in (item if isinstance(item, list) else [item])
    ]
    assert [bookmark.title for bookmark in bookmarks] == expected_titles
    texts = extract_page_texts(book)
    for bookmark in bookmarks:
        title, index = normalize_text(bookmark.title), book.get_destination_page_number(bookmark)
        assert index > 1
        assert title in texts[index]
        assert f"{title}{index + 1}" in texts[1]


def test_pages_after_the_cover_are_numbered(book):
    for number, page in enumerate(book.pages[1:], start=2):
        assert str(number) in page.extract_text().splitlines()


def test_book_has_numbered_theorems_and_every_image(book, sample_parts):
    documents = [pdf.parse_html(path) for path in sample_parts]
    labels = [tag.text for page in documents for tag in page.select(".proof .caption-number")]
    text = "".join(extract_page_texts(book))
    assert any(re.match(r"Theorem \d", label) for label in labels)
    assert [label for label in labels if normalize_text(label) not in text] == []
    image_count = sum(len(page.select("article img")) for page in documents)
    assert sum(len(page.images) for page in book.pages) == image_count > 0


def test_links_stay_in_the_book_and_citations_reach_the_bibliography(book):
    links = [link.get_object() for page in book.pages for link in page.get("/Annots", [])]
    assert [link for link in links if "/A" in link and link["/A"]["/URI"].startswith("file:")] == []
    page_indices = pdf.get_page_indices(book)
    targets = {unquote(link["/Dest"].lstrip("/")) for link in links if "/Dest" in link}
    assert targets <= page_indices.keys()
    cited_pages = {page_indices[target] for target in targets if "bibliography--id" in target}
    assert min(cited_pages) == book.get_destination_page_number(book.outline[-1])


def test_merged_links_have_exactly_one_target(site):
    parts = pdf.list_pages(site)
    chapters = pdf.extract_chapters(parts, [pdf.load_page(path) for path in parts])
    articles = [chapter.article for chapter in chapters]
    ids = Counter(tag["id"] for article in articles for tag in [article, *article.select("[id]")])
    targets = {link["href"][1:] for article in articles for link in article.select("a[href^='#']")}
    assert targets
    assert [target for target in targets if ids[target] != 1] == []


def test_table_wider_than_the_paper_raises(browser):
    html = f'<div class="chapter" id="wide"><table><tr><td>{"x" * 300}</td></tr></table></div>'
    with browser.new_page() as tab, pytest.raises(pdf.PdfError, match="table in wide"):
        pdf.print_book(tab, html)


def test_menu_links_to_the_pdf_only_after_it_is_built(site, tmp_path):
    copy = shutil.copytree(site, tmp_path / "html")
    path = next(iter(pdf.list_pages(copy)))
    assert not pdf.parse_html(path).select(".bd-docs-nav a[href$='.pdf']")
    pdf.add_pdf_links(copy)
    pdf.add_pdf_links(copy)
    (link,) = pdf.parse_html(path).select(".bd-docs-nav a[href$='.pdf']")
    assert (path.parent / link["href"]).resolve() == copy / pdf.PDF_NAME
