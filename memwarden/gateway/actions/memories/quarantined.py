"""What the quarantines in force do to a write or a delete.

- A new memory of a quarantined principal is stored and hidden, so that a lift loses nothing.
- That principal changes and deletes nothing: either could undo the quarantine.
- A version that builds on a quarantined one is quarantined too.
"""

from collections.abc import Sequence

from memwarden.database import Stale, Transaction
from memwarden.errors import Conflict
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.tables import quarantines
from memwarden.gateway.core.tables.quarantines import Quarantine
from memwarden.model import Json
from memwarden.stores import provenance, writing
from memwarden.stores.writing import Addition

JOB = "quarantine"
_REFUSAL = (
    "This principal is quarantined, so it can change and delete nothing. "
    "A compliance officer can lift that."
)
_NOTICE = "This principal is quarantined. The memory is stored, and hidden until that is lifted."


def add(access: Access, additions: Sequence[Addition], tx: Transaction) -> None:
    """Store new versions, with their author and the marks of the quarantines that cover them."""
    in_force = quarantines.locked(tx)
    covering = _on_caller(access, in_force)
    if covering and any(addition.previous is not None for addition in additions):
        raise Conflict(_REFUSAL)
    if in_force:
        _check_sources(access, additions, tx)

    writing.add(tx, additions)
    records = [addition.record for addition in additions]
    provenance.add_authors(tx, records, access.caller.principal.name, access.now)

    if in_force:
        _inherit_marks(additions, tx)
    for quarantine in covering:
        for record in records:
            provenance.mark(tx, quarantine.id, record.id, [record.version])
    if covering:
        provenance.set_hidden(tx, [record.id for record in records], hidden=True)
        access.wrote_into_quarantine = True


def refuse_deletes(access: Access, tx: Transaction) -> None:
    """Raise `Conflict` if the caller is quarantined."""
    if _on_caller(access, quarantines.locked(tx)):
        raise Conflict(_REFUSAL)


def stage_notices(access: Access, answers: Sequence[Json]) -> None:
    """Let the answers to a write say so if it is hidden, which only the commit finds out."""

    def add_notices(_: Transaction) -> None:
        if access.wrote_into_quarantine:
            for answer in answers:
                answer["notices"] = list(dict.fromkeys([*answer.get("notices", ()), _NOTICE]))

    access.stage(add_notices)


def _on_caller(access: Access, in_force: Sequence[Quarantine]) -> list[Quarantine]:
    name = access.caller.principal.name
    return [one for one in in_force if one.ending is None and one.covers(name, access.now)]


def _check_sources(access: Access, additions: Sequence[Addition], tx: Transaction) -> None:
    """Start again if a memory was quarantined after this write took it as a source or a slot."""
    marked = provenance.marked_under(tx, access.relies_on)
    for addition in additions:
        taken = set(addition.parents)
        if addition.previous is not None:
            taken -= set(addition.previous.content.derived_from)
            if not addition.basis:
                taken.add(addition.record.id)
        # The gateway's own steps work on quarantined memories knowingly.
        if taken & marked and access.caller.principal.name != f"{JOB}-job":
            raise Stale


def _inherit_marks(additions: Sequence[Addition], tx: Transaction) -> None:
    marks = provenance.marks(tx, [addition.record.id for addition in additions])
    for addition in additions:
        record = addition.record
        inherited = marks[record.id].get(addition.basis, set())
        marks[record.id][record.version] = inherited
        for quarantine_id in inherited:
            provenance.mark(tx, quarantine_id, record.id, [record.version])
