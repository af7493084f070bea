"""The benchmarks' jobs, and the data that they work on."""

import json
from pathlib import Path
from typing import Any

from harness import TRANCHE, Cost, Database, measure

Json = dict[str, Any]

COMPLETED = (
    "SELECT order_id, customer_id, amount, ordered_at FROM orders "
    "WHERE status = 'COMPLETED' AND ordered_at < '2026-12-31'"
)
RATE = "CASE customer_id % 4 WHEN 0 THEN 0.0350 WHEN 1 THEN 0.0300 WHEN 2 THEN 0.0250 ELSE 0.0200 END"
ORDER_COLUMNS = {
    "order_id": "long",
    "customer_id": "long",
    "amount": "decimal",
    "status": "string",
    "ordered_at": "timestamp",
}
WIDE_COLUMNS = [f"c{number}" for number in range(40)]


def settled(rate: str) -> str:
    """The settlement as a select list that Tranche and both databases take."""
    fee = f"round(amount * {rate}, 2)"
    return (
        f"order_id, customer_id, CAST(ordered_at AS date) AS settle_date, amount AS gross_amount, {rate} AS fee_rate, "
        f"{fee} AS fee_amount, amount - {fee} AS net_amount"
    )


SETTLE: Json = {"select": settled("fee_rate").replace("fee_rate AS", f"{RATE} AS")}
READ_COMPLETED: Json = {"sql": {"connection": "source", "query": COMPLETED, "key": ["order_id"]}}
UPSERT: Json = {"table": {"connection": "target", "name": "settlement", "upsertKey": ["order_id"]}}
BY_ORDER: Json = {"range": {"column": "order_id", "gridSize": 2}}


def orders_file(path: str) -> Json:
    return {"file": {"path": path, "columns": [{"name": name, "type": kind} for name, kind in ORDER_COLUMNS.items()]}}


def step(reader: Json, processors: list[Json], writer: Json, partition: Json | None = None, **chunk: object) -> Json:
    work = {"name": "work", "chunk": {"reader": reader, "processors": processors, "writers": [writer], **chunk}}
    return {**work, "partition": partition} if partition else work


def run_step(work: Json, folder: Path, **urls: str) -> Cost:
    """Times `tranche run` of one step, as a new instance."""
    connections = [{"name": name, "url": url} for name, url in urls.items()]
    spec = {"connections": connections, "steps": [work]}
    manifest = {"apiVersion": "tranche.dev/v1alpha1", "kind": "BatchJob", "metadata": {"name": "bench"}, "spec": spec}
    (folder / "job.yaml").write_text(json.dumps(manifest))
    return measure([TRANCHE, "run", "job.yaml"], folder)


def create_orders(database: Database, rows: int) -> None:
    seconds = "(n % 180 * 86400 + n % 86400)"
    if database.kind == "postgres":
        timestamp, ordered_at = "timestamp", f"timestamp '2026-01-01' + {seconds} * interval '1 second'"
        numbers, analyze = f"generate_series(1, {rows}::bigint) n", "VACUUM ANALYZE orders"
    else:
        timestamp, ordered_at = "datetime", f"'2026-01-01' + INTERVAL {seconds} SECOND"
        numbers = (
            "(WITH RECURSIVE d(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM d WHERE i < 999) "
            "SELECT a.i * 1000000 + b.i * 1000 + c.i + 1 AS n FROM d a, d b, d c "
            f"WHERE a.i <= {rows // 10**6} AND b.i <= {rows // 1000} HAVING n <= {rows} ORDER BY n) numbers"
        )
        analyze = "ANALYZE TABLE orders"
    database.sql(
        "CREATE TABLE orders (order_id bigint PRIMARY KEY, customer_id int NOT NULL, amount numeric(12, 2) NOT NULL, "
        f"status varchar(20) NOT NULL, ordered_at {timestamp} NOT NULL)",
        "INSERT INTO orders SELECT n, (n - 1) % 1000 + 1, (1000 + n * 7919 % 999001) / 100.0, "
        f"CASE WHEN n % 10 <= 6 THEN 'COMPLETED' ELSE 'CANCELLED' END, {ordered_at} FROM {numbers}",
        analyze,
    )


def create_settlement(database: Database, check: str = "") -> None:
    database.sql(
        "DROP TABLE IF EXISTS settlement",
        "CREATE TABLE settlement (order_id bigint PRIMARY KEY, customer_id int NOT NULL, settle_date date NOT NULL, "
        "gross_amount numeric(12, 2) NOT NULL, fee_rate numeric(5, 4) NOT NULL, fee_amount numeric(12, 2) NOT NULL, "
        f"net_amount numeric(12, 2) NOT NULL {check})",
    )


def create_customers(database: Database) -> None:
    database.sql(
        "CREATE TABLE IF NOT EXISTS customers (customer_id int PRIMARY KEY, fee_rate numeric(5, 4) NOT NULL)",
        f"INSERT INTO customers SELECT customer_id, {RATE} FROM generate_series(1, 1000) customer_id "
        "ON CONFLICT DO NOTHING",
    )


def export_orders(database: Database, path: Path) -> None:
    database.sql(f"\\copy (SELECT * FROM orders ORDER BY order_id) TO '{path}' (FORMAT csv, HEADER)")
