//! Holds custom parts to their traits' rules, where breaking one would repeat records or falsify counts.

use std::sync::Arc;

use async_trait::async_trait;

use crate::{
    connectors::{Error, Limit, Page, Processed, Processor, Reader, Result},
    record::{Chunk, Schema},
};

pub struct GuardedReader {
    pub reader: Box<dyn Reader>,
    pub needs_positions: bool,
}

#[async_trait]
impl Reader for GuardedReader {
    fn schema(&self) -> Arc<Schema> {
        self.reader.schema()
    }

    async fn read(&mut self, limit: Limit) -> Result<Page> {
        let page = self.reader.read(limit).await?;
        let has_moved = !(page.rows.is_empty() && page.malformed.is_empty());
        if self.needs_positions && has_moved && !page.last && page.position.is_none() {
            return Err(Error::fatal("the custom reader gave a page with no position, which needs `resume: false`"));
        }
        if !page.rows.origins().iter().copied().eq((0..).take(page.rows.len())) {
            return Err(Error::fatal("the custom reader gave rows whose origins do not count from zero"));
        }
        Ok(page)
    }
}

pub struct GuardedProcessor(pub Box<dyn Processor>);

#[async_trait]
impl Processor for GuardedProcessor {
    fn schema(&self) -> Arc<Schema> {
        self.0.schema()
    }

    async fn process(&self, rows: &Chunk) -> Result<Processed> {
        let processed = self.0.process(rows).await?;
        let mut answered = processed.rows.origins().to_vec();
        let is_in_order = answered.is_sorted();
        answered.extend(processed.errors.iter().map(|error| error.origin));
        answered.sort_unstable();
        let mut given = rows.origins().iter();
        if !is_in_order || !answered.iter().all(|origin| given.any(|it| it == origin)) {
            let rule = "must give at most one row or error for each record, in order, with that record's origin";
            return Err(Error::fatal(format!("a custom processor {rule}")));
        }
        Ok(processed)
    }
}
