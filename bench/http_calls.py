"""Calls a local server that takes 200 ms, and holds the rate against what `concurrency` and `rateLimit` allow.

Usage: http_calls.py [SECONDS for each case]. It fails under 90% of that, or if any second is 10% over the limit.
"""

import asyncio
import json
import sqlite3
import sys
import tempfile
import time
from bisect import bisect_left
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from harness import TRANCHE, print_header, print_row, run

LATENCY = 0.2


@dataclass(frozen=True)
class Case:
    role: str
    concurrency: int
    rate_limit: int | None = None
    partitions: int = 1
    parallelism: int = 4

    @property
    def allowed(self) -> float:
        return min(min(self.partitions, self.parallelism) * self.concurrency / LATENCY, self.rate_limit or float("inf"))


CASES = [
    Case("writer", 64),
    Case("processor", 64),
    Case("writer", 50, partitions=4),
    Case("writer", 50, rate_limit=200, partitions=4),
    # The last partition runs alone, and must take over the whole rate.
    Case("writer", 50, rate_limit=200, partitions=3, parallelism=2),
]


def manifest(case: Case, port: int) -> str:
    call = {"http": {"url": f"http://127.0.0.1:{port}/${{id}}", "rateLimit": case.rate_limit}}
    is_writer = case.role == "writer"
    chunk = {
        "delivery": "atLeastOnce",
        "concurrency": case.concurrency,
        "reader": {"sql": {"connection": "db", "query": "SELECT id FROM source", "key": ["id"]}},
        "processors": [] if is_writer else [call],
        "writers": [call if is_writer else {"table": {"connection": "db", "name": "target"}}],
    }
    partition = {"range": {"column": "id", "gridSize": case.partitions}, "parallelism": case.parallelism}
    spec = {
        "connections": [{"name": "db", "url": "sqlite:data.db"}],
        "steps": [{"name": "call", "partition": partition, "chunk": chunk}],
    }
    job = {"apiVersion": "tranche.dev/v1alpha1", "kind": "BatchJob", "metadata": {"name": "calls"}, "spec": spec}
    return json.dumps(job)


async def arrivals(case: Case, items: int, folder: Path) -> list[float]:
    """Runs the job, checks that each item was sent once, and returns when each call came."""
    times: list[float] = []
    ids: list[int] = []

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := (await reader.readuntil(b"\r\n\r\n")).lower():
                times.append(time.perf_counter())
                ids.append(int(head.split()[1][1:]))
                length = head.partition(b"content-length: ")[2].partition(b"\r")[0]
                await reader.readexactly(int(length or 0))
                await asyncio.sleep(LATENCY)
                writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")

    with closing(sqlite3.connect(folder / "data.db")) as database, database:
        database.executescript("CREATE TABLE source (id bigint PRIMARY KEY); CREATE TABLE target (id bigint)")
        database.executemany("INSERT INTO source VALUES (?)", ((item,) for item in range(items)))
    async with await asyncio.start_server(serve, "127.0.0.1", 0, backlog=1024) as server:
        (folder / "job.yaml").write_text(manifest(case, server.sockets[0].getsockname()[1]))
        await asyncio.to_thread(run, [TRANCHE, "run", "job.yaml"], folder)
    if sorted(ids) != list(range(items)):
        raise SystemExit(f"{case}: the server did not get each item once")
    return times


def main() -> None:
    seconds = float(sys.argv[1]) if len(sys.argv) > 1 else 10
    print_header("Call", "Partitions", "concurrency", "rateLimit", "Calls/s", "Of allowed", "Busiest second")
    missed = []
    for case in CASES:
        with tempfile.TemporaryDirectory() as folder:
            times = asyncio.run(arrivals(case, int(case.allowed * seconds), Path(folder)))
        rate = len(times) / (times[-1] + LATENCY - times[0])
        busiest = max(bisect_left(times, start + 1) - index for index, start in enumerate(times))
        share, limit = f"{rate / case.allowed:.0%}", case.rate_limit or "none"
        partitions = f"{case.partitions}, {min(case.partitions, case.parallelism)} at once"
        print_row(case.role, partitions, case.concurrency, limit, f"{rate:.0f}", share, busiest)
        if rate < 0.9 * case.allowed or (case.rate_limit and busiest > 1.1 * case.rate_limit):
            missed.append(case)
    if missed:
        raise SystemExit(f"too slow, or over the limit: {missed}")


if __name__ == "__main__":
    main()
