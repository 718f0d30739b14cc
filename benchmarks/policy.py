"""CPU time of the policy engine at 10 and 10,000 rules: python -m benchmarks.policy"""

import json
import random
import time
from datetime import UTC, datetime

from memwarden.model import MEMORY_OPERATIONS, Principal
from memwarden.policies import Policy, check, diff
from memwarden.policies.cells import CELLS, FILTERS

WARM_LIMIT_MICROSECONDS = 50
NOW = datetime(2026, 3, 2, 10, tzinfo=UTC)


def generate(rules: int, roles: int) -> list[str]:
    rng = random.Random(1)
    lines = ["version: 1", "roles: " + json.dumps({f"r{n}": {} for n in range(roles)}), "rules:"]
    for number in range(rules):
        rule = {
            "id": f"rule-{number}",
            "effect": "deny" if number % 20 == 19 else "allow",
            "roles": [f"r{number % roles}"],
            "operations": ["read", rng.choice(MEMORY_OPERATIONS)],
            **{key: rng.sample(values, rng.randint(1, 2)) for key, values in FILTERS.items()},
            **({"access_hours": "* 9-17 * * mon-fri"} if number % 7 == 0 else {}),
        }
        lines.append("- " + json.dumps(rule))
    return lines


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def decide(policy: Policy, count: int) -> None:
    principal = Principal("bot", frozenset(["r0"]))
    for number in range(count):
        policy.rights(principal, "read", NOW).decide(CELLS[number % len(CELLS)])


def main() -> int:
    print(
        "| Rules | Roles | Parse | First decision | Warm decision | check | diff, "
        "one rule removed |"
    )
    slowest = 0.0
    for rules, roles in ((10, 1), (10_000, 101), (10_000, 1)):
        lines = generate(rules, roles)
        policy, parse = timed(Policy.parse, "\n".join(lines))
        first, warm = timed(decide, policy, 1)[1], timed(decide, policy, 100_000)[1] * 10
        checking = timed(check, policy.text)[1]
        diffing = timed(diff, policy, Policy.parse("\n".join(lines[:-1])))[1]
        decisions = f"{first * 1e3:.0f} ms | {warm:.1f} µs"
        print(
            f"| {rules:,} | {roles} | {parse:.2f} s | {decisions} | {checking:.2f} s | "
            f"{diffing:.2f} s |"
        )
        slowest = max(slowest, warm)
    return int(slowest >= WARM_LIMIT_MICROSECONDS)


if __name__ == "__main__":
    raise SystemExit(main())
