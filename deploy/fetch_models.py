"""Download and prepare the three default models by using each once. The image's build runs this."""

import tempfile

from memwarden import Gateway

with tempfile.TemporaryDirectory() as folder, Gateway.open(folder) as gateway:
    memory = gateway.as_principal("build", roles=["agent"])
    memory.remember_batch(
        {"text": f"Nadia Ferris ordered a {thing}", "subjects": []} for thing in ("lamp", "desk")
    )
    if not memory.recall("who ordered a lamp?", subject=None, rerank=True):
        raise SystemExit("The models are there, but a search found nothing.")
