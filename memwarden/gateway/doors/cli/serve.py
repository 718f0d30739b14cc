"""`init` and `serve`."""

import os
import shlex
import time
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from memwarden.gateway.doors.cli._support import (
    Arguments,
    Commands,
    WrongCall,
    folder_of,
    open_pipeline,
    operator_of,
    report,
    say,
)

if TYPE_CHECKING:
    from memwarden.gateway.pipeline import Pipeline

STARTER_KEYS = "starter-keys.env"
_DATABASE_WAIT_MINUTES = 10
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
    parser.add_argument(
        "--workers",
        type=int,
        default=1,
        help="processes that serve, each on a core and with its own models and cache (default: 1)",
    )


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
    from memwarden.gateway.doors.http.workers import shared_metrics

    if arguments.workers < 1:
        raise WrongCall("--workers must be 1 or more.")
    with ExitStack() as stack:
        if arguments.workers > 1:
            stack.enter_context(shared_metrics())
        pipeline = stack.enter_context(_open_when_reachable(arguments))
        _serve(pipeline, folder_of(arguments), arguments.workers)


def _open_when_reachable(arguments: Arguments) -> "Pipeline":
    """A replica may start before its database does, or during a failover."""
    from memwarden.gateway.pipeline import ServerDown

    address = {}
    if arguments.host is not None:
        address["host"] = arguments.host
    if arguments.port is not None:
        address["port"] = arguments.port
    deadline = None
    while True:
        try:
            return open_pipeline(arguments, create=True, **address)
        except ServerDown as error:
            if deadline is None:
                say(f"{error} Trying again for {_DATABASE_WAIT_MINUTES} minutes.")
                deadline = time.monotonic() + 60 * _DATABASE_WAIT_MINUTES
            elif time.monotonic() > deadline:
                raise
        time.sleep(1)


def _serve(pipeline: "Pipeline", folder: Path, workers: int) -> None:
    from memwarden.gateway.doors.http.server import listen, prepare_process
    from memwarden.gateway.doors.http.workers import run_with_workers

    _welcome(pipeline, folder)
    server = prepare_process(pipeline)
    with listen(pipeline.settings.host, pipeline.settings.port) as listener:
        url = server.url(listener)
        _starter_keys(pipeline, folder / STARTER_KEYS, url)
        pipeline.start_jobs()
        say(f"Serving on {url}. The console is at {url}/console.")
        if workers == 1:
            server.run([listener])
        else:
            run_with_workers(server, listener, folder, workers - 1)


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
