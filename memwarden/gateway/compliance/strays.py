"""Destroy values that reached the vault for a write that never committed, because the process died in between."""

from weakref import WeakKeyDictionary

from memwarden.gateway.core.parts import Parts
from memwarden.gateway.core.registry import job
from memwarden.stores import reading

_PAGE = 2000
_PAGES_A_RUN = 50
_state: WeakKeyDictionary[Parts, tuple[str, set[str]]] = WeakKeyDictionary()


@job(seconds=900)
def destroy_stray_values(parts: Parts) -> None:
    """Go round the token maps. One is stray if no record used it at the last run, and none does now.

    A write that is still in flight looks the same, so it is given the time between two runs to commit.
    """
    after, suspects = _state.get(parts, ("", set()))
    parts.vault.records.destroy(suspects - reading.sealed_under(parts.database, suspects).keys())
    suspects = set()
    for _ in range(_PAGES_A_RUN):
        key_ids = parts.vault.records.with_values(after, _PAGE)
        suspects |= set(key_ids) - reading.sealed_under(parts.database, key_ids).keys()
        after = key_ids[-1] if len(key_ids) == _PAGE else ""
        if not after:
            break
    _state[parts] = after, suspects
