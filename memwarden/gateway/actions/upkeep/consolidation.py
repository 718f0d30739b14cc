"""Episodes into facts: by rules, and with a language model if the settings name one. The episodes stay as they are.

With a model, each cluster of episodes takes three moves:
1. An audited step makes the prompt. It commits only if none of the episodes has been shredded.
2. The model is asked, outside any transaction.
3. A second step redacts the reply like any write, and stores it as `model_summary` if the episodes are unchanged.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from memwarden.errors import Unavailable
from memwarden.gateway.actions.memories import derivation_log
from memwarden.gateway.actions.memories.drafts import Draft, store
from memwarden.gateway.actions.memories.kinds.facts import merge_fact
from memwarden.gateway.actions.memories.kinds.slots import words
from memwarden.gateway.actions.memories.kinds.wording import compose
from memwarden.gateway.actions.memories.kinds.workspace import Workspace
from memwarden.gateway.actions.memories.marking import mark
from memwarden.gateway.actions.upkeep.chat import Chat
from memwarden.gateway.actions.upkeep.rules import likeness
from memwarden.gateway.actions.upkeep.rules.extraction import RELATIONS, USER, Fact, facts_in
from memwarden.gateway.actions.upkeep.rules.prompts import BadReply, Prompt
from memwarden.gateway.actions.upkeep.run import Run, Shelf, Shelved, keys_of, made_from
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.sealer import Opened
from memwarden.model import CLASSIFICATIONS, Json, new_id
from memwarden.redaction import KnownValues

RULE_CONFIDENCE, MODEL_CONFIDENCE = 0.7, 0.5
CLUSTER_COSINE, CLUSTER_SIZE = 0.5, 8
LONGEST_EPISODE = 2000  # characters; a longer one is not sent


def consolidate(run: Run, shelf: Shelf, chat: Chat | None) -> None:
    episodes = [
        one for one in shelf if one.label.kind == "episodic" and not one.content.get("derived_from")
    ]
    used = derivation_log.jobs_on(run.services.database, keys_of(episodes))
    for one in episodes:
        text, source = one.content["text"], one.label.source
        for number, fact in enumerate(
            facts_in(text, about_one=len(one.subjects) == 1, in_own_words=source == "user")
        ):
            if (one.id, job := f"fact {number}") not in used:
                run.change("consolidate", keys_of([one]), partial(_store_fact, job, fact))
    if chat is not None:
        allowed = CLASSIFICATIONS[
            : CLASSIFICATIONS.index(run.services.settings.chat_max_classification) + 1
        ]
        new = [
            one
            for one in episodes
            if (one.id, "abstract") not in used and one.label.classification in allowed
        ]
        new = [
            one
            for one in new
            if one.vectors is not None and len(one.content["text"]) <= LONGEST_EPISODE
        ]
        for group in likeness.grouped(new, lambda one: one.home):
            vectors = [one.vectors[0] for one in group if one.vectors is not None]
            for cluster in likeness.clusters(vectors, CLUSTER_COSINE, CLUSTER_SIZE):
                _abstract(run, chat, [group[at] for at in cluster])


def _store_fact(job: str, fact: Fact, access: Access, sources: list[Opened]) -> str | None:
    """The fact reuses its episode's marks, so no value is spelled out."""
    label = sources[0].record.label._replace(kind="semantic")
    draft = made_from(access, sources, label, _fields(fact, RULE_CONFIDENCE))
    draft.values = [*sources[0].values]
    merged = _merge(access, [draft])
    access.stage(
        lambda tx: derivation_log.record(
            tx, job, merged[0] if merged else new_id(), [sources[0].record.id]
        )
    )
    return merged[0] if merged else None


def _abstract(run: Run, chat: Chat, cluster: Sequence[Shelved]) -> None:
    keys = keys_of(cluster)
    if run.dry_run or run.model_error is not None:
        run.model["waiting"] += len(keys)
        return
    if (prompt := run.step("consolidate", keys, _prompt)) is None:  # 1
        return
    run.model["sent"] += len(keys)
    try:
        summary, facts = prompt.read(chat.ask(prompt))  # 2
    except (BadReply, Unavailable) as error:
        run.model["waiting"] += len(keys)
        if isinstance(error, Unavailable):  # it is not asked again in this run
            run.model_error = str(error)
        else:
            run.model["bad_replies"] += 1
        return
    for made in (
        run.step("consolidate", keys, partial(_store_reply, prompt, summary, facts)) or ()
    ):  # 3
        run.report("consolidate", made, keys)


def _prompt(access: Access, sources: list[Opened]) -> Prompt:
    known, detector = _known(access, sources), access.models.detector
    access.entry.facts["sent_to_model"] = access.settings.chat_model
    return Prompt(
        [(one.record.content["text"], one.values) for one in sources],
        lambda text: detector.find([text], access.policy.pii, known=known, names=False)[0],
    )


def _store_reply(
    prompt: Prompt, summary: str, facts: list[Fact], access: Access, sources: list[Opened]
) -> list[str]:
    record, known = sources[0].record, _known(access, sources)
    label = record.label._replace(kind="semantic", source="model_summary")

    def redacted(fields: Json) -> Draft:
        draft = made_from(access, sources, label, {})
        draft.content |= mark(access, "write", fields, draft.values, known, prompt.resolve)
        return draft

    about = [fact for fact in facts if fact.entity != USER or len(record.subjects) == 1]
    drafts = [redacted(_fields(fact, MODEL_CONFIDENCE)) for fact in about]
    made = [store(access, [redacted({"text": summary})])[0].record.id] if len(sources) > 1 else []
    made += _merge(access, drafts)
    ids = [one.record.id for one in sources]
    access.stage(
        lambda tx: derivation_log.record(tx, "abstract", made[0] if made else new_id(), ids)
    )
    return made


def _known(access: Access, sources: list[Opened]) -> list[KnownValues]:
    return access.people.known_values(access.people.with_handles(sources[0].record.subjects))


def _fields(fact: Fact, confidence: float) -> Json:
    many = fact.relation in RELATIONS and RELATIONS[fact.relation].many_valued
    return fact._asdict() | {"confidence": confidence} | ({"many_valued": True} if many else {})


def _merge(access: Access, drafts: list[Draft]) -> list[str]:
    """Merge facts into the graph, and give the ids of the memories that changed.

    What upkeep reads into an episode never changes a pinned fact, or one that was stated outright: that one would
    have to go when the episode goes. If they differ, the new one is kept as a conflict for review.
    """
    space, changed = Workspace(access), []
    for draft in drafts:
        draft.content |= {"text": compose(draft.content), "_composed": True}
        trial = Workspace(access)
        trial.guards = space.guards
        merge_fact(trial, replace(draft, content=dict(draft.content), values=[*draft.values]))
        kept = next(
            (one.previous for one in trial.drafts if one.previous and _is_not_ours(one.previous)),
            None,
        )
        if kept is None and trial.drafts:
            changed.append(merge_fact(space, draft)[0])
        elif kept is not None and not _same_value(kept, draft):
            draft.content |= {"state": "conflict", "conflicts_with": kept.record.id}
            changed.append(space.add(draft)[0])
    space.store()
    return list(dict.fromkeys(changed))


def _is_not_ours(fact: Opened) -> bool:
    content = fact.record.content
    return bool(content.get("pinned") or not content.get("derived_from"))


def _same_value(stored: Opened, draft: Draft) -> bool:
    return words(stored.record.content["value"], stored.values) == words(
        draft.content["value"], draft.values
    )
