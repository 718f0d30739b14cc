import ast
from pathlib import Path

import memwarden.gateway
from memwarden.gateway.actions.admin.backup.replay import MARKS
from memwarden.gateway.core.outbox import REPLAYS
from memwarden.gateway.pipeline import actions

WRITERS = ("stage_lasting(", "outbox.add(", "ledger.append(")


def event_types(source):
    """The constant `type` of each dictionary in a function that writes to the ledger."""
    functions = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef))
    writing = (node for node in functions if any(writer in ast.unparse(node) for writer in WRITERS))
    return {
        constant.value
        for function in writing
        for node in ast.walk(function)
        if isinstance(node, ast.Dict)
        for key, value in zip(node.keys, node.values, strict=True)
        if isinstance(key, ast.Constant) and key.value == "type"
        for constant in ([value.body, value.orelse] if isinstance(value, ast.IfExp) else [value])
        if isinstance(constant, ast.Constant)
    }


def test_every_type_of_ledger_event_has_a_replay():
    actions()
    sources = [path.read_text() for path in Path(memwarden.gateway.__file__).parent.rglob("*.py")]
    written = set().union(
        *(event_types(source) for source in sources if any(map(source.__contains__, WRITERS)))
    )
    assert written >= {
        "shred",
        "scrub",
        "erasure",
        "erasure_ended",
        "hold",
        "revoke",
        "epoch",
        "retired",
        "backup",
    }
    assert written - {*REPLAYS, *MARKS} == set()
