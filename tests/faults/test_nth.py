import random

import pytest

from benchmarks.faults.nth import OPERATIONS, Trials


@pytest.mark.parametrize("name", OPERATIONS)
def test_a_failed_operation_happens_wholly_or_not_at_all(tmp_path, name):
    """A seeded sample of the long run.

    Some commits that report a failure, and some other failures.
    """
    trials, chance = Trials(tmp_path, name), random.Random(1)
    plan = trials.plan()
    late, others = (
        [one for one in plan if (one[1] == "late") == wanted] for wanted in (True, False)
    )
    outcomes = {trials.trial(*one) for one in [*late[:3], *chance.sample(others, 12), (0, "once")]}
    assert "refused" in outcomes
