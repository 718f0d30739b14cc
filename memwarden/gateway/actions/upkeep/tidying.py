"""The jobs that archive: duplicates, decay and compression. None of them shreds, and none touches a pinned memory."""

import math
from collections.abc import Hashable, Sequence
from functools import partial

from memwarden.database import insert_new
from memwarden.gateway.actions.memories import derivation_log
from memwarden.gateway.actions.memories.change import decide_change
from memwarden.gateway.actions.memories.drafts import Draft, store
from memwarden.gateway.actions.memories.marking import shifted
from memwarden.gateway.actions.upkeep.archive import archived
from memwarden.gateway.actions.upkeep.rules import compression, likeness
from memwarden.gateway.actions.upkeep.rules.compression import Episode
from memwarden.gateway.actions.upkeep.rules.forgetting import Forgetting
from memwarden.gateway.actions.upkeep.run import Run, Shelf, Shelved, keys_of, made_from
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.sealer import Opened
from memwarden.model import DAY
from memwarden.redaction import tokens
from memwarden.stores.tables import LINEAGE

AT_ONCE = 200  # memories archived in one step
SUMMARY_SOURCES = 20
LONGEST_EPISODE = 2000  # characters; a longer one is a document, and stays out of summaries

_MAY_DIFFER = {
    "text",
    "subjects",
    "session",
    "importance",
    "feedback",
    "occurred_at",
    "created_at",
    "updated_at",
}
_SHARED = (
    "task",
    "session",
    "metadata",
    "tags",
    "purpose",
)  # what filters find a summary by, as they did its sources
_LINK = insert_new(LINEAGE)


def merge_duplicates(run: Run, shelf: Shelf) -> None:
    """Of memories that say the same, the newest stays. The others go to the archive, and are shredded when it is."""
    for group in likeness.grouped(reversed(_originals(shelf)), _all_but_wording):
        vectors = [likeness.unit(one.vectors).ravel() for one in group if one.vectors is not None]
        into = likeness.absorbed(
            vectors, run.services.settings.duplicate_cosine, partial(_outlasts, group)
        )
        for same in likeness.grouped(into, into.get):
            members = [group[into[same[0]]], *(group[at] for at in same)]
            run.change("duplicates", keys_of(members), _merge, [one.id for one in members[1:]])


def decay(run: Run, shelf: Shelf) -> None:
    """Archive what is neither recent nor valued. Authority does not fade: it has an expiry of its own."""
    rules, now = _forgetting(run), run.services.now()
    shelf = [one for one in shelf if _is_movable(one) and not one.content.get("authority")]
    uses = _uses(run, shelf)
    fading = [
        one
        for one in shelf
        if rules.fades(
            _age(one, now), uses[one.id], one.content.get("feedback", 0), one.content["importance"]
        )
    ]
    for batch in likeness.evenly(fading, AT_ONCE):
        run.change("decay", keys_of(batch), _archive_all, [one.id for one in batch])


def compress(run: Run, shelf: Shelf, older_than_days: float) -> None:
    """Keep the last of a series of status checks, and quote older episodes that belong together in one summary."""
    episodes = [one for one in _originals(shelf) if one.label.kind == "episodic"]
    checks = [one for one in reversed(episodes) if one.content.get("authority")]
    for group in likeness.grouped(
        checks, lambda one: (one.home, one.fingerprint(set(_SHARED) - {"session"}))
    ):
        last = compression.superseded([_episode(one) for one in group])
        for series in likeness.grouped(last, last.get):
            members = [group[last[series[0]]], *(group[at] for at in series)]
            run.change(
                "compress", keys_of(members), _keep_the_last, [one.id for one in members[1:]]
            )
    ripe = _ripe(run, episodes, older_than_days)
    for group in likeness.grouped(ripe, lambda one: (one.home, one.fingerprint(_SHARED))):
        for sources in likeness.evenly(group, SUMMARY_SOURCES) if len(group) > 1 else ():
            run.change(
                "compress",
                keys_of(sources),
                partial(_summarise, sources),
                [one.id for one in sources],
            )


def _is_movable(one: Shelved) -> bool:
    return one.is_plain and not one.content.get("pinned")


def _originals(shelf: Shelf) -> list[Shelved]:
    """What may be merged or compressed. Whoever restored a memory wants it as it is."""
    usable = (one for one in shelf if _is_movable(one) and one.vectors is not None)
    return [
        one
        for one in usable
        if not one.content.get("derived_from") and not one.content.get("_restored")
    ]


def _all_but_wording(one: Shelved) -> Hashable:
    text = tokens.bare(one.content["text"])
    others = one.fingerprint(
        name for name in one.content if name not in _MAY_DIFFER and not name.startswith("_")
    )
    chunks = 0 if one.vectors is None else len(one.vectors)
    return (
        one.home,
        others,
        one.identities,
        likeness.numbers(text),
        likeness.negations(text),
        chunks,
    )


def _outlasts(group: Shelf, stays: int, goes: int) -> bool:
    return (group[stays].opened.record.expires_at or math.inf) >= (
        group[goes].opened.record.expires_at or math.inf
    )


def _ripe(run: Run, episodes: Shelf, older_than_days: float) -> list[Shelved]:
    rules, now = _forgetting(run), run.services.now()
    old = [
        one
        for one in episodes
        if _age(one, now) >= older_than_days * DAY and not one.content.get("authority")
    ]
    uses, used = _uses(run, old), derivation_log.jobs_on(run.services.database, keys_of(old))
    return [
        one
        for one in old
        if (one.id, "compress") not in used
        and len(one.content["text"]) <= LONGEST_EPISODE
        and not rules.is_valued(_age(one, now), uses[one.id], one.content.get("feedback", 0))
    ]


def _forgetting(run: Run) -> Forgetting:
    settings = run.services.settings
    return Forgetting(settings.keep_days, settings.keep_score, settings.min_strength)


def _age(one: Shelved, now: int) -> int:
    """What upkeep made, or someone restored, ages from that moment."""
    since: int = max(
        one.content[name] for name in ("occurred_at", "_fresh_at") if name in one.content
    )
    return now - since


def _uses(run: Run, shelf: Shelf) -> dict[str, int]:
    counted = run.services.log.uses(keys_of(shelf)) if shelf else {}
    return {one.id: counted[one.id] + one.content.get("_merged_uses", 0) for one in shelf}


def _episode(one: Shelved) -> Episode:
    assert one.vectors is not None  # noqa: S101 - `_originals` has checked
    authority = one.comparable(["authority"]).get("authority")
    return Episode(tokens.bare(one.content["text"]), one.identities, one.vectors[0], authority)


def _archive_all(access: Access, memories: list[Opened]) -> str:
    store(access, [archived(access, one, "decay") for one in memories])
    return ""


def _keep_the_last(access: Access, checks: list[Opened]) -> str:
    last = checks[0].record.id
    store(access, [archived(access, one, "compress", last) for one in checks[1:]])
    return last


def _merge(access: Access, memories: list[Opened]) -> str:
    """The one that stays takes the others' importance, feedback and uses, so merging never hastens decay."""
    stays, copies = Draft.after(memories[0]), [one.record.id for one in memories[1:]]
    decide_change(access, stays)
    contents = [one.record.content for one in memories]
    for name in ("importance", "feedback"):
        stays.content[name] = max((one[name] for one in contents if name in one), default=None)
    uses = sum(access.log.uses(copies).values())
    stays.content["_merged_uses"] = uses + sum(one.get("_merged_uses", 0) for one in contents)
    store(access, [stays, *(archived(access, one, "duplicates", stays.id) for one in memories[1:])])
    access.stage(
        lambda tx: tx.run_many(_LINK, ({"parent": stays.id, "child": copy} for copy in copies))
    )
    return stays.id


def _summarise(shelved: Sequence[Shelved], access: Access, sources: list[Opened]) -> str:
    """The summary quotes, so it keeps its sources' label. Their marks are copied: no value is spelled out."""
    label, first = shelved[0].label, shelved[0].content
    summary = made_from(
        access, sources, label, {name: first[name] for name in _SHARED if name in first}
    )
    summary.values, lines = [*sources[0].values], []
    newest_first = shelved[::-1]
    for at in reversed(compression.extract([_episode(one) for one in newest_first], label.source)):
        one = newest_first[at]
        text = shifted({"text": one.content["text"]}, len(summary.values))["text"]
        lines.append(compression.line(text, one.content["occurred_at"], label.source))
        summary.values += one.opened.values
    summary.content["text"] = "\n".join(lines)
    store(access, [summary, *(archived(access, one, "summary", summary.id) for one in sources)])
    access.stage(lambda tx: derivation_log.record(tx, "compress", summary.id, keys_of(shelved)))
    return summary.id
