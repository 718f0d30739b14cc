"""Ask a recorded question, and say how two answers differ. Both versions import this file."""

from memwarden import MemwardenError

# These move with the clock. Nothing else may change.
MOVING = {"age_days", "last_used_at"}


def ask(client, question):
    """The answer, or the part of it that the question's `part` leads to, or the kind of error."""
    try:
        answer = client.call(question["route"], **question["fields"])
    except MemwardenError as error:
        return {"refused": type(error).__name__}
    for step in question["part"]:
        try:
            answer = answer[step]
        except LookupError:
            return {"lacks": step}
    return answer


def differences(old, new, place):
    """A line for all that `new` has lost or changed. It may have more fields than `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        if "refused" in new and "refused" not in old:
            return [f"{place}: was answered, and now raises {new['refused']}"]
        lines = []
        for name, value in old.items():
            if name not in new:
                lines.append(f"{place}.{name}: was {value!r}, and is missing")
            elif name not in MOVING:
                lines += differences(value, new[name], f"{place}.{name}")
        return lines
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        lines = []
        for index, value in enumerate(old):
            lines += differences(value, new[index], f"{place}[{index}]")
        return lines
    if old != new:
        return [f"{place}: was {old!r}, and is {new!r}"]
    return []
