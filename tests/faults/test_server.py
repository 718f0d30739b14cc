"""Short runs against a real server process.

They share one file, and so one parent that has the models loaded.
"""

import sys

import pytest

from benchmarks.faults import api, disk, kills, limits, soak

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and prlimit")


def test_a_killed_server_loses_nothing_that_it_acknowledged(tmp_path):
    figures = kills.run(tmp_path, kills=8, seed=1)
    assert figures["write"] > 0


def test_a_full_disk_is_a_503_and_the_server_recovers(tmp_path):
    figures = disk.run(tmp_path, rounds=6)
    assert sum(figures["refused"].values()) >= 6


def test_64_clients_get_only_their_own_subjects(tmp_path):
    figures = soak.run(tmp_path, clients=64, seconds=0, least_steps=4)
    assert figures["refusals"] == {}
    assert figures["calls"] >= 256


def test_input_past_each_limit_is_refused_under_a_memory_cap(tmp_path):
    slow_to_send = (
        "a filter with 900,000 keys",
        "900,000 wrong counters",
    )  # the long run has these too
    results = limits.run(tmp_path, [name for name in limits.CASES if name not in slow_to_send])
    assert {name: status for name, (status, _) in results.items() if status not in (413, 422)} == {}


def test_no_request_from_the_description_crashes_or_is_echoed(tmp_path):
    faults, statuses = api.run(tmp_path, cases=3, seed=1, share=4)
    assert faults == {}
    assert statuses.keys() >= {200, 201, 404, 422}
