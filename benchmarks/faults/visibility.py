"""A stateful property test.

Whatever several principals do, each sees exactly what `model` says they may.

Two tenants take turns, with the same principals, teams, subjects, session and e-mail addresses.
Each has a model of its own, which knows nothing of the other.

Run `python -m benchmarks.faults.visibility [HISTORIES] [STEPS] [SEED]`.
"""

import json
import sys
import tempfile
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from itertools import product
from pathlib import Path

import hypothesis
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from benchmarks.faults.model import LEVELS, POLICY, Memory, Principal, Version, World
from memwarden.errors import Conflict, Denied, Invalid, NotFound
from memwarden.stores import reading
from tests.support.gateway import Site
from tests.tenants.support import Tenant

SUBJECTS = ("s1", "s2", "s3")
PRINCIPALS = (
    Principal("ann", "trusted", ("red", "blue")),
    Principal("bob", "support", ("red",)),
    Principal("cat", "agent", ("blue",)),
    Principal("dan", "trusted", ("red",), bound_to="s1"),
    Principal("eve", "analyst", ("red",)),
    Principal("fay", "admin", ("red", "blue")),
)
REFUSALS = (Denied, NotFound, Conflict, Invalid)
_ALL_TOKENS = " ".join(
    f"{{{{{kind}_{number}}}}}" for kind in ("EMAIL", "BADGE") for number in range(1, 100)
)

# Each rule draws a seeded generator, and so chooses evenly among the memories that exist by then.
chance = st.randoms(use_true_random=True)


class Side:
    """One tenant: its model, its clients, and the word that only its texts have."""

    def __init__(self, site, name, word):
        tenant = Tenant(site, name)
        self.services, self.officer, self.word = tenant.services, tenant.officer, word
        self.world, self.written = World(), 0
        self.late = set()  # subjects whose erasure has waited for a hold
        self.times = {}  # of each change
        self.clients = {
            who: tenant.client(who.role, name=who.name, teams=who.teams, subject=who.bound_to)
            for who in PRINCIPALS
        }


class Machine(RuleBasedStateMachine):
    def __init__(self, done):
        super().__init__()
        self.done = done
        self.folder = tempfile.TemporaryDirectory()
        self.site = Site(Path(self.folder.name))
        self.site.apply_policy(POLICY)
        self.start = self.site.clock()
        self.here = Side(self.site, "default", "came")
        self.there = Side(self.site, "acme", "left")

    @property
    def world(self):
        return self.here.world

    def teardown(self):
        self.site.close()
        self.folder.cleanup()

    # Changes

    @initialize(random=chance)
    def fill(self, random):
        for _ in range(4):
            self.write(random)
        self.change_tenant()
        for _ in range(8):
            self.write(random)
        self.derive(random)
        self.relabel_twice(random)
        self.choose(random)
        self.quarantine(random, shred=random.random() < 0.5)

    @rule()
    def change_tenant(self):
        self.here, self.there = self.there, self.here
        self.done["turns of a tenant"] += 1

    @rule(random=chance)
    def write(self, random, sources=()):
        who = random.choice(PRINCIPALS[:4] * 4 + PRINCIPALS)
        if sources and (
            able := [one for one in PRINCIPALS[:4] if self.world.readable(one, sources[0])]
        ):
            who = random.choice(able * 4 + [who])
        text, strings = self._text()
        version = Version(who.name, strings=strings, **_label(random, who))
        if sources and random.random() < 0.7:
            version = replace(version, subjects=frozenset([who.bound_to] if who.bound_to else []))
        memory = Memory([version], tuple(sources))
        fields = {
            "text": text,
            "kind": random.choice(["episodic", "episodic", "semantic"]),
            **_fields(version),
        }
        if random.random() < 0.25:
            memory.expires = self.world.day + random.choice([5, 30])
            fields["expires_at"] = (self.start + timedelta(days=memory.expires)).isoformat()
        parents = [self.world.memories[source] for source in sources]
        for parent in parents:
            version, memory.expires = (
                version.derived_from(parent.versions[-1]),
                min(memory.expires, parent.expires),
            )
        groups = [parent.versions[-1].subjects for parent in parents]
        allowed = all(self.world.readable(who, source) for source in sources) and self._may_store(
            who, version
        )
        allowed = allowed and (
            not groups or frozenset().union(*groups) in groups
        )  # else it is a generalisation
        allowed = allowed and (who.bound_to is None or fields["subjects"] == [who.bound_to])
        fields |= {"derived_from": list(sources)} if sources else {}
        if answer := self._try(
            "derive" if sources else "write", who, allowed, sources, "POST /v1/memories", fields
        ):
            memory.versions, memory.in_doubt = [version], any(parent.in_doubt for parent in parents)
            self.world.memories[answer["id"]] = memory
            self._stamp(who.name)

    @rule(random=chance)
    def derive(self, random):
        if self.world.memories:
            self.write(
                random, sorted({self._target(random)[1] for _ in range(random.randint(1, 2))})
            )

    @rule(random=chance, change=st.sampled_from(["text", "place", "level", "subjects"]))
    def edit(self, random, change):
        if not self.world.memories:
            return
        who, memory_id = self._target(random)
        versions = self.world.memories[memory_id].versions
        if change == "text":
            text, strings = self._text()
            after, fields = replace(versions[-1], strings=strings), {"text": text}
        else:
            after = replace(versions[-1], **{change: _label(random, who)[change]})
            fields = _fields(after)
        allowed = self._may_change(who, memory_id) and self._may_store(who, after)
        family = self.world.with_descendants([memory_id])
        if any(
            self._is_restricted(self.world.memories[key].versions[-1])
            for key in family - {memory_id}
        ):
            return  # it is refused only if the restricted memory would have to follow
        if self._try(
            f"edit {change}",
            who,
            allowed,
            family,
            "PATCH /v1/memories/{id}",
            fields | {"id": memory_id},
        ):
            self.world.edit(memory_id, after)
            self._stamp(who.name)

    @rule(random=chance)
    def relabel_twice(self, random):
        self.edit(random, "subjects")
        self.edit(random, random.choice(["place", "level"]))

    @rule(random=chance)
    def delete(self, random):
        if not self.world.memories:
            return
        who, memory_id = self._target(random)
        family = self.world.with_descendants([memory_id])
        allowed = self._may_change(who, memory_id, deleting=True)
        allowed = allowed and not any(map(self.world.is_held, family))
        restricted = any(
            self._is_restricted(self.world.memories[key].versions[-1]) for key in family
        )
        if any(self.world.memories[key].in_doubt for key in family):
            return
        if self._try(
            "delete",
            who,
            allowed and not restricted,
            family,
            "DELETE /v1/memories/{id}",
            {"id": memory_id},
        ):
            self.world.end([memory_id])
            self._follow_archiving()

    @rule(days=st.sampled_from([1, 6, 40]), sweep=st.booleans())
    def pass_time(self, days, sweep):
        self.site.clock.advance(days=days)
        self.world.day += days
        self.there.world.day += days
        if sweep:
            self.done["expired and shredded"] += self.here.officer.call("POST /v1/retention/sweep")[
                "shredded"
            ]
            self._follow_archiving()

    @rule(random=chance)
    def upkeep(self, random):
        """The gateway chooses what to archive and to sum up.

        The model works out who may see the result.
        """
        who = random.choice([PRINCIPALS[0], PRINCIPALS[-1]])
        twin = Version("ann", "red", 1, frozenset([random.choice(SUBJECTS)]), frozenset())
        for _ in range(
            2 if self._may_store(PRINCIPALS[0], twin) else 0
        ):  # two that belong in one summary
            text, strings = self._text()
            if answer := self._try(
                "write",
                PRINCIPALS[0],
                True,
                (),
                "POST /v1/memories",
                _fields(twin) | {"text": text},
            ):
                self.world.memories[answer["id"]] = Memory([replace(twin, strings=strings)])
                self._stamp("ann")
        where = {"all_subjects": True} if who.role == "admin" else {"subject": min(twin.subjects)}
        answer = self.here.clients[who].call("POST /v1/upkeep", older_than_days=0, **where)
        self.done["changes by upkeep"] += sum(answer["counts"].values())
        stored = {row.id for row in reading.page(self.here.services.database, ("", 0))}
        for memory_id, opened in sorted(
            self.here.services.records.current(stored - self.world.memories.keys()).items()
        ):
            sources = opened.record.content.derived_from
            parents = [self.world.memories[source] for source in sources]
            version = parents[0].versions[-1]
            for other in (parent.versions[-1] for parent in parents[1:]):
                version = replace(
                    version.derived_from(other), strings=version.strings | other.strings
                )
            expires, doubt = (
                min(one.expires for one in parents),
                any(one.in_doubt for one in parents),
            )
            self.world.memories[memory_id] = Memory(
                [version], tuple(sources), expires, in_doubt=doubt, is_summary=True
            )
        self._follow_archiving()

    @rule(
        subject=st.sampled_from(SUBJECTS),
        what=st.sampled_from(["holds", "restrictions"]),
        lift=st.booleans(),
    )
    def hold_or_restrict(self, subject, what, lift):
        in_force = getattr(self.world, what)
        if subject in in_force or (lift and in_force):
            lifted = subject if subject in in_force else min(in_force)
            self.here.officer.call(f"DELETE /v1/{what}/{{id}}", id=in_force.pop(lifted))
            self.done[f"{what} lifted"] += 1
            self._follow_archiving()
            return
        with suppress(NotFound, Conflict):  # nobody has that id, or they are being erased
            reason = {"reason": "a lawsuit"} if what == "holds" else {}
            in_force[subject] = self.here.officer.call(
                f"POST /v1/{what}", subject=subject, **reason
            )["id"]
            self.done[what] += 1

    @rule(random=chance)
    def choose(self, random):
        subject = random.choice(SUBJECTS)
        purpose = random.choice(["memory", "care", "research"])
        allowed = not self.world.choices.get(subject, {}).get(purpose, purpose != "research")
        with suppress(Conflict):  # they are being erased
            self.here.officer.call(
                "POST /v1/consents", subject=subject, purpose=purpose, allowed=allowed
            )
            self.world.choices.setdefault(subject, {})[purpose] = allowed
            self.done[f"choices, {purpose}"] += 1

    @rule(subject=st.sampled_from(SUBJECTS), random=chance)
    def erase(self, subject, random):
        """Also an address of theirs that some memory mentions, unless a hold could keep that
        memory.
        """
        memories = self.world.memories.values()
        addresses = sorted(
            text for one in memories for text, level in one.versions[-1].strings if level == 2
        )
        identifiers = [random.choice(addresses)] if addresses and not self.world.holds else []
        status = self.here.officer.call(
            "POST /v1/erasures", subject=subject, identifiers=identifiers
        )["status"]
        assert status in (
            ("erased", "not_found", "held") if self.world.holds else ("erased", "not_found")
        )
        self.done[f"erasures, {status}"] += 1
        self.here.late |= {subject} if status == "held" else set()
        self.world.erase(subject)
        self.world.cleared.update(identifiers)
        self._follow_archiving()

    @rule(random=chance, shred=st.booleans())
    def quarantine(self, random, shred):
        """Everyone looks while it is in force. What upkeep made and held erasures are left out."""
        self._stamp(None)
        suspect = random.choice(PRINCIPALS[1:4]).name
        since = random.choice([1, random.randint(1, self.world.change)])
        covered = self.world.covered(suspect, since)
        reached = map(self.world.memories.get, self.world.with_descendants(covered))
        if self.here.late or any(one.in_doubt or one.is_summary for one in reached):
            return
        placed = self.here.officer.call(
            "POST /v1/quarantines", principal=suspect, since=self.here.times[since].isoformat()
        )
        self.world.quarantine(suspect, covered)
        self.done["quarantined whole"] += placed["hidden"]
        self.done["quarantined edits"] += placed["memories"] - placed["hidden"]
        self.everyone_gets_exactly_their_memories()
        self.everyone_gets_exactly_their_versions()
        self.someone_looks_in_every_way()

        shred = shred and not self.world.holds and not self.world.restrictions
        route = "POST /v1/quarantines/{id}/shred" if shred else "DELETE /v1/quarantines/{id}"
        self.here.officer.call(route, id=placed["id"])
        self.world.end_quarantine(shred=shred)
        self._stamp(None)

    # What everyone sees

    @invariant()
    def everyone_gets_exactly_their_memories(self):
        for who in PRINCIPALS:
            self._get_every_memory(who)

    @invariant()
    def the_other_tenant_is_absent_and_untouched(self):
        who = PRINCIPALS[self.done["steps"] % 4]
        for memory_id in self.there.world.memories:
            with suppress(NotFound):
                self._ask(who, "GET /v1/memories/{id}", id=memory_id)
                raise AssertionError((who, "got a memory of the other tenant"))
        self.here, self.there = self.there, self.here
        self._get_every_memory(who)
        self.here, self.there = self.there, self.here

    @invariant()
    def someone_looks_in_every_way(self):
        self.done["steps"] += 1
        turn = self.done["steps"]
        who = PRINCIPALS[turn % len(PRINCIPALS)]
        for subject in (*SUBJECTS, None, "*"):
            self._search(who, subject)

    @invariant()
    def everyone_gets_exactly_their_versions(self):
        changed = [
            (key, memory) for key, memory in self.world.memories.items() if len(memory.versions) > 1
        ]
        for who, (memory_id, memory) in product(PRINCIPALS, changed):
            shown = []
            with suppress(NotFound):
                shown = self._ask(who, "GET /v1/memories/{id}/versions", id=memory_id)["memories"]
            numbers = sorted(one["version"] for one in shown)
            assert numbers == self.world.readable(who, memory_id) or (
                memory.in_doubt and not numbers
            ), (who, memory)
            self._check_texts(who, shown)

    def _get_every_memory(self, who):
        shown = []
        for memory_id in self.world.memories:
            with suppress(NotFound):
                shown.append(self._ask(who, "GET /v1/memories/{id}", id=memory_id))
        self._compare(who, shown, self.world.found(who, "*"))

    def _search(self, who, subject):
        where = (
            {"all_subjects": True} if subject == "*" else {"subject": subject, "session": "chat"}
        )
        crosses = (
            who.role != "analyst"
            if subject == "*"
            else who.bound_to and subject not in (who.bound_to, None)
        )
        try:
            for route, key, more in (
                ("memories/list", "memories", {}),
                ("search", "results", {"query": "the parcel"}),
            ):
                pages = [
                    self._ask(who, f"POST /v1/{route}", limit=100, state=state, **where, **more)[
                        key
                    ]
                    for state in ("active", "archived")
                ]
                assert not crosses and who.can("read"), (who, subject)
                self._compare(who, pages[0] + pages[1], self.world.found(who, subject))
        except Denied:
            assert crosses or not who.can("read"), (who, subject)
            return
        if subject != "*":
            context = self._ask(
                who, "POST /v1/context", query="parcel", token_budget=10**5, route="all", **where
            )
            assert {one["id"] for one in context["memories"]} <= self.world.found(who, subject), (
                who,
                subject,
            )
            self.done["memories shown in a context"] += len(context["memories"])
            self._reveal_session(who, where)

    def _reveal_session(self, who, where):
        """The session holds tokens from all earlier steps, whose memories may since have been
        relabelled or erased.
        """
        client = self.here.clients[who]
        if not who.can("reveal"):
            return
        listed = client.call("POST /v1/memories/list", **where)["memories"]
        self._no_leak(who, listed, reveal=False)
        text = client.call("POST /v1/reveal", text=_ALL_TOKENS, **where)["text"]
        self._no_leak(who, text, reveal=True)
        for one in listed:
            if not self.world.memories[one["id"]].is_summary:
                wanted = self.world.strings(who, one["id"], one["version"], reveal=True)
                assert all(string in one["text"] + text for string in wanted), (who, one)

    def _ask(self, who, route, /, **fields):
        try:
            answer = self.here.clients[who].call(route, reveal=who.can("reveal"), **fields)
        except REFUSALS as refusal:
            self._no_leak(who, str(refusal), reveal=False)
            raise
        self._no_leak(who, answer, reveal=True)
        self.done["answers"] += 1
        return answer

    def _no_leak(self, who, answer, *, reveal):
        text = json.dumps(answer)
        assert f" {self.there.word}, so mail" not in text, (who, "saw the other tenant's text")
        if "parcel" in text or "@" in text or "BADGE-" in text:
            assert not (
                leaked := [one for one in self.world.forbidden(who, reveal=reveal) if one in text]
            ), (
                who,
                leaked,
            )

    def _compare(self, who, shown, allowed):
        ids = {one["id"] for one in shown}
        assert ids <= allowed, (who, "saw", [self.world.memories[key] for key in ids - allowed])
        missing = [self.world.memories[key] for key in allowed - ids]
        assert all(memory.in_doubt for memory in missing), (who, "did not see", missing)
        for one in shown:
            memory = self.world.memories[one["id"]]
            assert one["version"] == len(memory.versions), (who, one, memory)
        self._check_texts(who, shown)

    def _check_texts(self, who, shown):
        for one in shown:
            memory = self.world.memories[one["id"]]
            wanted = self.world.strings(who, one["id"], one["version"], reveal=True)
            present = {
                string
                for string, _ in memory.versions[one["version"] - 1].strings
                if string in one["text"]
            }
            assert present == wanted or (memory.is_summary and present < wanted), (who, one, wanted)
            assert who.bound_to is None or set(one["subjects"]) <= {who.bound_to}

    # Helpers

    def _text(self):
        self.here.written += 1
        parcel = f"parcel {self.here.written} {self.here.word}"
        strings = (parcel, None), (f"m{self.here.written}.x@example.com", 2)
        strings += ((f"BADGE-{self.here.written:05}", 3),)
        return "the {}, so mail {} about {}.".format(*dict(strings)), frozenset(strings)

    def _target(self, random):
        """Mostly a living memory and someone who may change it, but sometimes any pair."""
        pairs = [(who, memory_id) for memory_id in self.world.memories for who in PRINCIPALS]
        able = [pair for pair in pairs if self._may_change(*pair)]
        return random.choice(able if able and random.random() < 0.8 else pairs)

    def _may_change(self, who, memory_id, *, deleting=False):
        newest = self.world.memories[memory_id].versions[-1]
        reaches = self.world.readable(who, memory_id, deleting=deleting)
        return reaches and newest.allows(who, "change")

    def _may_store(self, who, version):
        is_open = self.world.is_open(who, version) and not self._is_restricted(version)
        return is_open and version.allows(who, "change")

    def _is_restricted(self, version):
        return not version.subjects.isdisjoint(self.world.restrictions)

    def _try(self, name, who, allowed, ids, route, fields):
        """Make a change, which must go through exactly if the model allows it."""
        try:
            answer = self.here.clients[who].call(route, **fields)
        except REFUSALS as refusal:
            waits = isinstance(refusal, Conflict) and self.world.holds and self.here.late
            assert not allowed or waits or any(self.world.memories[key].in_doubt for key in ids), (
                who,
                fields,
                refusal,
            )
            self.done["refused changes"] += 1
            return None
        assert allowed, (who, route, fields)
        self.done[name] += 1
        return answer or True

    def _follow_archiving(self):
        """A move into or out of the archive is a new version with the same label and words."""
        for memory_id, head in reading.heads(
            self.here.services.database, list(self.world.memories)
        ).items():
            versions = self.world.memories[memory_id].versions
            versions += versions[-1:] * (head.record.version - len(versions))
        self._stamp("upkeep")

    def _stamp(self, author):
        """Each change has a second of its own, so that a quarantine can tell them apart."""
        self.world.stamp(author)
        self.here.times[self.world.change] = self.site.clock()
        self.site.clock.advance(seconds=1)


def _label(random, who):
    subjects = random.sample(SUBJECTS, random.choice([0, 1, 1, 1, 2]))
    if who.bound_to and random.random() < 0.8:
        subjects = [who.bound_to]
    place = random.choice(["private", "organization", "red", "blue", *who.teams, *who.teams])
    return {
        "place": place,
        "level": random.choice([0, 1, 1, 2, 2, 3]),
        "subjects": frozenset(subjects),
    }


def _fields(version):
    in_team = version.place not in ("private", "organization")
    place = {"scope": "team", "team": version.place} if in_team else {"scope": version.place}
    return {"classification": LEVELS[version.level], "subjects": sorted(version.subjects), **place}


def run(histories=100, steps=40, seed=1):
    """Raises with the steps that led to a disagreement. Returns how often each thing happened."""
    done = Counter()
    settings = hypothesis.settings(
        max_examples=histories,
        stateful_step_count=steps,
        deadline=None,
        database=None,
        derandomize=False,
        phases=[
            hypothesis.Phase.generate
        ],  # shrinking would take hours: the failing history is printed as it is
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    run_state_machine_as_test(hypothesis.seed(seed)(lambda: Machine(done)), settings=settings)
    return done


if __name__ == "__main__":
    print(dict(sorted(run(*map(int, sys.argv[1:])).items())))
