"""Given a conversation, a question and a budget, choose what to put in the prompt.

1. Take the session's turns. The newest of them are sure of half the budget.
2. Route the question, and pack the rest of the budget with the most relevance. Scratch values and authority go first.
3. Give what is left to more turns, and to a summary of those that do not fit or were evicted.
4. Count what was really laid out, and drop whole items until it fits.

The summary is made afresh from the turns on each call and never stored, so it cannot outlive them.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import orjson
from pydantic import Field

from memwarden.gateway.actions.memories.context import layout
from memwarden.gateway.actions.memories.counting import counter
from memwarden.gateway.actions.memories.kinds.gathering import About, best, everything, select
from memwarden.gateway.actions.memories.requests import FREE_TEXT, Count
from memwarden.gateway.actions.memories.showing import revealable
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Text, check_limit
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.sealer import Opened
from memwarden.model import Json, Kind
from memwarden.redaction import tokens
from memwarden.stores.rules import budget, summary
from memwarden.stores.rules.facts import normal
from memwarden.stores.search import Hit, pack

ROUTE: tuple[tuple[Kind, ...], ...] = (("working",), ("semantic", "procedural"), ("episodic",))
GOOD_ANSWER = 0.6  # a cosine
_SUMMARY_SHARE = 0.2  # of the room for turns, when some are left out
_TURNS_SUMMED_UP, _SENTENCES_SUMMED_UP = 200, 1000  # the latest ones


class Context(About):
    query: Text
    token_budget: Count
    """The most that `text` and the turns may take together, with `system_tokens` and `output_tokens`."""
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
    """What to put in a prompt: the session's latest `turns`, and as `text` a block of recalled data."""
    check_limit(request.limit, access.settings.max_results)
    return _Builder(access, request).build()


class _Builder:
    def __init__(self, access: Access, request: Context) -> None:
        self._access, self._request, self._count = access, request, counter(access)
        self._selected = select(access, request)
        self._room = budget.room(request.token_budget, request.system_tokens, request.output_tokens)
        self._frame = self._count(layout.block([""]))
        self._line_costs: dict[tuple[str, bytes], int] = {}

    def build(self) -> Json:
        own = self._own(kinds=["working"])  # 1
        standing = [one for one in own if not _is_turn(one.record.content)]
        turns = [one for one in own if _is_turn(one.record.content)]
        costs = [self._turn_cost(self._preview(one)) for one in turns]
        out = budget.how_many_leave(costs, self._room // 2)
        if turns and out == len(turns) and costs[-1] <= self._room:
            out -= 1  # the live turn may take more than half

        found, good = self._route(turns)  # 2
        present = _ids([*standing, *turns[out:]])
        hits = [hit for hit in found if hit.item.id not in present]
        worth = [len(hits) + 1.0] * len(standing) + [hit.score for hit in hits]
        candidates = [*standing, *(hit.item.payload for hit in hits)]
        recalled = self._pack(candidates, worth, self._room - sum(costs[out:]) - self._frame)

        left = self._room - self._block_cost(recalled)  # 3
        out = min(out, budget.how_many_leave(costs, left - round(left * _SUMMARY_SHARE)))
        earlier = _without(sorted([*self._left_the_session(), *turns[:out]], key=_order), recalled)
        excerpts = self._sum_up(earlier, left - sum(costs[out:]) - (0 if recalled else self._frame))
        for first in range(out):  # a turn that fits in full after all needs no excerpt
            if sum(costs[first:]) <= self._room:
                rest = _without([*recalled, *excerpts], turns[first:])
                if sum(costs[first:]) + self._block_cost(rest) <= self._room:
                    out = first
                    break

        answer = self._lay_out(
            turns[out:], _without(recalled, turns[out:]), _without(excerpts, turns[out:])
        )  # 4
        scores = {hit.item.id: hit.score for hit in hits}
        for memory in answer["memories"]:
            memory["score"] = scores.get(memory["id"])
        given = {memory["id"] for memory in (*answer["memories"], *answer["turns"])}
        answered_by = next(
            (hit.item.label.kind for hit in (*good, *found) if hit.item.id in given), "nothing"
        )
        return answer | {
            "answered_by": answered_by,
            "turns_left_out": len(turns) - len(answer["turns"]),
        }

    def _own(self, **narrower: object) -> list[Opened]:
        """The caller's own memories in this session. Nobody else can put a turn into its conversation."""
        if self._request.session is None:
            return []
        owner = self._access.caller.principal.name
        found = everything(
            select(self._access, self._request, owner=owner, only_session=True, **narrower)
        )
        return sorted(found, key=_order)

    def _left_the_session(self) -> list[Opened]:
        episodes = [
            one for one in self._own(kinds=["episodic"])[-_TURNS_SUMMED_UP:] if _order(one)[1]
        ]
        return [*self._own(kinds=["working"], state="evicted")[-_TURNS_SUMMED_UP:], *episodes]

    def _route(self, turns: Sequence[Opened]) -> tuple[list[Hit], list[Hit]]:
        """All hits, best first, and the good ones of the first step that has any."""
        request, found, good = self._request, list[Hit](), list[Hit]()
        asking = {one.record.id for one in turns if _asks(one, request.query)}
        for kinds in ROUTE:
            selected = select(self._access, request, kinds=list(kinds))
            hits = best(
                self._access,
                selected,
                request.query,
                request.limit,
                lambda one: one.record.id not in asking,
            )
            found += hits
            good = good or [hit for hit in hits if hit.trace["vector"] >= GOOD_ANSWER]
            if good and request.route == "first":
                break
        return sorted(found, key=lambda hit: -hit.score), good

    def _sum_up(self, turns: Sequence[Opened], room: int) -> list[Opened]:
        parts = [
            (one, sentence)
            for one in turns[-_TURNS_SUMMED_UP:]
            for sentence in summary.sentences(one.record.content["text"])[:_SENTENCES_SUMMED_UP]
        ][-_SENTENCES_SUMMED_UP:]
        weights = summary.weights([tokens.bare(sentence) for _, sentence in parts])
        said = [
            (_excerpt(*part), weight)
            for part, weight in zip(parts, weights, strict=True)
            if weight and room > 0
        ]
        return self._pack([one for one, _ in said], [weight for _, weight in said], room)

    def _pack(self, memories: Sequence[Opened], worth: Sequence[float], room: int) -> list[Opened]:
        return [
            memories[at] for at in pack(list(map(self._line_cost, memories)), worth, max(room, 0))
        ]

    def _block_cost(self, memories: Sequence[Opened]) -> int:
        return self._frame + sum(map(self._line_cost, memories)) if memories else 0

    def _lay_out(self, turns: list[Opened], recalled: list[Opened], excerpts: list[Opened]) -> Json:
        shown = iter(self._selected.show([*recalled, *excerpts, *turns]))
        memories, earlier, said = (
            [next(shown) for _ in group] for group in (recalled, excerpts, turns)
        )
        lines = [layout.line(*pair) for pair in zip(memories, recalled, strict=True)]
        lines += [layout.line(*pair, excerpt=True) for pair in zip(earlier, excerpts, strict=True)]
        costs = list(map(self._turn_cost, said))
        out = budget.how_many_leave(costs, self._room)
        while lines and self._count(layout.block(lines)) + sum(costs[out:]) > self._room:
            lines.pop()
        text = layout.block(lines)
        return {
            "text": text,
            "turns": said[out:],
            "memories": memories[: len(lines)],
            "summary": " ".join(
                one["text"] for one in earlier[: max(len(lines) - len(memories), 0)]
            ),
            "tokens": sum(costs[out:]) + (self._count(text) if text else 0),
        }

    def _preview(self, opened: Opened) -> Json:
        opened = revealable(self._access, opened) if self._request.reveal else opened
        return layout.preview(opened, self._access.now, reveal=self._request.reveal)

    def _line_cost(self, opened: Opened) -> int:
        if (key := (opened.key_id, opened.record.body)) not in self._line_costs:
            self._line_costs[key] = self._count(
                layout.line(self._preview(opened), opened, excerpt=True) + "\n"
            )
        return self._line_costs[key]

    def _turn_cost(self, turn: Json) -> int:
        return max(int(turn.get("token_count", 0)), self._count(turn["text"]))


def _ids(memories: Sequence[Opened]) -> set[str]:
    return {one.record.id for one in memories}


def _without(memories: Sequence[Opened], others: Sequence[Opened]) -> list[Opened]:
    present = _ids(others)
    return [one for one in memories if one.record.id not in present]


def _is_turn(content: Json) -> bool:
    return not any(content.get(name) for name in ("key", "layer", "authority"))


def _asks(turn: Opened, query: str) -> bool:
    """A question is most like itself, and is no answer."""
    text = normal(turn.spelled(turn.record.content["text"]))
    return text == normal(query) or text.endswith("?")


def _order(opened: Opened) -> tuple[int, int, str]:
    content = opened.record.content
    return content["created_at"], content.get("position", 0), opened.record.id


def _excerpt(opened: Opened, sentence: str) -> Opened:
    """A turn with one sentence as all that it says. An excerpt never carries authority."""
    content = {
        name: value
        for name, value in opened.record.content.items()
        if name == "role" or name not in FREE_TEXT
    }
    return opened._replace(
        record=replace(opened.record, body=orjson.dumps(content | {"text": sentence}))
    )
