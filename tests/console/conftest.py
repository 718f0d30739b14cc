"""A real Chromium.

Every test with a `visit` also fails on a script error, a CSP violation or an outside request.
"""

import shutil

import pytest

from tests.console.shared import served  # noqa: F401 - a fixture
from tests.console.visitor import Visitor
from tests.support.servers import lacking

_OFF_THE_NETWORK = [
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="package")  # no longer: Playwright keeps an event loop running in this thread
def browser():
    path = (
        shutil.which("chromium")
        or shutil.which("chromium-browser")
        or lacking("needs `chromium` on PATH")
    )
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=path, args=["--disable-gpu", *_OFF_THE_NETWORK]
        )
        yield browser
        browser.close()


@pytest.fixture
def visit(browser):
    visitors = []

    def visit(url, key=None, *, also=()):
        visitors.append(Visitor(browser, url, also))
        if key:
            visitors[-1].sign_in(key)
        return visitors[-1]

    yield visit
    for visitor in visitors:
        visitor.page.context.close()
    assert [fault for visitor in visitors for fault in visitor.faults] == []
