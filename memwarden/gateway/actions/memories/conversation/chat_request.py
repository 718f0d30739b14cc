"""Which strings of a Chat Completions request may hold personal data.

Every string is redacted, in unknown fields too, except the few that this module names. Those are
the protocol's own words, and the names by which a program finds its tools and their arguments.
"""

import re
from collections.abc import Callable
from typing import Any

from memwarden.errors import Invalid
from memwarden.gateway.actions.memories.conversation.finding import Said
from memwarden.model import Json

_OPTIONS = {"model", "audio", "function_call", "logit_bias", "modalities", "reasoning_effort"}
_OPTIONS |= {"service_tier", "stream_options", "tool_choice", "verbosity"}
_END_USER_IDS = {"user", "safety_identifier", "prompt_cache_key"}
# With these, a router such as LiteLLM lets a request name another upstream.
_UPSTREAM_CHOICES = {"api_base", "base_url", "user_config"}
_DEFINITIONS = {"tools", "functions", "response_format"}
_WORDS_IN_DEFINITIONS = {"type", "name", "required", "format", "$ref", "$schema", "syntax"}
_DATA_IN_DEFINITIONS = {"const", "default", "enum", "examples"}
_NAMED_SCHEMAS = {"properties", "$defs", "definitions"}
_WORDS_IN_MESSAGES = {"role", "type", "id", "tool_call_id"}
_CALLS = {"tool_calls", "function_call", "function", "custom"}
_TEXT_PARTS = ("text", "refusal")
_DATA_URL = re.compile(r"data:[\w.+/;=-]{0,200};base64,")
_SHORTEST_PERSONAL_NUMBER = 1_000_000  # below it lie the budgets and limits of a model's options


class ChatMapper:
    """Copies a request, with `change` applied to each string that may hold personal data."""

    def __init__(self, change: Callable[[Said], str | int], *, pass_uninspected: bool) -> None:
        self._change = change
        self._pass_uninspected = pass_uninspected

    def request(self, body: Json) -> Json:
        """The copy. Raises `Invalid` for what cannot be inspected."""
        copy: Json = {}
        for name, value in body.items():
            if name in _UPSTREAM_CHOICES:
                continue
            if name == "messages":
                copy[name] = [self._message(message) for message in value]
            elif name in _END_USER_IDS and type(value) is int:
                copy[name] = self._change(Said(value, name))
            elif name in _OPTIONS or isinstance(value, int | float):
                copy[name] = value
            elif name in _DEFINITIONS:
                copy[name] = self._definition(value)
            else:
                copy[name] = self._anything(value, name)
        return copy

    def _message(self, message: Json) -> Json:
        role = message["role"]
        by_model = role == "assistant"
        content = message.get("content")
        if len(message) == 2 and isinstance(content, str):  # most of a long history
            return message | {"content": self._string(content, "content", by_model)}
        copy: Json = {}
        for name, value in message.items():
            is_tool_name = name == "name" and role in ("tool", "function")
            if isinstance(value, str) and (name in _WORDS_IN_MESSAGES or is_tool_name):
                copy[name] = value
            elif name == "content" and isinstance(value, list):
                copy[name] = [self._part(part, by_model) for part in value]
            elif name in _CALLS:
                copy[name] = self._call(value)
            elif name == "images" and value:
                copy[name] = self._uninspected(value)
            else:
                copy[name] = self._anything(value, name, by_model)
        return copy

    def _part(self, part: Any, by_model: bool) -> Any:
        if not isinstance(part, dict):
            return self._anything(part, "content", by_model)
        if part.get("type") not in _TEXT_PARTS:
            return self._uninspected(part)
        copy = dict(part)
        for name, value in part.items():
            if name in _TEXT_PARTS:
                copy[name] = self._anything(value, "content", by_model)
            elif name != "type":
                copy[name] = self._anything(value, name, by_model)
        return copy

    def _call(self, call: Any) -> Any:
        if isinstance(call, list):
            return [self._call(one) for one in call]
        if not isinstance(call, dict):
            return self._anything(call, None, by_model=True)
        copy = dict(call)
        for name, value in call.items():
            if name in _CALLS:
                copy[name] = self._call(value)
            elif not isinstance(value, str) or name not in ("id", "type", "name"):
                copy[name] = self._anything(value, name, by_model=True)
        return copy

    def _definition(self, value: Any) -> Any:
        """A tool or a JSON Schema: descriptions and examples are text, and names are not."""
        if isinstance(value, list):
            return [self._definition(item) for item in value]
        if isinstance(value, str):
            return self._change(Said(value))
        if not isinstance(value, dict):
            return value
        copy = dict(value)
        for name, inner in value.items():
            if name in _NAMED_SCHEMAS and isinstance(inner, dict):
                copy[name] = {key: self._definition(schema) for key, schema in inner.items()}
            elif name in _DATA_IN_DEFINITIONS:
                copy[name] = self._anything(inner, None)
            elif name not in _WORDS_IN_DEFINITIONS or isinstance(inner, dict):
                copy[name] = self._definition(inner)
        return copy

    def _anything(self, value: Any, label: str | None, by_model: bool = False) -> Any:
        if isinstance(value, list):
            return [self._anything(item, label, by_model) for item in value]
        if isinstance(value, dict):
            copy: Json = {}
            for name, inner in value.items():
                key = str(self._change(Said(name, None, True, by_model)))
                if key in copy:  # two spellings of one value
                    key = f"{key} ({len(copy) + 1})"
                copy[key] = self._anything(inner, name, by_model)
            return copy
        if isinstance(value, str):
            return self._string(value, label, by_model)
        if type(value) is int and value >= _SHORTEST_PERSONAL_NUMBER:
            return self._change(Said(value, label, False, by_model))
        return value

    def _string(self, text: str, label: str | None, by_model: bool) -> Any:
        if not text:
            return text
        if text.startswith("data:") and _DATA_URL.match(text):
            return self._uninspected(text)
        return self._change(Said(text, label, False, by_model))

    def _uninspected(self, value: Any) -> Any:
        if not self._pass_uninspected:
            raise Invalid(
                "The request holds an image, audio or a file, which cannot be searched for "
                "personal data. Leave it out, or set `proxy_pass_uninspected` to send it as it is."
            )
        return value


def check_messages(body: Json) -> list[Json]:
    """The request's messages, or `Invalid`."""
    messages = body.get("messages")
    if not isinstance(messages, list) or not messages:
        raise Invalid("`messages` must be a list with at least one message.")
    for position, message in enumerate(messages):
        if not isinstance(message, dict) or not isinstance(message.get("role"), str):
            raise Invalid(f"`messages[{position}]` must be an object with a `role`.")
    return messages


def text_of(message: Json) -> str:
    """What a message says, without its other parts."""
    content = message.get("content")
    if isinstance(content, str):
        return content
    texts = []
    if isinstance(content, list):
        for part in content:
            if isinstance(part, dict) and isinstance(part.get("text"), str):
                texts.append(part["text"])
    return "\n".join(texts)


def last_user_message(messages: list[Json]) -> Json | None:
    """The message that the model is answering, perhaps by way of tools."""
    for message in reversed(messages):
        if message["role"] == "user":
            return message
    return None


def put_first(block: str, message: Json) -> None:
    """Open a message with a block of text. Many chat templates refuse a message of its own."""
    content = message.get("content")
    if isinstance(content, list):
        message["content"] = [{"type": "text", "text": block}, *content]
    else:
        message["content"] = f"{block}\n\n{content}"
