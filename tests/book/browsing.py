"""Serve a built site on loopback, and find the errors on a page of it in Chromium."""

import shutil
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
DESKTOP = {"width": 1400, "height": 900}
PHONE = {"width": 375, "height": 740}

FIND_ERRORS_SCRIPT = r"""() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const root = document.documentElement;
  const prose = (document.querySelector("article") ?? document.body).cloneNode(true);
  prose.querySelectorAll("pre, code, script, style, mjx-container").forEach((e) => e.remove());
  const markup = /.{0,30}(\$(?!\d+[\d,.]*\s)|\\[a-zA-Z(\[]|\{glue|`|~~~|:::).{0,30}/g;
  return [
    ...all("mjx-merror").map((e) => `TeX error: ${e.getAttribute("data-mjx-error")}`),
    ...all("mjx-assistive-mml [mathcolor=red]").map((e) => `TeX error: ${e.textContent}`),
    ...(prose.textContent.match(markup) ?? []).map((text) => `raw markup: ${text}`),
    ...all("article img").filter((e) => !e.naturalWidth).map((e) => `missing image: ${e.src}`),
    ...all("article img").filter((e) => !e.alt || e.alt.endsWith(".png"))
      .map((e) => `no alt text: ${e.src}`),
    ...all(".plotly-graph-div").filter((e) => !e.querySelector(".js-line"))
      .map((e) => `empty plot: ${e.id}`),
    ...(root.scrollWidth > root.clientWidth ? [`sideways scrolling: ${root.scrollWidth}px`] : []),
  ];
}"""


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *args):
        pass


@contextmanager
def serve_directory(site):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=site)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


@contextmanager
def launch_browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


def visit_page(page, base_url, path):
    """Open a page and return its errors. A request to another host is recorded, and never sent."""
    errors = []

    def abort_request(route):
        errors.append(f"outside request: {route.request.url}")
        route.abort()

    page.route(lambda url: not url.startswith(base_url), abort_request)
    page.on("pageerror", lambda error: errors.append(f"script error: {error}"))
    page.on("console", lambda m: m.type == "error" and errors.append(f"console error: {m.text}"))
    page.on("response", lambda r: r.status >= 400 and errors.append(f"not found: {r.url}"))
    page.goto(base_url + path, timeout=120_000)  # Sliders load slowly beside a running chapter.
    page.evaluate("async () => { await window.MathJax?.startup?.promise; }")
    page.evaluate("async () => { await document.fonts.ready; }")
    return errors + page.evaluate(FIND_ERRORS_SCRIPT)
