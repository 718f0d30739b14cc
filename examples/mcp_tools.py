"""The MCP tools, called as a host calls them for its model. Needs memwarden[mcp].

The server runs in this process here. A real host starts `memwarden mcp` instead: see
docs/agents.md.
"""

import asyncio
import tempfile

from mcp import Client

from memwarden import Gateway
from memwarden.gateway.integrations.mcp import create_server


async def main(gateway):
    memory = gateway.as_principal(
        "assistant", roles=["agent"], subject="u42"
    )  # bound to one customer
    async with Client(create_server(memory)) as tools:
        print("Tools:", ", ".join(tool.name for tool in (await tools.list_tools()).tools))
        await tools.call_tool(
            "remember", {"text": "John Smith wants calls on 555-123-4567", "subjects": ["u42"]}
        )

        found = await tools.call_tool(
            "recall", {"query": "how does he want to be called?", "subject": "u42"}
        )
        print("Recalled:", found.structured_content["results"][0]["text"])

        refused = await tools.call_tool("recall", {"query": "phone number", "subject": "u43"})
        print("Another customer:", refused.content[0].text)


with tempfile.TemporaryDirectory() as folder, Gateway.open(folder) as gateway:
    asyncio.run(main(gateway))
