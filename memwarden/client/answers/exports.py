"""The access export."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from memwarden.client.answers.choices import LatestChoice, PersonsChoices, PurposeState
from memwarden.client.answers.erasures import RequestType
from memwarden.client.answers.memories import CommonContent, OptionalContent
from memwarden.client.answers.people import Reader
from memwarden.model import Json, Kind, Source

Others = Literal["mask", "omit", "keep"]


class ExportedVersion(CommonContent, OptionalContent):
    """One version of a memory, with its values."""

    session: NotRequired[str]
    task: NotRequired[str]
    metadata: NotRequired[Json]
    authority: NotRequired[Json | list[Json]]
    derived_from: NotRequired[list[str]]
    purpose: NotRequired[str | None]


class ExportedMemory(ExportedVersion):
    """A memory's newest version, and all its `versions`. `review` says why to check it."""

    id: str
    origin: Literal["given", "inferred"]
    review: list[str]
    versions: list[ExportedVersion]


class ExportedMention(TypedDict):
    """The passages of someone else's memory that mention the person."""

    id: str
    passages: list[str]
    kind: Kind
    source: Source
    occurred_at: str
    expires_at: str | None
    review: list[str]


class ExportedReader(Reader):
    """A reader, and the memories that they were given."""

    memory_ids: list[str]


class ExportedAccess(TypedDict):
    """An audit entry about the person."""

    timestamp: str
    principal: str
    operation: str
    action: str
    preview: bool
    allowed: bool
    memory_ids: list[str]
    query: str | None
    justification: str | None


class ExportedRequest(TypedDict):
    """A request that the person has made."""

    type: RequestType
    received: str
    status: str


class AccessExport(TypedDict):
    """All that is held on a person. `notices` are for the officer, and not for the person."""

    format: int
    status: Literal["exported", "not_found"]
    subject: str | None
    reference: str | None
    file_name: str
    exported_at: str
    exported_by: str
    controller: dict[str, str | None]
    identifiers: list[str]
    restricted: bool
    legal_hold: bool | None
    others: Others
    left_out: int
    to_review: int
    memories: list[ExportedMemory]
    mentions_searched: bool
    full_search: bool
    mentions: list[ExportedMention]
    damaged: list[str]
    readers: list[ExportedReader]
    accesses: list[ExportedAccess]
    requests: list[ExportedRequest]
    consents: list[LatestChoice]
    purposes: list[PurposeState]
    notices: list[str]


class OwnView(PersonsChoices):
    """A page of what is remembered about the credential's subject alone."""

    memories: list[ExportedMemory]
    shared: int
    withheld: int
    damaged: int
    next_cursor: str | None


class OwnRequest(TypedDict):
    """The person's request for erasure, as the register has it."""

    id: str
    received: str
    deadline: str
    status: str
