"""Runs Tranche, Spring Batch and the database's own statement in turn, checks that they agree, and prints medians."""

import argparse
import re
import tempfile
import zipfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from statistics import median

import chart
import jobs
from harness import ROOT, Cost, Database, measure, medians, print_header, print_row, run, scratch_database
from workloads import ON_CONFLICT, WORKLOADS, Data, Workload

PEER = ROOT / "bench/spring"
DRIVERS = {
    "postgres": ("postgresql", "sslmode=disable&reWriteBatchedInserts=true"),
    "mysql": ("mysql", "sslMode=DISABLED&allowPublicKeyRetrieval=true&rewriteBatchedStatements=true"),
}
# A contender that has taken this many seconds on a workload is not run again.
ENOUGH_SECONDS = 30


def jdbc_url(database: Database) -> str:
    at, (driver, options) = database.server, DRIVERS[database.kind]
    return (
        f"jdbc:{driver}://{at.hostname}:{at.port}/{database.name}?user={at.username}&password={at.password}&{options}"
    )


@cache
def create_peer_tables(database: Database) -> None:
    with zipfile.ZipFile(next(PEER.glob("target/dependency/spring-batch-core-*.jar"))) as jar:
        schema = jar.read(f"org/springframework/batch/core/schema-{DRIVERS[database.kind][0]}.sql")
    database.sql(schema.decode().strip())


def run_peer(workload: Workload, data: Data) -> Cost:
    create_peer_tables(workload.target)
    settings = {
        "job": workload.peer_job,
        "rows": data.rows,
        "chunk": workload.peer_chunk,
        "threads": workload.peer_threads,
        "source": jdbc_url(workload.source),
        "target": jdbc_url(workload.target),
        "upsert": ON_CONFLICT[workload.target.kind],
    }
    java = ["java", "-XX:+UseParallelGC", "-cp", f"{PEER}/target/classes:{PEER}/target/dependency/*"]
    return measure([*java, *(f"-D{name}={value}" for name, value in settings.items()), "Peer"], data.folder)


def race(workload: Workload, data: Data, options: argparse.Namespace) -> dict[str, list[Cost]]:
    urls, statement = {"source": workload.source.url, "target": workload.target.url}, workload.statement
    contenders: dict[str, Callable[[], Cost]] = {"tranche": lambda: jobs.run_step(workload.step, data.folder, **urls)}
    if not options.no_peer:
        contenders["peer"] = lambda: run_peer(workload, data)
    if statement:
        contenders["database"] = lambda: measure(workload.target.client(statement), data.folder)
    costs: dict[str, list[Cost]] = {name: [] for name in contenders}
    results = {}
    for _ in range(options.runs):
        for name, contender in contenders.items():
            if sum(cost.wall for cost in costs[name]) < ENOUGH_SECONDS:
                workload.reset()
                costs[name].append(contender())
                results[name] = workload.result()
        if len(set(results.values())) > 1:
            raise SystemExit(f"the results differ: {results}")
    return costs


def report(title: str, costs: dict[str, list[Cost]]) -> None:
    ours = medians(costs["tranche"])
    peer, database = ["", "", "", "", ""], ["", ""]
    if "peer" in costs:
        theirs, job_only = medians(costs["peer"]), median(float(cost.output) for cost in costs["peer"])
        peer = [f"{theirs.wall:.2f}", f"{job_only:.2f}", f"{theirs.cpu:.1f}", f"{theirs.memory:.0f}"]
        peer.append(f"**{theirs.wall / ours.wall:.1f}x**")
    if "database" in costs:
        limit = medians(costs["database"]).wall
        database = [f"{limit:.2f}", f"{ours.wall / limit:.2f}"]
    print_row(title, f"{ours.wall:.2f}", f"{ours.cpu:.1f}", f"{ours.memory:.0f}", *peer, *database)


def tune(title: str, workload: Workload, data: Data) -> None:
    """Times the peer on either side of its settings."""
    chunk, threads = workload.peer_chunk, workload.peer_threads
    others = [(chunk, count) for count in (1, 4) if threads > 1]
    for workload.peer_chunk, workload.peer_threads in [
        (chunk, threads),
        (chunk // 4, threads),
        (chunk * 4, threads),
        *others,
    ]:
        workload.reset()
        print_row(title, workload.peer_chunk, workload.peer_threads, f"{run_peer(workload, data).wall:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only the workloads whose title this regex finds")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--no-peer", action="store_true", help="leave Spring Batch out")
    parser.add_argument("--tune", action="store_true", help="try other chunk sizes and thread counts on Spring Batch")
    parser.add_argument("--chart", type=Path, help="also draw the times into this SVG file")
    options = parser.parse_args()
    if not options.no_peer:
        run(["mvn", "--quiet", "--batch-mode"], PEER)

    if options.tune:
        print_header("Workload", "Chunk", "Threads", "Spring Batch, s")
    else:
        peer = ["Spring Batch, s", "Less start-up, s", "CPU, s", "MB", "Speed-up"]
        print_header("Workload", "Tranche, s", "CPU, s", "MB", *peer, "Database alone, s", "Tranche / database")
    times = {}
    with (
        scratch_database("postgres") as postgres,
        scratch_database("mysql") as mysql,
        tempfile.TemporaryDirectory() as folder,
    ):
        data = Data(postgres, mysql, Path(folder), options.rows)
        for title in filter(re.compile(options.pattern).search, WORKLOADS):
            workload = WORKLOADS[title](data)
            if options.tune:
                tune(title, workload, data)
                continue
            costs = race(workload, data, options)
            report(title, costs)
            times[title] = {name: medians(runs).wall for name, runs in costs.items()}
    if options.chart:
        options.chart.write_text(chart.draw(times))


if __name__ == "__main__":
    main()
