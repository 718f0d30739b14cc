"""An agent whose model reads no detected value, and whose store and threads go with an erasure.

It needs memwarden[langgraph], langchain and langchain-openai, and a gateway with `proxy_url` set.
Give the gateway's address in MEMWARDEN_URL, and a key in MEMWARDEN_API_KEY.
"""

import os

from langchain.agents import create_agent
from langchain.tools import ToolRuntime
from langchain_openai import ChatOpenAI

from memwarden import Client
from memwarden.gateway.integrations.langgraph import MemwardenSaver, MemwardenStore

url, key = os.environ["MEMWARDEN_URL"], os.environ["MEMWARDEN_API_KEY"]
customer, conversation = "u42", "chat-7"
memory = Client(url, api_key=key)


def save_contact(email: str, runtime: ToolRuntime) -> str:
    """Save the customer's e-mail address."""
    # The model wrote a token. The proxy has put the address in its place.
    runtime.store.put(("memories", customer), "contact", {"email": email})
    return "Saved."


model = ChatOpenAI(
    model=os.environ.get("MODEL", "gpt-5-mini"),
    base_url=f"{url}/openai/v1",
    api_key=key,
    default_headers={"Memwarden-Subject": customer, "Memwarden-Session": conversation},
    use_responses_api=False,
)
agent = create_agent(
    model,
    tools=[save_contact],
    store=MemwardenStore(memory),
    checkpointer=MemwardenSaver(memory, subject=lambda config: config["configurable"]["user_id"]),
)

thread = {"configurable": {"thread_id": conversation, "user_id": customer}}
said = {"messages": ["I am Maria Lopez. Please write to maria@example.com from now on."]}
for chunk, place in agent.stream(said, thread, stream_mode="messages"):
    if place["langgraph_node"] == "model":
        print(chunk.text, end="", flush=True)
print()
