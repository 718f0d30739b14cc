"""Procedural memory: match skills to a task, count their runs, and sum up the calls of each tool."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from pydantic import Field

from memwarden.errors import Invalid
from memwarden.gateway.actions.memories.change import (
    IF_MATCH,
    decide_change,
    fetch_for_change,
    show_changed,
)
from memwarden.gateway.actions.memories.drafts import Draft, store
from memwarden.gateway.actions.memories.kinds.gathering import About, best, everything, select
from memwarden.gateway.actions.memories.kinds.guards import queue
from memwarden.gateway.actions.memories.kinds.slots import words
from memwarden.gateway.actions.memories.requests import OneMemory, Texts
from memwarden.gateway.actions.memories.showing import View
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Share, Text, check_limit
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.sealer import Opened
from memwarden.model import Json
from memwarden.stores.rules import skills as rules
from memwarden.stores.rules.facts import normal

_COMMONEST = 10  # argument patterns and errors shown for a tool


class Run(OneMemory):
    success: bool


class Match(About):
    query: Text
    """The task."""
    conditions: Texts | None = None
    """What holds now. If given, a skill matches only if all of its preconditions are among these."""
    min_success_rate: Share | None = None
    """Leaves out the skills that have never run, too."""
    limit: int = Field(5, ge=1)


class ToolStats(About):
    tool: Text | None = None
    """Default: every tool."""


@action("POST /v1/memories/{id}/runs", headers=IF_MATCH)
def record_run(access: Access, request: Run) -> Json:
    """Count one run of a skill towards its success rate."""
    queue(access, [request.id])
    draft = Draft.after(fetch_for_change(access, "update", request))
    if "name" not in (content := draft.content):
        raise Invalid("Only a skill has runs: a procedural memory with a `name`.")
    decide_change(access, draft)
    content |= rules.record(
        content.get("runs", 0) + 1, content.get("successes", 0) + request.success
    )
    return show_changed(access, View(access), store(access, [draft])[0])


@action("POST /v1/skills/match")
def match_skills(access: Access, request: Match) -> Json:
    """The skills for a task, best first, by relevance and by how well each has worked."""
    check_limit(request.limit, access.settings.max_results)
    selected = select(access, request, kinds=["procedural"])
    holding = None if request.conditions is None else set(map(normal, request.conditions))

    def applies(opened: Opened) -> bool:
        if b'"name"' not in opened.record.body or "name" not in (skill := opened.record.content):
            return False
        needed = {words(condition, opened.values) for condition in skill.get("preconditions", ())}
        proven = (
            request.min_success_rate is None
            or skill.get("success_rate", -1) >= request.min_success_rate
        )
        return proven and (holding is None or needed <= holding)

    scored = []
    for hit in best(access, selected, request.query, access.settings.max_results, applies):
        skill = hit.item.payload.record.content
        scored.append(
            (
                rules.fit(hit.score, skill.get("runs", 0), skill.get("successes", 0)),
                hit.item.payload,
            )
        )
    scored = sorted(scored, key=lambda pair: -pair[0])[: request.limit]
    shown = selected.show([opened for _, opened in scored])
    return {
        "results": [
            skill | {"score": score} for skill, (score, _) in zip(shown, scored, strict=True)
        ]
    }


@action("POST /v1/tools/stats")
def tool_stats(access: Access, request: ToolStats) -> Json:
    """For each tool, over the calls that the caller may see: success rate, commonest argument patterns and errors."""
    selected = select(access, request, kinds=["procedural"])
    calls = [
        (opened, content)
        for opened in everything(selected)
        if "tool" in (content := opened.record.content)
    ]
    if request.tool is not None:
        calls = [
            call for call in calls if words(call[1]["tool"], call[0].values) == normal(request.tool)
        ]
    shown = selected.show(
        [opened for opened, _ in calls]
    )  # all of them, since each has a part in the answer
    return {"tools": [_tool(same) for same in _grouped(shown, lambda call: normal(call["tool"]))]}


def _tool(calls: list[Json]) -> Json:
    patterns = _grouped(calls, lambda call: rules.pattern(call.get("parameters")))
    errors = _grouped(
        [call for call in calls if "error" in call], lambda call: normal(call["error"])
    )
    return {
        "tool": calls[-1]["tool"],
        **_rate(calls),
        "arguments": [
            {"pattern": dict(rules.pattern(same[0].get("parameters"))), **_rate(same)}
            for same in patterns[:_COMMONEST]
        ],
        "errors": [
            {"error": same[-1]["error"], "calls": len(same)} for same in errors[:_COMMONEST]
        ],
    }


def _rate(calls: Sequence[Json]) -> Json:
    successes = sum("error" not in call for call in calls)
    return {
        "calls": len(calls),
        "success_rate": rules.record(len(calls), successes)["success_rate"],
    }


def _grouped(calls: Sequence[Json], key: Callable[[Json], Hashable]) -> list[list[Json]]:
    """The largest group first."""
    groups: dict[Hashable, list[Json]] = defaultdict(list)
    for call in calls:
        groups[key(call)].append(call)
    return sorted(groups.values(), key=len, reverse=True)
