"""From `redis_url` to a client: of one server, a cluster, or the primary that Sentinel names."""

from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.cluster import ClusterNode
from redis.connection import parse_url
from redis.exceptions import RedisError, ResponseError
from redis.retry import Retry
from redis.sentinel import Sentinel

from memwarden.errors import Invalid

TIMEOUT_SECONDS = 1.5

_SENTINEL = "+sentinel"
_SENTINEL_PORT = 26379
_FORMS = (
    "`redis_url` must look like redis://HOST:PORT, rediss://HOST:PORT or unix://PATH. Separate "
    "several nodes with commas. For Sentinel, use redis+sentinel://HOST:PORT/NAME."
)


class Servers:
    """The servers that a URL names. Nothing is connected to until `connect`."""

    def __init__(self, url: str) -> None:
        scheme, _, rest = url.partition("://")
        rest, mark, query = rest.partition("?")
        authority, slash, path = rest.partition("/")
        user, at, hosts = authority.rpartition("@")
        self._primary_name: str | None = None
        if scheme.endswith(_SENTINEL):
            scheme = scheme.removesuffix(_SENTINEL)
            self._primary_name, _, path = path.partition("/")
            if not self._primary_name:
                raise Invalid(_FORMS)
        self._urls = []
        for host in hosts.split(","):
            self._urls.append(f"{scheme}://{user}{at}{host}{slash}{path}{mark}{query}")
        try:
            self._parsed: list[dict[str, Any]] = list(map(parse_url, self._urls))
        except ValueError:
            raise Invalid(_FORMS) from None

    def connect(self) -> Any:
        """A client, through the first of the servers that answers."""
        if self._primary_name is not None:
            return self._through_sentinel(self._primary_name)
        for url in self._urls[:-1]:
            try:
                return self._through_node(url)
            except (RedisError, OSError):
                continue
        return self._through_node(self._urls[-1])

    def _through_node(self, url: str) -> Any:
        node = redis.Redis.from_url(url, **_options())
        if not _is_in_a_cluster(node):
            return node
        node.close()
        nodes = []
        for one in self._parsed:
            address = (one["host"], one.get("port", 6379))
            nodes.append(ClusterNode(*address))  # type: ignore[no-untyped-call]
        return redis.RedisCluster.from_url(url, startup_nodes=nodes, **_options())

    def _through_sentinel(self, name: str) -> Any:
        """The sentinels take the same user, password and TLS as the primary."""
        sentinels = [(one["host"], one.get("port", _SENTINEL_PORT)) for one in self._parsed]
        options = self._parsed[0] | _options()
        options.pop("host")
        options.pop("port", None)
        database = options.pop("db", 0)
        if options.pop("connection_class", None):
            options["ssl"] = True
        watchers = Sentinel(sentinels, sentinel_kwargs=options)
        return watchers.master_for(name, db=database, **options)


def _options() -> dict[str, Any]:
    return {
        "socket_timeout": TIMEOUT_SECONDS,
        "socket_connect_timeout": TIMEOUT_SECONDS,
        "retry": Retry(NoBackoff(), 0),
    }


def _is_in_a_cluster(node: Any) -> bool:
    """Ask with HELLO, which every user may send. INFO needs a right that many lack."""
    try:
        answer = node.execute_command("HELLO")
    except ResponseError:  # a proxy that does not know the command
        return False
    if isinstance(answer, list):
        answer = dict(zip(answer[::2], answer[1::2], strict=True))
    return bool(answer.get(b"mode") == b"cluster")
