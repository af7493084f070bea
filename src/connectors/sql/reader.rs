//! The `sql` reader.
//!
//! A position is the key of a page's last row, so a page never ends among rows of equal keys: the reader always
//! looks one row ahead. `paging` asks afresh for what follows each position; a cursor asks once.

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::comma_separated;
use super::cursor::{Batch, Cursor, read_batch};
use super::keyset::{Keyset, Stretch};
use super::source::Source;
use super::spares::{Loan, Use};
use super::statement::{self, Statement};
use crate::api::{ReadMode, SqlReader};
use crate::connectors::{Context, Error, Limit, Page, Reader, Result, Sources};
use crate::protocol::REDACTED;
use crate::record::{Chunk, Schema, Type, Value};

/// Rows of one key are held in memory and committed together.
const LARGEST_TIE: Limit = Limit { rows: 100_000, bytes: 256 << 20 };

#[derive(Serialize, Deserialize)]
struct Position {
    /// Of the query and the key.
    fingerprint: String,
    /// None before the first row.
    after: Option<Vec<Value>>,
}

pub async fn open_reader(context: &Arc<Context>, spec: &SqlReader, position: Option<&Json>) -> Result<Box<dyn Reader>> {
    let assignment = &context.assignment;
    let resumes = assignment.step.chunk().is_none_or(|chunk| chunk.resume);
    let mut connection = Loan::open(context, &spec.connection, Use::Reading).await?;
    let sql = statement::parse(&spec.query)?;
    let statement = Statement::new(&sql, connection.dialect())?;
    let source = Source::describe(&mut connection, statement.bind(&assignment.variables)?).await?;
    let schema = Arc::new(source.schema.clone());
    let keyset = Keyset::new(source, assignment.slice.clone(), &spec.key)?;

    let mut start = Position { fingerprint: statement.fingerprint(&spec.key), after: None };
    if let Some(position) = position {
        start.after = resume_from(position, &start.fingerprint, resumes)?;
    }
    if resumes {
        refuse_unsteady_key(&spec.key, &keyset, &statement)?;
    }
    let supply = if resumes && spec.mode == ReadMode::Paging && !statement.defeats_paging() {
        Supply::Pages(Box::new(Pages { connection, in_nulls: false, row_bytes: 1 }))
    } else {
        let query = keyset.query(start.after.as_deref().map_or(Stretch::All, Stretch::After), None)?;
        Supply::Cursor(Cursor::open(connection.into(), query, keyset.width).await?)
    };
    let (position, redacts) = (resumes.then_some(start), context.redacts());
    Ok(Box::new(QueryReader { schema, keyset, supply, held: Batch::default(), position, redacts }))
}

fn resume_from(position: &Json, fingerprint: &str, resumes: bool) -> Result<Option<Vec<Value>>> {
    match Position::deserialize(position) {
        Ok(position) if resumes && position.fingerprint == fingerprint => Ok(position.after),
        _ => Err(Error::fatal(
            "the reader's query, key or `resume` has changed since this partition last committed, so going on could \
             lose or repeat rows. Put them back and restart; or remove the rows that were written, and start over \
             with `tranche rerun`",
        )),
    }
}

fn refuse_unsteady_key(names: &[String], keyset: &Keyset, statement: &Statement) -> Result<()> {
    if names.is_empty() {
        return Err(Error::fatal("the reader needs a `key`, unless the step has `resume: false`"));
    }
    for (name, key) in names.iter().zip(&keyset.keys) {
        let flaw = match key.kind {
            Type::Double => "is a floating-point number, which does not compare exactly",
            _ if statement.computes_by_window(name) => {
                "comes from a window function, so it shifts when the data changes"
            }
            _ => continue,
        };
        return Err(Error::fatal(format!("the key {name:?} {flaw}: use another key, or set `resume: false`")));
    }
    Ok(())
}

enum Supply {
    Pages(Box<Pages>),
    Cursor(Cursor),
}

struct Pages {
    connection: Loan,
    /// Every row with a value in the first key column has been read, and those with NULL sort last.
    in_nulls: bool,
    /// The last page's mean, to not ask for rows that are then thrown away.
    row_bytes: usize,
}

struct QueryReader {
    schema: Arc<Schema>,
    keyset: Keyset,
    supply: Supply,
    /// Rows that were read and not yet given.
    held: Batch,
    /// None with `resume: false`.
    position: Option<Position>,
    redacts: bool,
}

#[async_trait]
impl Reader for QueryReader {
    fn schema(&self) -> Arc<Schema> {
        self.schema.clone()
    }

    async fn read(&mut self, limit: Limit) -> Result<Page> {
        let width = self.keyset.width;
        let mut least = 2;
        let count = loop {
            self.fill(limit, least).await?;
            if let Some(count) = self.page_length(limit) {
                break count;
            }
            least = 2 * self.held.values.len() / width;
            if least > 2 * LARGEST_TIE.rows || byte_size(&self.held.values) > LARGEST_TIE.bytes {
                return Err(self.tie_too_large());
            }
            least = least.min(LARGEST_TIE.rows + 1);
        };
        let rest = self.held.values.split_off(count * width);
        let values = std::mem::replace(&mut self.held.values, rest);
        let mut last = self.held.last && self.held.values.is_empty();
        if let Some(position) = &mut self.position {
            if let Supply::Pages(pages) = &mut self.supply
                && last
                && !pages.in_nulls
                && position.after.as_ref().is_some_and(|after| self.keyset.nulls_follow(after))
            {
                (pages.in_nulls, last) = (true, false);
            }
            if let Some(row) = values.rchunks_exact(width).next() {
                position.after = Some(self.keyset.position(row)?);
            }
        }
        Ok(Page {
            rows: Chunk::from_values(self.schema.clone(), without_extras(values, width, self.schema.columns.len())),
            sources: Sources::Key(self.keyset.keys.iter().map(|key| key.index).collect()),
            malformed: Vec::new(),
            position: self.position.as_ref().map(serde_json::to_value).transpose().map_err(Error::fatal)?,
            last,
        })
    }
}

impl QueryReader {
    /// Holds a page and a row more, and at least `least` rows, or all that are left.
    async fn fill(&mut self, limit: Limit, least: usize) -> Result<()> {
        let width = self.keyset.width;
        match &mut self.supply {
            Supply::Pages(pages) => {
                let stretch = match self.position.as_ref().and_then(|position| position.after.as_deref()) {
                    None => Stretch::All,
                    Some(after) if pages.in_nulls && !after[0].is_null() => Stretch::Nulls,
                    Some(after) => Stretch::AfterBeforeNulls(after),
                };
                let asked = (limit.rows.min(limit.bytes / pages.row_bytes) + 1).max(least);
                let mut rows = pages.connection.stream(&self.keyset.query(stretch, Some(asked))?).await?;
                self.held = read_batch(&mut rows, width, Limit { rows: asked, ..limit }, least).await?;
                rows.finish().await?;
                pages.connection.rest();
                pages.row_bytes = 1 + self.held.bytes / (self.held.values.len() / width).max(1);
            }
            Supply::Cursor(cursor) => {
                let mut bytes = byte_size(&self.held.values);
                loop {
                    let count = self.held.values.len() / width;
                    if self.held.last || (count >= least && (count > limit.rows || bytes >= limit.bytes)) {
                        break;
                    }
                    let batch = cursor.next().await?;
                    bytes += batch.bytes;
                    self.held.values.extend(batch.values);
                    self.held.last = batch.last;
                }
            }
        }
        Ok(())
    }

    /// How many of the held rows make the next page. None if they all have one key, and more may follow.
    fn page_length(&self, limit: Limit) -> Option<usize> {
        let width = self.keyset.width;
        let count = self.held.values.len() / width;
        let row = |index: usize| &self.held.values[index * width..][..width];
        let may_end = |at: &usize| match self.position {
            None => true,
            Some(_) if *at == count => self.held.last,
            Some(_) => !self.keyset.is_tie(row(at - 1), row(*at)),
        };
        let wanted = limit.rows.min(count);
        (1..=wanted).rev().chain(wanted + 1..=count).find(may_end).or(self.held.last.then_some(0))
    }

    fn tie_too_large(&self) -> Error {
        let values = self.keyset.keys.iter().map(|key| {
            let name = &self.schema.columns[key.index].name;
            match &self.held.values[key.index] {
                Value::Null => format!("{name}=NULL"),
                _ if self.redacts => format!("{name}={REDACTED}"),
                value => format!("{name}={value}"),
            }
        });
        Error::fatal(format!(
            "more than {} rows or {} MiB have the key {}, and a chunk cannot end among them: add a column that tells \
             them apart to `key`, or set `resume: false`",
            LARGEST_TIE.rows,
            LARGEST_TIE.bytes >> 20,
            comma_separated(values),
        ))
    }
}

fn byte_size(values: &[Value]) -> usize {
    values.iter().map(Value::byte_size).sum()
}

fn without_extras(mut values: Vec<Value>, width: usize, kept: usize) -> Vec<Value> {
    if kept < width {
        let mut columns = (0..width).cycle();
        values.retain(|_| columns.next().is_some_and(|column| column < kept));
    }
    values
}
