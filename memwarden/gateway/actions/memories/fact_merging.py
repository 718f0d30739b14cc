"""Merge a fact into the graph, where it has one live value: the newest version of one memory.

1. If it agrees with the live value, it is more evidence for that.
2. If it is many-valued, or the first of its slot, it is a new memory.
3. Otherwise it challenges the live value, together with any conflict that has the same value, and
   `semantic.settle` decides:
   - A winner supersedes the live value, in `replace_value`, and an episode records the change.
   - A loser is kept as a conflict, which no search returns.
   - One that was outdated when it arrived goes into the history.
"""

from collections.abc import Sequence

from memwarden.gateway.actions.memories.drafts import Draft
from memwarden.gateway.actions.memories.marking import shifted
from memwarden.gateway.actions.memories.slots import slot_of, words
from memwarden.gateway.actions.memories.workspace import Version, Workspace, may_succeed, succeed
from memwarden.gateway.core.access import Access
from memwarden.stores import semantic
from memwarden.stores.content import Slot
from memwarden.stores.episodic import EpisodicContent
from memwarden.stores.semantic import Claim, SemanticContent

_CHANGE_TEXT = "A fact took a new value."


def merge_fact(space: Workspace, draft: Draft) -> Version:
    """Place a decided fact. Returns the version that answers the write."""
    access = space.access
    fact = _fact(draft)
    fact.fill_in_evidence()
    if _has_many_valued_relation(access, draft):
        fact.many_valued = True

    single_slot = _slot(draft, many_valued=False)
    many_slot = _slot(draft, many_valued=True)
    if single_slot is None or many_slot is None:
        return space.add(draft)
    rivals = space.find(single_slot, draft)
    agreeing = _with_same_value(draft, [*rivals, *space.find(many_slot, draft)])

    confirmed = first_live(agreeing)
    if confirmed is not None:  # 1
        if _adds_evidence(access, confirmed, draft):
            return space.add(_combined(access, confirmed, draft))
        return space.unchanged(confirmed)

    live = first_live(rivals)
    waiting = next(iter(agreeing), None)
    if fact.many_valued or (live is None and waiting is None):  # 2
        return space.add(draft)
    if live is not None and _fact(live).has_counted(fact):
        return space.unchanged(live)
    if waiting is not None and not _adds_evidence(access, waiting, draft):
        return space.unchanged(waiting)
    return _challenge(space, live, draft, waiting)  # 3


def first_live(facts: Sequence[Draft]) -> Draft | None:
    """The first of the facts that is not kept as a conflict."""
    for fact in facts:
        if fact.content.state != "conflict":
            return fact
    return None


def replace_value(space: Workspace, live: Draft, new: Draft) -> Version:
    """Supersede the live value, and record the change as an episode that holds neither value."""
    access = space.access
    draft = succeed(access, live, new)
    _fact(draft).counted_sources = semantic.all_sources(_fact(live), _fact(new))
    version = space.add(draft)

    label = draft.label._replace(kind="episodic")
    about = draft.content.subjects
    if access.may("write", label, about=about):
        content = _change_episode(draft, access.now)
        episode = Draft(label, content, draft.values, draft.expires_at, draft.valid_from)
        episode.apply_retention(access.require_on("write", label, about=about), access.now)
        space.add(episode)
    return version


def _change_episode(draft: Draft, now: int) -> EpisodicContent:
    fact = _fact(draft)
    episode = EpisodicContent({})
    episode.subjects = fact.subjects
    episode.occurred_at = fact.occurred_at
    episode.importance = fact.importance
    episode.text = _CHANGE_TEXT
    episode.event_type = "observation"
    episode.participants = [fact.entity]
    episode.metadata = {"relation": fact.relation, "version": str(draft.version)}
    episode.derived_from = [draft.id]
    episode.created_at = now
    episode.state = "active"
    episode.keep_at_most_until(fact.retain_until)
    return episode


def _challenge(
    space: Workspace, live: Draft | None, draft: Draft, waiting: Draft | None
) -> Version:
    """`waiting` is a conflict with the same value as `draft`, whose evidence counts too."""
    access = space.access
    new = draft
    if waiting is not None:
        new = _combined(access, waiting, draft)
    if live is None:  # the value that it had lost to is gone
        return space.add(new)

    verdict = semantic.settle(_claim(access, live), _claim(access, new))
    if not may_succeed(access, live, new):
        verdict = "disputed"

    if verdict == "wins":
        if waiting is not None:  # the live fact takes its evidence, and retention shreds it
            waiting.expires_at = access.now
            space.add(waiting)
        return replace_value(space, live, new)
    if verdict == "outdated":
        if new.content.derived_from:  # its episodes already record the old value
            return space.unchanged(live)
        if waiting is None and access.may("write", live.label, about=live.content.subjects):
            return _into_history(space, live, new)
    new.content.state = "conflict"
    _fact(new).conflicts_with = live.id
    return space.add(new)


def _into_history(space: Workspace, live: Draft, old: Draft) -> Version:
    """Add two versions: the old value at its own time, and then the live one again."""
    past = succeed(space.access, live, old)
    past.valid_from = old.content.occurred_at
    past.backdated = True
    space.add(past)

    again = succeed(space.access, past.next(), live)
    again.valid_from = live.since
    again.backdated = True
    _fact(again).counted_sources = semantic.all_sources(_fact(live), _fact(old))
    return space.add(again)


def _adds_evidence(access: Access, found: Draft, draft: Draft) -> bool:
    """Whether an agreeing statement may change the fact that was found."""
    if draft.content.derived_from and not found.content.derived_from:
        return False  # what was stated outright would then have to go when those episodes go
    if semantic.less_trusted(draft.label.source, found.label.source):
        return False
    if _fact(found).has_counted(_fact(draft)):
        return False
    return may_succeed(access, found, draft)


def _combined(access: Access, found: Draft, new: Draft) -> Draft:
    """The next version of a fact that was stated again."""
    draft = succeed(access, found, new)
    if found.label.source == new.label.source:
        _keep_earlier_fields(draft, found)
    _fact(draft).add_up(_fact(found), _fact(new))
    return draft


def _keep_earlier_fields(draft: Draft, found: Draft) -> None:
    """Keep what only the earlier statement said, and the tags and metadata of both."""
    newer = draft.content
    renumbered = shifted(found.content.public_fields(), len(draft.values))
    earlier = found.content.with_fields(renumbered)
    draft.values += found.values
    draft.basis = None

    tags = {}
    for tag in (*earlier.tags, *newer.tags):
        tags[words(tag, draft.values) or tag] = tag
    draft.content = earlier.overlaid_with(newer)
    draft.content.tags = list(tags.values()) or None
    draft.content.metadata = {**earlier.metadata, **newer.metadata} or None


def _has_many_valued_relation(access: Access, draft: Draft) -> bool:
    relation = semantic.normalize_relation(words(_fact(draft).relation, draft.values) or "")
    return relation in map(semantic.normalize_relation, access.settings.many_valued_relations)


def _slot(draft: Draft, *, many_valued: bool) -> Slot | None:
    fact = _fact(draft).copy()
    fact.many_valued = many_valued
    return slot_of(draft.label, fact, draft.values)


def _with_same_value(draft: Draft, others: Sequence[Draft]) -> list[Draft]:
    value = words(_fact(draft).value, draft.values)
    if not value:
        return []
    return [other for other in others if words(_fact(other).value, other.values) == value]


def _claim(access: Access, draft: Draft) -> Claim:
    fact = _fact(draft)
    writer = draft.label.owner
    ranked = access.settings.ranked_writers
    rank = 0
    if writer in ranked:
        rank = len(ranked) - ranked.index(writer)
    evidence = fact.evidence_count or 1
    return Claim(draft.label.source, writer, evidence, fact.confidence, fact.occurred_at, rank)


def _fact(draft: Draft) -> SemanticContent:
    return draft.content.of_type(SemanticContent)
