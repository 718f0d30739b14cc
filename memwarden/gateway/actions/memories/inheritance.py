"""What a memory takes from the memories that it was made from, and from tokens resolved in it."""

from collections.abc import Sequence

from memwarden.errors import Invalid
from memwarden.gateway.actions.memories.drafts import Draft, Origin
from memwarden.gateway.actions.memories.marking import ERASED_VALUE, Resolver
from memwarden.gateway.actions.memories.sessions import Session
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.sealer import Opened
from memwarden.keyvault import Value
from memwarden.model import CLASSIFICATIONS, SCOPES, SOURCES, Label
from memwarden.redaction.escapes import unescaped

FEWEST_PEOPLE = 3  # behind a generalisation


def no_wider_than(label: Label, source: Label) -> Label:
    """The label with the higher classification and the narrower scope of the two."""
    classification = max(label.classification, source.classification, key=CLASSIFICATIONS.index)
    label = label._replace(classification=classification)
    if SCOPES.index(source.scope) < SCOPES.index(label.scope):
        return label._replace(scope=source.scope, team=source.team)
    if label.scope == source.scope == "team" and label.team != source.team:
        return label._replace(scope="private", team=None)  # two teams share only the writer
    return label


def derive(access: Access, draft: Draft, sources: Sequence[Opened]) -> None:
    """Give a draft its sources' subjects, topics, restrictions, lowest trust and first expiry.

    Sources about different people make a generalisation, which is about nobody and needs review.
    """
    groups = []
    categories = set(draft.content.categories)
    everyone: dict[str, None] = {}
    for source in sources:
        record = source.record
        trust = max(draft.label.source, record.label.source, key=SOURCES.index)
        draft.label = no_wider_than(draft.label, record.label)._replace(source=trust)
        draft.keep_at_most_until(record.expires_at)
        categories.update(record.content.all_categories)
        access.relies_on.add(source.key_id)
        groups.append(record.content.subjects)
        everyone |= dict.fromkeys(groups[-1])
    # As its own expiry, so that it needs `delete` to end a memory that it replaces any sooner.
    draft.expires_at = draft.ends_at
    draft.content.categories = sorted(categories) or None
    draft.content.derived_from = [source.record.id for source in sources]

    if any(len(group) == len(everyone) for group in groups):
        draft.content.subjects = list(dict.fromkeys([*draft.content.subjects, *everyone]))
    else:
        _generalise(access, draft, sources, list(everyone))


def check_generalisation(draft: Draft) -> None:
    """Raise `Invalid` if the draft is a generalisation that could point to a person."""
    content = draft.content
    if not content.is_generalisation:
        return
    if draft.values:
        raise Invalid(
            "A generalisation may hold no personal data. "
            "Take the names and other detected values out."
        )
    if content.session or content.task or content.key:
        raise Invalid(
            "A generalisation has no `session`, `task` or `key`, which could name a person. "
            "Leave them out."
        )


def session_resolver(access: Access, draft: Draft, session: Session) -> Resolver:
    """Resolve a session's tokens. Each narrows the draft to the label of its value's memories."""

    def resolve(token: str) -> Value | None:
        if not session.numbering.is_given(token):
            return None
        subjects = access.people.find_all(draft.content.subjects).values()
        handles = {subject.handle for subject in subjects}
        places = list(session.places(token))
        if not places:
            return ERASED_VALUE

        usable = []
        for place in places:
            about = place.shown.record.subjects
            if not about or handles.intersection(about):
                usable.append(place)
        if not usable:
            raise Invalid(
                "A token in this write comes from a memory about someone "
                "who is not among its `subjects`."
            )
        for place in usable:
            for record in (place.shown.record, place.current.record):
                draft.label = no_wider_than(draft.label, record.label)
                draft.borrowed_from.add(Origin(record.label, tuple(record.content.subjects)))
            access.relies_on.add(place.shown.key_id)
        value = usable[0].value
        is_from_conversation = usable[0].shown.record.content.state == "conversation"
        if is_from_conversation and isinstance(value.spelling, str):  # perhaps from a tool's JSON
            return value._replace(spelling=unescaped(value.type, value.spelling))
        return value

    return resolve


def _generalise(
    access: Access, draft: Draft, sources: Sequence[Opened], everyone: list[str]
) -> None:
    access.require_on("generalize", draft.label, about=everyone)
    if len(everyone) < FEWEST_PEOPLE:
        raise Invalid(
            "Sources about different people make a generalisation, "
            f"which needs {FEWEST_PEOPLE} or more."
        )
    content = draft.content
    if not set(content.subjects) <= set(everyone):
        raise Invalid("A generalisation is about nobody. Give [] as its `subjects`.")
    access.people.find_all(everyone)  # so that the audit entry names them
    content.subjects = []
    content.state = "review"
    content.source_subjects = {source.record.id: source.record.subjects for source in sources}
