//! Reading one range of offsets.
//!
//! The range's last offsets may hold no record: a transaction's marker, aborted records, or what compaction took.
//! So it ends at a record past its end, or at the end of the partition.

use std::{
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use rdkafka::{
    Message, Offset, TopicPartitionList,
    consumer::Consumer,
    error::{KafkaError, RDKafkaErrorCode as Code},
    message::BorrowedMessage,
};
use serde_json::Value as Json;
use tokio_util::sync::CancellationToken;

use super::{
    client::{classify, settings},
    decode::Decoder,
    topic::{Topic, topic_name},
};
use crate::{
    api::{KafkaReader, Tombstones, abridge},
    connectors::{Context, Error, Limit, Malformed, Page, Reader, Result, Sources, blocking},
    protocol::Slice,
    record::{Chunk, Schema, Value},
};

const POLL: Duration = Duration::from_millis(100);
/// After this long with no message, the brokers are asked whether they are there.
const SILENCE: Duration = Duration::from_secs(3);
const MAX_RAW_BYTES: usize = 1 << 20;

const SETTINGS: [(&str, &str); 7] = [
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    ("auto.offset.reset", "error"),
    ("enable.partition.eof", "true"),
    ("fetch.wait.max.ms", "100"),
    // The defaults would hold 64 MB, and then fetch nothing for a whole second.
    ("queued.max.messages.kbytes", "4096"),
    ("fetch.queue.backoff.ms", "5"),
];

pub async fn open_reader(
    context: &Arc<Context>,
    spec: &KafkaReader,
    position: Option<Json>,
) -> Result<Box<dyn Reader>> {
    let (mut config, name) = (settings(context, &spec.connection)?, topic_name(context, &spec.topic)?);
    let (partition, offsets) = match &context.assignment.slice {
        Some(Slice::Offsets { topic, partition, from, to }) if *topic == name => {
            (*partition, position.and_then(|next| next.as_i64()).unwrap_or(*from)..*to)
        }
        _ => return Err(Error::fatal("the step began with another topic; put that back, or start a new instance")),
    };
    // The client wants a group's name, even though it joins none.
    let group = config.get("group.id").unwrap_or("tranche").to_owned();
    config.set("group.id", group).extend(SETTINGS.map(|(name, value)| (name.to_owned(), value.to_owned())));
    let (decoder, tombstones) = (Decoder::new(&spec.columns), spec.tombstones);
    let schema = decoder.schema.clone();
    let cursor = blocking(move || {
        let topic = Topic::open(config, name)?;
        let mut cursor = Cursor { topic, partition, offsets, decoder, tombstones, is_checked: false };
        if !cursor.offsets.is_empty() {
            cursor.topic.partition_count()?;
            cursor.assign()?;
        }
        Ok(cursor)
    });
    Ok(Box::new(TopicReader { cursor: Some(cursor.await?), schema }))
}

struct TopicReader {
    /// Lent to a thread that may block while a page is read.
    cursor: Option<Cursor>,
    schema: Arc<Schema>,
}

#[async_trait]
impl Reader for TopicReader {
    fn schema(&self) -> Arc<Schema> {
        self.schema.clone()
    }

    async fn read(&mut self, limit: Limit) -> Result<Page> {
        let mut cursor = self.cursor.take().ok_or_else(|| Error::fatal("the reader has ended"))?;
        let abandoned = CancellationToken::new();
        let _guard = abandoned.clone().drop_guard();
        // Closing the client blocks too, so that is also done there.
        let read = move || cursor.read(limit, &abandoned).map(|page| ((!page.last).then_some(cursor), page));
        let (cursor, page) = blocking(read).await?;
        self.cursor = cursor;
        Ok(page)
    }
}

struct Cursor {
    topic: Topic,
    partition: i32,
    /// Those that are left.
    offsets: Range<i64>,
    decoder: Decoder,
    tombstones: Tombstones,
    /// No message has come since the partition was seen to reach the range's end.
    is_checked: bool,
}

struct Filling {
    rows: Chunk,
    /// Of each row.
    offsets: Vec<i64>,
    malformed: Vec<Malformed>,
    bytes: usize,
}

impl Cursor {
    fn check(&self) -> Result<()> {
        self.topic.require(self.partition, &self.topic.offsets(self.partition)?, &self.offsets)
    }

    fn assign(&mut self) -> Result<()> {
        self.check()?;
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(&self.topic.name, self.partition, Offset::Offset(self.offsets.start))
            .and_then(|()| self.topic.consumer.assign(&list))
            .map_err(|error| self.topic.within(classify(&error)))?;
        self.is_checked = true;
        Ok(())
    }

    fn read(&mut self, limit: Limit, abandoned: &CancellationToken) -> Result<Page> {
        let rows = Chunk::new(self.decoder.schema.clone());
        let mut page = Filling { rows, offsets: Vec::new(), malformed: Vec::new(), bytes: 0 };
        let mut heard = Instant::now();
        while !self.offsets.is_empty()
            && page.rows.len() + page.malformed.len() < limit.rows
            && page.bytes < limit.bytes
            && !abandoned.is_cancelled()
        {
            let polled = self.topic.consumer.poll(POLL).map(|polled| polled.map(|it| self.take(&it, &mut page)));
            match polled {
                Some(Ok(next)) => (self.offsets.start, self.is_checked, heard) = (next, false, Instant::now()),
                Some(Err(error)) => self.handle(&error)?,
                None => {}
            }
            if heard.elapsed() > SILENCE {
                self.check()?;
                heard = Instant::now();
            }
        }
        let (place, Filling { rows, offsets, malformed, .. }) = (self.place(), page);
        let sources = Sources::Described(Box::new(move |origin| format!("{place} {}", offsets[origin as usize])));
        Ok(Page { rows, sources, malformed, position: Some(self.offsets.start.into()), last: self.offsets.is_empty() })
    }

    /// Returns the offset to go on from.
    fn take(&self, message: &BorrowedMessage<'_>, page: &mut Filling) -> i64 {
        let offset = message.offset();
        let is_ignored = self.tombstones == Tombstones::Ignore && message.payload().is_none();
        if self.offsets.contains(&offset) && !is_ignored {
            let origin = page.rows.len();
            match page.rows.push_with(origin as u32, |row| self.decoder.decode(message, row)) {
                Ok(()) => {
                    page.offsets.push(offset);
                    page.bytes += page.rows.row(origin).iter().map(Value::byte_size).sum::<usize>();
                }
                Err(why) => {
                    let raw = abridge(&String::from_utf8_lossy(message.payload().unwrap_or_default()), MAX_RAW_BYTES);
                    page.bytes += raw.len();
                    page.malformed.push(Malformed { source: format!("{} {offset}", self.place()), raw, message: why });
                }
            }
        }
        (offset + 1).clamp(self.offsets.start, self.offsets.end)
    }

    fn handle(&mut self, error: &KafkaError) -> Result<()> {
        match (error, error.rdkafka_error_code()) {
            (KafkaError::PartitionEOF(_), _) if self.is_checked => self.offsets.start = self.offsets.end,
            // This may be the end of a new leader that has not caught up, so it is believed only after a check.
            (KafkaError::PartitionEOF(_), _) => self.assign()?,
            // The client has stopped. The check says why, unless the cause has passed.
            (_, Some(Code::AutoOffsetReset | Code::OffsetOutOfRange)) => self.assign()?,
            // The group is never used.
            (_, Some(Code::GroupAuthorizationFailed)) => {}
            // The client connects again by itself, and the broker that it lost may not be this partition's.
            _ if classify(error).class.is_some() => {}
            _ => return Err(self.topic.within(classify(error))),
        }
        Ok(())
    }

    fn place(&self) -> String {
        format!("{} partition {} offset", self.topic.name, self.partition)
    }
}
