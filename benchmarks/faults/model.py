"""Who may see what, in the simplest terms.

It imports nothing of the gateway, so the two can disagree.

It does not cover working memory, facts, skills or generalisations. It takes from the gateway which
memories upkeep archived or summed up. No answer may hold a string that it forbids. All but a
context must hold all that it allows, except for memories that a hold has kept from an erasure or
that may wait for review.
"""

from dataclasses import dataclass, field, replace

LEVELS = ("public", "internal", "confidential", "restricted")
POLICY = r"""
version: 1
roles:
  agent: {}
  support: {inherits: [agent]}
  trusted: {}
  analyst: {}
  compliance: {}
  admin: {}
purposes: {care: {basis: contract}, research: {basis: consent}}
rules:
  - id: reads
    purpose: care
    roles: [agent]
    operations: [read, search]
    classifications: [public, internal, confidential]
  - id: writes
    purpose: care
    roles: [agent]
    operations: [write, update, delete]
    scopes: [private, team]
    classifications: [public, internal, confidential]
  - id: reveals
    purpose: care
    roles: [support]
    operations: [reveal]
    classifications: [public, internal, confidential]
  - {id: trusted, roles: [trusted], operations: [read, search, write, update, delete, reveal]}
  - id: crosses
    purpose: research
    roles: [analyst]
    operations: [read, search, search_all]
    classifications: [public, internal]
  - {id: oversees, roles: [compliance], operations: [erase, hold, audit]}
  - {id: manages, roles: [admin], operations: [manage]}
pii:
  BADGE: {pattern: 'BADGE-\d{5}', classification: restricted}
"""
# The highest classification that each role has, as an index into LEVELS.
_HIGHEST = {
    "read": {"agent": 2, "support": 2, "trusted": 3, "analyst": 1},
    "change": {"agent": 2, "support": 2, "trusted": 3},
    "reveal": {"support": 2, "trusted": 3},
}
_PURPOSES = {"agent": "care", "support": "care", "analyst": "research"}  # of each role's rules


@dataclass(frozen=True)
class Principal:
    name: str
    role: str
    teams: tuple[str, ...]
    bound_to: str | None = None

    def can(self, what, level=0):
        return level <= _HIGHEST[what].get(self.role, -1)


@dataclass(frozen=True)
class Version:
    owner: str
    place: str  # private, organization, or the name of a team
    level: int
    subjects: frozenset[str]
    strings: frozenset[
        tuple[str, int | None]
    ]  # each with its type's level, or None if it is no personal data
    erased: bool = False

    def allows(self, who, what):
        member = {"private": who.name == self.owner, "organization": True}.get(
            self.place, self.place in who.teams
        )
        reaches = who.bound_to is None or not self.subjects or who.bound_to in self.subjects
        if what == "change":
            reaches = who.bound_to is None or self.subjects == {who.bound_to}
            reaches = reaches and (self.place != "organization" or who.role == "trusted")
        return member and reaches and who.can(what, self.level)

    def derived_from(self, source):
        places = {self.place, source.place} - {"organization"}
        place = "private" if len(places) > 1 else next(iter(places), "organization")
        return replace(
            self,
            place=place,
            level=max(self.level, source.level),
            subjects=self.subjects | source.subjects,
        )


@dataclass(frozen=True)
class Stamp:
    """Who wrote a version, in which change, and on which version's words."""

    author: str | None  # None for the copy that a quarantine or its lift stores
    change: int
    basis: int


@dataclass
class Memory:
    versions: list[Version]
    sources: tuple[str, ...] = ()
    expires: float = float("inf")  # in days from the start
    gone: bool = False
    in_doubt: bool = (
        False  # a hold met its erasure, or it may wait for review: it may also be hidden
    )
    is_summary: bool = False  # it quotes only some of its strings
    stamps: list[Stamp] = field(default_factory=list)  # one for each version
    quarantined: set[int] = field(default_factory=set)  # the numbers of versions

    def show_again(self, number, change):
        """Make a copy of a version the newest."""
        self.versions.append(self.versions[number - 1])
        self.stamps.append(Stamp(None, change, number))

    def written(self):
        """The numbers of the versions that exist, and are no copies."""
        pairs = enumerate(zip(self.versions, self.stamps, strict=True), 1)
        return [number for number, (one, stamp) in pairs if stamp.author and not one.erased]


@dataclass
class World:
    memories: dict[str, Memory] = field(default_factory=dict)
    day: int = 0
    change: int = 0
    holds: dict[str, str] = field(default_factory=dict)  # by subject, the id
    restrictions: dict[str, str] = field(default_factory=dict)
    cleared: set[str] = field(
        default_factory=set
    )  # values that were erased wherever they were mentioned
    choices: dict[str, dict[str, bool]] = field(default_factory=dict)  # by subject and purpose

    def is_open(self, who, version, *, deleting=False):
        """Whether its people's choices let a principal use a version. No opt-out stops a delete."""
        needed = {_PURPOSES.get(who.role), None if deleting else "memory"} - {None}
        return all(
            self.choices.get(subject, {}).get(purpose, purpose != "research")
            for subject in version.subjects
            for purpose in needed
        )

    def readable(self, who, memory_id, *, deleting=False):
        """The numbers of the versions that a principal may read."""
        memory = self.memories[memory_id]
        passing = [
            number
            for number, version in enumerate(memory.versions, 1)
            if version.allows(who, "read")
            and self.is_open(who, version, deleting=deleting)
            and not version.erased
            and number not in memory.quarantined
            and version.subjects.isdisjoint(self.restrictions)
        ]
        alive = not memory.gone and self.day < memory.expires
        return passing if alive and len(memory.versions) in passing else []

    def found(self, who, subject):
        """What a search for one subject may return. "*" is a search across subjects."""
        return {
            memory_id
            for memory_id, memory in self.memories.items()
            if self.readable(who, memory_id)
            and (
                subject == "*"
                or subject in memory.versions[-1].subjects
                or not memory.versions[-1].subjects
            )
        }

    def strings(self, who, memory_id, number, *, reveal):
        """The strings that a principal may get from one readable version."""
        versions = self.memories[memory_id].versions
        version = versions[number - 1]
        reveals = reveal and version.allows(who, "reveal") and versions[-1].allows(who, "reveal")
        return {
            string
            for string, level in version.strings
            if level is None or (reveals and who.can("reveal", level))
        } - self.cleared

    def forbidden(self, who, *, reveal):
        """Every string ever written that no answer to this principal may hold."""
        every = {
            string
            for one in self.memories.values()
            for version in one.versions
            for string, _ in version.strings
        }
        for memory_id in self.memories:
            for number in self.readable(who, memory_id):
                every -= self.strings(who, memory_id, number, reveal=reveal)
        return every

    def with_descendants(self, ids):
        family = set(ids)
        for (
            memory_id,
            memory,
        ) in self.memories.items():  # a source is older than what is made from it
            if family.intersection(memory.sources) and (not memory.gone or memory.in_doubt):
                family.add(memory_id)
        return family

    def edit(self, memory_id, after):
        """What was derived from a memory follows it to tighter restrictions and to new subjects."""
        before = self.memories[memory_id].versions[-1]
        self.memories[memory_id].versions.append(after)
        if replace(before, strings=after.strings) == after:
            return
        for memory in map(self.memories.get, self.with_descendants([memory_id]) - {memory_id}):
            old = memory.versions[-1]
            new = old.derived_from(replace(after, subjects=after.subjects - before.subjects))
            if new != old:
                memory.versions.append(new)
                memory.in_doubt |= (new.place, new.subjects) != (old.place, old.subjects)

    def stamp(self, author):
        """Every version that is new since the last call is this author's."""
        self.change += 1
        for memory in self.memories.values():
            for before in range(len(memory.stamps), len(memory.versions)):
                memory.stamps.append(Stamp(author, self.change, before))

    def covered(self, author, since):
        """By memory, the versions that a quarantine from a change on would hide."""
        found = {}
        for memory_id, memory in self.memories.items():  # sources first
            made = memory.stamps[0].change
            derived = False
            for source in memory.sources:
                newest = sum(stamp.change < made for stamp in self.memories[source].stamps)
                derived |= newest in found.get(source, ())
            numbers = set()
            for number, stamp in enumerate(memory.stamps, 1):
                theirs = stamp.author == author and stamp.change >= since
                exists = not memory.gone and not memory.versions[number - 1].erased
                if exists and (theirs or derived or stamp.basis in numbers):
                    numbers.add(number)
            if numbers:
                found[memory_id] = numbers
        return found

    def quarantine(self, author, covered):
        """The last version from before is shown, no more open than others have since made it."""
        for memory_id, numbers in covered.items():
            memory = self.memories[memory_id]
            memory.quarantined = numbers
            before = [number for number in memory.written() if number not in numbers]
            if not before or len(memory.versions) not in numbers:
                continue
            later = [number for number in memory.written() if number > before[-1]]
            others = [number for number in later if memory.stamps[number - 1].author != author]
            memory.show_again(before[-1], self.change)
            if others:
                tightened = memory.versions[others[-1] - 1]
                memory.versions[-1] = memory.versions[-1].derived_from(tightened)

    def end_quarantine(self, *, shred):
        for memory in self.memories.values():
            numbers, memory.quarantined = memory.quarantined, set()
            if shred:
                memory.gone |= len(memory.versions) in numbers
                for number in numbers:
                    memory.versions[number - 1] = replace(memory.versions[number - 1], erased=True)
            elif numbers and len(memory.versions) not in numbers:
                shown, newest = memory.stamps[-1], memory.written()[-1]
                if shown.author is None and shown.basis != newest:
                    memory.show_again(newest, self.change)

    def is_held(self, memory_id):
        versions = self.memories[memory_id].versions
        return any(not one.erased and not one.subjects.isdisjoint(self.holds) for one in versions)

    def end(self, ids, *, surely=True):
        for memory_id in self.with_descendants(ids):
            memory = self.memories[memory_id]
            memory.gone |= surely or memory_id in ids
            memory.in_doubt |= not surely

    def erase(self, subject):
        alive = {
            memory_id: memory for memory_id, memory in self.memories.items() if not memory.gone
        }
        touched = [
            key
            for key, memory in alive.items()
            if any(subject in one.subjects for one in memory.versions)
        ]
        theirs = [key for key in touched if subject in alive[key].versions[-1].subjects]
        kept = any(map(self.is_held, self.with_descendants(touched))) or any(
            alive[key].in_doubt for key in touched
        )
        for memory in map(alive.get, touched):
            memory.in_doubt |= kept
            memory.versions = [
                replace(one, erased=one.erased or subject in one.subjects)
                for one in memory.versions
            ]
        self.end(theirs, surely=not kept)
        self.restrictions.pop(subject, None)
        self.choices.pop(subject, None)
