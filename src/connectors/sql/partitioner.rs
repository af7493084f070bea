//! The partitioners that ask a database: `range` and `query`.

use std::sync::Arc;

use super::source::{Ordered, Source};
use super::statement::{self, Statement};
use super::{connect, even_key};
use crate::api::{self, MAX_PARTITIONS, Partitioner, RangePartitioner, ReadMode};
use crate::connectors::{Context, Error, Result};
use crate::db::{Connection, Dialect, Query, convert_exactly};
use crate::expr::Variables;
use crate::protocol::{Partition, Slice};
use crate::record::{Type, Value};

/// Sorting a sample costs little beside the one scan that draws it. This share is tried first.
const FIRST_SHARE: f64 = 1.0 / 64.0;

/// With this many sampled rows in each range, its true size is within about 10% of the mean.
const SAMPLES_IN_A_RANGE: f64 = 400.0;

/// A source up to this size is sorted whole, and so split exactly.
const SMALL_SOURCE: f64 = 50_000.0;

pub async fn partition(context: &Arc<Context>) -> Result<Vec<Partition>> {
    let step = &context.assignment.step;
    let partitioner = step.partition.as_ref().map(|partitioning| &partitioning.by);
    let (name, query) = match (partitioner, step.chunk().map(|chunk| &chunk.reader)) {
        (Some(Partitioner::Query(query)), _) => (&query.connection, &query.sql),
        (Some(Partitioner::Range(RangePartitioner { connection: Some(name), query: Some(query), .. })), _) => {
            (name, query)
        }
        (Some(Partitioner::Range(_)), Some(api::Reader::Sql(reader))) => (&reader.connection, &reader.query),
        _ => return Err(Error::fatal("the partitioner has no query to run")),
    };
    let mut connection = connect(context, name).await?;
    let sql = statement::parse(query)?;
    let statement = Statement::new(&sql, connection.dialect())?;
    let source = Source::describe(&mut connection, statement.bind(&context.assignment.variables)?).await?;
    let paged_by = match step.chunk().map(|chunk| &chunk.reader) {
        Some(api::Reader::Sql(reader)) if reader.query == *query && reader.mode == ReadMode::Paging => &reader.key[..],
        _ => &[],
    };
    let paged_by = if statement.defeats_paging() { &[] } else { paged_by };
    let partitions = match partitioner {
        Some(Partitioner::Range(range)) => ranges(&mut connection, &source, range, paged_by).await?,
        _ => one_for_each_row(&mut connection, &source).await?,
    };
    connection.close().await;
    Ok(partitions)
}

async fn one_for_each_row(connection: &mut Connection, source: &Source) -> Result<Vec<Partition>> {
    let mut values = Vec::new();
    if connection.stream(&source.query).await?.read(&mut values, MAX_PARTITIONS + 1).await? > MAX_PARTITIONS {
        return Err(Error::fatal(format!(
            "the query has more than {MAX_PARTITIONS} rows, which is the most partitions"
        )));
    }
    let named = |row: &[Value]| source.schema.names().map(str::to_owned).zip(row.iter().cloned()).collect();
    Ok(values.chunks_exact(source.columns.len()).map(|row| Partition { values: named(row), slice: None }).collect())
}

/// `paged_by` is the key by which the step's reader pages through this source, if it does.
async fn ranges(
    connection: &mut Connection,
    source: &Source,
    range: &RangePartitioner,
    paged_by: &[String],
) -> Result<Vec<Partition>> {
    let column = source.ordered(&range.column)?;
    // Such a key is indexed and hardly repeats, or paging would not work.
    let is_key = matches!(paged_by, [key] if source.schema.find(key) == Some(column.index));
    let mut cuts = None;
    if is_key && column.kind == Type::Long {
        cuts = even_key::cuts(connection, source, &column, range.grid_size).await?;
    }
    if cuts.is_none() {
        cuts = sampled_cuts(connection, source, &column, range.grid_size).await?;
    }
    let Some(cuts) = cuts else { return Ok(Vec::new()) };
    let edges: Vec<_> = [None].into_iter().chain(cuts.into_iter().map(Some)).chain([None]).collect();
    let between = |[from, to]: &[Option<Value>; 2]| Partition {
        values: Variables::from([("from".to_owned(), from.clone().into()), ("to".to_owned(), to.clone().into())]),
        slice: Some(Slice::Range { column: range.column.clone(), from: from.clone(), to: to.clone() }),
    };
    Ok(edges.array_windows().map(between).collect())
}

/// None if the source is empty.
async fn sampled_cuts(
    connection: &mut Connection,
    source: &Source,
    column: &Ordered,
    parts: u32,
) -> Result<Option<Vec<Value>>> {
    let enough = SAMPLES_IN_A_RANGE * f64::from(parts);
    let (mut cuts, mut sampled) = cut_sample(connection, source, column, parts, FIRST_SHARE).await?;
    if sampled < enough {
        let rows = sampled / FIRST_SHARE;
        let share = if rows < SMALL_SOURCE { 1.0 } else { 2.0 * enough / rows };
        (cuts, sampled) = cut_sample(connection, source, column, parts, share).await?;
    }
    cuts.iter().try_for_each(|cut| source.refuse_as_bound(column, cut))?;
    // Rows whose column is NULL are not sampled, and still need a partition.
    let is_empty = sampled == 0.0 && connection.fetch_query(source.select("1", &[]).push(" LIMIT 1")).await?.is_empty();
    Ok((!is_empty).then_some(cuts))
}

/// The values that cut a sample into equal parts, in the database's order and no two equal by its rules, and the
/// size of the sample. Servers draw it from a fixed seed, so that the same data gives the same plan.
async fn cut_sample(
    connection: &mut Connection,
    source: &Source,
    column: &Ordered,
    parts: u32,
    share: f64,
) -> Result<(Vec<Value>, f64)> {
    let mut conditions = vec![Query::new(format!("{} IS NOT NULL", column.quoted))];
    if share < 1.0 {
        conditions.push(Query::new(match source.dialect {
            Dialect::Postgres => {
                connection.script("SELECT setseed(0)").await?;
                format!("random() < {share}")
            }
            Dialect::MySql | Dialect::MariaDb => format!("RAND(1) < {share}"),
            Dialect::Sqlite => format!("(random() & 1048575) < 1048576 * {share}"),
        }));
    }
    let mut query = Query::new(
        "SELECT cut, tie, total FROM (SELECT cut, ROW_NUMBER() OVER (ORDER BY cut) AS place, \
         DENSE_RANK() OVER (ORDER BY cut) AS tie, COUNT(*) OVER () AS total FROM (",
    );
    query.append(&source.select(&format!("{} AS cut", source.stored(column)), &conditions));
    query.push(format!(
        ") tranche_sample) tranche_ranked WHERE ((place - 1) * {parts}) % total < {parts} ORDER BY place"
    ));
    let mut rows = connection.fetch_query(&query).await?;
    rows.dedup_by(|row, earlier| row[1] == earlier[1]);
    let total = rows.first().map(|row| convert_exactly(&row[2], Type::Long)).transpose()?;
    let cuts = rows.into_iter().skip(1).map(|mut row| row.swap_remove(0)).collect();
    Ok((cuts, total.and_then(|total| total.as_long()).unwrap_or(0) as f64))
}
