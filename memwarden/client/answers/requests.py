"""Answers of the request register."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from memwarden.client.answers.erasures import Receipt, RequestType
from memwarden.client.answers.exports import AccessExport
from memwarden.client.answers.people import ErasureState, Rectification, Restriction

# `for` is a keyword, so this one cannot be written as a class.
GivenReason = TypedDict("GivenReason", {"for": Literal["extended", "refused"], "reason": str})


class PersonsRequest(TypedDict):
    """What a person has asked for. When it is registered, `added` says whether it is new."""

    id: str
    type: RequestType
    status: Literal["open", "done", "refused", "nothing_held", "superseded"]
    subject: str | None
    identifiers: list[str]
    reference: str | None
    received: str
    registered_by: str
    deadline: str
    extended_months: int
    days_left: int | None
    late: bool
    reasons: list[GivenReason]
    closed_at: str | None
    erasure: ErasureState | None
    mentions_only: bool
    holds: list[str]
    audit_entry: str | None
    added: NotRequired[bool]


class RequestList(TypedDict):
    """Requests of the register."""

    requests: list[PersonsRequest]


class RestrictionResult(Restriction):
    """The restriction that fulfilled a request."""

    status: Literal["restricted"]


class EmptyResult(TypedDict):
    """The result of a request that matched nobody."""

    status: Literal["not_found", "nothing_held"]


class Fulfilment(TypedDict):
    """A request as it stands now, and the result of the work. Its `status` tells which kind."""

    request: PersonsRequest
    result: Receipt | AccessExport | Rectification | RestrictionResult | EmptyResult
