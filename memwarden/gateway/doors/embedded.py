"""The gateway inside your own process."""

import os
from collections.abc import Iterable
from typing import Any, Self, TypeVar

from memwarden.client.calls import Blocking, Call, Calls
from memwarden.errors import Invalid
from memwarden.gateway.pipeline import Caller, Document, Pipeline
from memwarden.gateway.settings.folder import data_folder
from memwarden.model import DEFAULT_TENANT, Clock, system_clock

T = TypeVar("T")


class Gateway:
    """A gateway on a data folder. Open one with `Gateway.open`.

    Threads may share it, and other processes may use the same folder.
    """

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline

    @classmethod
    def open(
        cls,
        data: str | os.PathLike[str] | None = None,
        *,
        clock: Clock = system_clock,
        **settings: Any,
    ) -> Self:
        """Open a data folder, and initialise it if it is new.

        Keywords override `memwarden.toml` and the environment variables.
        """
        pipeline = Pipeline(data_folder(data), create=True, clock=clock, **settings)
        pipeline.start_jobs()
        return cls(pipeline)

    def as_principal(
        self,
        name: str,
        *,
        roles: Iterable[str] = (),
        teams: Iterable[str] = (),
        subject: str | None = None,
        tenant: str = DEFAULT_TENANT,
    ) -> "EmbeddedClient":
        """Act as a principal of a `tenant`, bound to one `subject` if given.

        You vouch for who it is. The policy still decides what it may do.
        """
        if isinstance(roles, str) or isinstance(teams, str):
            raise Invalid('`roles` and `teams` are lists, such as roles=["agent"].')
        caller = self._pipeline.authenticator.embedded(
            name, list(roles), list(teams), subject, tenant
        )
        return EmbeddedClient(self._pipeline, caller)

    def close(self) -> None:
        """Stop the background jobs, and close the databases."""
        self._pipeline.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class EmbeddedClient(Calls, Blocking):
    """The methods and errors of `Client`, without HTTP."""

    def __init__(self, pipeline: Pipeline, credential: Caller | str) -> None:
        self._pipeline = pipeline
        self._credential = credential

    def _send(self, call: Call[T]) -> T:
        answer = self._pipeline.call(self._credential, call.route, call.fields)
        if isinstance(answer, Document):
            answer = b"".join(answer.chunks).decode()
        return call.read(answer)
