"""An agent whose history, tool calls included, lies in working memory.

Needs memwarden[openai-agents].
"""

import asyncio
import tempfile

from agents import Agent, RunConfig, Runner, function_tool
from agents.testing import ScriptedModel, assistant_message, function_call

from memwarden import Gateway
from memwarden.gateway.integrations.openai_agents import MemwardenSession


@function_tool
def send_invoice(email: str) -> str:
    """Send the latest invoice."""
    return f"Sent to {email}"


model = ScriptedModel(  # put your own model here
    [
        [function_call("send_invoice", {"email": "ann.lee@example.com"}, call_id="call_1")],
        [assistant_message("The invoice is on its way.")],
    ]
)


async def main(gateway):
    session = MemwardenSession(
        "chat-7", gateway.as_principal("billing-bot", roles=["agent"]), subject="u42"
    )
    agent = Agent(name="Billing", model=model, tools=[send_invoice])
    config = RunConfig(
        tracing_disabled=True
    )  # a trace would carry the conversation to another service
    await Runner.run(
        agent, "Send my invoice to ann.lee@example.com", session=session, run_config=config
    )
    for item in await session.get_items():
        print(item)


with tempfile.TemporaryDirectory() as folder, Gateway.open(folder) as gateway:
    asyncio.run(main(gateway))
