"""Content that is wider than a phone's screen."""

from tests.book.browsing import DESKTOP, PHONE, visit_page

LABEL = "Scroll sideways"

# Scrolling is tried, so that the test does not repeat the page's own criterion.
SCROLL_SCRIPT = """(elements) => elements.map((e) => {
  e.scrollLeft = 1e6;
  return {
    kind: e.querySelector("table") ? "table" : e.localName,
    label: getComputedStyle(e, "::before").content,
    scrolls: e.scrollLeft > 2 && getComputedStyle(e).overflowX !== "hidden",
  };
})"""


def list_boxes(tab):
    """Return the kinds of the elements that scroll sideways, and of those labelled as such."""
    boxes = tab.locator("article :not(mjx-container *)").evaluate_all(SCROLL_SCRIPT)
    return (
        [box["kind"] for box in boxes if box["scrolls"]],
        [box["kind"] for box in boxes if LABEL in box["label"]],
    )


def wait_for_labels(tab):
    tab.evaluate(
        "async () => { for (let i = 0; i < 4; i++) await new Promise(requestAnimationFrame); }"
    )


def open_details(tab):
    tab.locator("article details").evaluate_all("(all) => all.forEach((e) => (e.open = true))")
    wait_for_labels(tab)


def test_scrolling_boxes_are_labelled_at_each_width(browser, base_url):
    with browser.new_page(viewport=PHONE) as tab:
        visit_page(tab, base_url, "book/paper/ucb.html")
        open_details(tab)
        scrolling, labelled = list_boxes(tab)
        assert {"mjx-container", "table"} <= set(scrolling)
        assert labelled == scrolling

        tab.set_viewport_size(DESKTOP)
        wait_for_labels(tab)
        scrolling, labelled = list_boxes(tab)
        assert "mjx-container" not in scrolling
        assert labelled == scrolling


def test_audit_report_keeps_each_row_on_one_line(browser, base_url):
    with browser.new_page(viewport=PHONE) as tab:
        visit_page(tab, base_url, "book/beyond/deployment.html")
        open_details(tab)
        report = tab.locator(".cell_output pre", has_text="Free delivery")
        line_count = report.evaluate("""(pre) => {
          const range = document.createRange();
          range.selectNodeContents(pre);
          return new Set([...range.getClientRects()].map((rect) => Math.round(rect.top))).size;
        }""")
        assert line_count == len(report.text_content().splitlines())
        assert LABEL in report.evaluate("(pre) => getComputedStyle(pre, '::before').content")
