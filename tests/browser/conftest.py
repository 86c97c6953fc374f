import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.tools import ROOT


@pytest.fixture(scope="session")
def site():
    """The address of the built site."""
    handler = partial(SimpleHTTPRequestHandler, directory=ROOT / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "install chromium, and put it on PATH"
    expect.set_options(timeout=30_000)
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser, site):
    """The home page. Whatever a test does there, the site must ask no other server."""
    page, requests = browser.new_page(base_url=site), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(site)
    yield page
    page.close()
    assert [url for url in requests if not url.startswith((site, "data:"))] == []
