"""The reference pages, and the list of public names, made from the code.

python -m tests.docs.reference
"""

import argparse
import importlib
import inspect
import pkgutil
from ast import literal_eval
from typing import get_args

from pydantic import SecretStr
from typing_extensions import is_typeddict

import memwarden
from memwarden import errors
from memwarden.client import answers, calls
from memwarden.client.memory import Fact, Skill
from memwarden.gateway import integrations
from memwarden.gateway.doors.cli import build_parser
from memwarden.gateway.doors.http.answer_types import ANSWER_TYPES
from memwarden.gateway.pipeline import actions
from memwarden.gateway.settings import Settings
from tests.support.servers import ROOT

SURFACE = ROOT / "tests" / "frozen" / "surface.txt"
_AREAS = {
    "memories": "Memories",
    "upkeep": "Upkeep",
    "compliance": "Compliance",
    "identity": "Identity",
}
_AREAS |= {"admin": "Policy, audit log and keys"}

HTTP = """# HTTP reference

JSON, with `Authorization: Bearer KEY`. `GET` and `DELETE` take their fields in the query, and the
others in the body. Times are RFC 3339. Every route takes a `justification`. An unknown field is an
error, and [errors](agents.md#errors-and-limits) are RFC 9457 problems. Required fields are bold.
`/openapi.json` gives each field's type and meaning. `/healthz`, `/readyz`, `/metrics` and
`/openapi.json` need no credential.
"""
CLI = """# Command line

Every command takes `--data DIR` (else `MEMWARDEN_DATA`, else `./memwarden-data`), and explains its
flags with `--help`. Results go to standard output and messages to standard error. Exit 0 is
success, 1 a failed check or a refusal, 2 a wrong call. A command that destroys or replaces
something shows what and asks first; `--yes` answers for a script. All but `restore` and `move` work
while a server runs on the same data. They are audited as `local-operator`, except that `import`
acts as the principal that `--as` names, and `mcp` as the holder of its API key.

| Command | Does | Flags |
| --- | --- | --- |
"""
SETTINGS = """# Settings

Settings come from `memwarden.toml` in the data folder, then from variables (`max_results` is
`MEMWARDEN_MAX_RESULTS`), then from the keywords of `Gateway.open`. The last one wins. `memwarden
doctor` checks them. Models lie in the Hugging Face cache (`HF_HOME`), and the graphs built from
them in `MEMWARDEN_CACHE`, by default `~/.cache/memwarden`.

| Setting | Default | Meaning |
| --- | --- | --- |
"""


def row(*cells):
    return (
        "| "
        + " | ".join(" ".join(str(cell).split()).replace("|", "\\|") for cell in cells)
        + " |\n"
    )


def default_of(field):
    if field.default in (None, (), "") or isinstance(field.default, SecretStr):
        return ""
    return f"`{','.join(field.default) if isinstance(field.default, tuple) else field.default}`"


def commands(parser=None, name="memwarden"):
    """(name, description, positional arguments, flags) for each command."""
    parser = parser or build_parser()
    groups = [one for one in parser._actions if isinstance(one, argparse._SubParsersAction)]
    if parser.get_default("run"):
        own = [
            one for one in parser._actions if one not in groups and one.dest not in ("help", "data")
        ]
        shapes = {"?": "[{}]", "*": "[{}...]", "+": "{}..."}
        given = [
            shapes.get(a.nargs, "{}").format(a.metavar or a.dest.upper())
            for a in own
            if not a.option_strings
        ]
        yield (
            name,
            parser.description,
            given,
            [one.option_strings[0] for one in own if one.option_strings],
        )
    for group in groups:
        for word, inner in group.choices.items():
            yield from commands(inner, f"{name} {word}")


def pages():
    areas = dict.fromkeys(_AREAS, "")  # a route of any other area raises, and is not left out
    for route, action in sorted(actions().items(), key=lambda pair: pair[0].split()[::-1]):
        fields = {
            name: field
            for name, field in action.request.model_fields.items()
            if f"{{{name}}}" not in route
        }
        names = sorted(
            fields.keys() - {"justification"},
            key=lambda name: (not fields[name].is_required(), name),
        )
        listed = ", ".join(f"**{name}**" if fields[name].is_required() else name for name in names)
        areas[action.run.__module__.split(".")[3]] += row(
            f"`{route}`", action.summary.split("\n\n")[0], listed
        )
    header = "| Route | Does | Fields |\n| --- | --- | --- |\n"
    http = HTTP + "".join(
        f"\n## {title}\n\n{header}{areas[area]}" for area, title in _AREAS.items()
    )
    cli = CLI + "".join(
        row(
            f"`{' '.join([name.removeprefix('memwarden '), *given])}`",
            does.split("\n\n")[0],
            " ".join(f"`{f}`" for f in flags),
        )
        for name, does, given, flags in commands()
    )
    settings = SETTINGS + "".join(
        row(
            f"`{name}`",
            default_of(field),
            field.description,
        )
        for name, field in sorted(Settings.model_fields.items())
    )
    return {"http.md": http, "cli.md": cli, "settings.md": settings}


def answer_fields():
    """Which types each route answers with, and each type's fields."""
    for route, answer_type in ANSWER_TYPES.items():
        for choice in filter(None, get_args(answer_type) or [answer_type]):
            yield f"{route} gives {choice.__name__}"
    for found in pkgutil.iter_modules(answers.__path__):
        module = importlib.import_module(f"{answers.__name__}.{found.name}")
        for name, shape in vars(module).items():
            if is_typeddict(shape) and shape.__module__ == module.__name__:
                for field in shape.__annotations__:
                    verb = "has" if field in shape.__required_keys__ else "may have"
                    yield f"answers.{found.name}.{name} {verb} {field}"


def surface():
    """One line for each thing that a program may rely on."""
    lines = {f"setting {name}" for name in Settings.model_fields}
    lines |= set(answer_fields())
    for name, member in vars(memwarden.Memory).items():
        if isinstance(member, property):
            lines.add(f"memwarden.Memory.{name}")
    for route, action in actions().items():
        required = sorted(
            name for name, field in action.request.model_fields.items() if field.is_required()
        )
        lines |= {f"{route} answers {action.status} and requires {required}"}
        lines |= {
            f"{route} takes {name}" for name in (*action.request.model_fields, *action.headers)
        }
    for name, _, given, flags in commands():
        lines |= {" ".join([name, *given]), *(f"{name} {flag}" for flag in flags)}
    public = {f"memwarden.{name}": getattr(memwarden, name) for name in memwarden.__all__}
    public |= {
        f"memwarden.errors.{n}": v
        for n, v in vars(errors).items()
        if getattr(v, "__module__", "") == errors.__name__
    }
    for answer in (calls.Page, calls.Context, calls.Graph, Fact, Skill):
        lines |= {f"{answer.__name__} has {name}" for name in answer.__annotations__}
    for found in pkgutil.iter_modules(integrations.__path__, f"{integrations.__name__}."):
        module = importlib.import_module(found.name)
        public |= {
            f"{found.name}.{name}": getattr(module, name) for name in getattr(module, "__all__", ())
        }
    for name, thing in public.items():
        lines.add(name)
        members = {
            f"{name}.{member}": getattr(thing, member)
            for member in dir(thing)
            if member == "__init__" or member[0] != "_"
        }
        for path, function in members.items() if inspect.isclass(thing) else [(name, thing)]:
            if inspect.isroutine(function) and (
                getattr(function, "__module__", "") or ""
            ).startswith("memwarden"):
                lines |= {
                    f"{path}({argument})"
                    for argument in inspect.signature(function).parameters
                    if argument != "self"
                } | {path}
    return lines


def broken(pinned, now):
    """The pinned lines that no longer hold. A route may come to require fewer fields."""
    required = dict(line.split(" and requires ") for line in now if " and requires " in line)
    lost = set()
    for line in pinned - now:
        route, _, fields = line.partition(" and requires ")
        if route not in required or set(literal_eval(required[route])) - set(literal_eval(fields)):
            lost.add(line)
    return lost


if __name__ == "__main__":
    for page, text in pages().items():
        (ROOT / "docs" / page).write_text(text, encoding="utf-8")
    pinned = set(SURFACE.read_text().splitlines()) if SURFACE.exists() else set()
    SURFACE.write_text("".join(f"{line}\n" for line in sorted(pinned | surface())))
