"""The text of a memory whose writer gave only its fields. It is what a search finds and a model reads."""

from memwarden.model import Json
from memwarden.redaction import tokens

WORDED = frozenset(
    {
        "entity",
        "relation",
        "value",
        "name",
        "preconditions",
        "steps",
        "postconditions",
        "tool",
        "error",
    }
)
_SKILL = (("preconditions", "Needs"), ("steps", "Steps"), ("postconditions", "Result"))


def compose(content: Json) -> str:
    """It only joins strings, so it works on them before and after they are marked."""
    if content.get("entity"):
        relation = (
            content["relation"]
            if tokens.OPEN in content["relation"]
            else content["relation"].replace("_", " ")
        )
        return f"{content['entity']} {relation} {content['value']}"
    if content.get("tool"):
        return f"Called {content['tool']}" + (
            f", which failed: {content['error']}" if content.get("error") else ""
        )
    if not content.get("name"):
        return str(content["text"])
    parts = [f"{title}: {'; '.join(content[name])}" for name, title in _SKILL if content.get(name)]
    return ". ".join([content["name"], *parts])
