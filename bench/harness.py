"""What the benchmarks share: the binary, scratch databases, timing a process, and printing a table."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

ROOT = Path(__file__).resolve().parent.parent
TRANCHE = os.environ.get("TRANCHE_BINARY", str(ROOT / "target/release/tranche"))


@dataclass(frozen=True)
class Cost:
    """Of one whole process: seconds on the clock and on the CPU, and peak resident memory in MB."""

    wall: float
    cpu: float
    memory: float
    output: str = ""


def measure(command: Sequence[str | Path], folder: Path | None = None) -> Cost:
    """Runs a command, which must succeed. GNU time starts it, because a child of Python inherits Python's peak."""
    with tempfile.NamedTemporaryFile("r") as usage:
        began = time.perf_counter()
        output = run(["/usr/bin/time", "-o", usage.name, "-f", "%U %S %M", *command], folder)
        wall = time.perf_counter() - began
        user, system, kibibytes = map(float, usage.read().split())
    return Cost(wall, user + system, kibibytes * 1024 / 1e6, output)


def medians(costs: Sequence[Cost]) -> Cost:
    return Cost(median(c.wall for c in costs), median(c.cpu for c in costs), median(c.memory for c in costs))


def run(command: Sequence[str | Path], folder: Path | None = None) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"exit code {done.returncode} from {command}:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return done.stdout.strip()


class Database:
    """A database on one of the servers that scripts/services starts, reached without TLS."""

    def __init__(self, kind: str, name: str | None = None) -> None:
        self.kind = kind
        self.server = urlsplit(os.environ[f"TRANCHE_TEST_{kind.upper()}"])
        self.name = name or self.server.path[1:]
        plain = "sslmode=disable" if kind == "postgres" else "ssl-mode=disabled"
        self.url = self.server._replace(path=f"/{self.name}", query=plain).geturl()

    def client(self, *statements: str) -> list[str]:
        if self.kind == "postgres":
            return ["psql", self.url, "-XqAt", "-v", "ON_ERROR_STOP=1", *(f"--command={sql}" for sql in statements)]
        at = self.server
        login = [f"-h{at.hostname}", f"-P{at.port}", f"-u{at.username}", f"-p{at.password}"]
        return ["mariadb", "--no-defaults", *login, "-NB", self.name, "-e", ";".join(statements)]

    def sql(self, *statements: str) -> str:
        return run(self.client(*statements))


@contextmanager
def scratch_database(kind: str) -> Iterator[Database]:
    name = f"bench_{os.getpid()}"
    Database(kind).sql(f"CREATE DATABASE {name}")
    try:
        yield Database(kind, name)
    finally:
        Database(kind).sql(f"DROP DATABASE {name}")


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*titles: str) -> None:
    """Starts a Markdown table."""
    print_row(*titles)
    print("|" + "---|" * len(titles))
