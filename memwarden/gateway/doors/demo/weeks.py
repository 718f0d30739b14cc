"""Six weeks of the invented shop, played through the real pipeline. Only the clock is moved."""

import random
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from memwarden.errors import Denied
from memwarden.gateway.doors.demo import shop
from memwarden.gateway.doors.demo.shop import CUSTOMERS, Customer
from memwarden.gateway.pipeline import OPERATOR, Pipeline
from memwarden.model import system_clock

DAYS = 42

# Days ago: what was asked, and by which customer.
_REQUESTS = {
    36: ("access", 1),
    33: ("erasure", 11),
    27: ("erasure", 2),
    25: ("rectification", 3),
    22: ("restriction", 10),
    16: ("access", 4),
    9: ("erasure", 9),
    4: ("erasure", 5),
    2: ("access", 6),
}
_ANSWERED = {30: 33, 21: 22, 7: 9}  # days ago: the day of the request that was answered
_HELD = CUSTOMERS[9]


class TimeMachine:
    """A clock that stands at `moment`. Once that is None, it tells the real time."""

    def __init__(self) -> None:
        self.moment: datetime | None = system_clock() - timedelta(DAYS + 1)

    def __call__(self) -> datetime:
        return self.moment or system_clock()


def live_through(pipeline: Pipeline, clock: TimeMachine) -> dict[str, str]:
    """Play the six weeks. Returns each principal's API key."""
    today = system_clock()
    story = _Story(pipeline, clock)
    story.open_shop()
    for days_ago in range(DAYS, 0, -1):
        clock.moment = (today - timedelta(days_ago)).replace(hour=8, minute=0)
        story.serve_customers(days_ago)
        story.govern(days_ago)
    clock.moment = None
    return story.keys


class _Story:
    def __init__(self, pipeline: Pipeline, clock: TimeMachine) -> None:
        self._pipeline = pipeline
        self._clock = clock
        self._random = random.Random(7)  # noqa: S311 - the same story every time
        self._customers = list(CUSTOMERS)
        self._events_left = {
            one: self._random.sample(shop.EVENTS, len(shop.EVENTS)) for one in CUSTOMERS
        }
        self._requests: dict[int, tuple[str, Customer]] = {}
        self._policy = pipeline.starter_policy
        self.keys: dict[str, str] = {}

    def open_shop(self) -> None:
        """The policy, keys, customers and facts that exist before the first day."""
        self._policy = self._policy.replace(
            "\nrules:\n", f"{shop.ENGINEER_ROLE}\nrules:\n{shop.ENGINEER_RULES}"
        )
        self._policy = self._policy.replace(f"\n\n{shop.ENGINEER_ROLE}", f"\n{shop.ENGINEER_ROLE}")
        self._pipeline.call(OPERATOR, "POST /v1/policy", {"text": self._policy})
        for name, role in shop.ROLES.items():
            fields = {"name": name, "roles": [role], "teams": ["support"]}
            self.keys[name] = self._pipeline.call(OPERATOR, "POST /v1/keys", fields)["key"]
        for entity, relation, value in shop.PRODUCT_FACTS:
            self._fact(None, entity, relation, value)
        for name, steps in shop.SKILLS.items():
            self._remember("order-system", None, kind="procedural", name=name, steps=steps)
        for at, one in enumerate(CUSTOMERS):
            self._do(
                "order-system",
                "POST /v1/subjects",
                subject=one.id,
                identifiers=[one.name, one.email, one.phone],
            )
            self._fact(one, one.name, "rides", shop.BICYCLES[at % len(shop.BICYCLES)])
            self._fact(one, one.name, "prefers contact by", "phone")

    def serve_customers(self, days_ago: int) -> None:
        """One day's conversations, and the marketing agent's searches."""
        is_weekend = days_ago % 7 in (5, 6)  # not by the calendar: the story is always the same
        if is_weekend:
            conversations = self._random.randint(1, 2)
        elif days_ago < 20:
            conversations = self._random.randint(3, 5)
        else:
            conversations = self._random.randint(2, 4)
        for _ in range(conversations):
            self._conversation(self._random.choice([CUSTOMERS[0], *self._customers]))
        searches = self._random.randint(0, 2)
        if days_ago in (11, 12):
            searches += 5
        for _ in range(searches):
            customer = self._random.choice(CUSTOMERS[:9])
            with suppress(Denied):  # once the admin has shut it out
                self._do("marketing-bot", "POST /v1/search", query="Upgrade?", subject=customer.id)

    def govern(self, days_ago: int) -> None:
        """What the officer and the admin do on one day."""
        if days_ago in _REQUESTS:
            self._register_request(days_ago)
        if days_ago in _ANSWERED:
            request, customer = self._requests[_ANSWERED[days_ago]]
            self._do("officer", "POST /v1/requests/{id}/fulfil", id=request)
            self._customers.remove(customer)
        if days_ago == 38:
            for friend in (CUSTOMERS[2], CUSTOMERS[11]):
                text = f"Recommended the shop to {friend.name}, {friend.email}."
                self._remember("support-bot", CUSTOMERS[0], text=text)
        if days_ago == 18:
            reason = "Chargeback dispute, case 2291"
            self._do("officer", "POST /v1/holds", subject=_HELD.id, reason=reason)
        if days_ago == 12:
            self._policy = self._policy.replace("\nrules:\n", f"\nrules:\n{shop.MARKETING_RULE}")
            self._do("admin", "POST /v1/policy", text=self._policy)
        if days_ago == 6:
            self._learn()

    def _register_request(self, days_ago: int) -> None:
        request_type, position = _REQUESTS[days_ago]
        customer = CUSTOMERS[position]
        request = self._do(
            "officer",
            "POST /v1/requests",
            type=request_type,
            subject=customer.id,
            identifiers=[customer.name],
            reference=f"DSR-{201 + len(self._requests)}",
        )
        self._requests[days_ago] = (request["id"], customer)

    def _conversation(self, customer: Customer) -> None:
        for query, why in self._random.sample(shop.QUESTIONS, 2):
            asker = self._random.choice(["support-bot", "support-bot", "billing-bot"])
            self._do(asker, "POST /v1/search", query=query, subject=customer.id, justification=why)
        if not self._events_left[customer]:
            return
        writer, text = self._events_left[customer].pop()
        text = text.format(order=self._random.randint(80_000, 89_999), **customer._asdict())
        memory = self._remember(
            writer,
            customer,
            text=text,
            metadata={"channel": self._random.choice(["chat", "email"])},
        )
        reader = self._random.choice(
            ["support-desk", "support-desk", "billing-bot", None, None, None]
        )
        if reader is not None:
            with suppress(Denied):  # an agent may not reveal
                why = "Calling the customer back"
                self._do(
                    reader, "GET /v1/memories/{id}", id=memory["id"], reveal=True, justification=why
                )

    def _learn(self) -> None:
        """A fact changes, a summary is derived, and two insights go to review."""
        maria = CUSTOMERS[0]
        self._fact(maria, maria.name, "prefers contact by", "email")
        self._fact(maria, maria.name, "has plan", "Care Plus")
        self._fact(None, "Care Plus", "includes", "yearly service")
        events = self._do(
            "support-bot", "POST /v1/memories/list", subject=maria.id, kinds=["episodic"], limit=3
        )
        summary = "A loyal customer who recommends the shop, and has needed help more than once."
        sources = [memory["id"] for memory in events["memories"]]
        self._remember(
            "support-bot", maria, text=summary, source="model_summary", derived_from=sources
        )
        for said, insight in shop.INSIGHTS.items():
            sources = [
                self._remember("support-bot", one, text=said)["id"] for one in CUSTOMERS[4:9]
            ]
            self._remember(
                "order-system", None, text=insight, source="model_summary", derived_from=sources
            )

    def _fact(self, about: Customer | None, entity: str, relation: str, value: str) -> None:
        self._remember(
            "order-system", about, kind="semantic", entity=entity, relation=relation, value=value
        )

    def _remember(self, writer: str, about: Customer | None, **fields: Any) -> Any:
        if writer == "order-system":
            fields.setdefault("source", "verified_tool")
        else:
            fields.setdefault("source", "user")
        subjects = []
        if about is not None:
            subjects.append(about.id)
        return self._do(writer, "POST /v1/memories", subjects=subjects, scope="team", **fields)

    def _do(self, principal: str, route: str, /, **fields: Any) -> Any:
        self._clock.moment = self._clock() + timedelta(seconds=self._random.randint(20, 1200))
        return self._pipeline.call(self.keys[principal], route, fields)
