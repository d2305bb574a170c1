import os

import pytest

from tests.book import browsing
from tools import chapters


@pytest.fixture(scope="module", autouse=True)
def restore_environment():
    """Undo the variables that executing a chapter sets for its kernel."""
    before = os.environ.copy()
    yield
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture(scope="module")
def browser():
    if browsing.CHROMIUM is None:
        report = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        report("The browser tests need `chromium` on PATH, such as Debian's package of that name.")
    with browsing.launch_browser() as chromium:
        yield chromium


@pytest.fixture(params=[browsing.DESKTOP, browsing.PHONE], ids=["desktop", "phone"])
def tab(request, browser):
    page = browser.new_page(viewport=request.param)
    yield page
    page.close()


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("BOOK_REPOSITORY_URL", raising=False)
        return chapters.render_site(chapters.stage_sources(tmp_path_factory.mktemp("site")))


@pytest.fixture(scope="session")
def base_url(site):
    with browsing.serve_directory(site) as base_url:
        yield base_url
