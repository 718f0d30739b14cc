"""People's choices on purposes: one note for each person, sealed under their key (format 1).

Recording a choice raises the generation of the person's partition, which every request reads
first. So a cached note is never used once it is out of date, on any replica.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from memwarden.database import Reader
from memwarden.errors import Unavailable
from memwarden.keyvault import Vault
from memwarden.model import Json
from memwarden.stores import notes
from memwarden.stores.notes import SealedNote
from memwarden.stores.partitions import Partition

FORMAT = 1
NOTE = "choices"
KEPT_PER_PURPOSE = 20
_CACHED_PEOPLE = 50_000


class Choice(NamedTuple):
    """One recorded choice. `entry` is the id of its audit entry."""

    at: int
    entry: str
    purpose: str
    allowed: bool
    by: str
    by_subject: bool  # with a credential that is bound to the person


class Chosen(NamedTuple):
    """A person's choices, oldest first, and the key id of the note that holds them."""

    history: tuple[Choice, ...] = ()
    key_id: str | None = None

    def with_choice(self, choice: Choice) -> Json:
        """The content of the next note. Adding the same choice twice keeps it once."""
        history = [earlier for earlier in self.history if earlier.entry != choice.entry]
        history.append(choice)
        same_purpose = [one for one in history if one.purpose == choice.purpose]
        for outdated in same_purpose[:-KEPT_PER_PURPOSE]:
            history.remove(outdated)
        return {"format": FORMAT, "choices": [one._asdict() for one in history]}


def note_id(handle: str) -> str:
    """The id of the note with a person's choices."""
    return f"{NOTE}-{handle}"


def latest(history: Iterable[Choice]) -> dict[str, bool]:
    """Whether each purpose is allowed, by the last choice on it."""
    return {choice.purpose: choice.allowed for choice in history}


class ChoiceReader:
    """Reads the choices of the people of one tenant."""

    def __init__(
        self,
        database: Reader,
        vault: Vault,
        open_notes: Callable[[Sequence[SealedNote]], dict[str, Json]],
    ) -> None:
        self._database = database
        self._vault = vault
        self._open_notes = open_notes
        self._cached: dict[str, tuple[int, Chosen]] = {}  # by handle, with the generation

    def of(self, partition: Partition) -> Chosen:
        """The choices of a partition's person. Raises if they exist and cannot be read."""
        generation, chosen = self._cached.get(partition.id, (0, Chosen()))
        if generation != partition.generation:
            chosen = self._read(partition.id)
            if len(self._cached) >= _CACHED_PEOPLE:
                self._cached.clear()
            self._cached[partition.id] = (partition.generation, chosen)
        return chosen

    def _read(self, handle: str) -> Chosen:
        unopened = None
        while True:
            rows = notes.get(self._database, [note_id(handle)])
            if not rows:
                return Chosen()
            for note in self._open_notes(rows).values():
                return Chosen(_history_in(note), rows[0].key_id)
            if rows[0].key_id == unopened:  # so no newer choice has replaced it meanwhile
                break
            unopened = rows[0].key_id
        if self._vault.subjects.by_handle([handle]):
            raise Unavailable(
                "The vault lacks the key of this person's choices. Restore both databases "
                "from one backup."
            )
        return Chosen()


def _history_in(note: Json) -> tuple[Choice, ...]:
    if note["format"] != FORMAT:
        raise Unavailable(
            "A choice was recorded by a later release of memwarden. Upgrade this one."
        )
    return tuple(Choice(**fields) for fields in note["choices"])
