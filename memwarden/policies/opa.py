"""Open Policy Agent as a veto after Casbin.

- OPA is asked only about what the policy already allows, so it can only narrow.
- It gets attributes, never content or subject ids.
- Only the value `true` allows. If OPA is slow, down or answers nonsense, nothing is done.
"""

import re
from datetime import UTC, datetime
from functools import lru_cache
from urllib.parse import urlsplit

from memwarden.database import Outage
from memwarden.errors import Invalid, Unavailable
from memwarden.model import DEFAULT_TENANT, Cell, Json, Operation, Principal
from memwarden.network import may_use_proxy
from memwarden.policies.rights import Rights, without

MAX_CACHED_TABLES = 256

_DEFAULT_PORTS = {"http": 80, "https": 443}

# The admin's rule sees one request at a time. This query runs it for each, so a search costs one
# round trip.
_QUERY = """allowed := [i |
    some i
    memory := input.memories[i]
    request := object.union(input.request, memory)
    data.%s == true with input as request
]"""


class Veto:
    """Asks an OPA server which of the policy's rights stand.

    `path` names the Rego rule: `memwarden/allow` is the rule `allow` in `package memwarden`.
    """

    def __init__(
        self,
        url: str,
        *,
        path: str = "memwarden/allow",
        timeout: float = 0.5,
        token: str | None = None,
    ) -> None:
        try:
            from opa_client import OpaClient
        except ImportError:
            raise Unavailable(
                "The OPA veto needs the `opa` extra: install memwarden[opa]."
            ) from None
        if not re.fullmatch(r"[A-Za-z_]\w*([./][A-Za-z_]\w*)+", path, re.ASCII):
            raise Invalid("The OPA path must name a package and a rule, like memwarden/allow.")
        if not timeout > 0:
            raise Invalid("The OPA timeout must be a number of seconds above 0.")
        host, port, secure = _address(url)
        self._client = OpaClient(
            host=host, port=port, ssl=secure, token=token, retries=0, timeout=timeout
        )
        self._client._session.max_redirects = 0  # talk only to the address in the settings
        self._client._session.trust_env = may_use_proxy(url)
        self._query = _QUERY % path.replace("/", ".")
        self._without = lru_cache(MAX_CACHED_TABLES)(without)
        self._outage = Outage(self._hangs)

    def narrow(
        self, rights: Rights, principal: Principal, operation: Operation, at: datetime
    ) -> Rights:
        """These rights, less what OPA does not allow now. Equal answers give the same object."""
        if not rights.any.allowed:
            return rights
        cells: list[Cell | None] = [None]  # for an operation that is not on memories
        if rights.cells:
            cells = [*sorted(rights.cells)]
        who: Json = {
            "name": principal.name,
            "roles": sorted(principal.roles),
            "teams": sorted(principal.teams),
        }
        if principal.tenant != DEFAULT_TENANT:
            who["tenant"] = principal.tenant
        request = {
            "principal": who,
            "operation": operation,
            "time": at.astimezone(UTC).isoformat().replace("+00:00", "Z"),
        }
        memories: list[Json] = []
        for cell in cells:
            if cell is None:
                memories.append({})
            else:
                memories.append({"memory": cell._asdict()})
        allowed = self._ask(request, memories)
        vetoed = set()
        for position, cell in enumerate(cells):
            if position not in allowed:
                vetoed.add(cell)
        if not vetoed:
            return rights
        return self._without(rights, frozenset(vetoed), operation)

    def ping(self) -> None:
        """Raises Unavailable unless OPA answers the query that `narrow` sends."""
        self._ask({}, [])

    def close(self) -> None:
        """Close the connection to OPA."""
        self._outage.close()
        self._client.close_connection()

    def _hangs(self) -> bool:
        try:
            self._client.ad_hoc_query(self._query, {"request": {}, "memories": []})
        except OSError as error:
            return _timed_out(error)
        return False

    def _ask(self, request: Json, memories: list[Json]) -> set[int]:
        """Return the positions in `memories` that OPA allows."""
        if self._outage.lasts():
            raise Unavailable(
                "OPA does not answer in time, so nothing was done. "
                "Check the OPA server and its log."
            )
        try:
            answer = self._client.ad_hoc_query(
                self._query, {"request": request, "memories": memories}
            )
        except OSError as error:  # the base of every error that `requests` raises
            if _timed_out(error):
                self._outage.begin()
            cause = _cause_of(error)
            raise Unavailable(
                f"OPA {cause}, so nothing was done. Check the OPA server and its log."
            ) from None
        match answer:
            case {"result": [{"allowed": list(allowed)}]}:
                if all(type(position) is int for position in allowed):
                    return set(allowed)
        raise Unavailable(
            "OPA's answer was not understood, so nothing was done. Check that the URL is OPA's."
        )


def _timed_out(error: OSError) -> bool:
    """Look for the socket's timeout among the causes: `requests` reports it under several types."""
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, TimeoutError):
        cause = cause.__cause__ or cause.__context__
    return cause is not None


def _cause_of(error: OSError) -> str:
    response = getattr(error, "response", None)
    status = getattr(response, "status_code", None)
    if status:
        return f"answered with HTTP {status}"
    return f"gave no usable answer ({type(error).__name__})"


def _address(url: str) -> tuple[str, int, bool]:
    """The host, the port, and whether to use TLS."""
    problem = Invalid(
        "The OPA URL must look like http://127.0.0.1:8181, with no path, user or password."
    )
    try:
        parts = urlsplit(url)
        host = parts.hostname
        port = parts.port
    except ValueError:
        raise problem from None
    if parts.scheme not in _DEFAULT_PORTS or not host:
        raise problem
    if parts.path.strip("/") or parts.query or "@" in parts.netloc:
        raise problem
    if ":" in host:
        host = f"[{host}]"  # IPv6
    return host, port or _DEFAULT_PORTS[parts.scheme], parts.scheme == "https"
