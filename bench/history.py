"""Starting a run, and listing a page of history, in a repository that has a million executions.

Both are timed as whole processes, so the figures include starting the binary and connecting.
"""

import argparse
import json
import sqlite3
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from statistics import median

from harness import TRANCHE, print_header, print_row, run, scratch_database

LIMIT_MS = 50
JOBS = 100
PAGE = 50
MANIFEST = """apiVersion: tranche.dev/v1alpha1
kind: BatchJob
metadata: {name: job-0}
spec:
  parameters: [{name: day, type: long}]
  steps: [{name: done, end: {}}]
"""

# Each table is filled with copies of the rows of one real run. These are the columns in which the copies differ.
JOB = f"'job-' || (n % {JOBS})"
OWN_VALUES = {
    "job_instance_id": "n",
    "job_execution_id": "n",
    "step_execution_id": "n",
    "job": JOB,
    "job_name": f"'default/' || {JOB}",
    "job_key": "'key-' || n",
    "owner_uid": "'uid-' || n",
    "parameter_value": "CAST(n AS TEXT)",
}
TABLES = [
    "batch_job_instance",
    "batch_job_execution",
    "batch_job_execution_params",
    "batch_job_execution_context",
    "batch_step_execution",
    "tranche_run",
    "tranche_definition",
    "tranche_attempt",
    "tranche_journal",
    "tranche_execution",
]
SEQUENCES = ["batch_job_instance_seq", "batch_job_execution_seq", "batch_step_execution_seq"]

Sql = Callable[[str], list[str]]


def fill(sql: Sql, columns_of: str, advance: str, executions: int) -> None:
    numbers = f"WITH RECURSIVE numbers(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM numbers WHERE n < {executions})"
    for table in TABLES:
        columns = [column.lower() for column in sql(columns_of.format(table))]
        values = ", ".join(OWN_VALUES.get(column, column) for column in columns)
        sql(f"{numbers} INSERT INTO {table} ({', '.join(columns)}) SELECT {values} FROM numbers, {table}")
    for sequence in SEQUENCES:
        sql(advance.format(sequence, executions))
    if sql("SELECT count(*) FROM batch_job_execution") != [str(executions)]:
        raise SystemExit("the repository was not filled")


def timed(commands: Sequence[Sequence[str | Path]], is_right: Callable[[str], bool]) -> float:
    """The median, in milliseconds."""
    times = []
    for command in commands:
        began = time.perf_counter()
        output = run(command)
        times.append(1000 * (time.perf_counter() - began))
        if not is_right(output):
            raise SystemExit(f"wrong output from {command}:\n{output[:2000]}")
    return median(times)


def compare(name: str, url: str, manifest: Path, grow: Callable[[], None], options: argparse.Namespace) -> bool:
    def start(n: int) -> list[str | Path]:
        return [TRANCHE, "run", manifest, "--repository", url, "-p", f"day={n}", "-o", "json"]

    def has_run(output: str) -> bool:
        status = json.loads(output)
        return bool(status["reason"] == "Completed" and status["executionId"] > options.executions)

    def page(*flags: str) -> float:
        command = [TRANCHE, "history", *flags, "--repository", url, "--limit", str(PAGE), "-o", "json"]
        return timed([command] * options.repeats, lambda output: len(json.loads(output)) == PAGE)

    run(start(0))
    grow()
    starts = timed([start(-1 - n) for n in range(options.repeats)], has_run)
    times = [starts, page(), page("job-7"), page("job-7", "--before", str(options.executions // 2))]
    print_row(name, f"{options.executions:,}", *(f"{each:.1f}" for each in times))
    return max(times) < LIMIT_MS


def on_sqlite(folder: Path, manifest: Path, options: argparse.Namespace) -> bool:
    file = folder / "repository.db"

    def sql(statement: str) -> list[str]:
        with closing(sqlite3.connect(file, isolation_level=None)) as connection:
            return [str(row[0]) for row in connection.execute(statement)]

    def grow() -> None:
        fill(sql, "SELECT name FROM pragma_table_info('{}')", "UPDATE {} SET ID = {}", options.executions)

    return compare("SQLite", f"sqlite:{file}", manifest, grow, options)


def on_postgres(manifest: Path, options: argparse.Namespace) -> bool:
    with scratch_database("postgres") as database:

        def grow() -> None:
            columns_of = "SELECT column_name FROM information_schema.columns WHERE table_name = '{}'"
            fill(lambda sql: database.sql(sql).splitlines(), columns_of, "SELECT setval('{}', {})", options.executions)
            # Autovacuum would have done this by the time that a real repository had grown so large.
            database.sql("VACUUM ANALYZE", "CHECKPOINT")

        return compare("PostgreSQL", database.url, manifest, grow, options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--executions", type=int, default=1_000_000, help=f"at least {2 * JOBS * PAGE}")
    parser.add_argument("--repeats", type=int, default=21)
    options = parser.parse_args()
    print_header("Repository", "Executions", "Run a job, ms", "Newest page, ms", "One job's, ms", "Halfway down, ms")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        manifest = Path(folder, "job.yaml")
        manifest.write_text(MANIFEST)
        results = [on_sqlite(Path(folder), manifest, options), on_postgres(manifest, options)]
    if not all(results):
        raise SystemExit(f"a median is over {LIMIT_MS} ms")


if __name__ == "__main__":
    main()
