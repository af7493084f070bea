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

#[cfg(test)]
mod tests {
    use futures::executor::block_on;

    use super::*;
    use crate::{
        api::ErrorClass,
        connectors::{RowError, Sources},
        record::Type,
    };

    /// Whatever it is asked, it gives rows of these origins, an error for each of those, and no position.
    struct Fixed(&'static [u32], &'static [u32]);

    fn rows(origins: &[u32]) -> Chunk {
        let mut rows = Chunk::new(Arc::new(Schema::from_iter([("id", Type::Long)])));
        origins.iter().for_each(|origin| rows.push(*origin, [(*origin).into()]));
        rows
    }

    #[async_trait]
    impl Processor for Fixed {
        fn schema(&self) -> Arc<Schema> {
            rows(&[]).schema().clone()
        }

        async fn process(&self, _: &Chunk) -> Result<Processed> {
            let errors = self.1.iter().map(|origin| RowError::new(*origin, ErrorClass::Data, "bad")).collect();
            Ok(Processed { rows: rows(self.0), errors })
        }
    }

    #[async_trait]
    impl Reader for Fixed {
        fn schema(&self) -> Arc<Schema> {
            Processor::schema(self)
        }

        async fn read(&mut self, _: Limit) -> Result<Page> {
            let sources = Sources::Key(Vec::new());
            Ok(Page { rows: rows(self.0), sources, malformed: Vec::new(), position: None, last: false })
        }
    }

    #[test]
    fn a_processor_may_drop_records_but_not_invent_repeat_or_reorder_them() {
        let is_taken = |fixed| block_on(GuardedProcessor(Box::new(fixed)).process(&rows(&[1, 3, 4]))).is_ok();
        assert!(is_taken(Fixed(&[1, 4], &[3])) && is_taken(Fixed(&[], &[])));
        assert_eq!(
            [Fixed(&[2], &[]), Fixed(&[3, 3], &[]), Fixed(&[4, 1], &[]), Fixed(&[1], &[1])].map(is_taken),
            [false; 4]
        );
    }

    #[test]
    fn a_reader_must_number_its_rows_and_give_positions_if_the_step_resumes() {
        let is_taken = |origins, needs_positions| {
            let mut guarded = GuardedReader { reader: Box::new(Fixed(origins, &[])), needs_positions };
            block_on(guarded.read(Limit { rows: 2, bytes: 100 })).is_ok()
        };
        assert_eq!([is_taken(&[0, 1], false), is_taken(&[0, 1], true), is_taken(&[1, 2], false)], [true, false, false]);
    }
}
