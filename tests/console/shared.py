"""One server for all the tests of a module, and a network that loses answers."""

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


def lose_next_answer(user, method, path):
    """The gateway carries the next such request out, and the browser never hears of it."""
    lost = []

    def handle(route):
        if lost or route.request.method != method:
            return route.fallback()
        lost.append(route.fetch().status)
        return route.abort()

    user.page.route(f"**/console/api{path}", handle)
    return lost


def open_page(visit, site, key, title):
    user = visit(site.url, key)
    user.go(title)
    return user
