"""An OpenAI-compatible chat endpoint. It takes a `Prompt`, so it is sent only redacted text."""

import time
from typing import Self

import httpx
import orjson

from memwarden.errors import Invalid, Unavailable
from memwarden.gateway.actions.upkeep.rules.prompts import INSTRUCTIONS, SCHEMA, BadReply, Prompt
from memwarden.gateway.settings import Settings
from memwarden.model import Json
from memwarden.network import may_use_proxy

MAX_REPLY_BYTES = 256 * 1024
MAX_REPLY_TOKENS = 600
_REFUSED_PROMPT = (400, 413, 422)  # such as one that is too long for the model

# Reasoning models refuse both usual parameters, and their thinking counts towards the limit.
_USUAL_PARAMETERS: Json = {"temperature": 0, "max_tokens": MAX_REPLY_TOKENS}
_REASONING_PARAMETERS: Json = {"max_completion_tokens": 16 * MAX_REPLY_TOKENS}


class Refused(BadReply):
    """The endpoint does not take this request. The message has only its status."""


class Chat:
    """One model at one endpoint.

    Redirects are not followed. Errors leave out their causes, which may quote the exchange.
    """

    def __init__(self, url: httpx.URL, model: str, key: str, seconds: float) -> None:
        base = url.path.rstrip("/").removesuffix("/chat/completions")
        self._url = url.copy_with(path=base + "/chat/completions")
        self._model = model
        self._seconds = seconds
        self._parameters = _USUAL_PARAMETERS
        self._headers = {"Accept-Encoding": "identity"}
        if key:
            self._headers["Authorization"] = f"Bearer {key}"

    @classmethod
    def named_by(cls, settings: Settings) -> Self | None:
        """The endpoint in the settings, if there is one. Raises `Invalid` if they are wrong."""
        if settings.chat_url is None:
            return None
        key = ""
        if settings.chat_api_key:
            key = settings.chat_api_key.get_secret_value()
        try:
            url = httpx.URL(settings.chat_url)
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise Invalid(
                "The setting `chat_url` must be an http or https URL, such as https://HOST/v1."
            )
        if settings.chat_model is None:
            raise Invalid("With `chat_url`, set `chat_model` to the model's name at that endpoint.")
        if not (key.isascii() and key.isprintable()):
            raise Invalid(
                "The setting `chat_api_key` has a line break or another stray character. Remove it."
            )
        return cls(url, settings.chat_model, key, settings.chat_timeout_seconds)

    def ask(self, prompt: Prompt) -> str:
        """Raises `BadReply` if only this exchange failed, `Unavailable` if the next would too."""
        try:
            return self._ask(prompt, self._parameters)
        except Refused:
            if self._parameters is _REASONING_PARAMETERS:
                raise
        reply = self._ask(prompt, _REASONING_PARAMETERS)
        self._parameters = _REASONING_PARAMETERS
        return reply

    def _ask(self, prompt: Prompt, parameters: Json) -> str:
        request = {
            "model": self._model,
            "messages": [
                {"role": "system", "content": INSTRUCTIONS},
                {"role": "user", "content": prompt.text},
            ],
            **parameters,
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "abstraction", "strict": True, "schema": SCHEMA},
            },
        }
        try:
            content = orjson.loads(self._post(request))["choices"][0]["message"]["content"]
        except httpx.HTTPError as error:
            cause = type(error).__name__
            raise Unavailable(
                f"The chat endpoint did not answer ({cause}). Check its URL and health."
            ) from None
        except (ValueError, TypeError, LookupError):
            raise BadReply from None
        if not isinstance(content, str):
            raise BadReply
        return content

    def _post(self, request: object) -> bytes:
        deadline = time.monotonic() + self._seconds
        body = b""
        with (
            httpx.Client(
                headers=self._headers,
                timeout=self._seconds,
                trust_env=may_use_proxy(str(self._url)),
            ) as client,
            client.stream("POST", self._url, json=request) as reply,
        ):
            if reply.status_code in _REFUSED_PROMPT:
                raise Refused(
                    f"The chat endpoint refused a request ({reply.status_code}). Check that its "
                    "model takes a JSON schema as `response_format`, and a prompt of that length."
                )
            if reply.status_code != httpx.codes.OK:
                raise Unavailable(
                    f"The chat endpoint answered {reply.status_code}. "
                    "Check its URL, model and API key."
                )
            for chunk in reply.iter_raw():
                body += chunk
                if len(body) > MAX_REPLY_BYTES:
                    raise BadReply
                if time.monotonic() > deadline:
                    raise Unavailable(
                        "The chat endpoint is too slow. Raise `chat_timeout_seconds`."
                    )
        return body
