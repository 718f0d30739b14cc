"""Settings: `memwarden.toml`, then `MEMWARDEN_*` variables, then arguments. The last one wins."""

import difflib
import tomllib
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict, ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

from memwarden.decoding import Undecodable, decode
from memwarden.errors import Invalid
from memwarden.gateway.settings.backends import BackendSettings
from memwarden.gateway.settings.controller import ControllerSettings
from memwarden.gateway.settings.custody import CustodySettings
from memwarden.gateway.settings.identity import IdentitySettings
from memwarden.gateway.settings.memory import MemorySettings
from memwarden.gateway.settings.proxy import ProxySettings
from memwarden.gateway.settings.serving import ServingSettings
from memwarden.gateway.settings.upkeep import UpkeepSettings
from memwarden.gateway.settings.webhooks import WebhookSettings
from memwarden.gateway.settings.wording import complaint

__all__ = ["Settings"]

_FILE_NAME = "memwarden.toml"
_LOCAL_MODELS = ("name_model", "embedding_model", "rerank_model")


class Settings(
    MemorySettings,
    UpkeepSettings,
    ProxySettings,
    IdentitySettings,
    CustodySettings,
    BackendSettings,
    ServingSettings,
    ControllerSettings,
    WebhookSettings,
):
    """Every setting of an installation. Only `load` reads the file and the variables."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    @classmethod
    def load(cls, folder: Path, *, isolated: bool = False, **arguments: Any) -> Self:
        """Read the settings of a data folder.

        With `isolated`, only the variables that choose local models count, so that a demo never
        touches a real database.
        """
        found = EnvSettingsSource(_Variables)()
        variables = {name.lower(): value for name, value in found.items()}
        if isolated:
            variables = {name: variables[name] for name in _LOCAL_MODELS if name in variables}
        in_file = _read_file(folder / _FILE_NAME)
        _check_tables(in_file)
        # A source replaces a table whole. pydantic-settings would merge the two, which would
        # keep a role mapping that a variable was meant to remove.
        try:
            return cls.model_validate(in_file | variables | arguments)
        except ValidationError as failure:
            raise Invalid(_explain(failure.errors(include_input=False)[0])) from None


class _Variables(BaseSettings, Settings):
    """How pydantic-settings finds the settings among the variables."""

    model_config = SettingsConfigDict(
        env_prefix="MEMWARDEN_",
        env_prefix_target="all",
        alias_generator=str.upper,
        case_sensitive=True,
        env_ignore_empty=True,
        enable_decoding=False,
        defer_build=True,
    )


def _explain(error: ErrorDetails) -> str:
    if not error["loc"]:
        return complaint("A setting is wrong", error)
    name = str(error["loc"][0])
    if name == "webhooks" and len(error["loc"]) > 1:
        return _explain_receiver(error)
    if error["type"] == "extra_forbidden":
        message = f"There is no setting `{name}`."
        for close in difflib.get_close_matches(name, Settings.model_fields, 1):
            message += f" Did you mean `{close}`?"
        return message
    message = complaint(f"The setting `{name}` (MEMWARDEN_{name.upper()})", error)
    if error["type"] == "string_pattern_mismatch":
        description = Settings.model_fields[name].description or ""
        message += " " + description.replace("\n", " ")
    return message


def _explain_receiver(error: ErrorDetails) -> str:
    _, receiver, *inside = error["loc"]
    place = f"`{receiver}` in the setting `webhooks`"
    if inside and inside[0] != "[key]":
        place = f"`{inside[0]}` of {place}"
    if error["type"] == "extra_forbidden":
        return f"{place}: there is no such field. It takes url, secret, tenants and events."
    if error["type"] == "missing":
        return f"{place} is missing."
    return complaint(place, error)


def _check_tables(in_file: dict[str, Any]) -> None:
    """TOML puts each line below a `[table]` into it, where a setting would have no effect."""
    for table, entries in in_file.items():
        if not isinstance(entries, dict):
            continue
        for name in entries:
            if "_" in name and name in Settings.model_fields:  # a group may well be called `host`
                raise Invalid(
                    f"The setting `{name}` stands below [{table}] in {_FILE_NAME}. "
                    "Move it above all tables."
                )


def _read_file(path: Path) -> dict[str, Any]:
    try:
        decoded = decode(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise Invalid(f"Cannot read {path}: {error.strerror}.") from None
    except Undecodable:
        raise Invalid(f"Save {path} as UTF-8.") from None
    if not decoded.is_unicode:
        raise Invalid(f"Save {path} as UTF-8.")
    try:
        return tomllib.loads(decoded.text)
    except tomllib.TOMLDecodeError as error:
        raise Invalid(f"{path} is not valid TOML: {error}.") from None
