"""A page "What we remember about you": the person sees, deletes, opts out and asks for erasure."""

import tempfile

from memwarden import Gateway
from memwarden.policies import STARTER_POLICY

# A credential that is bound to one person limits these two operations to them.
POLICY = STARTER_POLICY.replace("roles:\n", "roles:\n  portal: {}\n", 1).replace(
    "rules:\n", "rules:\n  - {id: own-view, roles: [portal], operations: [export, erase]}\n", 1
)

with tempfile.TemporaryDirectory() as folder, Gateway.open(folder) as gateway:
    gateway.as_principal("admin", roles=["admin"]).apply_policy(POLICY)
    gateway.as_principal("shop", roles=["agent"]).remember("Likes green tea", subjects=["u42"])
    gateway.as_principal("coach", roles=["agent"]).remember("Has asthma", subjects=["u42"])

    # For the person who has signed in. Over HTTP, your server mints them a token with
    # `portal.call("POST /v1/tokens", subject="u42")`, and their browser sends that.
    me = gateway.as_principal("portal", roles=["portal"], subject="u42")

    memories = me.call("GET /v1/me")["memories"]
    for memory in memories:
        print(f"{memory['owner']} remembers: {memory['text']}", memory["categories"])

    me.call("DELETE /v1/me/memories/{id}", id=memories[-1]["id"])
    print("Left:", [memory["text"] for memory in me.call("GET /v1/me")["memories"]])

    me.call("POST /v1/consents", subject="u42", purpose="memory", allowed=False)
    print("Erasure is due by", me.call("POST /v1/me/erasure-request")["deadline"])
