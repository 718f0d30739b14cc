"""What a request may hold. An unknown field is an error, and no error repeats a value."""

import difflib
import math
import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    StringConstraints,
    ValidationError,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import ErrorDetails

from memwarden.errors import Invalid, TooLarge
from memwarden.gateway.settings.wording import complaint
from memwarden.model import TENANT_NAME, TENANT_NAME_RULE, Json, to_micros

_RFC_3339 = re.compile(
    r"\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d(:\d\d(\.\d+)?)?([Zz]|[+-]\d\d:\d\d)", re.ASCII
)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_FIELD_NAME = re.compile(r"[a-z_]{1,32}|[a-z]{1,16}[A-Z][a-z]{1,16}")
_ENTRY = re.compile(r"(.+)\[(\d+)\]")
_MAX_ERRORS = 5
_MOST_FIELDS = 200


def _time(value: object) -> int:
    try:
        if isinstance(value, str) and _RFC_3339.fullmatch(value):
            return to_micros(datetime.fromisoformat(value.upper()).astimezone(UTC))
    except (ValueError, OverflowError):
        pass
    raise ValueError("must be an RFC 3339 time with an offset, such as 2026-03-04T09:30:00Z")


class Moment(int):
    """A time in microseconds, which remembers the offset from UTC that it was given with."""

    utc_offset = 0


def _moment(value: object) -> Moment:
    moment = Moment(_time(value))
    offset = datetime.fromisoformat(str(value).upper()).utcoffset() or timedelta()
    moment.utc_offset = offset // timedelta(microseconds=1)
    return moment


def _printable(value: str) -> str:
    if _CONTROL.search(value) or not value.strip():
        raise ValueError("must not be blank or hold control characters")
    return value


# A time, parsed to microseconds.
Time = Annotated[
    int, PlainValidator(_time), WithJsonSchema({"type": "string", "format": "date-time"})
]
LocalTime = Annotated[
    Moment, PlainValidator(_moment), WithJsonSchema({"type": "string", "format": "date-time"})
]
# A subject, session, task, team, role or principal. It is matched whole and literally.
Name = Annotated[str, StringConstraints(min_length=1, max_length=256), AfterValidator(_printable)]
# An id that the gateway made. Any other string finds nothing.
Id = Annotated[
    str, StringConstraints(max_length=256), AfterValidator(lambda id: id.replace("\0", "?"))
]
Text = Annotated[str, StringConstraints(min_length=1)]
Base64 = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9+/]*={0,2}$")]
Reason = Annotated[str, StringConstraints(min_length=1, max_length=2000)]
Identifier = Annotated[str, StringConstraints(strip_whitespace=True, min_length=2, max_length=512)]
Identifiers = Annotated[list[Identifier], Field(max_length=200)]
Share = Annotated[float, Field(ge=0, le=1)]


def _tenant_name(name: str) -> str:
    if not TENANT_NAME.fullmatch(name):
        raise ValueError(f"it must be {TENANT_NAME_RULE}")
    return name


TenantName = Annotated[str, AfterValidator(_tenant_name)]


class Fields(BaseModel):
    # No docstring: it would become the description of every schema that lacks its own.
    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _has_few_fields(cls, given: object) -> object:
        """Pydantic would report each unknown field, at a kilobyte apiece. Lists are bounded too."""
        if isinstance(given, dict) and len(given) > _MOST_FIELDS:
            raise ValueError(
                f"There are too many fields. The fields are: {', '.join(cls.model_fields)}"
            )
        return given

    def __repr_args__(self) -> Iterable[tuple[str | None, Any]]:
        return ()  # a request never prints its content


class Request(Fields):
    justification: Annotated[str, StringConstraints(max_length=2000)] | None = None
    """Why the caller needs this. It is kept with the audit entry."""


R = TypeVar("R", bound=Fields)


def parse(model: type[R], fields: object, *, max_depth: int, from_text: bool = False) -> R:
    """Validate a request. `from_text` is for a URL's fields, where numbers are strings too."""
    if not isinstance(fields, dict):
        raise Invalid("The request must be a JSON object.")
    _check_json(fields, max_depth)
    try:
        return model.model_validate(fields, strict=not from_text)
    except ValidationError as failure:
        errors = failure.errors(include_input=False, include_url=False)
        sentences = [_explain(model, error) for error in errors[:_MAX_ERRORS]]
        raise Invalid(" ".join(dict.fromkeys(sentences))) from None


def check_size(text: str, limit: int, what: str) -> None:
    """Raise `TooLarge` if the text takes more than `limit` bytes of UTF-8."""
    if 4 * len(text) <= limit:
        return
    if len(text) > limit or len(text.encode(errors="replace")) > limit:
        raise TooLarge(
            f"{what} may take at most {limit} bytes. Split it, or raise the limit in the settings."
        )


def check_limit(limit: int | None, most: int) -> int:
    """The limit to use: the one that was given, or a full page."""
    if limit is not None and limit > most:
        raise Invalid(f"`limit` may be at most {most}. Ask for fewer, or page through a list.")
    return limit or min(100, most)


def _check_json(fields: Json, max_depth: int) -> None:
    """Refuse what JSON cannot carry unchanged, so that whatever is stored comes back exactly."""
    level: list[Any] = [fields]
    for _ in range(max_depth):
        deeper: list[Any] = []
        for container in level:
            for value in _members(container):
                if type(value) is str and value.isascii():  # most values, so it comes first
                    continue
                if isinstance(value, dict | list):
                    deeper.append(value)
                else:
                    _check_scalar(value)
        if not deeper:
            return
        level = deeper
    raise Invalid(f"The request is nested more than {max_depth} deep. Flatten it.")


def _members(container: dict[Any, Any] | list[Any]) -> list[Any]:
    """The entries of a list, or the keys and values of an object."""
    if isinstance(container, list):
        return container
    for key in container:
        if not isinstance(key, str):
            raise Invalid("The keys of an object must be strings.")
    return [*container, *container.values()]


def _check_scalar(value: object) -> None:
    if isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError:
            raise Invalid(
                "A string holds half of a surrogate pair, which is not valid Unicode."
            ) from None
    elif isinstance(value, float):
        if not math.isfinite(value):
            raise Invalid("A number is NaN or infinite, which JSON cannot hold.")
    elif isinstance(value, int):
        if not -(2**63) <= value < 2**63:
            raise Invalid("An integer does not fit in 64 bits. Send it as a string.")
    elif value is not None:
        raise Invalid(f"A value of type {type(value).__name__} is not JSON.")


def _explain(model: type[BaseModel], error: ErrorDetails) -> str:
    """The path stops at the last declared field: below that, keys are the caller's content."""
    path = ""
    known: type[BaseModel] | None = model
    for part in error["loc"]:
        if isinstance(part, int):
            path += f"[{part}]"
        elif known is not None and part in known.model_fields:
            path = f"{path}.{part}".lstrip(".")
            known = _inner_model(known.model_fields[part].annotation)
        elif error["type"] == "extra_forbidden" and known is not None:
            return _unknown(part, path, known)
        else:
            break
    if error["type"] == "missing":
        hint = _MISSING.get(path.rpartition(".")[2], "")
        return f"`{path}` is required{hint}."
    entry = _ENTRY.fullmatch(path)
    if entry and known is None:  # a row of a batch keeps its index, by which a program finds it
        return complaint(f"Entry {int(entry[2]) + 1} of `{entry[1]}`", error)
    return complaint(path and f"`{path}`", error)


_MISSING = {"subjects": ": the ids of the people that the memory is about, or [] for nobody"}


def _unknown(name: str, path: str, model: type[BaseModel]) -> str:
    where = f" in `{path}`" if path else ""
    hint = f"The fields are: {', '.join(model.model_fields)}."
    if not _FIELD_NAME.fullmatch(name):
        return f"There is an unknown field{where}. {hint}"
    close = difflib.get_close_matches(name, model.model_fields, 1)
    if close:
        hint = f"Did you mean `{close[0]}`?"
    return f"Unknown field `{name}`{where}. {hint}"


def _inner_model(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    for argument in get_args(annotation):
        model = _inner_model(argument)
        if model is not None:
            return model
    return None
