"""The model sees only tokens, the customer sees real names, and a refund is picked up days later.

Needs memwarden[openai-agents]. The model is a script that answers from its input alone; put yours
in its place.
"""

import asyncio
import json
import re
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from agents import Agent, RunConfig, RunContextWrapper, Runner, function_tool
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

from memwarden import Gateway
from memwarden.gateway.integrations.openai_agents import MemwardenSession

payments = {}  # stands for the payment provider, which needs the real address


@dataclass
class Chat:
    """The application knows who has signed in. The model is never asked."""

    gateway: Gateway
    customer: str
    id: str

    def __post_init__(self):
        self.memory = self.gateway.as_principal(
            "support-bot", roles=["support"], teams=["desk"], subject=self.customer
        )
        self.backend = self.gateway.as_principal("payments", roles=["trusted"], teams=["desk"])
        self.session = MemwardenSession(self.id, self.memory, subject=self.customer)

    async def say(self, message):
        print("Customer:  ", message)
        config = RunConfig(call_model_input_filter=self.session.redact_input, tracing_disabled=True)
        result = await Runner.run(
            agent, message, session=self.session, context=self, run_config=config
        )
        print("Model:     ", result.final_output)
        print("On screen: ", await self.session.reveal(result.final_output))


@function_tool
async def request_refund(
    context: RunContextWrapper[Chat], order: str, name: str, email: str
) -> str:
    """Ask for the refund of an order, with a confirmation by e-mail."""
    chat = context.context
    name, email = await chat.session.reveal(name), await chat.session.reveal(email)
    payments["RF-1"] = {"order": order, "email": email, "status": "pending"}
    # Only the back end may claim `verified_tool`, so the model cannot invent a refund.
    chat.backend.remember(
        f"{name} asked for a refund of order {order}, to be confirmed to {email}",
        subjects=[chat.customer],
        scope="team",
        source="verified_tool",
        authority={"operation_id": "RF-1"},
    )
    return "Refund RF-1 is pending."


@function_tool
def find_refund(context: RunContextWrapper[Chat], question: str) -> str:
    """Find this customer's earlier refund, and where it stands now."""
    chat = context.context
    found = chat.memory.recall(
        question, subject=chat.customer, session=chat.id, sources=["verified_tool"], limit=1
    )
    if not found:
        return "There is none."
    status = payments[found[0].authority["operation_id"]]["status"]
    return json.dumps(
        {"request": found[0].text, "days_ago": round(found[0].age_days), "status": status}
    )


def token(kind, call):
    return re.search(r"\{\{" + kind + r"_\d+\}\}", json.dumps(call.input))[0]


def ask_for_refund(call):
    arguments = {"order": "A-1042", "name": token("PERSON", call), "email": token("EMAIL", call)}
    return [function_call("request_refund", arguments, call_id="call_1")]


def confirm(call):
    return [
        assistant_message(
            f"Thank you, {token('PERSON', call)}. We will write to {token('EMAIL', call)}."
        )
    ]


def report(call):
    refund, name = json.loads(call.input[-1]["output"]), token("PERSON", call)
    return [
        assistant_message(
            f"{name}, your refund from {refund['days_ago']} days ago is {refund['status']}."
        )
    ]


look_up = [function_call("find_refund", {"question": "refund of an order"}, call_id="call_2")]
respond = ModelStep.respond
model = ScriptedModel([respond(ask_for_refund), respond(confirm), look_up, respond(report)])
agent = Agent(name="Support", model=model, tools=[request_refund, find_refund])

now = datetime.now(UTC)
with tempfile.TemporaryDirectory() as folder, Gateway.open(folder, clock=lambda: now) as gateway:
    first = (
        "I am Maria Lopez and my kettle from order A-1042 leaks. Refund it, "
        "and confirm to maria@example.com."
    )
    asyncio.run(Chat(gateway, "u42", "chat-1").say(first))

    print("\nFour days later, in a new conversation:")
    now += timedelta(days=4)
    payments["RF-1"]["status"] = "paid"
    asyncio.run(Chat(gateway, "u42", "chat-2").say("Any news on my money?"))
