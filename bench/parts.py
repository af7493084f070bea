"""Times each reader, processor and writer on the orders, in one partition, so that none is left slow."""

import argparse
import re
import sqlite3
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import jobs
from harness import print_header, print_row, scratch_database
from jobs import ORDER_COLUMNS, Json, step

NAMES = ", ".join(ORDER_COLUMNS)
RANGES = ["1-10", "11-16", "17-28", "29-38", "39-57"]
FORMATS = ["csv", "csv.gz", "csv.zst", "fixed", "json", "jsonl", "xml", "parquet"]
PROCESSORS: dict[str, Json] = {
    "select": {"select": f"{NAMES}, round(amount * 0.035, 2) AS fee"},
    "select with text functions": {"select": "order_id, md5(status || order_id) AS hash, lower(status) AS status"},
    "filter": {"filter": "amount > 0"},
    "validate": {"validate": {"rule": "amount BETWEEN 0 AND 100000"}},
    "lookup": {
        "lookup": {"connection": "postgres", "query": "SELECT fee_rate FROM customers WHERE customer_id = :customer_id"}
    },
    "exec (cat)": {"exec": {"command": ["cat"]}},
    "exec (Python)": {
        "exec": {
            "command": [
                sys.executable,
                # PYTHONUNBUFFERED, if it is set, would make each line two writes.
                "-E",
                "-c",
                "import json, sys\nfor line in sys.stdin: print(json.dumps(json.loads(line)))",
            ]
        }
    },
}


def file(path: str) -> Json:
    part = jobs.orders_file(path)
    if path.endswith(".fixed"):
        part["file"]["format"] = "fixed"
        for column, place in zip(part["file"]["columns"], RANGES, strict=True):
            column["range"] = place
    return part


def cases() -> Iterator[tuple[str, Json]]:
    """The other end is always CSV. A reader comes after the writer that makes its input."""
    source, sink = file("orders.csv"), {"file": {"path": "out.csv", "ifExists": "replace"}}
    for extension in FORMATS:
        yield f"Write {extension}", step(source, [], file(f"copy.{extension}"))
        yield f"Read {extension}", step(file(f"copy.{extension}"), [], sink)
    for database in ["postgres", "mysql", "sqlite"]:
        yield f"Write {database}, table", step(source, [], {"table": {"connection": database, "name": "by_table"}})
        statement = f"INSERT INTO by_sql VALUES (:{', :'.join(ORDER_COLUMNS)})"
        yield f"Write {database}, sql", step(source, [], {"sql": {"connection": database, "statement": statement}})
        for mode in ["paging", "cursor"]:
            query = {"connection": database, "query": "SELECT * FROM by_table", "key": ["order_id"], "mode": mode}
            yield f"Read {database}, {mode}", step({"sql": query}, [], sink)
    for name, processor in PROCESSORS.items():
        yield f"Process: {name}", step(source, [processor], sink)


def tables(key: str, amount: str, time: str) -> list[str]:
    columns = f"order_id {key} PRIMARY KEY, customer_id int, amount {amount}, status varchar(20), ordered_at {time}"
    return [f"CREATE TABLE {name} ({columns})" for name in ["by_table", "by_sql"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    with (
        scratch_database("postgres") as postgres,
        scratch_database("mysql") as mysql,
        tempfile.TemporaryDirectory() as name,
    ):
        folder = Path(name)
        jobs.create_orders(postgres, rows)
        jobs.create_customers(postgres)
        jobs.export_orders(postgres, folder / "orders.csv")
        postgres.sql(*tables("bigint", "numeric(12, 2)", "timestamp"))
        mysql.sql(*tables("bigint", "numeric(12, 2)", "datetime"))
        with closing(sqlite3.connect(folder / "shop.db")) as sqlite:
            sqlite.executescript(";".join(tables("integer", "text", "timestamp")))

        print_header("Part", "Seconds", "Rows a second", "MB")
        for title, work in cases():
            cost = jobs.run_step(work, folder, postgres=postgres.url, mysql=mysql.url, sqlite="sqlite:shop.db")
            if not re.search(f" {rows:,} read, {rows:,} written", cost.output):
                raise SystemExit(f"{title} lost rows:\n{cost.output}")
            print_row(title, f"{cost.wall:.2f}", f"{round(rows / cost.wall, -4):,.0f}", f"{cost.memory:.0f}")


if __name__ == "__main__":
    main()
