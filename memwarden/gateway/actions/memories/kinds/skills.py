"""Procedural memory: match skills to a task, count their runs, and sum up each tool's calls."""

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
from memwarden.gateway.actions.memories.drafts import Draft
from memwarden.gateway.actions.memories.gathering import About, best, everything, select
from memwarden.gateway.actions.memories.requests import OneMemory, Texts
from memwarden.gateway.actions.memories.showing import View
from memwarden.gateway.actions.memories.slots import words
from memwarden.gateway.actions.memories.storing import store
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Share, Text, check_limit
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.sealer import Opened
from memwarden.model import Json
from memwarden.stores.procedural import ProceduralContent, argument_pattern, success_rate
from memwarden.stores.semantic import normalize

_COMMONEST = 10  # argument patterns and errors shown for a tool


class Run(OneMemory):
    success: bool


class Match(About):
    query: Text
    """The task."""
    conditions: Texts | None = None
    """What holds now.
    If given, a skill matches only if all of its preconditions are among these."""
    min_success_rate: Share | None = None
    """Leaves out the skills that have never run, too."""
    limit: int = Field(5, ge=1)


class ToolStats(About):
    tool: Text | None = None
    """Default: every tool."""


@action("POST /v1/memories/{id}/runs", headers=IF_MATCH)
def record_run(access: Access, request: Run) -> Json:
    """Count one run of a skill towards its success rate."""
    access.locks.take([request.id])
    draft = Draft.after(fetch_for_change(access, "update", request))
    skill = draft.content
    if not (isinstance(skill, ProceduralContent) and skill.is_skill):
        raise Invalid("Only a skill has runs: a procedural memory with a `name`.")
    decide_change(access, draft)
    skill.add_run(succeeded=request.success)
    return show_changed(access, View(access), store(access, [draft])[0])


@action("POST /v1/skills/match")
def match_skills(access: Access, request: Match) -> Json:
    """The skills for a task, best first, by relevance and by how well each has worked."""
    max_results = access.settings.max_results
    check_limit(request.limit, max_results)
    selected = select(access, request, kinds=["procedural"])

    scored = []
    for hit in best(access, selected, request.query, max_results, _skill_test(request)):
        opened = hit.item.payload
        scored.append((_content(opened).score(hit.score), opened))
    scored.sort(key=lambda pair: -pair[0])
    del scored[request.limit :]

    shown = selected.show([opened for _, opened in scored])
    for skill, (score, _) in zip(shown, scored, strict=True):
        skill["score"] = score
    return {"results": shown}


@action("POST /v1/tools/stats")
def tool_stats(access: Access, request: ToolStats) -> Json:
    """For each tool: success rate, commonest argument patterns and errors.

    It counts the calls that the caller may see.
    """
    selected = select(access, request, kinds=["procedural"])
    calls = []
    for opened in everything(selected):
        tool = _content(opened).tool
        if tool is None:
            continue
        if request.tool is None or words(tool, opened.values) == normalize(request.tool):
            calls.append(opened)
    shown = selected.show(calls)  # all of them, since each has a part in the answer
    by_tool = _grouped(shown, lambda call: normalize(call["tool"]))
    return {"tools": [_summary(same_tool) for same_tool in by_tool]}


def _skill_test(request: Match) -> Callable[[Opened], bool]:
    """Whether a memory is a skill that has worked well enough, and whose preconditions hold."""
    conditions = set(map(normalize, request.conditions or ()))
    least_rate = request.min_success_rate

    def applies(opened: Opened) -> bool:
        if b'"name"' not in opened.record.body:  # spares parsing the many calls of tools
            return False
        skill = _content(opened)
        if not skill.is_skill:
            return False
        rate = skill.success_rate
        if least_rate is not None and (rate is None or rate < least_rate):
            return False
        if request.conditions is None:
            return True
        return all(words(needed, opened.values) in conditions for needed in skill.preconditions)

    return applies


def _content(opened: Opened) -> ProceduralContent:
    return opened.record.content.of_type(ProceduralContent)


def _summary(calls: list[Json]) -> Json:
    """One tool's figures, from its calls as they are shown."""
    arguments = []
    for same_pattern in _grouped(calls, _pattern)[:_COMMONEST]:
        arguments.append({"pattern": dict(_pattern(same_pattern[0])), **_rate(same_pattern)})

    failed = [call for call in calls if "error" in call]
    errors = []
    for same_error in _grouped(failed, lambda call: normalize(call["error"]))[:_COMMONEST]:
        errors.append({"error": same_error[-1]["error"], "calls": len(same_error)})

    return {"tool": calls[-1]["tool"], **_rate(calls), "arguments": arguments, "errors": errors}


def _pattern(call: Json) -> tuple[tuple[str, str], ...]:
    return argument_pattern(call.get("parameters"))


def _rate(calls: Sequence[Json]) -> Json:
    successes = sum("error" not in call for call in calls)
    return {"calls": len(calls), "success_rate": success_rate(len(calls), successes)}


def _grouped(calls: Sequence[Json], key: Callable[[Json], Hashable]) -> list[list[Json]]:
    """The largest group comes first."""
    groups: dict[Hashable, list[Json]] = defaultdict(list)
    for call in calls:
        groups[key(call)].append(call)
    return sorted(groups.values(), key=len, reverse=True)
