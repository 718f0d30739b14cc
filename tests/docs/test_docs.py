import re
import shlex
from contextlib import closing

import pytest
from openai import OpenAI

from memwarden import Gateway
from memwarden.gateway.doors.http.server import serving_in_background
from memwarden.gateway.pipeline import actions
from tests.docs import reference
from tests.support.gateway import Site
from tests.support.model_endpoint import model_endpoint
from tests.support.servers import ROOT

PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"))
}
REGENERATE = "run: python -m tests.docs.reference"


def blocks(page, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", PAGES[page], re.MULTILINE | re.DOTALL)


def test_the_reference_pages_say_what_the_code_does():
    assert {name: PAGES[f"docs/{name}"] for name in reference.pages()} == reference.pages(), (
        REGENERATE
    )


def test_nothing_public_has_gone_or_come_unnoticed():
    pinned, now = set(reference.SURFACE.read_text().splitlines()), reference.surface()
    assert reference.broken(pinned, now) == set(), "programs rely on these, so they must stay"
    assert now - pinned == set(), f"these will be promised for ever; if that is meant, {REGENERATE}"


@pytest.mark.parametrize("page", [page for page in sorted(PAGES) if blocks(page, "python")])
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    """A page's blocks run in order.

    One that opens no gateway itself is given `gateway` and `memory`.
    """
    monkeypatch.chdir(tmp_path)
    with Gateway.open(tmp_path / "given") as gateway:
        names = {"gateway": gateway, "memory": gateway.as_principal("bot", roles=["agent"])}
        for block in blocks(page, "python"):
            exec(compile(block, page, "exec"), names)
        names["gateway"].close()


def test_the_proxy_example_runs(tmp_path):
    [example] = blocks("docs/agents.md", "py")
    default_url = "http://127.0.0.1:8420"
    assert default_url in example
    with model_endpoint() as model, closing(Site(tmp_path, proxy_url=model.url)) as site:
        model.reply = lambda body: {"content": "Hello {{PERSON_1}}"}
        names = {"OpenAI": OpenAI, "memwarden_key": site.key("support"), "model": "small"}
        with serving_in_background(site.pipeline) as url:
            exec(example.replace(default_url, url), names)
            names["client"].close()
    assert model.bodies[0]["messages"][-1]["content"] == "I am {{PERSON_1}}"
    assert names["reply"].choices[0].message.content == "Hello Ann Lee"


def test_the_pages_that_the_code_names_exist():
    missing = []
    for folder in ("benchmarks", "deploy", "examples", "memwarden", "training"):
        for path in (ROOT / folder).rglob("*"):
            if not path.is_file() or path.suffix == ".pyc":
                continue
            for page in re.findall(rb"docs/[\w-]+\.md", path.read_bytes()):
                if page.decode() not in PAGES:
                    missing.append((path.name, page))
    assert missing == []


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_commands_and_routes_exist(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        path = ((ROOT / page).parent / target if target else ROOT / page).resolve()
        assert path.exists(), target
        headings = (
            re.findall("^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE) if anchor else []
        )
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings
        ]
    known = {name: {*flags, "--data", "--help"} for name, _, _, flags in reference.commands()}
    for line in re.findall(
        r'^(?:\$ )?(memwarden (?:"[^"\n]*"|[^"|>#\n])*)',  # up to a pipe, redirect or comment
        "".join(blocks(page, "sh|bash|console")).replace("\\\n", ""),
        re.MULTILINE,
    ):
        name = max(
            (name for name in known if f"{line} ".startswith(f"{name} ")), key=len, default=None
        )
        assert (
            name
            and {word for word in shlex.split(line) if re.fullmatch("--[a-z-]+", word)}
            <= known[name]
        ), line
    shapes = [re.sub(r"\\\{\w+\\\}", "[^/]+", re.escape(route)) for route in actions()]
    for route in re.findall(
        r"\b(?:GET|POST|PATCH|DELETE) /v1/(?!data|query)[\w/{}-]+", PAGES[page]
    ):
        assert any(re.fullmatch(shape, route) for shape in shapes), route
