import itertools

import openai
import pytest

from memwarden.gateway.doors.http.server import serving_in_background
from tests.support.gateway import Site
from tests.support.model_endpoint import model_endpoint

UPSTREAM_KEY = "sk-upstream-0123456789"
_numbers = itertools.count(7100)


@pytest.fixture(scope="package")
def served(tmp_path_factory):
    """One gateway in front of one endpoint. Each test has a subject of its own."""
    with model_endpoint() as model:
        folder = tmp_path_factory.mktemp("boundary")
        site = Site(folder, proxy_url=model.url, proxy_api_key=UPSTREAM_KEY)
        site.keys = {role: site.key(role) for role in ("agent", "support", "trusted", "admin")}
        with serving_in_background(site.pipeline) as site.url:
            yield site, model
        site.close()


@pytest.fixture
def gateway(served):
    return served[0]


@pytest.fixture
def model(served):
    served[1].reset()
    return served[1]


@pytest.fixture
def subject():
    return f"customer-k{next(_numbers)}"


@pytest.fixture
def connect(gateway, subject):
    def connect(role="agent", key=None, **headers):
        named = {
            f"Memwarden-{name}": value for name, value in ({"Subject": subject} | headers).items()
        }
        return openai.OpenAI(
            base_url=f"{gateway.url}/openai/v1",
            api_key=key or gateway.keys[role],
            default_headers={name: value for name, value in named.items() if value},
            max_retries=0,
        )

    return connect
