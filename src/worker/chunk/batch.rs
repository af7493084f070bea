//! A page on its way to the writers.

use std::{borrow::Cow, ops::Range, time::Duration};

use crate::{
    connectors::{Page, RowError},
    record::Chunk,
};

pub struct Batch {
    pub page: Page,
    /// What the processors made of the page's rows, or None if they are as read.
    pub processed: Option<Chunk>,
    /// For each writer that has a `when`: whether it takes the record of each origin.
    pub routes: Vec<Option<Vec<bool>>>,
    /// The records that failed in processing, by origin.
    pub errors: Vec<RowError>,
    /// The records that a writer which is called ahead has refused.
    pub refused: Vec<RowError>,
    pub processing_time: Duration,
}

impl Batch {
    /// The records that at least one writer takes.
    pub fn rows(&self) -> &Chunk {
        self.processed.as_ref().unwrap_or(&self.page.rows)
    }

    /// Those of `rows[range]` that go to one writer. They are copied only if they are not all of `rows`.
    pub fn share<'a>(&self, writer: usize, rows: &'a Chunk, range: Range<usize>) -> Cow<'a, Chunk> {
        match &self.routes[writer] {
            Some(takes) => Cow::Owned(rows.take(range.filter(|index| takes[rows.origin(*index) as usize]))),
            None if range.len() < rows.len() => Cow::Owned(rows.slice(range)),
            None => Cow::Borrowed(rows),
        }
    }
}

/// Drops the rows that have an error.
pub fn remove(rows: &mut Cow<'_, Chunk>, errors: &[RowError]) {
    if !errors.is_empty() {
        let failed: std::collections::HashSet<u32> = errors.iter().map(|error| error.origin).collect();
        rows.to_mut().retain(|origin, _| !failed.contains(&origin));
    }
}
