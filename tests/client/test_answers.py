"""Every JSON answer has a schema, and real answers fit it."""

from contextlib import closing
from copy import deepcopy

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from memwarden import Client
from memwarden.gateway.doors.http.answer_types import ANSWER_TYPES
from memwarden.gateway.doors.http.openapi import describe
from memwarden.gateway.doors.http.server import serving_in_background
from memwarden.gateway.pipeline import actions
from tests.client import walk
from tests.support.gateway import Site


class Recording(Client):
    """Keeps each route's answers as they came over HTTP."""

    def __init__(self, url, key, answers):
        super().__init__(url, key)
        self.answers = answers

    def _send(self, call):
        answer = super()._send(call._replace(read=lambda answer: answer))
        self.answers.setdefault(call.route, []).append(answer)
        return call.read(answer)


def strict_validators():
    """By route. The published schemas allow new fields, but here an undeclared one is an error."""
    description = deepcopy(describe(list(actions().values())))
    for schema in description["components"]["schemas"].values():
        schema["additionalProperties"] = False
    validators = {}
    for route, action in actions().items():
        verb, path = route.split()
        success = description["paths"][path][verb.lower()]["responses"][str(action.status)]
        if "application/json" in success.get("content", {}):
            schema = success["content"]["application/json"]["schema"]
            components = {"components": description["components"]}
            validators[route] = Draft202012Validator(schema | components)
    return validators


def test_every_route_that_answers_has_a_type():
    answering = {route for route, action in actions().items() if action.status != 204}
    assert answering == set(ANSWER_TYPES), "give the route a line in doors/http/answer_types.py"
    for route, answer_type in ANSWER_TYPES.items():
        assert answer_type is not None or actions()[route].documents, route


def test_real_answers_fit_their_schemas(tmp_path, cli):
    validators, answers = strict_validators(), {}
    with (
        closing(Site(tmp_path / "data", qdrant_url=(tmp_path / "index").as_uri())) as site,
        serving_in_background(site.pipeline) as url,
        Recording(url, site.key("trusted"), answers) as trusted,
        Recording(url, site.key("compliance"), answers) as officer,
        Recording(url, site.key("admin"), answers) as admin,
        Recording(url, site.key("trusted", "compliance", "admin", name="all"), answers) as everyone,
    ):
        walk.memories(trusted)
        walk.upkeep(trusted, officer, admin)
        walk.one_person(trusted, officer)
        trusted.remember("Has asthma", subjects=["u9"])
        token = everyone.call("POST /v1/tokens", subject="u9")["token"]
        with Recording(url, token, answers) as person:
            walk.own_view(person)
        walk.requests(officer)
        walk.administration(admin, officer)
        assert cli("backup", tmp_path / "backup", "--data", site.folder)[0] == 0  # for `retire`
        memory = everyone.remember("A note", subjects=["u1"])
        walk.the_rest(everyone, validators.keys() - answers.keys(), memory.id)

    misfits = set()
    for route, validator in validators.items():
        for answer in answers[route]:
            for error in validator.iter_errors(answer):
                cause = best_match([error])
                misfits.add(f"{route} at {cause.json_path}: {cause.message[-200:]}")
    assert not misfits, "correct memwarden/client/answers:\n" + "\n".join(sorted(misfits))


def test_a_missing_a_wrong_and_an_undeclared_field_would_be_noticed():
    validator = strict_validators()["GET /v1/index"]
    answer = {"partitions": 0, "behind": 0, "deletes_wait": False}
    assert validator.is_valid(answer)
    assert not validator.is_valid({"partitions": 0, "behind": 0})
    assert not validator.is_valid(answer | {"behind": "0"})
    assert not validator.is_valid(answer | {"new": 1})
