"""One server for all the tests of a module."""

from contextlib import ExitStack

import pytest

from memwarden.gateway.doors.http.server import serving_in_background
from memwarden.model import system_clock
from tests.support.gateway import Site


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A site with its `url`. Its clock is real, as the pages count back from the browser's."""
    site = Site(tmp_path_factory.mktemp("console") / "data", system_clock)
    with ExitStack() as stack:
        stack.callback(site.close)
        site.url = stack.enter_context(serving_in_background(site.pipeline))
        yield site


def open_page(visit, site, key, title):
    user = visit(site.url, key)
    user.go(title)
    return user
