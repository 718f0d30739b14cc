"""Importing the people in a tenant's export: their choices, identifiers and restrictions."""

from datetime import datetime
from typing import Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, StrictBool, ValidationError

from memwarden.errors import Conflict, Denied, Invalid, NotFound
from memwarden.gateway.doors.cli._support import Operate
from memwarden.identifiers import split_identifiers
from memwarden.model import Json
from memwarden.policies import MEMORY


class _Choice(BaseModel):
    model_config = ConfigDict(extra="forbid")

    purpose: str
    allowed: StrictBool
    recorded_at: AwareDatetime


class _Profile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: Literal[1]
    id: str
    identifiers: list[str] = []
    choices: list[_Choice] = []
    restricted: StrictBool = False


class Profiles:
    """Stores people as the local operator. Storing one again changes nothing."""

    def __init__(self, operate: Operate, *, dry_run: bool) -> None:
        self._operate = operate
        self._dry_run = dry_run
        self.failed: set[str] = set()  # their memories must wait, or an objection would be lost
        self.opted_out: set[str] = set()

    def store(self, fields: Json) -> list[str]:
        """Store one person, and return notices. Raises `Invalid` if any part was not stored."""
        try:
            return self._store(_Profile.model_validate(fields))
        except ValidationError:
            cause = (
                "subject_profile is not as `memwarden tenant export` writes it, or is from a later "
                "release"
            )
        except (Conflict, Denied, Invalid, NotFound) as error:
            cause = str(error)
        if isinstance(fields, dict):
            self.failed.add(str(fields.get("id")))
        raise Invalid(cause)

    def _store(self, person: _Profile) -> list[str]:
        here = self._operate("GET /v1/consents", subject=person.id)
        made_here = {choice["purpose"]: choice for choice in here["consents"]}
        allowed = {purpose: choice["allowed"] for purpose, choice in made_here.items()}
        purposes = {one["purpose"] for one in here["purposes"]}
        unknown = [choice.purpose for choice in person.choices if choice.purpose not in purposes]
        notices = []
        for choice in person.choices:
            if choice.purpose in unknown:
                continue
            if allowed.get(choice.purpose) == choice.allowed:
                continue
            other = made_here.get(choice.purpose)
            if other and datetime.fromisoformat(other["recorded_at"]) > choice.recorded_at:
                notices.append(f"the later choice on {choice.purpose} that is recorded here stays")
                continue
            allowed[choice.purpose] = choice.allowed
            self._change(
                "POST /v1/consents", person, purpose=choice.purpose, allowed=choice.allowed
            )
        if allowed.get(MEMORY) is False:
            self.opted_out.add(person.id)
        self._register(person)
        if person.restricted:
            self._change("POST /v1/restrictions", person)
        if unknown:
            raise Invalid(
                f"the person has made a choice on {', '.join(unknown)}, which the policy here "
                "lacks; add it to the policy's purposes"
            )
        return notices

    def _register(self, person: _Profile) -> None:
        try:
            here = self._operate("GET /v1/subjects/identifiers", subject=person.id)["identifiers"]
        except NotFound:
            self._change("POST /v1/subjects", person, identifiers=person.identifiers)
            return
        missing = [one for one in split_identifiers(person.identifiers) if one not in here]
        if missing:  # by the officer's route, which a restriction does not close
            self._change("POST /v1/subjects/identifiers", person, add=missing)

    def _change(self, route: str, person: _Profile, **fields: object) -> None:
        if not self._dry_run:
            self._operate(route, subject=person.id, **fields)
