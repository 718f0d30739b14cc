"""The list of all that the gateway can do. Every door offers exactly these actions."""

import importlib
import inspect
import pkgutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple, TypeVar, get_type_hints

from memwarden.gateway.core.fields import Request

F = TypeVar("F", bound=Callable[..., Any])

_PACKAGES = ("memories", "upkeep", "compliance", "identity", "admin")


class Document(NamedTuple):
    """An answer that is not one JSON object, such as an export or a printable page."""

    media_type: str
    chunks: Iterable[bytes]
    not_found: bool = False  # all it says is that nothing matched
    notices: Sequence[str] = ()  # for whoever asked, and not part of the document
    file_name: str | None = None  # without an extension; only ASCII letters, digits and hyphens


@dataclass(frozen=True, slots=True)
class Action:
    """One route, with the function that carries it out."""

    route: str  # such as "GET /v1/memories/{id}"; a name in braces is a field of the request
    request: type[Request]
    run: Callable[..., Any]
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)  # HTTP headers that stand for fields
    documents: Sequence[str] = ()  # the media types of the documents that it can answer with
    slow: bool = False  # runs a model on unbounded text, or reads much of the store
    waits: bool = False  # for an erasure to end
    is_rate_limited: bool = True
    installation: bool = False  # it concerns every tenant, so only `default` may call it

    @property
    def name(self) -> str:
        """As the audit log has it."""
        return self.run.__name__

    @property
    def summary(self) -> str:
        """As the OpenAPI description has it."""
        return inspect.getdoc(self.run) or ""


class Job(NamedTuple):
    """A function that a serving process runs every `seconds`."""

    run: Callable[..., Any]
    seconds: float
    due: Callable[..., Iterable[str]] | None = None
    installation: bool = False

    @property
    def name(self) -> str:
        """As logs and metrics have it."""
        return self.run.__name__


_actions: dict[str, Action] = {}
_proxy_steps: dict[str, Action] = {}
_jobs: list[Job] = []


def action(route: str, **options: Any) -> Callable[[F], F]:
    """Register `function(access, request)`. It must ask for a decision, or nothing is answered."""

    def register(function: F) -> F:
        _actions[route] = Action(route, get_type_hints(function)["request"], function, **options)
        return function

    return register


def proxy_step(name: str, *, is_rate_limited: bool = False) -> Callable[[F], F]:
    """Register an action that has no route, because it is one step of a call through the proxy."""

    def register(function: F) -> F:
        request = get_type_hints(function)["request"]
        _proxy_steps[name] = Action(name, request, function, is_rate_limited=is_rate_limited)
        return function

    return register


def job(seconds: float, **options: Any) -> Callable[[F], F]:
    """Register `function(services)`, to run when a server starts and then every `seconds`.

    It runs in `default`, and then in each other tenant: in all, or in those whose ids
    `due(services)` gives. With `installation`, it runs in `default` alone.
    """

    def register(function: F) -> F:
        _jobs.append(Job(function, seconds, **options))
        return function

    return register


@cache
def actions() -> Mapping[str, Action]:
    """Every action, by route."""
    for name in _PACKAGES:
        package = importlib.import_module(f"memwarden.gateway.actions.{name}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)
    return _actions


def proxy_steps() -> Mapping[str, Action]:
    """Every step of the proxy, by name."""
    actions()
    return _proxy_steps


def jobs() -> list[Job]:
    """Every background job."""
    actions()
    return _jobs
