//! Rows of one schema, stored one after another in a single buffer.
//!
//! Each row keeps its origin: its place in the chunk as it was read. Origins survive filtering and projection, so a
//! row that fails late can be traced to its source.

use std::ops::Range;
use std::sync::Arc;

use super::{Schema, Value};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Chunk {
    schema: Arc<Schema>,
    values: Vec<Value>,
    origins: Vec<u32>,
}

impl Chunk {
    pub fn new(schema: Arc<Schema>) -> Self {
        Self::with_capacity(schema, 0)
    }

    pub fn with_capacity(schema: Arc<Schema>, rows: usize) -> Self {
        Self { values: Vec::with_capacity(rows * schema.columns.len()), origins: Vec::with_capacity(rows), schema }
    }

    /// A chunk as it was read: whole rows, one after another, whose origins count from zero.
    pub fn from_values(schema: Arc<Schema>, values: Vec<Value>) -> Self {
        let rows = values.len().checked_div(schema.columns.len()).unwrap_or(0);
        assert_eq!(values.len(), rows * schema.columns.len(), "a chunk holds whole rows");
        Self { schema, values, origins: (0..).take(rows).collect() }
    }

    pub fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.origins.len()
    }

    pub fn is_empty(&self) -> bool {
        self.origins.is_empty()
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.schema.columns.len()
    }

    #[inline]
    pub fn row(&self, index: usize) -> &[Value] {
        &self.values[index * self.width()..][..self.width()]
    }

    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[Value]> + DoubleEndedIterator + Clone {
        (0..self.len()).map(|index| self.row(index))
    }

    pub fn origin(&self, index: usize) -> u32 {
        self.origins[index]
    }

    pub fn origins(&self) -> &[u32] {
        &self.origins
    }

    /// The index of the row with this origin. Origins rise through every chunk.
    pub fn index_of(&self, origin: u32) -> Option<usize> {
        self.origins.binary_search(&origin).ok()
    }

    /// Adds a row, which must have one value for each column.
    pub fn push(&mut self, origin: u32, row: impl IntoIterator<Item = Value>) {
        self.values.extend(row);
        self.end_row(origin);
    }

    /// Adds the row that `fill` appends to the buffer. If it fails, the chunk stays as it was.
    #[inline]
    pub fn push_with<E>(&mut self, origin: u32, fill: impl FnOnce(&mut Vec<Value>) -> Result<(), E>) -> Result<(), E> {
        let start = self.values.len();
        fill(&mut self.values).inspect_err(|_| self.values.truncate(start))?;
        self.end_row(origin);
        Ok(())
    }

    fn end_row(&mut self, origin: u32) {
        self.origins.push(origin);
        assert_eq!(self.values.len(), self.len() * self.width(), "a row has one value for each column");
    }

    /// Keeps, in order, the rows for which `keep(origin, row)` is true.
    pub fn retain(&mut self, mut keep: impl FnMut(u32, &[Value]) -> bool) {
        let width = self.width();
        let mut kept = 0;
        for index in 0..self.len() {
            if !keep(self.origins[index], self.row(index)) {
                continue;
            }
            if kept < index {
                let (front, back) = self.values.split_at_mut(index * width);
                front[kept * width..][..width].swap_with_slice(&mut back[..width]);
                self.origins[kept] = self.origins[index];
            }
            kept += 1;
        }
        self.truncate(kept);
    }

    pub fn truncate(&mut self, rows: usize) {
        self.values.truncate(rows * self.width());
        self.origins.truncate(rows);
    }

    /// Moves the rows from `at` on into a chunk of their own. They keep their origins.
    pub fn split_off(&mut self, at: usize) -> Self {
        let values = self.values.split_off(at * self.width());
        Self { schema: self.schema.clone(), values, origins: self.origins.split_off(at) }
    }

    /// A copy of some adjacent rows.
    pub fn slice(&self, rows: Range<usize>) -> Self {
        self.take(rows)
    }

    /// A copy of the given rows, in the given order.
    pub fn take(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let rows = rows.into_iter();
        let mut taken = Self::with_capacity(self.schema.clone(), rows.size_hint().0);
        for index in rows {
            taken.push(self.origin(index), self.row(index).iter().cloned());
        }
        taken
    }

    /// Roughly the memory that the rows take.
    pub fn byte_size(&self) -> usize {
        self.values.iter().map(Value::byte_size).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::Type;

    fn squares(rows: i64) -> Chunk {
        let schema = Schema::from_iter([("n", Type::Long), ("square", Type::Long)]);
        Chunk::from_values(Arc::new(schema), (0..rows).flat_map(|n| [n.into(), (n * n).into()]).collect())
    }

    #[test]
    fn rows_keep_their_origins_when_others_are_dropped() {
        let mut chunk = squares(6);
        chunk.retain(|origin, _| origin % 3 != 1);
        assert_eq!(chunk, squares(6).take([0, 2, 3, 5]));
        assert_eq!(chunk.slice(1..3).origins(), [2, 3]);
        assert_eq!(chunk.split_off(3).row(0), [5.into(), 25.into()]);
        assert_eq!(chunk.origins(), [0, 2, 3]);
    }

    #[test]
    fn a_row_that_fails_half_way_leaves_nothing_behind() {
        let mut chunk = squares(2);
        let outcome = chunk.push_with(2, |values| {
            values.push(Value::Null);
            Err("bad field")
        });
        assert_eq!((outcome, chunk), (Err("bad field"), squares(2)));
    }
}
