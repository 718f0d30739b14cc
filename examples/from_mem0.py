"""Code that was written for mem0, after a change of import. Needs no extra."""

import tempfile

from memwarden import Gateway
from memwarden.gateway.integrations.mem0 import Memory  # was: from mem0 import Memory

with tempfile.TemporaryDirectory() as folder, Gateway.open(folder) as gateway:
    memory = Memory(
        gateway.as_principal("assistant", roles=["agent"])
    )  # or Memory(), which finds the gateway itself

    memory.add("Send receipts to ann.lee@example.com", user_id="u42", metadata={"topic": "billing"})
    hit = memory.search("where do receipts go?", filters={"user_id": "u42"})["results"][0]
    memory.update(hit["id"], hit["memory"] + " as PDF")
    for change in memory.history(hit["id"]):
        print(change["event"], change["new_memory"])

    memory.delete_all(user_id="u42")
    print("Left:", memory.get_all(filters={"user_id": "u42"})["results"])
