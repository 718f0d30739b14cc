import runpy
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
PRINTS = {
    "mcp_tools.py": [
        "Recalled: {{PERSON_1}} wants calls on {{PHONE_1}}",
        "Another customer: Denied",
    ],
    "langgraph_store.py": ["From memory: ['Call me on {{PHONE_1}}, in the morning only.']"],
    "openai_agents_session.py": [
        """'{"email":"{{EMAIL_1}}"}'""",
        "Sent to {{EMAIL_1}}",
        "'call_id': 'call_1'",
    ],
    "own_view.py": ["coach remembers: Has asthma ['health']", "Left: ['Likes green tea']"],
    "from_mem0.py": ["UPDATE Send receipts to {{EMAIL_1}} as PDF", "Left: []"],
}
TESTED_APART = {"support_agent.py", "langgraph_agent.py"}  # the second in tests/boundary


@pytest.mark.parametrize(
    "name", sorted({path.name for path in EXAMPLES.glob("*.py")} - TESTED_APART)
)
def test_an_example_prints_what_it_promises(name, capsys):
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")
    printed = capsys.readouterr().out
    assert [line for line in PRINTS[name] if line not in printed] == [], printed


def test_the_support_agents_model_sees_tokens_and_its_customer_sees_names(capsys):
    names = runpy.run_path(str(EXAMPLES / "support_agent.py"), run_name="__main__")
    printed, seen = (
        capsys.readouterr().out,
        repr([call.input for call in names["model"].calls]).lower(),
    )
    assert "{{person_1}}" in seen and "maria" not in seen and "lopez" not in seen
    assert "Thank you, Maria Lopez. We will write to maria@example.com." in printed
    assert "Maria Lopez, your refund from 4 days ago is paid." in printed
    assert names["payments"]["RF-1"]["email"] == "maria@example.com"


@pytest.mark.parametrize(
    ("module", "package", "extra"),
    [
        ("mcp", "mcp", "mcp"),
        ("langgraph", "langgraph.store.base", "langgraph"),
        ("openai_agents", "agents", "openai-agents"),
    ],
)
def test_a_missing_extra_is_named(module, package, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    monkeypatch.delitem(sys.modules, f"memwarden.gateway.integrations.{module}", raising=False)
    with pytest.raises(ImportError, match=rf"memwarden\[{extra}\]"):
        __import__(f"memwarden.gateway.integrations.{module}")


def test_importing_the_adapters_loads_no_model_and_no_database():
    code = (
        "import sys; from memwarden.gateway.integrations import langgraph, mcp, mem0, "
        "openai_agents;"
        "print({'onnxruntime', 'presidio_analyzer', 'sqlalchemy', "
        "'memwarden.gateway.pipeline'} & set(sys.modules))"
    )
    assert (
        subprocess.run(
            [sys.executable, "-c", code], capture_output=True, text=True, check=True
        ).stdout
        == "set()\n"
    )
