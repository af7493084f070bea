//! The settlement example's manifest and data, on any database, and its right answer worked out with integers.

use super::{Database, Kind};

/// Its connection is `shop`, and its step is `settle`.
pub const MANIFEST: &str = include_str!("../../../examples/settlement/settlement.yaml");

/// A subquery with the column `n`, from 1 to `count`.
pub fn numbers(kind: Kind, count: u64) -> String {
    match kind {
        Kind::Postgres => format!("(SELECT generate_series(1, {count}::bigint) AS n) numbers"),
        Kind::MariaDb => format!("(SELECT CAST(seq AS signed) AS n FROM seq_0_to_{count} WHERE seq > 0) numbers"),
        // MySQL stops a recursion after 1,000 rounds.
        Kind::MySql | Kind::Sqlite => format!(
            "(WITH RECURSIVE low(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM low WHERE i < 999),
                  high(i) AS (SELECT 0 UNION ALL SELECT i + 1000 FROM high WHERE i + 1000 < {count})
              SELECT high.i + low.i + 1 AS n FROM high CROSS JOIN low WHERE high.i + low.i < {count}) numbers"
        ),
    }
}

/// Makes `orders` with this many rows, and an empty `settlement` with a primary key.
pub fn create(database: &Database, orders: u64) {
    create_tables(database, orders, "PRIMARY KEY");
}

/// The same with no unique key on `settlement`, so that a row written twice shows. Use it with `inserting()`.
pub fn create_keyless(database: &Database, orders: u64) {
    create_tables(database, orders, "NOT NULL");
}

/// The manifest with a plain insert in place of the upsert.
pub fn inserting() -> String {
    let manifest = MANIFEST.replace(", upsertKey: [order_id]", "");
    assert_ne!(manifest, MANIFEST);
    manifest
}

fn create_tables(database: &Database, orders: u64, key: &str) {
    let seconds = "n % 180 * 86400 + n % 86400";
    let (timestamp, ordered_at) = match database.kind {
        Kind::Postgres => ("timestamp", format!("timestamp '2026-01-01' + ({seconds}) * interval '1 second'")),
        Kind::MySql | Kind::MariaDb => ("datetime", format!("'2026-01-01' + INTERVAL ({seconds}) SECOND")),
        Kind::Sqlite => ("timestamp", format!("datetime('2026-01-01', ({seconds}) || ' seconds')")),
    };
    database.execute(&format!(
        "CREATE TABLE orders (order_id bigint PRIMARY KEY, customer_id int NOT NULL, amount numeric(12, 2) NOT NULL,
           status varchar(20) NOT NULL, ordered_at {timestamp} NOT NULL);
         CREATE TABLE settlement (order_id bigint {key}, customer_id int NOT NULL, settle_date date NOT NULL,
           gross_amount numeric(12, 2) NOT NULL, fee_rate numeric(5, 4) NOT NULL, fee_amount numeric(12, 2) NOT NULL,
           net_amount numeric(12, 2) NOT NULL);
         INSERT INTO orders
         SELECT n, (n - 1) % 1000 + 1, (1000 + n * 7919 % 999001) / 100.0,
                CASE WHEN n % 10 <= 6 THEN 'COMPLETED' ELSE 'CANCELLED' END, {ordered_at}
         FROM {}",
        numbers(database.kind, orders)
    ));
    if database.kind == Kind::Postgres {
        database.execute("ANALYZE orders");
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Totals {
    pub rows: i64,
    pub distinct_orders: i64,
    pub net_cents: i64,
}

/// What `settlement` holds.
pub fn totals(database: &Database) -> Totals {
    let integer = if matches!(database.kind, Kind::MySql | Kind::MariaDb) { "signed" } else { "bigint" };
    let rows = database.query(&format!(
        "SELECT count(*), count(DISTINCT order_id), coalesce(sum(CAST(round(net_amount * 100) AS {integer})), 0)
         FROM settlement"
    ));
    let [rows, distinct_orders, net_cents] = [0, 1, 2].map(|column| rows[0][column].parse().unwrap());
    Totals { rows, distinct_orders, net_cents }
}

/// What it must hold once this many orders are settled.
pub fn expected(orders: u64) -> Totals {
    let net_cents = |order: i64| {
        let cents = 1000 + order * 7919 % 999_001;
        let basis_points = 350 - 50 * (((order - 1) % 1000 + 1) % 4);
        cents - (cents * basis_points + 5000) / 10_000
    };
    let completed = (1..=orders as i64).filter(|order| order % 10 <= 6);
    let rows = completed.clone().count() as i64;
    Totals { rows, distinct_orders: rows, net_cents: completed.map(net_cents).sum() }
}

#[track_caller]
pub fn assert_settled(database: &Database, orders: u64) {
    assert_eq!(totals(database), expected(orders));
}
