"""The `purposes` and `sensitive` sections of a policy, and what a person's choices close. No I/O.

- A purpose belongs to a rule. Where it is closed, the rule is not in force.
- A purpose whose basis is consent is closed until the person agrees. Any other is open until they
  object. A memory about several people needs it open for all of them.
- The purpose `memory` always exists. Closing it leaves only working memory, and deleting.
"""

from collections.abc import Collection, Iterable, Mapping, Set
from typing import NamedTuple

from memwarden.errors import Invalid
from memwarden.model import CATEGORIES, CLASSIFICATIONS, Category, Classification
from memwarden.policies.reader import Reader, fold, quote, suggest
from memwarden.policies.tree import Node

MEMORY = "memory"
CLOSED_PREFIX = "purpose."  # of the rule that an audit entry names where a choice decided
CONSENT = "consent"
BASES = (
    CONSENT,
    "contract",
    "legal_obligation",
    "vital_interests",
    "public_task",
    "legitimate_interests",
)
_OTHER_SPELLINGS = {
    "vital_interest": "vital_interests",
    "public_interest": "public_task",
    "legitimate_interest": "legitimate_interests",
}

Choices = Mapping[str, bool]  # one person's: whether they allow each purpose that they chose on


class Purpose(NamedTuple):
    """An entry of the `purposes` section. Only `memory` can be without a basis."""

    basis: str | None = None
    description: str | None = None


class SensitiveRule(NamedTuple):
    """An entry of the `sensitive` section."""

    classification: Classification = "public"  # the lowest that such a memory may have
    action: str = "label"


Purposes = Mapping[str, Purpose]
Sensitive = Mapping[Category, SensitiveRule]


def closed_for(purposes: Purposes, people: Iterable[Choices]) -> frozenset[str]:
    """The purposes that are closed for a memory about people who have made these choices."""
    closed = set()
    for choices in people:
        for name, purpose in purposes.items():
            if not choices.get(name, purpose.basis != CONSENT):
                closed.add(name)
    return frozenset(closed)


def opted_out(closed: Set[str], operation: str, kind: str) -> bool:
    """Whether the purpose `memory` stops this operation, whatever the rules say."""
    return MEMORY in closed and kind != "working" and operation != "delete"


def check_known(purposes: Purposes, names: Iterable[str]) -> None:
    """Raise `Invalid`, with a suggestion, for a name that is no purpose."""
    for name in names:
        if name not in purposes:
            raise Invalid(f"The policy has no such purpose. {suggest(name, purposes)}")


def read_purposes(reader: Reader, node: Node | None) -> Purposes:
    """The `purposes` section, with `memory` first."""
    purposes = {MEMORY: Purpose()}
    for name, (key, value) in reader.entries(node, "purposes").items():
        for other in purposes:
            if other != name and other.casefold() == name.casefold():
                cause = f"The purposes {quote(other)} and {quote(name)} differ only in case."
                reader.error(key, cause, f"Write {quote(other)}, or choose another name.")
        what = f"the purpose {quote(name)}"
        fields = reader.fields(value, what, ("basis", "description"), ("basis",))
        description = reader.scalar(fields.get("description"), "description")
        purposes[name] = Purpose(_read_basis(reader, fields.get("basis")), description)
    return purposes


def _read_basis(reader: Reader, node: Node | None) -> str | None:
    if node is not None and fold(node.text or "") in _OTHER_SPELLINGS:
        return _OTHER_SPELLINGS[fold(node.text or "")]
    return reader.word(node, "basis", BASES)


def read_purpose_name(reader: Reader, node: Node | None, known: Collection[str]) -> str | None:
    """The name of one of the policy's purposes."""
    name = reader.name_in(node, "purpose")
    if node is not None and name is not None and name not in known:
        reader.unknown(node, "purpose", name, known)
    return name


def read_sensitive(reader: Reader, node: Node | None) -> Sensitive:
    """The `sensitive` section."""
    rules: dict[Category, SensitiveRule] = {}
    for key, value in reader.entries(node, "sensitive", folded=True).values():
        category = reader.word(key, "category", CATEGORIES)
        fields = reader.fields(value, "a sensitive topic", SensitiveRule._fields)
        lowest = reader.word(fields.get("classification"), "classification", CLASSIFICATIONS)
        action = reader.word(fields.get("action"), "action", ("label", "reject"))
        if category is not None:
            rules[category] = SensitiveRule(lowest or "public", action or "label")
    return rules
