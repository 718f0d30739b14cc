"""The jobs that archive: duplicates, decay and compression.

None of them shreds, and none touches a pinned memory.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial

from memwarden.gateway.actions.memories.change import decide_change
from memwarden.gateway.actions.memories.drafts import Draft
from memwarden.gateway.actions.memories.escalation import ends_sooner
from memwarden.gateway.actions.memories.marking import shifted
from memwarden.gateway.actions.memories.storing import store
from memwarden.gateway.actions.upkeep.archive import archived
from memwarden.gateway.actions.upkeep.rules import compression, likeness
from memwarden.gateway.actions.upkeep.rules.compression import Episode
from memwarden.gateway.actions.upkeep.rules.forgetting import Forgetting
from memwarden.gateway.actions.upkeep.rules.wording import wording
from memwarden.gateway.actions.upkeep.run import Candidate, Run, keys_of, made_from
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.sealer import Opened
from memwarden.gateway.core.tables import derivation_log
from memwarden.model import DAY
from memwarden.redaction import tokens
from memwarden.stores import lineage
from memwarden.stores.search import Languages

AT_ONCE = 200  # memories archived in one step
SUMMARY_SOURCES = 20
LONGEST_EPISODE = 2000  # characters; a longer one is a document, and stays out of summaries

_MAY_DIFFER_IN_DUPLICATES = {
    "text",
    "subjects",
    "session",
    "importance",
    "feedback",
    "occurred_at",
    "created_at",
    "updated_at",
}
# A summary has these from its sources, so that filters find it as they found them.
_SAME_IN_SUMMARY = ("task", "session", "metadata", "tags", "purpose")
_SAME_IN_STATUS_CHECKS = ("task", "metadata", "tags", "purpose")


def merge_duplicates(run: Run, candidates: Sequence[Candidate]) -> None:
    """Of memories that say the same, the newest stays.

    The others go to the archive, and are shredded when it is.
    """
    cosine = run.services.settings.duplicate_cosine
    statement = partial(_statement, run.services.models.languages)
    for group in likeness.grouped(reversed(_originals(candidates)), statement):
        vectors = [likeness.unit(memory.embedding).ravel() for memory in group]
        into = likeness.absorbed(vectors, cosine, partial(_lasts_as_long, group))
        _replace(run, "duplicates", group, into, _merge)


def decay(run: Run, candidates: Sequence[Candidate]) -> None:
    """Archive what is neither recent nor valued. Authority has its own expiry, and never fades."""
    rules = _forgetting(run)
    now = run.services.now()
    movable = [memory for memory in filter(_is_movable, candidates) if not memory.content.authority]
    uses = _uses(run, movable)
    fading = []
    for memory in movable:
        feedback = memory.content.feedback or 0
        if rules.fades(_age(memory, now), uses[memory.id], feedback, memory.content.importance):
            fading.append(memory)
    for batch in likeness.evenly(fading, AT_ONCE):
        keys = keys_of(batch)
        run.change("decay", keys, _archive_all, archives=list(keys))


def compress(run: Run, candidates: Sequence[Candidate], older_than_days: float) -> None:
    """Keep the last of a series of status checks, and quote older episodes in summaries."""
    episodes = [memory for memory in _originals(candidates) if memory.label.kind == "episodic"]
    checks = [episode for episode in reversed(episodes) if episode.content.authority]
    for group in _with_same(checks, _SAME_IN_STATUS_CHECKS):
        into = compression.superseded(list(map(_episode, group)))
        _replace(run, "compress", group, into, _keep_the_last)

    for group in _with_same(_ready_for_summary(run, episodes, older_than_days), _SAME_IN_SUMMARY):
        if len(group) < 2:
            continue
        for sources in likeness.evenly(group, SUMMARY_SOURCES):
            keys = keys_of(sources)
            run.change("compress", keys, partial(_summarise, sources), archives=list(keys))


def _replace(
    run: Run,
    job: str,
    group: Sequence[Candidate],
    into: Mapping[int, int],
    work: Callable[[Access, list[Opened]], str],
) -> None:
    """One step for each memory that replaces others. `work` gets that one first."""
    for indexes in likeness.grouped(into, into.get):
        stays = group[into[indexes[0]]]
        replaced = [group[index] for index in indexes]
        run.change(job, keys_of([stays, *replaced]), work, archives=list(keys_of(replaced)))


def _with_same(memories: Sequence[Candidate], names: Sequence[str]) -> list[list[Candidate]]:
    return likeness.grouped(memories, lambda memory: (memory.boundary, memory.fingerprint(names)))


def _is_movable(memory: Candidate) -> bool:
    return memory.content.is_plain and not memory.content.pinned


def _originals(candidates: Sequence[Candidate]) -> list[Candidate]:
    """What may be merged or compressed. Whoever restored a memory wants it as it is."""
    originals = []
    for memory in filter(_is_movable, candidates):
        content = memory.content
        if memory.vectors is not None and not content.derived_from and not content.was_restored:
            originals.append(memory)
    return originals


def _statement(languages: Languages, memory: Candidate) -> Hashable:
    """Equal for memories that say the same. "I ran today" says something else each day."""
    text = tokens.bare(memory.content.text)
    day = None
    if languages.speaks_of_time(text):
        day = (memory.content.occurred_at + memory.content.utc_offset) // DAY
    other_fields = memory.content.public_fields().keys() - _MAY_DIFFER_IN_DUPLICATES
    return (
        memory.boundary,
        memory.fingerprint(other_fields),
        _values(memory),
        wording(text),
        day,
        len(memory.embedding),
    )


def _values(memory: Candidate) -> tuple[Hashable, ...]:
    """What tells its values apart. Two words that are taken for names may share an identity."""
    spellings = []
    for slot in tokens.slots(memory.content.text):
        spellings.append(wording(str(memory.opened.values[slot].spelling)))
    return (*memory.identities, *spellings)


def _lasts_as_long(group: Sequence[Candidate], stays: int, goes: int) -> bool:
    expiry = group[stays].opened.record.expires_at
    return not ends_sooner(expiry, group[goes].opened.record.expires_at)


def _ready_for_summary(
    run: Run, episodes: Sequence[Candidate], older_than_days: float
) -> list[Candidate]:
    rules = _forgetting(run)
    now = run.services.now()
    old = []
    for episode in episodes:
        if _age(episode, now) >= older_than_days * DAY and not episode.content.authority:
            old.append(episode)
    uses = _uses(run, old)
    done = derivation_log.jobs_on(run.services.database, keys_of(old))
    ready = []
    for episode in old:
        if (episode.id, "compress") in done or len(episode.content.text) > LONGEST_EPISODE:
            continue
        if not rules.is_valued(_age(episode, now), uses[episode.id], episode.content.feedback or 0):
            ready.append(episode)
    return ready


def _forgetting(run: Run) -> Forgetting:
    settings = run.services.settings
    return Forgetting(settings.keep_days, settings.keep_score, settings.min_strength)


def _age(memory: Candidate, now: int) -> int:
    """What upkeep made, or someone restored, ages from that moment."""
    content = memory.content
    if content.fresh_at is None:
        return now - content.occurred_at
    return now - max(content.occurred_at, content.fresh_at)


def _uses(run: Run, memories: Sequence[Candidate]) -> dict[str, int]:
    if not memories:
        return {}
    counted = run.services.log.uses(keys_of(memories))
    return {memory.id: counted[memory.id] + memory.content.merged_uses for memory in memories}


def _episode(memory: Candidate) -> Episode:
    text = tokens.bare(memory.content.text)
    authority = memory.comparable(["authority"]).get("authority")
    day = (memory.content.occurred_at + memory.content.utc_offset) // DAY
    return Episode(text, _values(memory), authority, day)


def _archive_all(access: Access, memories: list[Opened]) -> str:
    store(access, [archived(access, opened, "decay") for opened in memories])
    return ""


def _keep_the_last(access: Access, checks: list[Opened]) -> str:
    last = checks[0].record.id
    store(access, [archived(access, opened, "compress", last) for opened in checks[1:]])
    return last


def _merge(access: Access, memories: list[Opened]) -> str:
    """The first takes the others' importance, feedback and uses, so merging never hastens decay."""
    stays = Draft.after(memories[0])
    decide_change(access, stays)
    content = stays.content
    copy_ids = [opened.record.id for opened in memories[1:]]
    uses = content.merged_uses + sum(access.log.uses(copy_ids).values())
    drafts = [stays]
    for opened in memories[1:]:
        copy = opened.record.content
        content.importance = max(content.importance, copy.importance)
        if copy.feedback is not None:
            content.feedback = max(copy.feedback, content.feedback or 0)
        uses += copy.merged_uses
        drafts.append(archived(access, opened, "duplicates", stays.id))
    content.merged_uses = uses
    store(access, drafts)
    access.stage(lambda tx: lineage.link(tx, stays.id, copy_ids))
    return stays.id


def _summarise(episodes: Sequence[Candidate], access: Access, sources: list[Opened]) -> str:
    """The summary quotes, so it keeps its sources' label. It copies marks, and spells no value."""
    label = episodes[0].label
    summary = made_from(access, sources, label, episodes[0].fields(_SAME_IN_SUMMARY))
    summary.values = list(sources[0].values)
    newest_first = episodes[::-1]
    quoted = compression.extract(list(map(_episode, newest_first)), label.source)
    lines = []
    for index in reversed(quoted):
        episode = newest_first[index]
        text = shifted({"text": episode.content.text}, len(summary.values))["text"]
        lines.append(compression.line(text, episode.content.occurred_at, label.source))
        summary.values += episode.opened.values
    summary.content.text = "\n".join(lines)

    drafts = [archived(access, opened, "summary", summary.id) for opened in sources]
    store(access, [summary, *drafts])
    access.stage(lambda tx: derivation_log.record(tx, "compress", summary.id, keys_of(episodes)))
    return summary.id
