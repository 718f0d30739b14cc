"""The one door. HTTP, the command line, the console and the Python classes all come through here.

1. Authenticate. The caller's identity and tenant come from the credential, never from a field.
2. Apply the rate limit.
3. Validate the fields.
4. Run the action. It gets its decisions from `Access`, and stages its changes there.
5. Commit the changes and the audit entry together, unless the person was erased since the request
   arrived. A refusal commits its entry alone.
6. Only then answer.
"""

import logging
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Self

from memwarden.errors import NotFound, RateLimited, Unavailable
from memwarden.gateway import health
from memwarden.gateway.actions.identity.authentication import Authenticator
from memwarden.gateway.core import envelopes, tenants
from memwarden.gateway.core.access import Access, perform
from memwarden.gateway.core.arrival import Arrival
from memwarden.gateway.core.background import start_jobs
from memwarden.gateway.core.caller import OPERATOR, Caller, operator_in, vouched_for
from memwarden.gateway.core.fields import parse
from memwarden.gateway.core.registry import Action, Document, actions, jobs, proxy_steps
from memwarden.gateway.core.services import Services
from memwarden.gateway.core.storage import ServerDown
from memwarden.gateway.settings import Settings
from memwarden.gateway.settings.variables import unknown_variables
from memwarden.gateway.tenant_usage import UsageMeter
from memwarden.model import DEFAULT_TENANT, Clock, system_clock
from memwarden.policies import STARTER_POLICY

__all__ = [
    "OPERATOR",
    "Action",
    "Arrival",
    "Caller",
    "Document",
    "Pipeline",
    "ServerDown",
    "actions",
    "operator_in",
    "vouched_for",
]

_log = logging.getLogger(__name__)


class Pipeline:
    """One open installation. Threads may share it."""

    def __init__(
        self, folder: Path, *, create: bool = False, clock: Clock = system_clock, **settings: Any
    ) -> None:
        # Importing the actions declares their tables, so it comes before the databases open.
        self._actions = {**actions(), **proxy_steps()}
        self.settings = Settings.load(folder, **settings)
        for warning in unknown_variables():
            _log.warning("%s", warning)
        self.services = Services(folder, self.settings, clock, create=create)
        self.authenticator = Authenticator(self.services)
        self.usage = UsageMeter(self.services)
        self.is_new = self.services.is_new
        self.starter_policy = STARTER_POLICY
        self._threads: list[threading.Thread] = []

    def call(
        self,
        credential: str | Caller,
        route: str,
        fields: object,
        *,
        from_text: bool = False,
        arrival: Arrival | None = None,
    ) -> Any:
        """Do one action, and return its answer.

        `credential` is a bearer token, or a `Caller` that the embedding program vouches for.
        `fields` may be a function that gives them, so that a stranger's input is never parsed.
        A door that queues requests makes their `arrival` before the queue.
        """
        arrival = arrival or Arrival()
        if self.services.stopping.is_set():
            raise Unavailable("This gateway is closed.")
        action = self._actions.get(route)
        if action is None:
            raise NotFound("There is no such route. /openapi.json lists them.")

        # 1. Authenticate.
        caller = self.authenticator.identify(credential)
        tenant = tenants.of_caller(self.services, caller)
        services = self.services
        if tenant is not None:
            services = services.for_tenant(tenant.id)

        # 2. Apply the rate limit.
        if action.is_rate_limited:
            try:
                self.authenticator.admit(caller, tenant)
            except RateLimited:
                self.usage.count(services.tenant, admitted=False)
                raise
            self.usage.count(services.tenant, admitted=True)

        # 3. Validate the fields.
        if callable(fields):
            fields = fields()
        max_depth = self.settings.max_json_depth
        request = parse(action.request, fields, max_depth=max_depth, from_text=from_text)

        # 4 and 5. Run the action and commit. If it has to start again, so does authentication.
        unused_callers = [caller]

        def caller_for_attempt() -> Caller:
            if unused_callers:
                return unused_callers.pop()
            return self.authenticator.identify(credential)

        def run(access: Access) -> Any:
            if action.installation:
                access.require_default_tenant()
            return action.run(access, request)

        return perform(
            services, caller_for_attempt, action.name, run, request.justification, arrival
        )

    def identify(self, credential: str | Caller) -> Caller:
        """The caller behind a credential. Raises `Unauthenticated`."""
        return self.authenticator.identify(credential)

    def principal(self, name: str, tenant: str = DEFAULT_TENANT) -> Caller:
        """A stored principal, for the local operator to act as."""
        return self.authenticator.named(name, tenant)

    def tenant_names(self) -> list[str]:
        """`default`, and then the other open tenants, for the local operator."""
        return tenants.open_names(self.services)

    def is_untouched(self) -> bool:
        """Whether the starter policy still holds, and no API key has ever been issued."""
        return self.services.policies.newest() == 1 and not self.authenticator.has_keys()

    def warm(self) -> None:
        """Download and load the models now, instead of in the first request."""
        self.services.models.warm()

    def download_reranker(self) -> None:
        """Fetch the model for `rerank` in the background. From now on, no request fetches it."""
        self.services.models.download_reranker()

    def check_ready(self) -> None:
        """Raise `Unavailable` unless every part that a request needs answers."""
        for probe in health.probes(self.services).values():
            probe()

    def gauges(self) -> dict[str, tuple[str, Callable[[], float]]]:
        """By metric: what it means, and how to read it."""
        return health.gauges(self.services)

    def count_with(self, count: Callable[[str, int], None]) -> None:
        """Have `count` told of the `revealed_memories` and the `denials` from now on."""
        self.services.counters.append(count)

    def job_failures(self) -> dict[str, Callable[[], float]]:
        """By background job: how to read how often it has failed in a row."""
        failures = self.services.job_failures
        return {job.name: partial(failures.__getitem__, job.name) for job in jobs()}

    def seal(self, purpose: str, data: bytes, seconds: int) -> str:
        """A string that `unseal` opens on any replica, for the same purpose, for `seconds`."""
        return envelopes.seal(self.services, purpose, data, seconds)

    def unseal(self, purpose: str, token: str) -> bytes:
        """Open what `seal` made. Raises `Unauthenticated`."""
        return envelopes.unseal(self.services, purpose, token)

    def start_jobs(self) -> None:
        """Run the background jobs until `close`: the log's tree, erasures, retention and so on."""
        if not self._threads:
            self._threads = start_jobs(self.services)

    def close(self) -> None:
        """Stop the jobs, and close every connection."""
        self.services.stopping.set()
        for thread in self._threads:
            thread.join()
        self.services.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
