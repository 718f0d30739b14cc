"""Two gateway replicas on PostgreSQL, Valkey and OPA, as in compose.yaml, from local programs.

It needs postgres, valkey-server and opa on PATH, and runs until Ctrl-C. The same folder starts
again with its data.
"""

import argparse
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

HERE = Path(__file__).resolve().parent
MEMWARDEN = [sys.executable, "-m", "memwarden"]
PASSWORDS = (
    "OWNER_PASSWORD",
    "MEMORY_PASSWORD",
    "VAULT_PASSWORD",
    "LEDGER_PASSWORD",
    "VALKEY_PASSWORD",
)


class Stack(ExitStack):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.passwords = self._passwords()

    def start(
        self,
        name: str,
        command: list[object],
        port: int,
        stop: int = signal.SIGTERM,
        **options: object,
    ) -> None:
        log = self.enter_context((self.folder / f"{name}.log").open("ab"))
        arguments = list(map(str, command))
        process = subprocess.Popen(
            arguments, stdout=log, stderr=log, start_new_session=True, **options
        )
        self.callback(process.wait)
        self.callback(process.send_signal, stop)
        self.processes[name] = process
        while not listening(port):
            self.check()
            time.sleep(0.1)

    def check(self) -> None:
        for name, process in self.processes.items():
            if process.poll() is not None:
                sys.exit(f"{name} has stopped. See {self.folder / name}.log.")

    def postgres(self, port: int) -> None:
        home = self.folder / "postgres"
        user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL does not run as root
        home.mkdir(mode=0o700, exist_ok=True)
        if user:
            shutil.chown(home, user)
        options = {"user": user, "cwd": home}
        if not (home / "data").exists():
            authentication = [
                "--auth-local=trust",
                "--auth-host=scram-sha-256",
            ]  # the socket's folder is private
            command = ["initdb", "-D", "data", "-U", "postgres", "-E", "UTF8", *authentication]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **options)
        command = ["postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", home, "-N", 300]
        self.start("postgres", command, port, signal.SIGINT, **options)
        where = ["-h", str(home), "-p", str(port), "-U", "postgres", "-q"]
        while subprocess.run(["pg_isready", *where], check=False).returncode:
            self.check()
            time.sleep(0.1)
        if not (home / "set-up").exists():
            script = ["-v", "ON_ERROR_STOP=1", "-f", HERE / "postgres" / "setup.psql"]
            subprocess.run(["psql", *where, *script], check=True, env=os.environ | self.passwords)
            (home / "set-up").touch()

    def _passwords(self) -> dict[str, str]:
        path = self.folder / "passwords.json"
        if not path.exists():
            path.touch(mode=0o600)
            path.write_text(json.dumps({name: secrets.token_hex(24) for name in PASSWORDS}))
        return json.loads(path.read_text())


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def run(stack: Stack, ports: list[int], backup: Path | None) -> None:
    *replicas, postgres, valkey, opa = ports

    def url(role: str, database: str) -> str:
        password = stack.passwords[f"{role.upper()}_PASSWORD"]
        return f"postgresql://memwarden_{role}:{password}@127.0.0.1:{postgres}/memwarden_{database}"

    stack.postgres(postgres)
    password, configuration = stack.passwords["VALKEY_PASSWORD"], stack.folder / "valkey.conf"
    configuration.touch(mode=0o600)
    configuration.write_text(
        f"bind 127.0.0.1\nport {valkey}\nappendonly yes\nappendfsync always\n"
        f"requirepass {password}\n"
    )
    stack.start("valkey", ["valkey-server", configuration], valkey, cwd=stack.folder)
    quiet = ["--skip-version-check", "--log-level", "error"]
    stack.start(
        "opa", ["opa", "run", "--server", "--addr", f"127.0.0.1:{opa}", *quiet, HERE / "opa"], opa
    )
    settings = {"database_url": url("memory", "memory"), "vault_url": url("vault", "vault")}
    settings |= {
        "ledger_url": url("ledger", "ledger"),
        "redis_url": f"redis://:{password}@127.0.0.1:{valkey}",
    }
    settings |= {"opa_url": f"http://127.0.0.1:{opa}"}
    data = stack.folder / "data"
    data.mkdir(mode=0o700, exist_ok=True)
    (data / "memwarden.toml").write_text(
        "".join(f'{name} = "{value}"\n' for name, value in settings.items())
    )
    env = {
        name: value for name, value in os.environ.items() if not name.endswith("_URL")
    }  # never another database
    owner = {
        "MEMWARDEN_DATABASE_OWNER_URL": url("owner", "memory"),
        "MEMWARDEN_LEDGER_OWNER_URL": url("owner", "ledger"),
    }
    for step in ([["restore", backup]] if backup else []) + [["init"]]:
        done = subprocess.run(
            [*MEMWARDEN, *step, "--data", data], check=False, env=env | owner, stdout=sys.stderr
        )
        if done.returncode:
            sys.exit(f"`memwarden {step[0]}` did not finish, so no replica was started.")
    for number, port in enumerate(replicas, 1):
        command = [*MEMWARDEN, "serve", "--data", data, "--host", "127.0.0.1", "--port", port]
        stack.start(f"gateway-{number}", command, port, env=env)
    print(
        f"Serving on {' and '.join(f'http://127.0.0.1:{port}' for port in replicas)}.", flush=True
    )
    print(f"API keys are in {data / 'starter-keys.env'}. Commands take --data {data}.", flush=True)
    print(f"Logs are in {stack.folder / '*.log'}.", flush=True)
    while True:
        stack.check()
        time.sleep(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("memwarden-stack"))
    summary = "of the two replicas, PostgreSQL, Valkey and OPA (default: 8420 to 8424)"
    parser.add_argument(
        "--ports", type=int, nargs=5, default=list(range(8420, 8425)), metavar="PORT", help=summary
    )
    summary = "restore this backup before the replicas start; it asks first"
    parser.add_argument("--restore", type=Path, metavar="DIR", help=summary)
    arguments = parser.parse_args()
    if missing := [
        name
        for name in ("initdb", "postgres", "psql", "valkey-server", "opa")
        if not shutil.which(name)
    ]:
        sys.exit(
            f"Not on PATH: {', '.join(missing)}. conda-forge has them as postgresql, "
            "valkey-server and opa."
        )
    if taken := [str(port) for port in arguments.ports if listening(port)]:
        sys.exit(f"Already in use: port {', '.join(taken)}. Choose others with --ports.")
    arguments.folder.mkdir(exist_ok=True)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(0))
    with Stack(arguments.folder.resolve()) as stack:
        run(stack, arguments.ports, arguments.restore)


if __name__ == "__main__":
    main()
