"""A session's packed tables behave as the dicts that they stand for."""

import copy

from hypothesis import given
from hypothesis import strategies as st

from memwarden.gateway.actions.memories.packed import PackedTable

KEYS = st.sampled_from(["K_1", "K_10", "K_99", "K", '\n"K_1":', "é"])
STEPS = st.lists(st.tuples(st.sampled_from(["add", "pop", "read_all", "pack"]), KEYS), max_size=12)


@given(st.sampled_from([0, 3, 100]), STEPS)
def test_a_packed_table_is_a_dict(size, steps):
    plain = {f"K_{number}": [number] for number in range(size)}
    table = PackedTable(PackedTable(copy.deepcopy(plain)).packed())
    for step, key in steps:
        if step == "add":
            plain.setdefault(key, []).append(key)
            table.setdefault(key, []).append(key)
        elif step == "pop":
            assert table.pop(key, None) == plain.pop(key, None)
        elif step == "read_all":
            assert {name: table[name] for name in plain} == plain
        else:
            table = PackedTable(table.packed())
    assert table.packed() == PackedTable(plain).packed()
    assert dict(table) == plain
