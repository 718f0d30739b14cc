"""Turn episodes into facts: by rules, and with a language model if the settings name one.

The episodes stay as they are. With a model, each cluster of episodes takes three steps:
1. An audited step makes the prompt. It commits only if none of the episodes has been shredded.
2. The model is asked, outside any transaction.
3. A second audited step redacts the reply like any write, and stores it as `model_summary` if the
   episodes are unchanged.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from memwarden.errors import Unavailable
from memwarden.gateway.actions.memories.drafts import Draft
from memwarden.gateway.actions.memories.fact_merging import merge_fact
from memwarden.gateway.actions.memories.marking import mark
from memwarden.gateway.actions.memories.slots import words
from memwarden.gateway.actions.memories.storing import store
from memwarden.gateway.actions.memories.workspace import Workspace
from memwarden.gateway.actions.upkeep.chat import Chat, Refused
from memwarden.gateway.actions.upkeep.rules import likeness
from memwarden.gateway.actions.upkeep.rules.extraction import RELATIONS, USER, Fact, facts_in
from memwarden.gateway.actions.upkeep.rules.prompts import BadReply, Prompt
from memwarden.gateway.actions.upkeep.run import Candidate, Run, keys_of, made_from
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.sealer import Opened
from memwarden.gateway.core.tables import derivation_log
from memwarden.model import CLASSIFICATIONS, Json, new_id
from memwarden.redaction import KnownValues, Span
from memwarden.stores.semantic import SemanticContent

RULE_CONFIDENCE = 0.7
MODEL_CONFIDENCE = 0.5
CLUSTER_COSINE = 0.5
CLUSTER_SIZE = 8
LONGEST_EPISODE = 2000  # characters; a longer one is not sent


def consolidate(run: Run, candidates: Sequence[Candidate], chat: Chat | None) -> None:
    """Learn facts from the episodes that have not been used for that yet."""
    episodes = []
    for memory in candidates:
        if memory.label.kind == "episodic" and not memory.content.derived_from:
            episodes.append(memory)
    done = derivation_log.jobs_on(run.services.database, keys_of(episodes))
    for episode in episodes:
        facts = facts_in(
            episode.content.text,
            about_one=len(episode.subjects) == 1,
            in_own_words=episode.label.source == "user",
        )
        for number, fact in enumerate(facts):
            job = f"fact {number}"
            if (episode.id, job) not in done:
                run.change("consolidate", keys_of([episode]), partial(_store_fact, job, fact))
    if chat is None:
        return

    new = []
    for episode in episodes:
        if (episode.id, "abstract") not in done and _may_be_sent(run, episode):
            new.append(episode)
    for group in likeness.grouped(new, lambda episode: episode.boundary):
        vectors = [episode.embedding[0] for episode in group]
        for cluster in likeness.clusters(vectors, CLUSTER_COSINE, CLUSTER_SIZE):
            _ask_model(run, chat, [group[index] for index in cluster])


def _may_be_sent(run: Run, episode: Candidate) -> bool:
    highest = CLASSIFICATIONS.index(run.services.settings.chat_max_classification)
    if CLASSIFICATIONS.index(episode.label.classification) > highest:
        return False
    return episode.vectors is not None and len(episode.content.text) <= LONGEST_EPISODE


def _store_fact(job: str, fact: Fact, access: Access, sources: list[Opened]) -> str | None:
    """The fact reuses its episode's marks, so no value is spelled out."""
    label = sources[0].record.label._replace(kind="semantic")
    draft = made_from(access, sources, label, _fields(fact, RULE_CONFIDENCE))
    draft.values = list(sources[0].values)
    changed = _merge(access, [draft])
    _log_done(access, job, changed, sources)
    return next(iter(changed), None)


def _ask_model(run: Run, chat: Chat, cluster: Sequence[Candidate]) -> None:
    keys = keys_of(cluster)
    if run.dry_run or run.model_error is not None:
        run.model["waiting"] += len(keys)
        return
    prompt = run.step("consolidate", keys, _prompt)  # 1
    if prompt is None:
        return
    run.model["sent"] += len(keys)
    try:
        summary, facts = prompt.read(chat.ask(prompt))  # 2
    except BadReply as error:
        if isinstance(error, Refused):
            run.model_refusal = str(error)
        run.model["waiting"] += len(keys)
        run.model["bad_replies"] += 1
        return
    except Unavailable as error:
        run.model["waiting"] += len(keys)
        run.model_error = str(error)  # it is not asked again in this run
        return
    made = run.step("consolidate", keys, partial(_store_reply, prompt, summary, facts))  # 3
    for memory_id in made or ():
        run.report("consolidate", memory_id, keys)


def _prompt(access: Access, sources: list[Opened]) -> Prompt:
    known = _known(access, sources)

    def find(text: str) -> list[Span]:
        return access.models.detector.find([text], access.policy.pii, known=known, names=False)[0]

    access.entry.facts["sent_to_model"] = access.settings.chat_model
    return Prompt([(source.record.content.text, source.values) for source in sources], find)


def _store_reply(
    prompt: Prompt, summary: str, facts: list[Fact], access: Access, sources: list[Opened]
) -> list[str]:
    record = sources[0].record
    known = _known(access, sources)
    label = record.label._replace(kind="semantic", source="model_summary")

    def redacted(fields: Json) -> Draft:
        draft = made_from(access, sources, label, {})
        marked = mark(access, "write", fields, draft.values, known, prompt.resolve)
        draft.content = draft.content.with_fields(marked)
        return draft

    drafts = []
    for fact in facts:
        if fact.entity != USER or len(record.subjects) == 1:
            drafts.append(redacted(_fields(fact, MODEL_CONFIDENCE)))
    made = []
    if len(sources) > 1:
        (stored,) = store(access, [redacted({"text": summary})])
        made.append(stored.record.id)
    made += _merge(access, drafts)
    _log_done(access, "abstract", made, sources)
    return made


def _log_done(access: Access, job: str, made: list[str], sources: list[Opened]) -> None:
    """The sources count as used even if nothing came of them."""
    product = made[0] if made else new_id()
    ids = [source.record.id for source in sources]
    access.stage(lambda tx: derivation_log.record(tx, job, product, ids))


def _known(access: Access, sources: list[Opened]) -> list[KnownValues]:
    return access.people.known_values(access.people.with_handles(sources[0].record.subjects))


def _fields(fact: Fact, confidence: float) -> Json:
    fields: Json = {**fact._asdict(), "confidence": confidence}
    if fact.relation in RELATIONS and RELATIONS[fact.relation].many_valued:
        fields["many_valued"] = True
    return fields


def _merge(access: Access, drafts: list[Draft]) -> list[str]:
    """Merge facts into the graph, and give the ids of the memories that changed.

    What upkeep reads into an episode never changes a pinned fact, or one that was stated outright:
    that one would have to go when the episode goes. If they differ, the new one is kept as a
    conflict for review.
    """
    space = Workspace(access)
    changed = []
    for draft in drafts:
        content = draft.content.of_type(SemanticContent)
        content.use_composed_text()
        trial = Workspace(access)
        trial.guards = space.guards
        merge_fact(trial, replace(draft, content=content.copy(), values=list(draft.values)))
        protected = _protected_fact(trial)
        if protected is None and trial.drafts:
            changed.append(merge_fact(space, draft)[0])
        elif protected is not None and not _same_value(protected, draft):
            content.state = "conflict"
            content.conflicts_with = protected.record.id
            changed.append(space.add(draft)[0])
    space.store()
    return list(dict.fromkeys(changed))


def _protected_fact(trial: Workspace) -> Opened | None:
    """The first fact that a trial would change, and that is pinned or was stated outright."""
    for draft in trial.drafts:
        if draft.previous is not None:
            content = draft.previous.record.content
            if content.pinned or not content.derived_from:
                return draft.previous
    return None


def _same_value(stored: Opened, draft: Draft) -> bool:
    old = stored.record.content.of_type(SemanticContent)
    new = draft.content.of_type(SemanticContent)
    return words(old.value, stored.values) == words(new.value, draft.values)
