"""Settings: `memwarden.toml` in the data folder, then `MEMWARDEN_*` variables, then arguments. The last one wins."""

import difflib
import os
import tomllib
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict, ValidationError

from memwarden.errors import Invalid
from memwarden.gateway.settings.backends import BackendSettings
from memwarden.gateway.settings.controller import ControllerSettings
from memwarden.gateway.settings.custody import CustodySettings
from memwarden.gateway.settings.identity import IdentitySettings
from memwarden.gateway.settings.memory import MemorySettings
from memwarden.gateway.settings.serving import ServingSettings
from memwarden.gateway.settings.upkeep import UpkeepSettings
from memwarden.gateway.settings.wording import complaint

__all__ = ["Settings"]

_FILE_NAME = "memwarden.toml"
_LOCAL_MODELS = ("name_model", "embedding_model", "rerank_model")


class Settings(
    MemorySettings,
    UpkeepSettings,
    IdentitySettings,
    CustodySettings,
    BackendSettings,
    ServingSettings,
    ControllerSettings,
):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    @classmethod
    def load(cls, folder: Path, *, isolated: bool = False, **arguments: Any) -> Self:
        """With `isolated`, only the variables that choose local models count: a demo must not touch a real database."""
        names = _LOCAL_MODELS if isolated else cls.model_fields
        variables = {name: os.environ.get(f"MEMWARDEN_{name.upper()}") for name in names}
        in_file = _read(folder / _FILE_NAME)
        _check_tables(in_file)
        given = in_file | {name: value for name, value in variables.items() if value} | arguments
        try:
            return cls.model_validate(given)
        except ValidationError as failure:
            error = failure.errors(include_input=False)[0]
            name = str(error["loc"][0]) if error["loc"] else ""
            if error["type"] == "extra_forbidden":
                close = difflib.get_close_matches(name, cls.model_fields, 1)
                hint = f" Did you mean `{close[0]}`?" if close else ""
                raise Invalid(f"There is no setting `{name}`.{hint}") from None
            where = (
                f"The setting `{name}` (MEMWARDEN_{name.upper()})" if name else "A setting is wrong"
            )
            said = complaint(where, error)
            if error["type"] == "string_pattern_mismatch":
                said += f" {cls.model_fields[name].description}"
            raise Invalid(said) from None


def _check_tables(in_file: dict[str, Any]) -> None:
    """TOML puts each line below a `[table]` into it. A setting there would be off, and pass for an entry of a map."""
    for table, entries in in_file.items():
        for name in entries if isinstance(entries, dict) else ():
            if "_" in name and name in Settings.model_fields:  # a group may well be called `host`
                raise Invalid(
                    f"The setting `{name}` stands below [{table}] in {_FILE_NAME}. Move it above all tables."
                )


def _read(path: Path) -> dict[str, Any]:
    try:
        data = path.read_bytes()
        return tomllib.loads(
            data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        )
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise Invalid(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise Invalid(f"Save {path} as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise Invalid(f"{path} is not valid TOML: {error}.") from None
