"""`doctor`."""

from memwarden.gateway.doors.cli._support import (
    Arguments,
    Commands,
    exit_code,
    folder_of,
    report,
    table,
)


def register(commands: Commands) -> None:
    """Add the commands."""
    commands.add("doctor", doctor, tenant=False)


def doctor(arguments: Arguments) -> int:
    """Check the settings, keys, models and servers, and say what to fix."""
    from memwarden.gateway.doors.cli._checks import examine

    findings = list(examine(folder_of(arguments)))
    ok = all(finding["result"] != "failed" for finding in findings)
    rows = [list(finding.values()) for finding in findings]
    text = table(("CHECK", "RESULT", "WHAT TO DO"), rows)
    report(arguments, {"ok": ok, "findings": findings}, text)
    return exit_code(ok=ok)
