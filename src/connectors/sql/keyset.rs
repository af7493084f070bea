//! Reading in the order of a key, from a place in that order.
//!
//! Rows come with extra columns at their end: on SQLite the key as it is stored, and, where only the database can
//! tell whether two keys are equal (`b` and `B`, perhaps), a rank that is the same for equal keys.

use super::comma_separated;
use super::source::{Ordered, Source};
use crate::connectors::{Error, Result};
use crate::db::{Dialect, Query};
use crate::protocol::Slice;
use crate::record::{Type, Value};

pub struct Keyset {
    pub source: Source,
    slice: Option<Slice>,
    pub keys: Vec<Ordered>,
    /// Where in a row the values of a position are.
    stored: Vec<usize>,
    ranked: bool,
    /// Of a row with its extra columns.
    pub width: usize,
}

/// The rows that a query is for.
#[derive(Clone, Copy)]
pub enum Stretch<'a> {
    All,
    After(&'a [Value]),
    /// As `After`, less any NULLs in the first column that sort last. With those, no index could seek the place.
    AfterBeforeNulls(&'a [Value]),
    Nulls,
}

impl Keyset {
    pub fn new(source: Source, slice: Option<Slice>, names: &[String]) -> Result<Keyset> {
        let keys = names.iter().map(|name| source.ordered(name)).collect::<Result<Vec<_>>>()?;
        let mut width = source.columns.len();
        let mut stored: Vec<_> = keys.iter().map(|key| key.index).collect();
        if source.dialect == Dialect::Sqlite {
            stored = (width..width + keys.len()).collect();
            width += keys.len();
        }
        let ranked = keys.iter().any(|key| matches!(key.kind, Type::String | Type::Opaque | Type::Null));
        Ok(Keyset { source, slice, keys, stored, ranked, width: width + usize::from(ranked) })
    }

    pub fn position(&self, row: &[Value]) -> Result<Vec<Value>> {
        self.keys.iter().try_for_each(|key| self.source.refuse_as_bound(key, &row[key.index]))?;
        Ok(self.stored.iter().map(|index| row[*index].clone()).collect())
    }

    pub fn is_tie(&self, row: &[Value], other: &[Value]) -> bool {
        let equal = |index: &usize| {
            row[*index] == other[*index] || row[*index].compare(&other[*index]).is_some_and(|it| it.is_eq())
        };
        if self.ranked { row.last() == other.last() } else { self.stored.iter().all(equal) }
    }

    /// Whether [`Stretch::AfterBeforeNulls`] of this position leaves rows out.
    pub fn nulls_follow(&self, position: &[Value]) -> bool {
        self.nulls_sort_last() && position.first().is_some_and(|value| !value.is_null())
    }

    fn nulls_sort_last(&self) -> bool {
        self.source.dialect == Dialect::Postgres
    }

    pub fn query(&self, stretch: Stretch, limit: Option<usize>) -> Result<Query> {
        let Some(first) = self.keys.first() else {
            // Unwrapped, it keeps its own order, which MariaDB would drop from a subquery.
            let bounds = self.source.bounds(self.slice.as_ref(), None)?;
            return Ok(if bounds.is_empty() { self.source.query.clone() } else { self.source.select("*", &bounds) });
        };
        let (condition, not_null) = match stretch {
            Stretch::All => (None, false),
            Stretch::Nulls => (Some(Query::new(format!("{} IS NULL", first.quoted))), false),
            Stretch::After(position) if self.nulls_follow(position) => (Some(self.after(&self.keys, position)), false),
            Stretch::After(position) | Stretch::AfterBeforeNulls(position) => {
                (Some(self.seek(position)?), !position[0].is_null())
            }
        };
        let mut conditions = self.source.bounds(self.slice.as_ref(), not_null.then_some(first.index))?;
        conditions.extend(condition);

        let mut list = "*".to_owned();
        if self.source.dialect == Dialect::Sqlite {
            for (number, key) in self.keys.iter().enumerate() {
                list += &format!(", {} AS tranche_key{number}", self.source.stored(key));
            }
        }
        let order = format!("ORDER BY {}", comma_separated(self.keys.iter().map(|key| &key.quoted)));
        let mut rows = self.source.select(&list, &conditions);
        if let Some(limit) = limit {
            rows.push(format!(" {order} LIMIT {limit}"));
        }
        if self.ranked {
            let mut ranked =
                Query::new(format!("SELECT tranche_page.*, DENSE_RANK() OVER ({order}) AS tranche_rank FROM ("));
            ranked.append(&rows).push(") tranche_page");
            rows = ranked;
        }
        if self.ranked || limit.is_none() {
            rows.push(format!(" {order}"));
        }
        Ok(rows)
    }

    /// `a >= x AND (a > x OR (a = x AND b > y))`: the one form by which every database seeks in an index.
    fn seek(&self, position: &[Value]) -> Result<Query> {
        let ([first, more @ ..], [value, rest @ ..]) = (&self.keys[..], position) else {
            return Err(Error::fatal("the checkpoint's position has no key"));
        };
        if value.is_null() {
            return Ok(self.after(&self.keys, position));
        }
        let mut seek = Query::default();
        if more.is_empty() {
            seek.push(&first.quoted).push(" > ").bind(value.clone());
        } else {
            seek.push(&first.quoted).push(" >= ").bind(value.clone());
            seek.push(format!(" AND ({} > ", first.quoted)).bind(value.clone());
            seek.push(format!(" OR ({} = ", first.quoted)).bind(value.clone());
            seek.push(" AND ").append(&self.after(more, rest)).push("))");
        }
        Ok(seek)
    }

    /// Everything that sorts after these values, NULLs included.
    fn after(&self, keys: &[Ordered], position: &[Value]) -> Query {
        let ([Ordered { quoted: key, .. }, more @ ..], [value, rest @ ..]) = (keys, position) else {
            return Query::new("1 = 0");
        };
        let mut after = Query::new("(");
        match (value.is_null(), self.nulls_sort_last()) {
            (true, true) => after.push(format!("({key} IS NULL")),
            (true, false) => after.push(format!("{key} IS NOT NULL OR ({key} IS NULL")),
            (false, nulls_follow) => {
                after.push(format!("{key} > ")).bind(value.clone());
                if nulls_follow {
                    after.push(format!(" OR {key} IS NULL"));
                }
                after.push(format!(" OR ({key} = ")).bind(value.clone())
            }
        };
        after.push(" AND ").append(&self.after(more, rest)).push("))");
        after
    }
}
