"""The compliance officer's methods. Each returns its route's JSON, as a typed dict."""

from typing import Unpack

from memwarden.client import arguments
from memwarden.client.answers import audit, erasures, exports, people, requests
from memwarden.client.arguments import Justified, Strings
from memwarden.client.sending import Call, method


class OfficerCalls:
    """Find a person, answer their requests, and read the audit log."""

    @method
    def find(
        self, /, identifiers: Strings, **fields: Unpack[Justified]
    ) -> Call[people.FoundPeople]:
        """Look a person up by names, e-mail addresses, phone numbers or ids."""
        return Call("POST /v1/subjects/find", {"identifiers": identifiers, **fields})

    @method
    def register_identifiers(
        self, /, subject: str, identifiers: Strings, **fields: Unpack[Justified]
    ) -> Call[people.IdentifierCount]:
        """Register a person's names, addresses and numbers, for redaction and erasure."""
        return Call("POST /v1/subjects", {"subject": subject, "identifiers": identifiers, **fields})

    @method
    def erase(
        self, /, subject: str | None = None, **fields: Unpack[arguments.Erase]
    ) -> Call[erasures.Receipt]:
        """Erase a person, and return the signed receipt.

        With `dry_run` it returns a preview instead. `preview_erasure` gives that its own type.
        """
        return Call("POST /v1/erasures", {"subject": subject, **fields})

    @method
    def preview_erasure(
        self, /, subject: str | None = None, **fields: Unpack[arguments.Person]
    ) -> Call[erasures.ErasurePreview]:
        """Show what `erase` would do, and change nothing."""
        return Call("POST /v1/erasures", {"subject": subject, **fields, "dry_run": True})

    @method
    def receipt(self, /, id: str, **fields: Unpack[arguments.Wait]) -> Call[erasures.Receipt]:
        """An erasure's receipt, as it stands now."""
        return Call("GET /v1/erasures/{id}", {"id": id, **fields})

    @method
    def export(
        self, /, subject: str | None = None, **fields: Unpack[arguments.Export]
    ) -> Call[exports.AccessExport]:
        """All that is held on a person. Read its `notices` before you hand it over."""
        return Call("POST /v1/exports", {"subject": subject, **fields})

    @method
    def rectify(
        self, /, subject: str, **fields: Unpack[arguments.Rectify]
    ) -> Call[people.Rectification]:
        """Replace the `wrong` words in a person's memories with the `right` ones."""
        return Call("POST /v1/rectifications", {"subject": subject, **fields})

    @method
    def place_hold(
        self, /, subject: str, reason: str, **fields: Unpack[Justified]
    ) -> Call[people.Hold]:
        """Keep all memories about a person, whatever else asks for their end."""
        return Call("POST /v1/holds", {"subject": subject, "reason": reason, **fields})

    @method
    def list_holds(self, /, **fields: Unpack[Justified]) -> Call[people.HoldList]:
        """The legal holds in force, oldest first."""
        return Call("GET /v1/holds", {**fields})

    @method
    def lift_hold(self, /, id: str, **fields: Unpack[Justified]) -> Call[None]:
        """Lift a legal hold. Erasures that waited for it go on at once."""
        return Call("DELETE /v1/holds/{id}", {"id": id, **fields})

    @method
    def place_restriction(
        self, /, subject: str, **fields: Unpack[Justified]
    ) -> Call[people.Restriction]:
        """Keep a person's memories, but hide them from every agent."""
        return Call("POST /v1/restrictions", {"subject": subject, **fields})

    @method
    def list_restrictions(self, /, **fields: Unpack[Justified]) -> Call[people.RestrictionList]:
        """The restrictions in force, oldest first."""
        return Call("GET /v1/restrictions", {**fields})

    @method
    def lift_restriction(self, /, id: str, **fields: Unpack[Justified]) -> Call[None]:
        """Lift a restriction. Tell the person first."""
        return Call("DELETE /v1/restrictions/{id}", {"id": id, **fields})

    @method
    def add_request(
        self, /, type: erasures.RequestType, **fields: Unpack[arguments.AddRequest]
    ) -> Call[requests.PersonsRequest]:
        """Register a person's request. It is due in one calendar month."""
        return Call("POST /v1/requests", {"type": type, **fields})

    @method
    def list_requests(
        self, /, **fields: Unpack[arguments.ListRequests]
    ) -> Call[requests.RequestList]:
        """The open requests, earliest deadline first."""
        return Call("GET /v1/requests", {**fields})

    @method
    def fulfil_request(
        self, /, id: str, **fields: Unpack[arguments.FulfilRequest]
    ) -> Call[requests.Fulfilment]:
        """Run the erasure, export, rectification or restriction that a request asks for."""
        return Call("POST /v1/requests/{id}/fulfil", {"id": id, **fields})

    @method
    def extend_request(
        self, /, id: str, reason: str, **fields: Unpack[arguments.ExtendRequest]
    ) -> Call[requests.PersonsRequest]:
        """Extend a request's deadline. Tell the person the reason."""
        return Call("POST /v1/requests/{id}/extend", {"id": id, "reason": reason, **fields})

    @method
    def refuse_request(
        self, /, id: str, reason: str, **fields: Unpack[Justified]
    ) -> Call[requests.PersonsRequest]:
        """Close a request without doing it. Tell the person the reason."""
        return Call("POST /v1/requests/{id}/refuse", {"id": id, "reason": reason, **fields})

    @method
    def list_readers(self, /, subject: str, **fields: Unpack[Justified]) -> Call[people.ReaderList]:
        """Who was given memories about a person."""
        return Call("GET /v1/audit/readers", {"subject": subject, **fields})

    @method
    def read_audit(self, /, **fields: Unpack[arguments.ReadAudit]) -> Call[audit.AuditPage]:
        """One page of the audit log, newest first."""
        return Call("GET /v1/audit", {**fields})

    @method
    def verify_audit(self, /, **fields: Unpack[arguments.VerifyAudit]) -> Call[audit.VerifiedLog]:
        """Recompute the audit log. If that fails, `ok` is false and `problem` says where."""
        return Call("POST /v1/audit/verify", {**fields})
