//! Cutting a dense whole-number key into ranges of equal width, which takes no scan of the source.
//!
//! Thin windows, spread from the lowest key to the highest, show how full the key is. If all are about as full, and
//! too full for many more rows to hide between them, equal widths hold equal numbers of rows.

use super::source::{Ordered, Source};
use crate::connectors::Result;
use crate::db::{Connection, Dialect, Query};
use crate::record::Value;

const WINDOWS: i64 = 32;
const WINDOW_KEYS: i64 = 1000;
/// Rows in each window. No range can then have more than four times its share.
const DENSE: std::ops::RangeInclusive<i64> = WINDOW_KEYS / 4..=WINDOW_KEYS;
/// A source with a shorter span is sampled about as quickly.
const LEAST_SPAN: i64 = 8 * WINDOWS * WINDOW_KEYS;
/// An index gives the ends at once, unless the query leaves out a long run of rows beside one.
const SEEK_MILLISECONDS: u32 = 100;

/// None if the key is not dense and even. The answer depends on the data alone.
pub async fn cuts(
    connection: &mut Connection,
    source: &Source,
    key: &Ordered,
    parts: u32,
) -> Result<Option<Vec<Value>>> {
    let [Value::Long(lowest), Value::Long(highest), ..] = ends(connection, source, key).await?[..] else {
        return Ok(None);
    };
    let span = highest.checked_sub(lowest).and_then(|distance| distance.checked_add(1));
    let Some(span) = span.filter(|span| *span >= LEAST_SPAN) else { return Ok(None) };
    let counts = connection.fetch_query(&count_windows(source, key, lowest, span)).await?;
    let counts: Vec<i64> = counts.iter().filter_map(|row| row[0].as_long()).filter(|it| DENSE.contains(it)).collect();
    let is_even = counts.len() == WINDOWS as usize && counts.iter().all(|a| counts.iter().all(|b| 4 * a <= 5 * b));
    let cut = |part: u32| Value::Long(lowest + (i128::from(span) * i128::from(part) / i128::from(parts)) as i64);
    Ok(is_even.then(|| (1..parts).map(cut).collect()))
}

/// A row that begins with the lowest key and the highest.
async fn ends(connection: &mut Connection, source: &Source, key: &Ordered) -> Result<Vec<Value>> {
    let key = &key.quoted;
    let mut rows = match seek_ends(connection, source, key).await? {
        Some(rows) => rows,
        // With the count, the database does not try the index again.
        None => connection.fetch_query(&source.select(&format!("min({key}), max({key}), count(*)"), &[])).await?,
    };
    Ok(rows.pop().unwrap_or_default())
}

/// None if that takes too long. Any other error comes again from the scan.
async fn seek_ends(connection: &mut Connection, source: &Source, key: &str) -> Result<Option<Vec<Vec<Value>>>> {
    let mut query = Query::new(match source.dialect {
        Dialect::Postgres => "SELECT ".to_owned(),
        Dialect::MySql => format!("SELECT /*+ MAX_EXECUTION_TIME({SEEK_MILLISECONDS}) */ "),
        Dialect::MariaDb => format!("SET STATEMENT max_statement_time = {SEEK_MILLISECONDS}e-3 FOR SELECT "),
        Dialect::Sqlite => return Ok(None),
    });
    let keys = source.select(key, &[Query::new(format!("{key} IS NOT NULL"))]);
    query.push("(").append(&keys).push(format!(" ORDER BY {key} LIMIT 1), ("));
    query.append(&keys).push(format!(" ORDER BY {key} DESC LIMIT 1)"));
    connection.begin().await?;
    if source.dialect == Dialect::Postgres {
        connection.script(&format!("SET LOCAL statement_timeout = {SEEK_MILLISECONDS}")).await?;
    }
    let rows = connection.fetch_query(&query).await.ok();
    connection.rollback().await?;
    Ok(rows)
}

/// The number of rows in each window that has any.
fn count_windows(source: &Source, Ordered { quoted: key, .. }: &Ordered, lowest: i64, span: i64) -> Query {
    let stride = (span - WINDOW_KEYS) / (WINDOWS - 1);
    let mut windows = Query::default();
    for start in (0..WINDOWS).map(|window| lowest + window * stride) {
        windows.push(if start == lowest { "(" } else { " OR " }).push(format!("{key} BETWEEN "));
        windows.bind(start.into()).push(" AND ").bind((start + (WINDOW_KEYS - 1)).into());
    }
    windows.push(")");
    let mut query = source.select("count(*)", &[windows]);
    query.push(format!(" GROUP BY {key} - ({key} - ")).bind_declared(lowest.into()).push(format!(") % {stride}"));
    query
}
