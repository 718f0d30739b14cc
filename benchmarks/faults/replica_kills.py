"""Kill two replicas on PostgreSQL and Valkey, with tenants, the proxy and webhooks in the load.

Run `python -m benchmarks.faults.replica_kills [KILLS] [SEED] [MOST_MINUTES]`.
"""

import itertools
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import httpx
import psycopg

from benchmarks.faults.customers import PLANTED, Customer, Landlord
from benchmarks.faults.forked import Forked
from benchmarks.faults.load import check_log, wait_for_erasures
from benchmarks.faults.stack import Stack, chat, issue_key
from memwarden.errors import Unavailable
from tests.support.servers import wait_until

DESKS = (("default", 0), ("acme", 0), ("acme", 1), ("globex", 0))
BOTH_DIE = 0.1  # the share of rounds
TENANT_CHANGES = 0.15
ROOT_KEY_ROTATES = 0.03
_DATABASES = ("database_url", "vault_url", "ledger_url")
_SESSIONS = "SELECT count(*) FROM pg_stat_activity WHERE application_name = %s"
_lives = itertools.count()


class Replica(Forked):
    """One life of a replica. PostgreSQL knows its sessions by its name."""

    def __init__(self, folder, settings):
        self.name = f"replica-{next(_lives)}"
        named = {key: f"{settings[key]}?application_name={self.name}" for key in _DATABASES}
        super().__init__(folder, **settings | named)
        self.is_killed = False
        self.cut_calls = 0
        self.http = httpx.Client(timeout=120, verify=False, trust_env=False)
        self.clients = {}  # by key

    def kill(self):
        self.is_killed = True
        super().kill()

    def close(self):
        self.kill()
        self.http.close()
        for client in self.clients.values():
            client.close()


class Balanced:
    """A client behind a load balancer: each call goes to one of the replicas that are alive."""

    def __init__(self, run, key, replicas=None):
        self._run = run
        self._key = key
        self._replicas = replicas or run.replicas

    def call(self, route, **fields):
        def send(replica):
            if self._key not in replica.clients:
                replica.clients[self._key] = replica.client(self._key)
            return replica.clients[self._key].call(route, **fields)

        return self._to_any(send)

    def chat(self, subject, text, *, stream=False):
        def send(replica):
            return chat(replica.http, replica.url, self._key, subject, text, stream=stream)

        return self._to_any(send)

    def _to_any(self, send):
        alive = [replica for replica in self._replicas if not replica.is_killed]
        if not alive:
            raise Unavailable("No replica is alive.")
        replica = random.choice(alive)
        try:
            return send(replica)
        except Unavailable as error:
            if replica.is_killed:
                replica.cut_calls += 1
            else:
                self._run.refusals[str(error)] += 1
            raise


class Run:
    """An installation, its two replicas and their users, until the `with` block ends."""

    def __init__(self, folder, seed):
        self._folder = folder
        self._seed = seed
        self._chance = random.Random(seed)
        self.replicas = []
        self.checkpoints = []
        self.counts = Counter()
        self.refusals = Counter()  # by a replica that was not killed

    def __enter__(self):
        with ExitStack() as resources:
            self.stack = resources.enter_context(Stack(self._folder))
            self.stack.receiver.refuses_every = 7
            self._data = self._folder / "data"
            self.settings, self._admin_key = self.stack.install(self._data)
            watcher = psycopg.connect(self.stack.postgres.url(), autocommit=True)
            self._watcher = resources.enter_context(closing(watcher))
            resources.callback(self._close_replicas)
            for _ in range(2):
                self.replicas.append(Replica(self._data, self.settings))
            self.admin = Balanced(self, self._admin_key)
            self.users = [self._new_user(tenant, desk) for tenant, desk in DESKS]
            self.landlord = Landlord(self.admin, lambda key: Balanced(self, key))
            self._resources = resources.pop_all()
        return self

    def __exit__(self, *_):
        self._resources.close()

    def one_round(self, most_kills=2):
        """Load, a kill, a restart, and a check of the calls that were under way."""
        victims = [self._chance.choice(self.replicas)]
        if most_kills > 1 and self._chance.random() < BOTH_DIE:
            victims = list(self.replicas)
        self.checkpoints.append(self.admin.call("GET /v1/audit/checkpoint")["checkpoint"])
        self._load_and_kill(victims)
        for victim in victims:
            self.counts["kills"] += 1
            self.counts["kills that cut a call"] += victim.cut_calls > 0
            self.counts["calls cut"] += victim.cut_calls
            self.restart(victim)
        for user in self.users:
            user.settle_call()

    def restart(self, replica):
        """PostgreSQL may still commit what a dead replica sent, so wait until its sessions end."""
        replica.close()
        self.replicas[self.replicas.index(replica)] = Replica(self._data, self.settings)
        wait_until(lambda: not self._watcher.execute(_SESSIONS, [replica.name]).fetchone()[0])

    def check_all(self):
        """Every check, over the whole run. Gives the figures."""
        self.check_nobody_is_back()
        self.check_nothing_is_lost()
        self.check_webhooks()
        self.check_the_model_saw_no_value()
        status = self.admin.call("POST /v1/vault/rotate")
        assert status["rows_behind"] == 0
        entries = self.check_the_log()
        return {
            **self.counts,
            "answered": dict(sum((user.done for user in self.users), Counter())),
            "people erased": sum(len(user.erased) for user in self.users),
            "people kept": sum(len(user.kept) for user in self.users),
            "tenants erased": len(self.landlord.erased),
            "webhooks": len(self.stack.receiver.events()),
            "webhook attempts": self.stack.receiver.attempts,
            "requests to the model": len(self.stack.model.bodies),
            "root epochs": status["epoch"],
            "audit entries": entries,
            "refusals by a living replica": dict(self.refusals),
        }

    def check_nothing_is_lost(self):
        for user in self.users:
            user.check_kept()

    def check_nobody_is_back(self):
        for user in self.users:
            wait_for_erasures(user.client)
            for person in user.erased:
                user.check_erased(person, finished=True)
        self.landlord.check()

    def check_webhooks(self):
        """A retry may be hours away, so ask for it now. None may tell of what did not happen."""
        receiver = self.stack.receiver
        receiver.refuses_every = None
        owed = set()
        for user in self.users:
            owed |= user.events()
        self.counts["webhooks awaiting a retry at the end"] = len(owed - receiver.events().keys())
        for user in self.users:
            (left,) = user.client.call("POST /v1/webhooks/deliver")["webhooks"]
            assert left["given_up"] == 0, f"webhooks were given up in {user.tenant}"
        told = receiver.events()
        assert not owed - told.keys(), f"webhooks never came: {owed - told.keys()}"
        assert not told.keys() - owed, f"webhooks tell of nothing: {told.keys() - owed}"

    def check_the_model_saw_no_value(self):
        assert not self.stack.model.saw(PLANTED, "example.com"), "the model was sent a value"

    def check_the_log(self):
        some = self.checkpoints[:: max(1, len(self.checkpoints) // 3)]
        return check_log(self.admin, self.users, some)

    def _new_user(self, tenant, desk):
        key = issue_key(self.admin, tenant, f"{tenant}-{desk}")
        user = Customer(tenant, desk, key, self._seed)
        user.client = Balanced(self, key)
        return user

    def _load_and_kill(self, victims):
        """The kill comes after some answers and not some time, so a slow machine does as much."""
        killed = threading.Event()
        steps = [user.step for user in self.users]
        if self._chance.random() < TENANT_CHANGES:
            steps.append(self.landlord.step)
        if self._chance.random() < ROOT_KEY_ROTATES:
            on_victim = Balanced(self, self._admin_key, victims)
            steps.append(lambda: (on_victim.call("POST /v1/vault/rotate"), killed.wait()))
        goal = self._answers() + self._chance.randint(1, 12)
        with ThreadPoolExecutor(len(steps)) as pool:
            running = [pool.submit(_until_refused, killed, step) for step in steps]
            while self._answers() < goal and not any(one.done() for one in running):
                time.sleep(0.01)
            time.sleep(self._chance.uniform(0, 0.05))
            killed.set()
            for victim in victims:
                victim.kill()
            for one in running:
                one.result()

    def _answers(self):
        return sum(sum(list(user.done.values())) for user in self.users)

    def _close_replicas(self):
        for replica in self.replicas:
            replica.close()


def _until_refused(killed, step):
    try:
        while not killed.is_set():
            step()
    except Unavailable:
        pass  # `Balanced` has counted it


def main(kills=1000, seed=1, most_minutes=None):
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as folder, Run(Path(folder), seed) as run:
        reported = 0
        while run.counts["kills"] < kills:
            run.one_round(most_kills=kills - run.counts["kills"])
            seconds = time.monotonic() - started
            if run.counts["kills"] >= reported + 10:
                reported = run.counts["kills"]
                print(f"{reported} kills after {seconds:.0f} s", file=sys.stderr, flush=True)
            if most_minutes is not None and seconds > most_minutes * 60:
                break
        print(run.check_all())
        return bool(run.refusals)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
