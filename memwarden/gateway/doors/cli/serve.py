"""`init` and `serve`."""

import gc
import os
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from memwarden.gateway.doors.cli._support import (
    Arguments,
    Commands,
    folder_of,
    open_pipeline,
    operator_of,
    report,
    say,
)

if TYPE_CHECKING:
    from memwarden.gateway.pipeline import Pipeline

STARTER_KEYS = "starter-keys.env"
# A request waits this long for a busy thread after each query. Python's own 5 ms add up.
_SWITCH_SECONDS = 0.001
_STARTER_ROLES = ("agent", "support", "compliance", "admin")
_SETTINGS = """\
# Settings for memwarden. A MEMWARDEN_* variable overrides the setting of the same name.
# port = 8420
"""
_POLICY = """\
# A copy of the starter policy. It holds once you run: memwarden policy apply policy.yaml
# `memwarden policy show` prints the policy in force, which may be newer.
"""


def register(commands: Commands) -> None:
    """Add the commands."""
    parser = commands.add("init", init, tenant=False)
    parser.add_argument(
        "--languages",
        metavar="CODES",
        help="the languages of memories and queries, such as en,de (default: en)",
    )
    parser = commands.add("serve", serve, reports=False, tenant=False)
    parser.add_argument("--host", help="the address to serve on (default: 127.0.0.1)")
    parser.add_argument("--port", type=int, help="the port to serve on (default: 8420)")


def init(arguments: Arguments) -> None:
    """Make the databases, the root key and the starter policy. It is safe to repeat."""
    folder = folder_of(arguments)
    settings = {}
    if arguments.languages is not None:
        settings["languages"] = arguments.languages
    with open_pipeline(arguments, create=True, **settings) as pipeline:
        created = pipeline.is_new
        _welcome(pipeline, folder)
        if settings:
            _save_languages(pipeline, folder)
    text = f"Already initialised: {folder}"
    if created:
        text = f"Initialised {folder}"
    report(arguments, {"data": str(folder), "created": created}, text)


def serve(arguments: Arguments) -> None:
    """Serve the gateway over HTTP. A new folder is initialised first."""
    from memwarden.gateway.doors.http import logs
    from memwarden.gateway.doors.http.server import Server, listen

    address = {}
    if arguments.host is not None:
        address["host"] = arguments.host
    if arguments.port is not None:
        address["port"] = arguments.port
    folder = folder_of(arguments)
    with open_pipeline(arguments, create=True, **address) as pipeline:
        _welcome(pipeline, folder)
        server = Server(pipeline)
        pipeline.warm()
        gc.freeze()  # the libraries' objects last for ever, so requests need not scan them
        sys.setswitchinterval(_SWITCH_SECONDS)
        logs.configure(pipeline.settings.log_level)
        pipeline.download_reranker()
        with listen(pipeline.settings.host, pipeline.settings.port) as listener:
            url = server.url(listener)
            _starter_keys(pipeline, folder / STARTER_KEYS, url)
            pipeline.start_jobs()
            say(f"Serving on {url}. The console is at {url}/console.")
            server.run([listener])


def _welcome(pipeline: "Pipeline", folder: Path) -> None:
    if not pipeline.is_new:
        return
    if os.access(folder, os.W_OK):
        _write_if_absent(folder / "memwarden.toml", _SETTINGS)
        _write_if_absent(folder / "policy.yaml", _POLICY + pipeline.starter_policy)
    if (folder / "keys" / "root-1.key").exists():
        say(
            f"The root key is in {folder / 'keys'}. Keep a copy of that folder apart from your "
            "backups, which leave it out: without the root key, nothing can be read again."
        )


def _save_languages(pipeline: "Pipeline", folder: Path) -> None:
    from memwarden.gateway.settings import Settings
    from memwarden.gateway.settings.editing import set_list

    languages = pipeline.settings.languages
    before = Settings.load(folder).languages
    set_list(folder / "memwarden.toml", "languages", languages)
    if Settings.load(folder).languages != languages:
        say("The variable MEMWARDEN_LANGUAGES overrides these languages. Remove it.")
    elif before != languages and not pipeline.is_new:
        say("The languages have changed. Restart the gateway, and run `memwarden upkeep reembed`.")


def _write_if_absent(path: Path, text: str) -> None:
    if not path.exists():
        path.write_text(text, encoding="utf-8")


def _starter_keys(pipeline: "Pipeline", path: Path, url: str) -> None:
    """Issue keys to try, if the starter policy is in force and no key has ever been issued."""
    operate = operator_of(pipeline)
    if path.exists() or not path.parent.is_dir() or not pipeline.is_untouched():
        return
    try:
        descriptor = os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600)
    except OSError:
        return  # another replica is writing them, or the folder is read-only
    with os.fdopen(descriptor, "w", encoding="utf-8") as file:
        for role in _STARTER_ROLES:
            issued = operate(
                "POST /v1/keys", name=f"starter-{role}", roles=[role], teams=["starter"]
            )
            file.write(f"MEMWARDEN_{role.upper()}_KEY={issued['key']}\n")
    key = f"$(sed -n 's/^MEMWARDEN_AGENT_KEY=//p' {shlex.quote(str(path))})"
    body = (
        '{"text": "John Smith called from 555-123-4567 about account #12345", "subjects": ["u42"]}'
    )
    say(f"Starter API keys are in {path}. Try:\n")
    say(
        f'curl {url}/v1/memories -H "Authorization: Bearer {key}" '
        f"-H 'Content-Type: application/json' -d '{body}'\n"
    )
