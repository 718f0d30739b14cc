"""Merge a fact into the graph: one live value, as the newest version of one memory.

1. If it agrees with the live value, or with one that waits for review, it is more evidence for that.
2. Otherwise `rules.facts.settle` decides. A winner is the next version, and an episode records the change. A loser
   is kept as a conflict, which no search returns. One that was outdated when it arrived goes into the history.
"""

from memwarden.gateway.actions.memories.drafts import Draft
from memwarden.gateway.actions.memories.kinds.slots import slot_of, words
from memwarden.gateway.actions.memories.kinds.workspace import (
    Version,
    Workspace,
    may_succeed,
    succeed,
)
from memwarden.gateway.actions.memories.marking import shifted
from memwarden.gateway.core.access import Access
from memwarden.model import Json
from memwarden.stores.rules import facts as rules
from memwarden.stores.rules.facts import Claim

_CHANGE = "A fact took a new value."


def merge_fact(space: Workspace, draft: Draft) -> Version:
    content = draft.content
    content["confidence"] = content.get("confidence", rules.DEFAULT_CONFIDENCE)
    content["evidence_count"] = content.get("evidence_count") or len(
        content.get("derived_from") or [None]
    )
    relation = rules.normal_relation(words(content["relation"], draft.values) or "")
    if relation in map(rules.normal_relation, space.access.settings.many_valued_relations):
        content["many_valued"] = True
    single, many = (
        slot_of(draft.label, content | {"many_valued": flag}, draft.values)
        for flag in (False, True)
    )
    if single is None or many is None:
        return space.add(draft)
    rivals = space.find(single, draft)
    value = words(content["value"], draft.values)
    same = [
        one
        for one in (*rivals, *space.find(many, draft))
        if value and words(one.content["value"], one.values) == value
    ]
    live = next((one for one in rivals if one.content["state"] != "conflict"), None)
    agreeing = min(same, key=lambda one: one.content["state"] == "conflict", default=None)
    if agreeing is not None and agreeing.content["state"] != "conflict":
        return _reinforce(space, agreeing, draft)
    if content.get("many_valued") or (live is None and agreeing is None):
        return space.add(draft)
    if live is not None and _has_counted(live, draft):
        return space.unchanged(live)
    if agreeing is not None and not _adds_to(space.access, agreeing, draft):
        return space.unchanged(agreeing)
    return _challenge(space, live, draft, agreeing)


def replace_value(space: Workspace, live: Draft, new: Draft) -> Version:
    """Make `new` the live value, and record the change as an episode that holds neither value."""
    access = space.access
    draft = succeed(access, live, new)
    draft.content["_counted"] = _counted(live, new)
    version = space.add(draft)
    label = draft.label._replace(kind="episodic")
    if access.may("write", label):
        content: Json = {
            name: draft.content[name] for name in ("subjects", "occurred_at", "importance")
        }
        content |= {
            "text": _CHANGE,
            "event_type": "observation",
            "participants": [draft.content["entity"]],
        }
        content |= {
            "metadata": {"relation": draft.content["relation"], "version": str(draft.version)}
        }
        content |= {"derived_from": [draft.id], "created_at": access.now, "state": "active"}
        episode = Draft(label, content, draft.values, draft.expires_at, draft.valid_from)
        episode.keep_at_most_until(draft.content.get("_retain_until"))
        episode.apply_retention(access.require_on("write", label), access.now)
        space.add(episode)
    return version


def _challenge(
    space: Workspace, live: Draft | None, draft: Draft, waiting: Draft | None
) -> Version:
    """`waiting` is a conflict with the same value, whose evidence counts too."""
    access = space.access
    new = draft if waiting is None else _combined(access, waiting, draft)
    if live is None:  # the value that it had lost to is gone
        return space.add(new)
    verdict = rules.settle(_claim(access, live), _claim(access, new))
    if not may_succeed(access, live, new):
        verdict = "disputed"
    if verdict == "wins":
        if (
            waiting is not None
        ):  # it is the live value's business from here on, and retention shreds it
            waiting.expires_at = access.now
            space.add(waiting)
        return replace_value(space, live, new)
    if verdict == "outdated" and new.content.get("derived_from"):  # its episodes tell that story
        return space.unchanged(live)
    if verdict == "outdated" and waiting is None and access.may("write", live.label):
        return _into_history(space, live, new)
    new.content |= {"state": "conflict", "conflicts_with": live.id}
    return space.add(new)


def _into_history(space: Workspace, live: Draft, old: Draft) -> Version:
    """Two versions: the old value at its own time, and then the live one again."""
    past = succeed(space.access, live, old)
    past.valid_from, past.backdated = old.content["occurred_at"], True
    space.add(past)
    again = succeed(space.access, past.next(), live)
    again.valid_from, again.backdated = live.since, True
    again.content["_counted"] = _counted(live, old)
    return space.add(again)


def _reinforce(space: Workspace, found: Draft, draft: Draft) -> Version:
    if _adds_to(space.access, found, draft):
        return space.add(_combined(space.access, found, draft))
    return space.unchanged(found)


def _adds_to(access: Access, found: Draft, draft: Draft) -> bool:
    """What was stated outright is not tied to episodes afterwards: it would have to go when they go."""
    ties = draft.content.get("derived_from") and not found.content.get("derived_from")
    weaker = rules.less_trusted(draft.label.source, found.label.source)
    return not (ties or weaker or _has_counted(found, draft)) and may_succeed(access, found, draft)


def _combined(access: Access, found: Draft, new: Draft) -> Draft:
    """The next version of a fact that was stated again. What only the earlier statement said is kept."""
    draft = succeed(access, found, new)
    before, now = found.content, new.content
    if found.label.source == new.label.source:
        kept = shifted(before, len(draft.values))
        draft.values += found.values
        tags = {
            words(tag, draft.values) or tag: tag
            for tag in (*kept.get("tags", ()), *now.get("tags", ()))
        }
        metadata = kept.get("metadata", {}) | now.get("metadata", {})
        draft.content = (
            kept
            | draft.content
            | {"tags": list(tags.values()) or None, "metadata": metadata or None}
        )
    sources = now.get("derived_from") or ()
    fresh = len(set(sources).difference(_counted(found))) if sources else now["evidence_count"]
    merged = {
        "evidence_count": before.get("evidence_count", 1) + fresh,
        "confidence": rules.reinforced(
            before.get("confidence", rules.DEFAULT_CONFIDENCE), now["confidence"]
        ),
        "occurred_at": max(before["occurred_at"], now["occurred_at"]),
        "importance": max(before["importance"], now["importance"]),
        "derived_from": list(dict.fromkeys([*before.get("derived_from", ()), *sources])) or None,
        "many_valued": before.get("many_valued") or now.get("many_valued"),
        "_counted": _counted(found, new),
        "_composed": now.get("_composed"),
        **dict.fromkeys(("conflicts_with", "updated_at", "_dots")),
    }
    draft.content = {
        name: value for name, value in (draft.content | merged).items() if value is not None
    }
    return draft


def _counted(*drafts: Draft) -> list[str]:
    """The episodes that have had their say on a fact, under any of its values."""
    return sorted(
        {
            key
            for one in drafts
            for name in ("_counted", "derived_from")
            for key in one.content.get(name, ())
        }
    )


def _has_counted(found: Draft, draft: Draft) -> bool:
    sources = draft.content.get("derived_from")
    return bool(sources and set(sources) <= set(_counted(found)))


def _claim(access: Access, draft: Draft) -> Claim:
    content, ranked, writer = draft.content, access.settings.ranked_writers, draft.label.owner
    rank = len(ranked) - ranked.index(writer) if writer in ranked else 0
    confidence = content.get("confidence", rules.DEFAULT_CONFIDENCE)
    return Claim(
        draft.label.source,
        writer,
        content.get("evidence_count", 1),
        confidence,
        content["occurred_at"],
        rank,
    )
