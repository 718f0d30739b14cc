"""Procedural memory: skills with their record of runs, and the calls of tools."""

from collections.abc import Sequence

from memwarden.errors import Invalid
from memwarden.model import Json
from memwarden.stores.content import Comparable, Content, Field, Slot

_JSON_TYPES = {
    str: "string",
    bool: "boolean",
    int: "number",
    float: "number",
    list: "array",
    dict: "object",
}


class ProceduralContent(Content):
    """A skill, which has a `name`, one call of a `tool`, or else free text."""

    __slots__ = ()

    kind = "procedural"
    own_fields = (
        "name",
        "preconditions",
        "steps",
        "postconditions",
        "parameters",
        "runs",
        "successes",
        "tool",
        "error",
    )
    composed_from = ("name", "preconditions", "steps", "postconditions", "tool", "error")

    name = Field[str | None]()
    preconditions = Field[Sequence[str]](default=())
    steps = Field[Sequence[str]](default=())
    postconditions = Field[Sequence[str]](default=())
    runs = Field[int | None]()
    successes = Field[int | None]()
    success_rate = Field[float | None]()  # absent until it has run

    parameters = Field[Json | None]()  # of a skill, or the arguments of a call
    tool = Field[str | None]()
    error = Field[str | None]()  # absent if the call succeeded

    @property
    def is_skill(self) -> bool:
        """Whether it has a name."""
        return self.name is not None

    @property
    def is_plain(self) -> bool:
        """Upkeep neither merges nor fades procedural memories."""
        return False

    @property
    def can_be_archived(self) -> bool:
        """A skill cannot."""
        return super().can_be_archived and not self.is_skill

    def slot(self, comparable: Comparable) -> Slot | None:
        """A skill's slot is its name, unless it has a key."""
        if self.key is not None or self.name is None:
            return super().slot(comparable)
        name = comparable(self.name)
        if name is None:
            return None
        return ("skill", name)

    def check_shape(self) -> None:
        """It is a skill or a tool call, and never both."""
        self._check_needs("runs", "name")
        self._check_needs("successes", "name")
        self._check_needs("error", "tool")
        self._check_not_both("tool", "name")
        self._check_not_both("tool", "steps")
        if (self.successes or 0) > (self.runs or 0):
            raise Invalid("`successes` cannot be more than `runs`.")

    def compose_text(self) -> str:
        """A call reads as its tool and its error, and a skill as its name and its lists."""
        if self.tool and self.error:
            return f"Called {self.tool}, which failed: {self.error}"
        if self.tool:
            return f"Called {self.tool}"
        if not self.name:
            return self.text
        sections = {"Needs": self.preconditions, "Steps": self.steps, "Result": self.postconditions}
        sentences = [self.name]
        for title, entries in sections.items():
            if entries:
                sentences.append(f"{title}: {'; '.join(entries)}")
        return ". ".join(sentences)

    def recount_tally(self) -> None:
        """For a skill, each case is one run."""
        if not self.is_skill:
            super().recount_tally()
            return
        cases = self._tallied_cases()
        self.set_runs(len(cases), sum(cases.values()))

    def set_runs(self, runs: int | None, successes: int | None) -> None:
        """Set a skill's record. None counts as 0."""
        self.runs = runs or 0
        self.successes = successes or 0
        self.success_rate = success_rate(runs or 0, successes or 0)

    def add_run(self, *, succeeded: bool) -> None:
        """Count one more run of a skill."""
        self.set_runs((self.runs or 0) + 1, (self.successes or 0) + succeeded)

    def score(self, relevance: float) -> float:
        """A skill's score for a task, from 0 to 1.

        Its record can halve the score, but cannot stand in for relevance. The chance of success
        follows the rule of succession, so 1 of 1 ranks below 90 of 100.
        """
        chance = ((self.successes or 0) + 1) / ((self.runs or 0) + 2)
        return relevance * (1 + chance) / 2


def success_rate(runs: int, successes: int) -> float | None:
    """The share of runs that succeeded, or None if there were none."""
    if not runs:
        return None
    return round(successes / runs, 6)


def argument_pattern(arguments: Json | None) -> tuple[tuple[str, str], ...]:
    """The names of a call's arguments with their JSON types, and none of their values."""
    pattern = []
    for name, value in (arguments or {}).items():
        pattern.append((name, _JSON_TYPES.get(type(value), "null")))
    return tuple(sorted(pattern))
