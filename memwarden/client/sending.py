"""How one description of a call becomes a blocking method and an awaitable one."""

import functools
import inspect
from collections.abc import Awaitable, Callable, Mapping
from datetime import datetime
from typing import (
    Any,
    Concatenate,
    Generic,
    NamedTuple,
    ParamSpec,
    Self,
    TypeVar,
    get_args,
    get_type_hints,
    overload,
)

from memwarden.model import Json

P = ParamSpec("P")
T = TypeVar("T")

_MAX_DEPTH = 250  # anything deeper is left for the gateway to refuse


def _unchanged(answer: Any) -> Any:
    return answer


class Call(NamedTuple, Generic[T]):
    """A route, its fields, and how to read its answer."""

    route: str
    fields: Json
    read: Callable[[Any], T] = _unchanged


class Blocking:
    """A client whose methods return their answers."""

    def _send(self, call: Call[T]) -> T:
        raise NotImplementedError


class Awaiting:
    """A client whose methods are awaited."""

    async def _send(self, call: Call[T]) -> T:
        raise NotImplementedError


class method(Generic[P, T]):
    """Turns a function that describes a call into a method that makes it.

    The method is blocking or awaitable, as its class is.
    """

    def __init__(self, describe: Callable[Concatenate[Any, P], Call[T]]) -> None:
        def send(client: Any, /, *arguments: P.args, **keywords: P.kwargs) -> Any:
            route, fields, read = describe(client, *arguments, **keywords)
            return client._send(Call(route, _as_json(fields), read))

        vars(describe)["__signature__"] = _signature_with_keywords(describe)
        self._describe = describe
        self._send = functools.update_wrapper(send, describe)
        self.__doc__ = describe.__doc__

    @overload
    def __get__(self, instance: Awaiting, owner: type) -> Callable[P, Awaitable[T]]: ...
    @overload
    def __get__(self, instance: Blocking, owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    def __get__(self, instance: Any, owner: type) -> Any:
        if instance is None:
            return self._describe
        return self._send.__get__(instance)


def _signature_with_keywords(function: Callable[..., Any]) -> inspect.Signature:
    """Spell out `**fields: Unpack[Keywords]`, so that `help` and notebooks show the names too."""
    signature = inspect.signature(function)
    *parameters, fields = signature.parameters.values()
    for keywords in get_args(fields.annotation):
        for name, annotation in get_type_hints(keywords).items():
            parameters.append(
                inspect.Parameter(
                    name, inspect.Parameter.KEYWORD_ONLY, default=..., annotation=annotation
                )
            )
    return signature.replace(parameters=[*parameters, fields])


def _as_json(value: Any, depth: int = 0) -> Any:
    """Times as RFC 3339, and tuples and sets as lists."""
    if isinstance(value, datetime):
        return value.isoformat()
    if depth >= _MAX_DEPTH:
        return value
    if isinstance(value, Mapping):
        return {key: _as_json(inner, depth + 1) for key, inner in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_as_json(inner, depth + 1) for inner in value]
    return value
