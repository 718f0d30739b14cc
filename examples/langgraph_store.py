"""A graph that remembers a user from one run to the next. Needs memwarden[langgraph]."""

import tempfile
from dataclasses import dataclass

from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import SystemMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.runtime import Runtime

from memwarden import Gateway
from memwarden.gateway.integrations.langgraph import MemwardenStore

model = FakeListChatModel(
    responses=["Noted.", "We will call you in the morning."]
)  # scripted: put yours here


@dataclass
class Context:
    user_id: str


def answer(state: MessagesState, runtime: Runtime[Context]):
    namespace, said = ("memories", runtime.context.user_id), state["messages"][-1]
    known = [
        item.value["said"] for item in runtime.store.search(namespace, query=said.content, limit=3)
    ]
    print("From memory:", known)
    runtime.store.put(namespace, said.id, {"said": said.content}, ttl=30 * 24 * 60)
    return {
        "messages": [
            model.invoke([SystemMessage(f"Earlier, the user said: {known}"), *state["messages"]])
        ]
    }


with tempfile.TemporaryDirectory() as folder, Gateway.open(folder) as gateway:
    store = MemwardenStore(gateway.as_principal("assistant", roles=["agent"]))
    builder = (
        StateGraph(MessagesState, context_schema=Context).add_node(answer).add_edge(START, "answer")
    )
    graph = builder.compile(store=store)
    for message in ("Call me on 555-123-4567, in the morning only.", "When will you call?"):
        print(
            "Assistant:",
            graph.invoke({"messages": [message]}, context=Context("u42"))["messages"][-1].content,
        )
