"""Each tool's report as text for a terminal. Nothing is decided here."""

from collections.abc import Iterable

from memwarden.model import MEMORY_OPERATIONS, Cell, Json
from memwarden.policies.cells import FILTERS
from memwarden.policies.rights import describe

MAX_NAMES = 8  # on one line; the JSON has them all


def check_text(report: Json) -> str:
    lines = []
    for level in ("error", "warning"):
        for problem in report[level + "s"]:
            lines += [
                f"{report['file']}:{problem['line']}: {level}: {problem['cause']}",
                f"    {problem['suggestion']}",
            ]
    warnings = _count(len(report["warnings"]), "warning")
    if report["ok"]:
        size = f"{_count(report['roles'], 'role')}, {_count(report['rules'], 'rule')}"
        return _join([*lines, f"{report['file']} is valid: {size}, {warnings}."])
    errors = ("at least " if report["more_errors"] else "") + _count(len(report["errors"]), "error")
    return _join([*lines, f"{report['file']} is not valid: {errors}, {warnings}."])


def cases_text(report: Json) -> str:
    if not report["cases"]:
        return _join([f"FAIL  {report['file']} has no cases. Add some under `cases:`."])
    lines = []
    for case in report["cases"]:
        lines.append(f"{'ok  ' if case['passed'] else 'FAIL'}  {case['name']}")
        if case["failure"]:
            lines.append(f"      {report['file']}:{case['line']}: {case['failure']}")
    coverage = report["coverage"]
    covered = f"{coverage['covered']} of {_count(coverage['rules'], 'rule')} covered"
    lines += ["", f"{report['passed']} passed, {report['failed']} failed; {covered}."]
    if coverage["uncovered"]:
        lines.append(f"No case reaches: {_names(coverage['uncovered'])}")
    return _join(lines)


def explain_text(report: Json) -> str:
    request = _request(report["operation"], report["memory"])
    lines = [f"{report['verdict'].capitalize()}: {_principal(report['principal'])} asks to {request}"]
    lines += [f"  The policy has no role '{role}', so that grants nothing." for role in report["unknown_roles"]]
    for outcome in report["outcomes"]:
        verdict = "allowed" if outcome["allowed"] else "denied"
        by = f"by rule '{outcome['rule']}' (line {outcome['line']})" if outcome["line"] else "because no rule allows it"
        lines.append(f"  {verdict} {by}{_obligations(outcome) if outcome['allowed'] else ''}")
        if len(report["outcomes"]) > 1:
            lines += [f"    {_box(box)}" for box in outcome["cells"]]
    if report["nearest_misses"]:
        lines.append("Nearest misses:")
    for miss in report["nearest_misses"]:
        needs = [f"{key} {_names(values)}".removeprefix("who ") for key, values in miss["only_for"].items()]
        lines.append(f"  '{miss['rule']}' (line {miss['line']}) is only for {'; '.join(needs)}")
    return _join(lines)


def who_can_text(report: Json) -> str:
    request = _request(report["operation"], report["memory"])
    lines = [f"Who can {request}:" if report["holders"] else f"Nobody can {request}."]
    for holder in report["holders"]:
        lines.append(f"  {_holder(holder)}, by {_names(holder['rules'])}")
        if holder["cells"] != [report["memory"]]:
            lines += [f"    only {_box(box)}" for box in holder["cells"]]
        for each in holder["hours"]:
            lines.append(
                f"    '{each['rule']}' {'allows' if each['effect'] == 'allow' else 'denies'} in {each['hours']}"
            )
    return _join(lines)


def diff_text(report: Json) -> str:
    lines = []
    for entry in report["changes"]:
        sign = "+" if entry["change"] in ("gained", "loosened") else "-"
        who = _names([_holder(holder) for holder in entry["who"]])
        lines.append(f"{sign} {entry['change']} for {who}: {', '.join(entry['operations'])}")
        if entry["obligation"]:
            lines.append(f"    {entry['obligation']}: {_value(entry['old'])} -> {_value(entry['new'])}")
        if entry["operations"][0] in MEMORY_OPERATIONS:
            lines += [f"    {_box(box)}" for box in entry["cells"]]
        if when := entry["when"]:
            sides = [f"{side} {hours}" for side in ("inside", "outside") for hours in when[side]]
            lines.append(f"    {' and '.join(sides)}, as at {when['example']}")
    for entry in report["pii"]:
        change = f"{entry['key']} {_value(entry['old'])} -> {_value(entry['new'])}"
        lines.append(f"{'+' if entry['change'] == 'loosened' else '-'} {entry['change']} for {entry['type']}: {change}")
    lines += [
        f"Roles {key}: {_names(report[f'roles_{key}'])}" for key in ("added", "removed") if report[f"roles_{key}"]
    ]
    if report["gains"]:
        return _join([*lines, "", "The new policy opens something: see the lines with +."])
    return _join([*lines, "", "The new policy opens nothing."] if lines else ["The two policies decide alike."])


def replay_text(report: Json) -> str:
    lines = []
    for entry in report["differences"]:
        request = describe(entry["operation"], entry["memory"] and Cell(**entry["memory"]))
        verdict = "+ now allowed" if entry["allowed"] else "- now denied"
        lines.append(f"{verdict}, {_count(entry['count'], 'time')}: {_principal(entry['principal'])}, {request}")
        lines.append(f"    rule {entry['rule']}; audit entries {', '.join(map(str, entry['examples']))}")
    for entry in report["filters"]:
        who = f"{_principal(entry['principal'])}, {entry['operation']}"
        lines.append(f"~ filtered differently, {_count(entry['count'], 'time')}: {who}")
        lines += [f"    + now reaches {_box(box)}" for box in entry["gained"]]
        lines += [f"    - no longer reaches {_box(box)}" for box in entry["lost"]]
        lines.append(f"    audit entries {', '.join(map(str, entry['examples']))}")
    if report.get("vetoed_by_opa"):
        lines.append(f"OPA vetoed {_count(report['vetoed_by_opa'], 'request')}, whatever the draft says of them.")
    if not report["requests"]:
        return "There are no requests to replay, so this says nothing about the draft."
    split = f"{report['newly_allowed']} newly allowed, {report['newly_denied']} newly denied"
    split += f", {report['refiltered']} filtered differently" if report["refiltered"] else ""
    return _join([*lines, f"{report['changed']} of {_count(report['requests'], 'request')} would change: {split}."])


def _join(lines: Iterable[str]) -> str:
    """Names come from users, so control characters are shown and never sent to the terminal."""
    return "\n".join("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line) for line in lines)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _names(names: list[str]) -> str:
    return ", ".join(names[:MAX_NAMES]) + (f" and {len(names) - MAX_NAMES} more" if len(names) > MAX_NAMES else "")


def _holder(holder: Json) -> str:
    parts = [f"role {role}" for role in holder["roles"]] + ([f"agent {holder['agent']}"] if holder["agent"] else [])
    return " with ".join(parts) or "anyone"


def _principal(principal: Json) -> str:
    return f"{principal['name'] or 'someone'} ({', '.join(principal['roles']) or 'no role'})"


def _box(box: Json) -> str:
    narrowed = [f"{key}: {', '.join(box[key])}" for key, known in FILTERS.items() if len(box[key]) < len(known)]
    return "; ".join(narrowed) or "all memories"


def _request(operation: str, box: Json) -> str:
    return f"{operation} ({_box(box)})" if operation in MEMORY_OPERATIONS else operation


def _obligations(decision: Json) -> str:
    notes = [f"kept for {decision['retention_days']:g} days"] if decision["retention_days"] else []
    notes += [f"audit level {decision['audit_level']}"] if decision["audit_level"] != "access" else []
    notes += ["needs a justification"] if decision["needs_justification"] else []
    return "".join(f"; {note}" for note in notes)


def _value(value: object) -> str:
    if isinstance(value, float):
        return f"{value:g}"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)
