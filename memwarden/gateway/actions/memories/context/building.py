"""Given a conversation, a question and a budget, choose what to put in the prompt.

1. Take the session's turns. The newest of them are sure of half the budget.
2. Route the question, and pack the rest of the budget with the most relevant memories. Scratch
   values and authority go first.
3. Give what is left to more turns, and to a summary of those that do not fit or were evicted.
4. Count what was really laid out, and drop whole items until it fits.

The summary is made afresh from the turns on each call and never stored, so it cannot outlive them.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from pydantic import Field

from memwarden.gateway.actions.memories.context import layout
from memwarden.gateway.actions.memories.counting import counter
from memwarden.gateway.actions.memories.gathering import About, best, everything, select
from memwarden.gateway.actions.memories.requests import Count
from memwarden.gateway.actions.memories.showing import revealable
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Text, check_limit
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.sealer import Opened
from memwarden.model import SOURCES, Json, Kind
from memwarden.redaction import tokens
from memwarden.stores import working
from memwarden.stores.content import FREE_TEXT
from memwarden.stores.search import Hit, pack
from memwarden.stores.semantic import normalize

ROUTE: tuple[tuple[Kind, ...], ...] = (("working",), ("semantic", "procedural"), ("episodic",))
GOOD_ANSWER = 0.6  # a cosine
_SUMMARY_SHARE = 0.2  # of the room for turns, when some are left out
_TURNS_SUMMED_UP = 200  # the latest ones
_SENTENCES_SUMMED_UP = 1000
_DEFAULT_SOURCES = [source for source in SOURCES if source != "external"]
_NOT_IN_EXCERPT = dict.fromkeys(set(FREE_TEXT) - {"role"})


class Context(About):
    """A question, and the room for its answer in a prompt."""

    query: Text
    token_budget: Count
    """The most for `text`, the turns, `system_tokens` and `output_tokens` together."""
    system_tokens: Count = 0
    """What your system prompt and tool definitions take of the budget."""
    output_tokens: Count = 0
    """What to keep free for the model's answer."""
    route: Literal["first", "all"] = "first"
    """Stop at the first kind of memory that has a good answer, or ask them all."""
    limit: int = Field(20, ge=1)
    """The most memories to recall from each step of the route."""


@action("POST /v1/context")
def context(access: Access, request: Context) -> Json:
    """What to put in a prompt: the session's latest `turns`, and recalled data as `text`.

    What has the source `external` is left out, unless `sources` names it.
    """
    check_limit(request.limit, access.settings.max_results)
    if request.sources is None:
        request = request.model_copy(update={"sources": _DEFAULT_SOURCES})
    return _Builder(access, request).build()


class _Builder:
    def __init__(self, access: Access, request: Context) -> None:
        self._access = access
        self._request = request
        self._count = counter(access)
        self._selected = select(access, request)
        self._room = working.room_for_memory(
            request.token_budget, request.system_tokens, request.output_tokens
        )
        self._frame_cost = self._count(layout.block([""]))
        self._line_costs: dict[tuple[str, bytes], int] = {}

    def build(self) -> Json:
        """The answer. The numbers in comments are the steps listed above."""
        turns = []  # 1
        standing = []
        for opened in self._own(kinds=["working"]):
            if opened.record.content.is_turn:
                turns.append(opened)
            else:
                standing.append(opened)
        costs = [self._turn_cost(self._preview(turn)) for turn in turns]
        first = working.count_to_evict(costs, self._room // 2)  # the first turn to be given
        if turns and first == len(turns) and costs[-1] <= self._room:
            first -= 1  # the latest turn may take more than half

        found, good = self._route(turns)  # 2
        present = _ids([*standing, *turns[first:]])
        hits = [hit for hit in found if hit.item.id not in present]
        recalled = self._recall(standing, hits, self._room - sum(costs[first:]))

        left = self._room - self._block_cost(recalled)  # 3
        first = min(first, working.count_to_evict(costs, left - round(left * _SUMMARY_SHARE)))
        left -= sum(costs[first:])
        if not recalled:
            left -= self._frame_cost
        earlier = sorted([*self._left_the_session(), *turns[:first]], key=_order)
        excerpts = self._sum_up(_without(earlier, recalled), left)
        given = turns[self._first_that_fits(turns, costs, first, [*recalled, *excerpts]) :]

        answer = self._lay_out(given, _without(recalled, given), _without(excerpts, given))  # 4
        scores = {hit.item.id: hit.score for hit in hits}
        for memory in answer["memories"]:
            memory["score"] = scores.get(memory["id"])
        answer["answered_by"] = _answered_by(answer, [*good, *found])
        answer["turns_left_out"] = len(turns) - len(answer["turns"])
        return answer

    def _own(self, latest: int = 0, **filters: object) -> list[Opened]:
        """The caller's own memories in this session, so that nobody else can add a turn to it.

        With `latest`, only that many of the last written.
        """
        if self._request.session is None:
            return []
        owner = self._access.caller.principal.name
        selected = select(self._access, self._request, owner=owner, only_session=True, **filters)
        return sorted(everything(selected)[-latest:], key=_order)

    def _left_the_session(self) -> list[Opened]:
        """Evicted turns, and those that have become episodes."""
        episodes = self._own(_TURNS_SUMMED_UP, kinds=["episodic"])
        evicted = self._own(_TURNS_SUMMED_UP, kinds=["working"], state="evicted")
        return evicted + [opened for opened in episodes if opened.record.content.position]

    def _route(self, turns: Sequence[Opened]) -> tuple[list[Hit], list[Hit]]:
        """All hits, best first, and the good ones of the first step that has any."""
        request = self._request
        questions = {turn.record.id for turn in turns if _is_question(turn, request.query)}

        def may_answer(opened: Opened) -> bool:
            return opened.record.id not in questions

        found: list[Hit] = []
        good: list[Hit] = []
        for kinds in ROUTE:
            selected = select(self._access, request, kinds=list(kinds))
            wanted = may_answer if "working" in kinds else None
            hits = best(self._access, selected, request.query, request.limit, wanted)
            found += hits
            if not good:
                good = [hit for hit in hits if hit.trace["vector"] >= GOOD_ANSWER]
            if good and request.route == "first":
                break
        return sorted(found, key=lambda hit: -hit.score), good

    def _recall(self, standing: Sequence[Opened], hits: Sequence[Hit], room: int) -> list[Opened]:
        candidates = list(standing)
        worth = [len(hits) + 1.0] * len(standing)  # more than all hits together
        for hit in hits:
            candidates.append(hit.item.payload)
            worth.append(hit.score)
        return self._pack(candidates, worth, room - self._frame_cost)

    def _sum_up(self, turns: Sequence[Opened], room: int) -> list[Opened]:
        """The sentences of these turns that say most, each as an excerpt of its turn."""
        if room <= 0:
            return []
        sentences = []
        for turn in turns[-_TURNS_SUMMED_UP:]:
            for sentence in working.split_sentences(turn.record.content.text)[
                :_SENTENCES_SUMMED_UP
            ]:
                sentences.append((turn, sentence))
        sentences = sentences[-_SENTENCES_SUMMED_UP:]
        weights = working.sentence_weights([tokens.bare(sentence) for _, sentence in sentences])

        excerpts = []
        worth = []
        for (turn, sentence), weight in zip(sentences, weights, strict=True):
            if weight:
                excerpts.append(_excerpt(turn, sentence))
                worth.append(weight)
        return self._pack(excerpts, worth, room)

    def _first_that_fits(
        self, turns: Sequence[Opened], costs: Sequence[int], first: int, block: Sequence[Opened]
    ) -> int:
        """A turn before `first` may fit in full after all, once its excerpts leave the block."""
        for earlier in range(first):
            room = self._room - sum(costs[earlier:])
            if room >= 0 and self._block_cost(_without(block, turns[earlier:])) <= room:
                return earlier
        return first

    def _pack(self, memories: Sequence[Opened], worth: Sequence[float], room: int) -> list[Opened]:
        costs = list(map(self._line_cost, memories))
        return [memories[index] for index in pack(costs, worth, max(room, 0))]

    def _lay_out(self, turns: list[Opened], recalled: list[Opened], excerpts: list[Opened]) -> Json:
        in_block = [*recalled, *excerpts]
        shown = self._selected.show([*in_block, *turns])
        lines = []
        for index, opened in enumerate(in_block):
            lines.append(layout.line(shown[index], opened, excerpt=index >= len(recalled)))

        shown_turns = shown[len(in_block) :]
        costs = list(map(self._turn_cost, shown_turns))
        first = working.count_to_evict(costs, self._room)
        used = sum(costs[first:])
        while lines and self._count(layout.block(lines)) + used > self._room:
            lines.pop()
        text = layout.block(lines)
        if text:
            used += self._count(text)
        kept = shown[: len(lines)]
        return {
            "text": text,
            "turns": shown_turns[first:],
            "memories": kept[: len(recalled)],
            "summary": " ".join(excerpt["text"] for excerpt in kept[len(recalled) :]),
            "tokens": used,
        }

    def _preview(self, opened: Opened) -> Json:
        if self._request.reveal:
            opened = revealable(self._access, opened)
        return layout.preview(opened, self._access.now, reveal=self._request.reveal)

    def _block_cost(self, memories: Sequence[Opened]) -> int:
        if not memories:
            return 0
        return self._frame_cost + sum(map(self._line_cost, memories))

    def _line_cost(self, opened: Opened) -> int:
        key = (opened.key_id, opened.record.body)
        if key not in self._line_costs:
            line = layout.line(self._preview(opened), opened, excerpt=True)
            self._line_costs[key] = self._count(line + "\n")
        return self._line_costs[key]

    def _turn_cost(self, turn: Json) -> int:
        return max(int(turn.get("token_count", 0)), self._count(turn["text"]))


def _answered_by(answer: Json, hits: Sequence[Hit]) -> str:
    """The kind of the first hit that the answer holds."""
    given = {memory["id"] for memory in (*answer["memories"], *answer["turns"])}
    for hit in hits:
        if hit.item.id in given:
            return hit.item.label.kind
    return "nothing"


def _ids(memories: Sequence[Opened]) -> set[str]:
    return {opened.record.id for opened in memories}


def _without(memories: Sequence[Opened], others: Sequence[Opened]) -> list[Opened]:
    present = _ids(others)
    return [opened for opened in memories if opened.record.id not in present]


def _is_question(turn: Opened, query: str) -> bool:
    """A question is most like itself, and is no answer."""
    text = normalize(turn.spelled(turn.record.content.text))
    return text == normalize(query) or text.endswith("?")


def _order(opened: Opened) -> tuple[int, int, str]:
    content = opened.record.content
    return content.created_at, content.position or 0, opened.record.id


def _excerpt(turn: Opened, sentence: str) -> Opened:
    """A turn with one sentence as all that it says. An excerpt never carries authority."""
    content = turn.record.content.with_fields(_NOT_IN_EXCERPT)
    content.text = sentence
    return turn._replace(record=replace(turn.record, body=content.to_bytes()))
