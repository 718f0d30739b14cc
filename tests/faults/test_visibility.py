from benchmarks.faults import visibility


def test_everyone_sees_exactly_what_the_model_says():
    done = visibility.run(histories=6, steps=25, seed=1)
    happened = {name.partition(",")[0].split()[0] for name in +done}
    assert happened >= {
        "write",
        "derive",
        "edit",
        "delete",
        "changes",
        "choices",
        "holds",
        "restrictions",
        "erasures",
        "quarantined",
        "refused",
        "turns",
    }
