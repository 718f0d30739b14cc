"""What a memory takes from the memories that it was made from, and from tokens that were written back into it."""

from collections.abc import Sequence

from memwarden.errors import Invalid
from memwarden.gateway.actions.memories.drafts import Draft
from memwarden.gateway.actions.memories.marking import GONE, Resolver
from memwarden.gateway.actions.memories.sessions import Session
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.sealer import Opened
from memwarden.keyvault import Value
from memwarden.model import CLASSIFICATIONS, SCOPES, SOURCES, Json, Label
from memwarden.stores.rules import skills

FEWEST_PEOPLE = 3


def no_wider_than(label: Label, source: Label) -> Label:
    """The higher classification and the narrower scope. Two different teams have only the writer in common."""
    scope, team = min(
        (label.scope, label.team),
        (source.scope, source.team),
        key=lambda pair: SCOPES.index(pair[0]),
    )
    if label.scope == source.scope == "team" and label.team != source.team:
        scope, team = "private", None
    classification = max(label.classification, source.classification, key=CLASSIFICATIONS.index)
    return label._replace(scope=scope, team=team, classification=classification)


def derive(access: Access, draft: Draft, sources: Sequence[Opened]) -> bool:
    """Give a draft its sources' subjects, restrictions, lowest trust and earliest expiry.

    Sources about different people make a generalisation instead, which is about nobody and waits for review.
    Returns whether this is one.
    """
    for record in (source.record for source in sources):
        trust = max(draft.label.source, record.label.source, key=SOURCES.index)
        draft.label = no_wider_than(draft.label, record.label)._replace(source=trust)
        draft.keep_at_most_until(record.expires_at)
    draft.expires_at = (
        draft.ends_at
    )  # so that it needs `delete` to end a memory that it replaces any sooner
    access.relies_on |= {source.key_id for source in sources}
    draft.content["derived_from"] = [source.record.id for source in sources]
    groups = [source.record.content["subjects"] for source in sources]
    everyone = list(dict.fromkeys(subject for group in groups for subject in group))
    if any(len(group) == len(everyone) for group in groups):
        draft.content["subjects"] = list(dict.fromkeys([*draft.content["subjects"], *everyone]))
        return False
    access.require_on("generalize", draft.label)
    if len(everyone) < FEWEST_PEOPLE:
        raise Invalid(
            f"Sources about different people make a generalisation, which needs {FEWEST_PEOPLE} or more."
        )
    if not set(draft.content["subjects"]) <= set(everyone):
        raise Invalid("A generalisation is about nobody. Give [] as its `subjects`.")
    access.people.find_all(everyone)
    people = {source.record.id: source.record.subjects for source in sources}
    draft.content |= {"subjects": [], "state": "review", "_people": people}
    return True


def check_generalisation(draft: Draft) -> None:
    if "_people" in draft.content and draft.values:
        raise Invalid(
            "A generalisation may hold no personal data. Take the names and other detected values out."
        )
    if "_people" in draft.content and any(
        draft.content.get(name) for name in ("session", "task", "key")
    ):
        raise Invalid(
            "A generalisation has no `session`, `task` or `key`, which could name a person. Leave them out."
        )


def tallied(content: Json) -> Json:
    """The figures of a pattern that the gateway found, from `_tally`: each source's task or person, and its success.

    Every source holds the pattern's words, so these figures are all that depends on any one of them.
    """
    cases = dict(content["_tally"].values())
    return (
        skills.record(len(cases), sum(cases.values()))
        if "name" in content
        else {"seen_in": len(cases)}
    )


def written_back(access: Access, draft: Draft, session: Session) -> Resolver:
    """Resolve a session's tokens. Each one narrows the draft to the scope and classification of its source."""

    def resolve(token: str) -> Value | None:
        if not session.numbering.is_given(token):
            return None
        here = {
            subject.handle for subject in access.people.find_all(draft.content["subjects"]).values()
        }
        places = list(session.places(token))
        usable = [
            p
            for p in places
            if not p.shown.record.subjects or here.intersection(p.shown.record.subjects)
        ]
        if places and not usable:
            raise Invalid(
                "A token in this write comes from a memory about someone who is not among its `subjects`."
            )
        for place in usable:
            for record in (place.shown.record, place.current.record):
                draft.label = no_wider_than(draft.label, record.label)
                draft.borrowed_from.add(record.label)
            access.relies_on.add(place.shown.key_id)
        return usable[0].value if usable else GONE

    return resolve
