"""Each tool's report as text for a terminal. Nothing is decided here."""

from collections.abc import Iterable

from memwarden.model import MEMORY_OPERATIONS, Cell, Json
from memwarden.policies.cells import FILTERS
from memwarden.policies.compare import OPENING_CHANGES
from memwarden.policies.purposes import CLOSED_PREFIX
from memwarden.policies.rights import describe

MAX_NAMES = 8  # on one line; the JSON has them all


def check_text(report: Json) -> str:
    """The report of `check`."""
    name = report["file"]
    lines = []
    for level in ("error", "warning"):
        for problem in report[f"{level}s"]:
            lines.append(f"{name}:{problem['line']}: {level}: {problem['cause']}")
            lines.append(f"    {problem['suggestion']}")
    warnings = _count(len(report["warnings"]), "warning")
    if report["ok"]:
        roles = _count(report["roles"], "role")
        rules = _count(report["rules"], "rule")
        lines.append(f"{name} is valid: {roles}, {rules}, {warnings}.")
    else:
        errors = _count(len(report["errors"]), "error")
        if report["more_errors"]:
            errors = f"at least {errors}"
        lines.append(f"{name} is not valid: {errors}, {warnings}.")
    return _join(lines)


def cases_text(report: Json) -> str:
    """The report of `run_cases`."""
    if not report["cases"]:
        return _join([f"FAIL  {report['file']} has no cases. Add some under `cases:`."])
    lines = []
    for case in report["cases"]:
        mark = "ok  " if case["passed"] else "FAIL"
        lines.append(f"{mark}  {case['name']}")
        if case["failure"]:
            lines.append(f"      {report['file']}:{case['line']}: {case['failure']}")
    coverage = report["coverage"]
    covered = f"{coverage['covered']} of {_count(coverage['rules'], 'rule')} covered"
    lines.append("")
    lines.append(f"{report['passed']} passed, {report['failed']} failed; {covered}.")
    if coverage["uncovered"]:
        lines.append(f"No case reaches: {_names(coverage['uncovered'])}")
    return _join(lines)


def explain_text(report: Json) -> str:
    """The report of `explain`."""
    request = _request(report["operation"], report["memory"])
    who = _principal(report["principal"])
    lines = [f"{report['verdict'].capitalize()}: {who} asks to {request}"]
    for role in report["unknown_roles"]:
        lines.append(f"  The policy has no role '{role}', so that grants nothing.")
    for outcome in report["outcomes"]:
        lines.append(f"  {_outcome(outcome)}")
        if len(report["outcomes"]) > 1:
            lines.extend(_box_lines(outcome["cells"]))
    if report["nearest_misses"]:
        lines.append("Nearest misses:")
    for miss in report["nearest_misses"]:
        needs = []
        for key, values in miss["only_for"].items():
            needs.append(f"{key} {_names(values)}".removeprefix("who "))
        lines.append(f"  '{miss['rule']}' (line {miss['line']}) is only for {'; '.join(needs)}")
    return _join(lines)


def _outcome(outcome: Json) -> str:
    cause = "because no rule allows it"
    if outcome["line"]:
        cause = f"by rule '{outcome['rule']}' (line {outcome['line']})"
    elif outcome["rule"].startswith(CLOSED_PREFIX):
        cause = f"because the purpose '{outcome['rule'].removeprefix(CLOSED_PREFIX)}' is closed"
    if not outcome["allowed"]:
        return f"denied {cause}"
    parts = [f"allowed {cause}"]
    if outcome["retention_days"]:
        parts.append(f"kept for {outcome['retention_days']:g} days")
    if outcome["audit_level"] != "access":
        parts.append(f"audit level {outcome['audit_level']}")
    if outcome["needs_justification"]:
        parts.append("needs a justification")
    return "; ".join(parts)


def who_can_text(report: Json) -> str:
    """The report of `who_can`."""
    request = _request(report["operation"], report["memory"])
    if not report["holders"]:
        return _join([f"Nobody can {request}."])
    lines = [f"Who can {request}:"]
    for holder in report["holders"]:
        lines.append(f"  {_holder(holder)}, by {_names(holder['rules'])}")
        if holder["cells"] != [report["memory"]]:
            lines.extend(_box_lines(holder["cells"], "only "))
        if holder["purposes"]:
            lines.append(f"    subject to the person's choice on {_names(holder['purposes'])}")
        for timed in holder["hours"]:
            verb = "allows" if timed["effect"] == "allow" else "denies"
            lines.append(f"    '{timed['rule']}' {verb} in {timed['hours']}")
    return _join(lines)


def diff_text(report: Json) -> str:
    """The report of `diff`."""
    lines = []
    for entry in report["changes"]:
        lines.extend(_change_lines(entry))
    for entry in report["pii"] + report["purposes"] + report["sensitive"]:
        lines.append(
            f"{_signed_change(entry)} for {entry['type']}: {entry['key']} {_old_to_new(entry)}"
        )
    if report["roles_added"]:
        lines.append(f"Roles added: {_names(report['roles_added'])}")
    if report["roles_removed"]:
        lines.append(f"Roles removed: {_names(report['roles_removed'])}")
    if report["gains"]:
        return _join([*lines, "", "The new policy opens something: see the lines with +."])
    if lines:
        return _join([*lines, "", "The new policy opens nothing."])
    return "The two policies decide alike."


def _change_lines(entry: Json) -> list[str]:
    who = _names([_holder(holder) for holder in entry["who"]])
    lines = [f"{_signed_change(entry)} for {who}: {', '.join(entry['operations'])}"]
    if entry["obligation"]:
        lines.append(f"    {entry['obligation']}: {_old_to_new(entry)}")
    if entry["operations"][0] in MEMORY_OPERATIONS:
        lines.extend(_box_lines(entry["cells"]))
    if entry["choices"] is not None:
        lines.append(f"    only for some people, such as one who {_chosen(entry['choices'])}")
    when = entry["when"]
    if when:
        conditions = []
        for side in ("inside", "outside"):
            for hours in when[side]:
                conditions.append(f"{side} {hours}")
        lines.append(f"    {' and '.join(conditions)}, as at {when['example']}")
    return lines


def _chosen(choices: Json) -> str:
    parts = []
    for purpose, allowed in choices.items():
        verb = "agreed to" if allowed else "refused"
        parts.append(f"{verb} {purpose}")
    return ", ".join(parts) or "has made no choice"


def _signed_change(entry: Json) -> str:
    sign = "+" if entry["change"] in OPENING_CHANGES else "-"
    return f"{sign} {entry['change']}"


def _old_to_new(entry: Json) -> str:
    return f"{_value(entry['old'])} -> {_value(entry['new'])}"


def replay_text(report: Json) -> str:
    """The report of `replay`."""
    if not report["requests"]:
        return "There are no requests to replay, so this says nothing about the draft."
    lines = []
    for entry in report["differences"]:
        lines.extend(_difference_lines(entry))
    for entry in report["filters"]:
        lines.extend(_filter_lines(entry))
    if report.get("vetoed_by_opa"):
        vetoed = _count(report["vetoed_by_opa"], "request")
        lines.append(f"OPA vetoed {vetoed}, whatever the draft says of them.")
    kinds = f"{report['newly_allowed']} newly allowed, {report['newly_denied']} newly denied"
    if report["refiltered"]:
        kinds += f", {report['refiltered']} filtered differently"
    requests = _count(report["requests"], "request")
    lines.append(f"{report['changed']} of {requests} would change: {kinds}.")
    return _join(lines)


def _difference_lines(entry: Json) -> list[str]:
    cell = None
    if entry["memory"]:
        cell = Cell(**entry["memory"])
    request = describe(entry["operation"], cell)
    verdict = "+ now allowed" if entry["allowed"] else "- now denied"
    times = _count(entry["count"], "time")
    return [
        f"{verdict}, {times}: {_principal(entry['principal'])}, {request}",
        f"    rule {entry['rule']}; {_examples(entry)}",
    ]


def _filter_lines(entry: Json) -> list[str]:
    times = _count(entry["count"], "time")
    return [
        f"~ filtered differently, {times}: {_principal(entry['principal'])}, {entry['operation']}",
        *_box_lines(entry["gained"], "+ now reaches "),
        *_box_lines(entry["lost"], "- no longer reaches "),
        f"    {_examples(entry)}",
    ]


def _examples(entry: Json) -> str:
    return "audit entries " + ", ".join(map(str, entry["examples"]))


def _join(lines: Iterable[str]) -> str:
    """Join lines. Names come from users, so control characters are shown as escapes."""
    escaped = []
    for line in lines:
        escaped.append("".join(map(_printable, line)))
    return "\n".join(escaped)


def _printable(character: str) -> str:
    if character.isprintable():
        return character
    return ascii(character)[1:-1]


def _count(number: int, noun: str) -> str:
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun}s"


def _names(names: list[str]) -> str:
    listed = ", ".join(names[:MAX_NAMES])
    if len(names) > MAX_NAMES:
        return f"{listed} and {len(names) - MAX_NAMES} more"
    return listed


def _holder(holder: Json) -> str:
    parts = [f"role {role}" for role in holder["roles"]]
    if holder["agent"]:
        parts.append(f"agent {holder['agent']}")
    who = " with ".join(parts) or "anyone"
    if "tenant" in holder:
        return f"{who} in tenant {holder['tenant']}"
    return who


def _principal(principal: Json) -> str:
    name = principal["name"] or "someone"
    roles = ", ".join(principal["roles"]) or "no role"
    if "tenant" in principal:
        return f"{name} ({roles}) of tenant {principal['tenant']}"
    return f"{name} ({roles})"


def _box_lines(boxes: list[Json], prefix: str = "") -> list[str]:
    return [f"    {prefix}{_box(box)}" for box in boxes]


def _box(box: Json) -> str:
    narrowed = []
    for key, known in FILTERS.items():
        if len(box[key]) < len(known):
            narrowed.append(f"{key}: {', '.join(box[key])}")
    return "; ".join(narrowed) or "all memories"


def _request(operation: str, box: Json) -> str:
    if operation in MEMORY_OPERATIONS:
        return f"{operation} ({_box(box)})"
    return operation


def _value(value: object) -> str:
    if isinstance(value, float):
        return f"{value:g}"
    if value is None or isinstance(value, bool):
        return str(value).lower()
    return str(value)
