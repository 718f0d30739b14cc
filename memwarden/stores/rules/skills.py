"""How well a skill has worked, and what the calls of a tool have in common."""

from memwarden.model import Json

_TYPES = {
    str: "string",
    bool: "boolean",
    int: "number",
    float: "number",
    list: "array",
    dict: "object",
}


def record(runs: int, successes: int) -> Json:
    return {
        "runs": runs,
        "successes": successes,
        "success_rate": round(successes / runs, 6) if runs else None,
    }


def promise(runs: int, successes: int) -> float:
    """The chance that the next run succeeds, by the rule of succession: 1 of 1 ranks below 90 of 100."""
    return (successes + 1) / (runs + 2)


def fit(relevance: float, runs: int, successes: int) -> float:
    """A skill's score for a task, from 0 to 1. Its record can halve the score, but cannot stand in for relevance."""
    return relevance * (1 + promise(runs, successes)) / 2


def pattern(arguments: Json | None) -> tuple[tuple[str, str], ...]:
    """The names of a call's arguments with their JSON types, and none of their values."""
    return tuple(
        sorted((name, _TYPES.get(type(value), "null")) for name, value in (arguments or {}).items())
    )
