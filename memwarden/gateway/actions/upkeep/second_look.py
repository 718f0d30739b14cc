"""What today's detector finds in a stored version, without trusting what an earlier one learnt.

A name that was learnt by mistake would confirm itself for ever, as a known value. Yet a real name
may be plain in one memory and unrecognisable in the next. So a learnt value counts only if the
detector finds it unaided in one of the oldest memories of the same partition that hold it.
"""

from collections.abc import Iterator

from memwarden.gateway.actions.memories import marking
from memwarden.gateway.actions.upkeep.remarking import Spelled, coverage, is_covered, spell
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.sealer import Opened
from memwarden.redaction import KnownValues, Span, lookup_terms

_WITNESSES = 20  # memories that are asked about one search term

Findings = list[tuple[Spelled, list[Span]]]  # for each string of `marking.free_text`


class SecondLook:
    """Runs the detector over stored versions. It remembers its work for one access."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self._unaided: dict[str, Findings] = {}  # by key id
        self._certain: dict[str, set[str]] = {}  # by key id
        self._holders: dict[str, dict[str, list[Opened]]] = {}  # by partition, then by term

    def findings(self, opened: Opened) -> Findings:
        """Return each of the version's strings spelled out, with the values in it."""
        unaided = self._found_unaided(opened)
        confirmed = KnownValues()
        for witness in self._witnesses(opened, self._doubtful_terms(opened, unaided)):
            for spelled, spans in self._found_unaided(witness):
                for span in spans:
                    confirmed.add(spelled.text[span.start : span.end], span.type)
        if not len(confirmed):
            return unaided
        return self._detect(opened, [confirmed])

    def certain_values(self, opened: Opened) -> set[str]:
        """Return the values in a version that are found without the model's guesses."""
        if opened.key_id not in self._certain:
            values: set[str] = set()
            for spelled, spans in self._detect(opened, [], names=False):
                values.update(spelled.text[span.start : span.end] for span in spans)
            self._certain[opened.key_id] = values
        return self._certain[opened.key_id]

    def _found_unaided(self, opened: Opened) -> Findings:
        if opened.key_id not in self._unaided:
            self._unaided[opened.key_id] = self._detect(opened, [])
        return self._unaided[opened.key_id]

    def _detect(self, opened: Opened, known: list[KnownValues], *, names: bool = True) -> Findings:
        people = self._access.people
        for subject in people.with_handles(opened.record.subjects):
            known.append(people.registered_identifiers(subject))
        all_spelled = []
        strings: list[marking.FreeText] = []
        for item, label, is_key in marking.free_text(opened.record.content.public_fields()):
            spelled = spell(str(item), opened.values)
            all_spelled.append(spelled)
            if isinstance(item, str):
                item = spelled.text
            if isinstance(label, str):
                label = opened.spelled(label)
            strings.append((item, label, is_key))
        known = [values for values in known if len(values)]
        found = marking.detect(self._access, strings, known, names=names)
        return list(zip(all_spelled, found, strict=True))

    def _doubtful_terms(self, opened: Opened, unaided: Findings) -> set[str]:
        """The search terms of the marked and the learnt values that the detector did not find."""
        access = self._access
        learnt = []
        for handle in opened.record.subjects:
            learnt.append(access.records.known_values(access.people.opened(handle)))
        terms = set()
        for spelled, spans in unaided:
            detected = coverage(len(spelled.text), spans)
            candidates = [Span(*mark[:3]) for mark in spelled.marks if mark.has_value]
            for values in learnt:
                candidates += values.find(spelled.text)
            for span in candidates:
                if not is_covered(span, detected):
                    terms.update(lookup_terms(span.type, spelled.text[span.start : span.end]))
        return {marking.term_of(access, term) for term in terms}

    def _witnesses(self, opened: Opened, terms: set[str]) -> Iterator[Opened]:
        for term in sorted(terms):
            for partition_id in opened.record.partitions:
                yield from self._holders_in(partition_id).get(term, [])[:_WITNESSES]

    def _holders_in(self, partition_id: str) -> dict[str, list[Opened]]:
        if partition_id not in self._holders:
            partition = self._access.people.opened(partition_id)
            with partition.lock:
                items = list(partition.index.items())
            holders: dict[str, list[Opened]] = {}
            for item in sorted(items, key=lambda item: item.id):
                memory: Opened = item.payload
                if memory.withheld or self._access.people.closed(memory.record.subjects):
                    continue
                for term in set(item.value_terms):
                    holders.setdefault(term, []).append(memory)
            self._holders[partition_id] = holders
        return self._holders[partition_id]
