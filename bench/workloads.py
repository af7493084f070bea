"""The work on which Tranche and Spring Batch are compared."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import jobs
from harness import Database
from jobs import BY_ORDER, COMPLETED, RATE, READ_COMPLETED, SETTLE, UPSERT, WIDE_COLUMNS, Json, settled, step

UPDATED = ["customer_id", "settle_date", "gross_amount", "fee_rate", "fee_amount", "net_amount"]
ON_CONFLICT = {
    "postgres": "ON CONFLICT (order_id) DO UPDATE SET " + ", ".join(f"{name} = excluded.{name}" for name in UPDATED),
    "mysql": "ON DUPLICATE KEY UPDATE " + ", ".join(f"settlement.{name} = VALUES({name})" for name in UPDATED),
}
# Scattered, and true of one order in a hundred.
IS_BAD = "order_id * 7919 % 10007 < 100"


@dataclass
class Workload:
    source: Database
    target: Database
    # The same job for Tranche, for bench/spring, and as the database's own statement if it has one.
    step: Json
    peer_job: str
    statement: str | None
    # Puts the target back, and sums up what is in it.
    reset: Callable[[], object]
    result: Callable[[], str]
    # The peer's best, as `compare.py --tune` found them.
    peer_chunk: int
    peer_threads: int = 2


@dataclass
class Data:
    """Makes each input when it is first needed."""

    empty_postgres: Database
    empty_mysql: Database
    folder: Path
    rows: int

    @cached_property
    def postgres(self) -> Database:
        jobs.create_orders(self.empty_postgres, self.rows)
        jobs.create_customers(self.empty_postgres)
        jobs.export_orders(self.empty_postgres, self.folder / "orders.csv")
        return self.empty_postgres

    @cached_property
    def mysql(self) -> Database:
        jobs.create_orders(self.empty_mysql, self.rows)
        return self.empty_mysql


def checksum(database: Database, table: str) -> str:
    if database.kind == "mysql":
        return database.sql(f"SELECT count(*) FROM {table}", f"CHECKSUM TABLE {table}")
    return database.sql(f"SELECT count(*), sum(hashtext(t::text)) FROM {table} t")


def settlement(source: Database, target: Database, is_full: bool = False) -> Workload:
    def reset() -> None:
        jobs.create_settlement(target)
        if is_full:
            # At another rate, so that the job changes every row.
            target.sql(f"INSERT INTO settlement SELECT {settled('0.5')} FROM ({COMPLETED}) o")

    statement = f"INSERT INTO settlement SELECT {settled(RATE)} FROM ({COMPLETED}) o {ON_CONFLICT[target.kind]}"
    work = step(READ_COMPLETED, [SETTLE], UPSERT, BY_ORDER)
    limit = statement if source is target else None
    chunk = 5000 if target.kind == "mysql" else 1250
    return Workload(source, target, work, "settlement", limit, reset, lambda: checksum(target, "settlement"), chunk)


def as_in_the_example(data: Data) -> Workload:
    workload = settlement(data.postgres, data.postgres)
    partition = {"range": {"column": "order_id", "gridSize": 8}, "parallelism": 4}
    workload.step = step(READ_COMPLETED, [SETTLE], UPSERT, partition, size=1000)
    return workload


def by_statement(database: Database) -> Workload:
    workload = settlement(database, database)
    statement = f"INSERT INTO settlement VALUES (:order_id, :{', :'.join(UPDATED)}) {ON_CONFLICT[database.kind]}"
    workload.step["chunk"]["writers"] = [{"sql": {"connection": "target", "statement": statement}}]
    return workload


def bad_rows(data: Data) -> Workload:
    database = data.postgres
    workload = settlement(database, database)
    workload.step["chunk"]["skip"] = {"limit": data.rows}
    workload.statement = f"INSERT INTO settlement SELECT {settled(RATE)} FROM ({COMPLETED} AND NOT {IS_BAD}) o"
    workload.reset = lambda: jobs.create_settlement(database, f"CHECK (NOT {IS_BAD})")
    workload.peer_job, workload.peer_chunk = "bad-rows", 10
    return workload


def lookup(data: Data) -> Workload:
    workload = settlement(data.postgres, data.postgres)
    query = "SELECT fee_rate AS rate FROM customers WHERE customer_id = :customer_id"
    workload.step["chunk"]["processors"] = [
        {"lookup": {"connection": "source", "query": query}},
        {"select": settled("rate")},
    ]
    joined = f"SELECT {settled('fee_rate')} FROM ({COMPLETED}) o JOIN customers USING (customer_id)"
    workload.peer_job, workload.statement = "lookup", f"INSERT INTO settlement {joined} {ON_CONFLICT['postgres']}"
    return workload


def table_copy(database: Database, table: str, reader: Json, partition: Json, job: str, statement: str) -> Workload:
    copy = f"{table}_copy"
    work = step(reader, [], {"table": {"connection": "target", "name": copy}}, partition)

    def reset() -> None:
        database.sql(f"DROP TABLE IF EXISTS {copy}", f"CREATE TABLE {copy} (LIKE {table} INCLUDING ALL)")

    return Workload(database, database, work, job, statement, reset, lambda: checksum(database, copy), 20_000)


def wide(data: Data) -> Workload:
    texts = ", ".join(f"left(h, {8 + place % 16}) AS {name}" for place, name in enumerate(WIDE_COLUMNS))
    data.postgres.sql(
        f"CREATE TABLE wide AS SELECT id, {texts} FROM generate_series(1, {data.rows}::bigint) id, md5(id::text) h",
        "ALTER TABLE wide ADD PRIMARY KEY (id)",
        "VACUUM ANALYZE wide",
    )
    reader = {"sql": {"connection": "source", "query": "SELECT * FROM wide", "key": ["id"]}}
    partition = {"range": {"column": "id", "gridSize": 2}}
    workload = table_copy(data.postgres, "wide", reader, partition, "wide", "INSERT INTO wide_copy SELECT * FROM wide")
    workload.peer_chunk = 250
    return workload


def csv_to_table(data: Data) -> Workload:
    reader, partition = {"file": {"path": "orders.csv"}}, {"files": {"gridSize": 2}}
    statement = "\\copy orders_copy FROM 'orders.csv' (FORMAT csv, HEADER)"
    return table_copy(data.postgres, "orders", reader, partition, "csv-to-table", statement)


def to_csv(data: Data, work: Json, job: str, statement: str | None, peer_chunk: int) -> Workload:
    file = data.folder / "settlement.csv"

    def result() -> str:
        with file.open("rb") as content:
            return hashlib.file_digest(content, "sha256").hexdigest()

    database = data.postgres
    # Spring Batch writes a file that it can resume from one thread only.
    return Workload(database, database, work, job, statement, lambda: file.unlink(True), result, peer_chunk, 1)


def table_to_csv(data: Data) -> Workload:
    query = f"SELECT {settled(RATE)} FROM ({COMPLETED}) o ORDER BY order_id"
    work = step(READ_COMPLETED, [SETTLE], {"file": {"path": "settlement.csv"}})
    statement = f"\\copy ({query}) TO 'settlement.csv' (FORMAT csv, HEADER)"
    return to_csv(data, work, "table-to-csv", statement, 20_000)


def csv_to_csv(data: Data) -> Workload:
    processors = [{"filter": "status = 'COMPLETED'"}, SETTLE]
    work = step(jobs.orders_file("orders.csv"), processors, {"file": {"path": "settlement.csv"}})
    return to_csv(data, work, "csv-to-csv", None, 5000)


WORKLOADS: dict[str, Callable[[Data], Workload]] = {
    "PostgreSQL settlement": lambda data: settlement(data.postgres, data.postgres),
    "PostgreSQL settlement, 8 partitions of size 1000": as_in_the_example,
    "PostgreSQL settlement, full table": lambda data: settlement(data.postgres, data.postgres, True),
    "PostgreSQL settlement, sql writer": lambda data: by_statement(data.postgres),
    "MySQL settlement": lambda data: settlement(data.mysql, data.mysql),
    "MySQL settlement, full table": lambda data: settlement(data.mysql, data.mysql, True),
    "MySQL settlement, sql writer": lambda data: by_statement(data.mysql),
    "MySQL to PostgreSQL": lambda data: settlement(data.mysql, data.postgres),
    "Lookup": lookup,
    "1% bad rows": bad_rows,
    "CSV to table": csv_to_table,
    "Table to CSV": table_to_csv,
    "CSV to CSV": csv_to_csv,
    "40 text columns": wide,
}
