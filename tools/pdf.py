"""Print a built site as one PDF with Chromium, and link each of its pages to that file."""

import argparse
import io
import os
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urldefrag, urljoin

import jinja2
from bs4 import BeautifulSoup, Tag
from playwright.sync_api import Browser, Page, sync_playwright
from pypdf import PdfReader, PdfWriter

PDF_NAME = "banditattack.pdf"
TEMPLATE = Path(__file__).with_name("pdf.html")
# A4 less the margins in print.css, in CSS pixels.
PRINTABLE_AREA = {"width": 642, "height": 971}
LOAD_TIMEOUT_MS = 300_000

# Folded text is opened first, since it may use fonts that are not loaded yet.
PREPARE_SCRIPT = """async () => {
  await window.MathJax?.startup?.promise;
  dispatchEvent(new Event("beforeprint"));
  await new Promise(requestAnimationFrame);
  await document.fonts.ready;
}"""
FIND_CLIPPED_SCRIPT = """() => [...document.querySelectorAll("mjx-math, table, figure, pre")]
  .filter((e) => e.getBoundingClientRect().left + Math.max(e.offsetWidth, e.scrollWidth)
    > document.documentElement.clientWidth + 1)
  .map((e) => `${e.localName} in ${e.closest(".chapter").id}`)"""
SET_PAGE_NUMBERS_SCRIPT = """(indices) => document.querySelectorAll(".pdf-toc a").forEach((a) => {
  a.querySelector(".page-number").textContent = indices[a.getAttribute("href").slice(1)] + 1;
})"""


class PdfError(Exception):
    """An error that is reported by its message alone, without a traceback."""


@dataclass
class Heading:
    """One line of the contents."""

    level: int
    text: str
    anchor: str


@dataclass
class Chapter:
    """One page of the site, as a section of the merged document."""

    part: str
    headings: list[Heading]
    article: Tag


def parse_html(path: Path) -> BeautifulSoup:
    """Return the document tree of an HTML file."""
    return BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")


def list_pages(site: Path) -> dict[Path, str]:
    """Return each page in the site's menu, in order, with the caption of its part."""
    pages = {}
    for link in parse_html(site / "search.html").select(".bd-docs-nav a.internal"):
        caption = link.find_previous(class_="caption-text")
        pages[site / unquote(link["href"])] = caption.text if caption else ""
    return pages


def load_page(path: Path) -> BeautifulSoup:
    """Return the document tree of a page, with every URL made absolute."""
    document = parse_html(path)
    for attribute in ("href", "src"):
        for element in document.select(f"[{attribute}]"):
            element[attribute] = urljoin(path.as_uri(), element[attribute])
    return document


def extract_chapters(parts: dict[Path, str], documents: list[BeautifulSoup]) -> list[Chapter]:
    """Return the documents' articles, with their links rewritten to point within one document."""
    prefixes = {path.as_uri(): f"{path.parent.name}-{path.stem}" for path in parts}
    chapters, targets = [], set()
    for document, part, prefix in zip(documents, parts.values(), prefixes.values()):
        article = document.select_one(".bd-article")
        article.name, article.attrs = "div", {"class": "chapter", "id": prefix}
        for link in article.select("a.headerlink"):
            link.decompose()
        for link in article.select("a[href^='file:']"):
            url, fragment = urldefrag(link["href"])
            if url in prefixes:
                target = f"{prefixes[url]}--{unquote(fragment)}" if fragment else prefixes[url]
                link["href"] = f"#{target}"
                targets.add(target)
            else:
                link.unwrap()  # A download or an index page, which the PDF does not contain.
        headings = [
            Heading(int(heading.name[1]), heading.text, f"{prefix}--{heading.parent['id']}")
            for heading in article.select("section > :is(h1, h2)")
        ]
        targets |= {heading.anchor for heading in headings}
        chapters.append(Chapter(part, headings, article))

    # Pages repeat ids. Only link targets are prefixed, since scripts and styles use the others.
    for chapter in chapters:
        for element in chapter.article.select("[id]"):
            if (anchor := f"{chapter.article['id']}--{element['id']}") in targets:
                element["id"] = anchor
    return chapters


def render_book(documents: list[BeautifulSoup], chapters: list[Chapter]) -> str:
    """Return one HTML document with a cover, the contents and every chapter."""
    selector = "head > :is(script, link[rel=stylesheet])"
    return jinja2.Template(TEMPLATE.read_text(encoding="utf-8"), autoescape=True).render(
        title=documents[0].select_one(".logo__title").text,
        author=documents[0].select_one(".component-author").text,
        assets=dict.fromkeys(str(tag) for page in documents for tag in page.select(selector)),
        chapters=chapters,
    )


def get_page_indices(pdf: PdfReader) -> dict[str, int]:
    """Return the zero-based page index of each link target, by its id."""
    return {
        unquote(name.lstrip("/")): pdf.get_destination_page_number(destination)
        for name, destination in pdf.named_destinations.items()
    }


def print_book(page: Page, html: str) -> PdfReader:
    """Print `html`, or raise PdfError if one of its elements is wider than the paper."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "book.html")
        path.write_text(html, encoding="utf-8")
        page.set_viewport_size(PRINTABLE_AREA)
        page.emulate_media(media="print")
        page.goto(path.as_uri(), timeout=LOAD_TIMEOUT_MS)
    page.evaluate(PREPARE_SCRIPT)
    if clipped := page.evaluate(FIND_CLIPPED_SCRIPT):
        raise PdfError(f"Wider than the paper: {'; '.join(clipped)}")
    # Chromium has no target-counter(), so a first print supplies the contents' page numbers.
    options = {"prefer_css_page_size": True, "print_background": True}
    draft = PdfReader(io.BytesIO(page.pdf(**options)))
    page.evaluate(SET_PAGE_NUMBERS_SCRIPT, get_page_indices(draft))
    return PdfReader(io.BytesIO(page.pdf(**options, tagged=True)))


def build_pdf(browser: Browser, parts: dict[Path, str], output_path: Path) -> None:
    """Write the pages in `parts`, as `list_pages` returns them, to one PDF with bookmarks."""
    documents = [load_page(path) for path in parts]
    chapters = extract_chapters(parts, documents)
    with browser.new_page() as page:
        pdf = print_book(page, render_book(documents, chapters))
    # Chromium's own bookmarks repeat a heading's text, and lose the space where it wraps.
    writer = PdfWriter(clone_from=pdf)
    page_indices = get_page_indices(pdf)
    parents = {0: None}
    for heading in (heading for chapter in chapters for heading in chapter.headings):
        parents[heading.level] = writer.add_outline_item(
            title=heading.text,
            page_number=page_indices[heading.anchor],
            parent=parents[heading.level - 1],
            is_open=False,
        )
    writer.page_mode = "/UseOutlines"
    writer.write(output_path)


def add_pdf_links(site: Path) -> None:
    """Add a link to the PDF under the first entry of each page's menu, unless it is there."""
    for path in list_pages(site):
        document = parse_html(path)
        url = os.path.relpath(site / PDF_NAME, path.parent)
        if not document.find("a", href=url):
            item = f'<li class="toctree-l1"><a href="{url}">The book as one PDF</a></li>'
            document.select_one(".bd-docs-nav ul").append(BeautifulSoup(item, "html.parser"))
            path.write_text(str(document), encoding="utf-8")


def main() -> None:
    """Run the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("site", type=Path, help="the site's directory, which receives the PDF")
    site = parser.parse_args().site.resolve()
    if not (site / "search.html").is_file():
        sys.exit(f"{site} is not a built site. Run `make book` or `make site` first.")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        sys.exit("The PDF requires `chromium` or `chromium-browser` on PATH.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        try:
            build_pdf(browser, list_pages(site), site / PDF_NAME)
        except PdfError as error:
            sys.exit(str(error))
    add_pdf_links(site)
    print(f"The PDF is at {site / PDF_NAME}")


if __name__ == "__main__":
    main()
