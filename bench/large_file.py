#!/usr/bin/env python3
"""Loads a large CSV file into PostgreSQL in 8 partitions, and fails if a worker takes 64 MB.

`tranche run` has all its workers in one process. With a parallelism of 1 that process is the planner and one worker
at a time, so its peak is more than that of any of the eight. The second line is all eight together.
"""

import argparse
import json
import tempfile
from pathlib import Path

from harness import TRANCHE, Cost, measure, print_header, print_row, scratch_database

PARTITIONS = 8
LIMIT_MB = 64
TABLE = "CREATE TABLE feed (id bigint, seller bigint, amount numeric(12,2), ordered_at timestamp, note text)"
NOTES = ["leave at the door " * 9, '"ring twice,\nthen ""wait"" ' + "a while " * 18 + '"']


def write_csv(path: Path, size: int) -> int:
    """Returns the number of records. Every other one has a line break in quotes."""
    rows = 0
    with path.open("w") as out:
        written = out.write("id,seller,amount,ordered_at,note\n")
        while written < size:
            ids = range(rows + 1, rows + 1001)
            written += out.write(
                "".join(f"{n},{n % 997},{n % 500}.25,2026-01-31 12:00:00,{NOTES[n % 2]}\n" for n in ids)
            )
            rows += len(ids)
    return rows


def load(file: Path, rows: int, parallelism: int) -> Cost:
    with scratch_database("postgres") as database, tempfile.TemporaryDirectory() as folder:
        database.sql(TABLE)
        step = {
            "name": "load",
            "partition": {"files": {"gridSize": PARTITIONS}, "parallelism": parallelism},
            "chunk": {
                "reader": {"file": {"path": str(file)}},
                "writers": [{"table": {"connection": "db", "name": "feed"}}],
            },
        }
        spec = {"connections": [{"name": "db", "url": database.url}], "steps": [step]}
        job = {"apiVersion": "tranche.dev/v1alpha1", "kind": "BatchJob", "metadata": {"name": "feed"}, "spec": spec}
        Path(folder, "job.yaml").write_text(json.dumps(job))
        cost = measure([TRANCHE, "run", "job.yaml", "-o", "json"], Path(folder))
        partitions = json.loads(cost.output)["steps"][0]["partitions"]["completed"]
        found = database.sql("SELECT count(*), sum(id), count(*) FILTER (WHERE strpos(note, chr(10)) > 0) FROM feed")
        expected = f"{rows}|{rows * (rows + 1) // 2}|{rows // 2}"
        if (partitions, found) != (PARTITIONS, expected):
            raise SystemExit(f"{partitions} partitions loaded {found}, not {expected}")
        return cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=2000)
    megabytes = parser.parse_args().megabytes
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        file = Path(folder, "feed.csv")
        rows = write_csv(file, megabytes * 10**6)
        print_header("File, MB", "Records", "Workers in the process", "Seconds", "Peak memory, MB")
        for parallelism in (1, PARTITIONS):
            cost = load(file, rows, parallelism)
            print_row(megabytes, f"{rows:,}", parallelism, f"{cost.wall:.1f}", f"{cost.memory:.0f}")
            if cost.memory >= LIMIT_MB * parallelism:
                raise SystemExit(f"a worker took {LIMIT_MB} MB or more")


if __name__ == "__main__":
    main()
