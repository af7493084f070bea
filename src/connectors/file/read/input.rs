//! The bytes of a text file, unpacked, with the place that reading has reached.

use std::{
    io::{self, Read},
    sync::Arc,
};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{
    Place,
    syntax::{Charset, Frame},
};
use crate::{
    api::FileReader,
    connectors::{
        Error, Result,
        file::store::{Source, Tail},
    },
};

const BUFFER_BYTES: usize = 128 << 10;
const DEFAULT_RECORD_LIMIT: u32 = 1 << 20;

const GZIP: [u8; 2] = [0x1f, 0x8b];
const ZSTD: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

pub struct Input {
    pub path: String,
    pub charset: Charset,
    source: Arc<dyn Source>,
    stream: Box<dyn Read + Send>,
    /// Offsets in the stream are those in the file.
    pub can_seek: bool,
    declared: Option<&'static Encoding>,
    record_limit: usize,
    /// `buffer[start..]` is unread, and `buffer[..summed]` is in the place's checksum.
    buffer: Vec<u8>,
    summed: usize,
    start: usize,
    has_ended: bool,
    place: Place,
}

/// A record's bytes, and where it starts.
pub struct Record<'a> {
    pub bytes: &'a [u8],
    pub offset: u64,
    pub line: u64,
}

impl Input {
    pub fn open(source: Arc<dyn Source>, path: &str, spec: &FileReader) -> Result<Self> {
        let declared = spec.layout.charset().map_err(Error::fatal)?;
        let mut input = Self {
            path: path.to_owned(),
            charset: Charset::new(UTF_8),
            source,
            stream: Box::new(io::empty()),
            can_seek: true,
            declared,
            record_limit: spec.max_record_bytes.unwrap_or(DEFAULT_RECORD_LIMIT) as usize,
            buffer: Vec::new(),
            summed: 0,
            start: 0,
            has_ended: false,
            place: Place::default(),
        };
        input.charset = input.rewind()?;
        Ok(input)
    }

    /// Goes to the start, past any byte order mark, and tells how the bytes from there on are encoded.
    pub fn rewind(&mut self) -> Result<Charset> {
        self.restart(Box::new(Tail::buffered(&self.source, 0)), Place::default())?;
        self.can_seek = true;
        if self.buffer.starts_with(&GZIP) {
            self.filter(|packed| Ok(Box::new(flate2::read::MultiGzDecoder::new(packed))))?;
        } else if self.buffer.starts_with(&ZSTD) {
            self.filter(|packed| Ok(Box::new(zstd::Decoder::new(packed)?)))?;
        }
        let (encoding, mark) = Encoding::for_bom(&self.buffer).unwrap_or((self.declared.unwrap_or(UTF_8), 0));
        if encoding.is_ascii_compatible() {
            self.advance(mark);
        } else {
            let mut decoder = DecodeReaderBytesBuilder::new();
            self.filter(|wide| Ok(Box::new(decoder.encoding(Some(encoding)).strip_bom(true).build(wide))))?;
        }
        Ok(Charset::new(encoding))
    }

    /// Puts a decoder in front of a stream of which nothing has been taken.
    fn filter(&mut self, wrap: impl FnOnce(Box<dyn Read + Send>) -> io::Result<Box<dyn Read + Send>>) -> Result<()> {
        let rest = std::mem::replace(&mut self.stream, Box::new(io::empty()));
        let whole = io::Cursor::new(std::mem::take(&mut self.buffer)).chain(rest);
        self.can_seek = false;
        let stream = wrap(Box::new(whole)).map_err(|error| self.unreadable(error))?;
        self.restart(stream, Place::default())
    }

    fn restart(&mut self, stream: Box<dyn Read + Send>, place: Place) -> Result<()> {
        self.buffer.clear();
        (self.stream, self.place, self.summed, self.start) = (stream, place, 0, 0);
        self.refill()
    }

    fn refill(&mut self) -> Result<()> {
        self.place();
        self.buffer.drain(..self.start);
        (self.summed, self.start) = (0, 0);
        // Doubling keeps a long record from being scanned again and again.
        let wanted = BUFFER_BYTES.max(self.buffer.len());
        self.buffer.reserve(wanted);
        let read = (&mut self.stream).take(wanted as u64).read_to_end(&mut self.buffer);
        self.has_ended = read.map_err(|error| self.unreadable(error))? < wanted;
        Ok(())
    }

    fn unreadable(&self, error: io::Error) -> Error {
        let damaged = |error| Error::fatal(format!("{} is truncated or damaged: {error}", self.path));
        error.downcast::<Error>().unwrap_or_else(damaged)
    }

    pub fn size(&self) -> u64 {
        self.source.size()
    }

    #[inline]
    pub fn offset(&self) -> u64 {
        self.place.offset
    }

    pub fn place(&mut self) -> Place {
        let mut hasher = crc32fast::Hasher::new_with_initial(self.place.checksum);
        hasher.update(&self.buffer[self.summed..self.start]);
        (self.place.checksum, self.summed) = (hasher.finalize(), self.start);
        self.place
    }

    pub fn seek(&mut self, place: Place) -> Result<()> {
        let back = self.place.offset.checked_sub(place.offset).and_then(|back| usize::try_from(back).ok());
        if let Some(start) = back.and_then(|back| self.start.checked_sub(back)) {
            (self.place, self.summed, self.start) = (place, start, start);
            return Ok(());
        } else if self.can_seek {
            return self.restart(Box::new(Tail::buffered(&self.source, place.offset)), place);
        }
        self.rewind()?;
        while self.place.offset < place.offset && !self.peek()?.is_empty() {
            self.advance((self.buffer.len() - self.start).min((place.offset - self.place.offset) as usize));
        }
        (self.place, self.summed) = (place, self.start);
        Ok(())
    }

    /// Some of what is unread; nothing at the end.
    pub fn peek(&mut self) -> Result<&[u8]> {
        if self.start == self.buffer.len() && !self.has_ended {
            self.refill()?;
        }
        Ok(&self.buffer[self.start..])
    }

    #[inline]
    fn advance(&mut self, length: usize) {
        let taken = &self.buffer[self.start..][..length];
        self.place.lines += memchr::memchr_iter(b'\n', taken).count() as u64 + u64::from(taken.last() == Some(&b'\r'));
        self.place.offset += length as u64;
        self.start += length;
    }

    /// The next record that `frame` finds, if one starts before `end`.
    #[inline]
    pub fn next(
        &mut self,
        end: Option<u64>,
        mut frame: impl FnMut(&[u8], bool, &mut u32) -> Result<Frame, String>,
    ) -> Result<Option<Record<'_>>> {
        while end.is_none_or(|end| self.place.offset < end) {
            let unread = &self.buffer[self.start..];
            let found = match unread.is_empty() && !self.has_ended {
                true => Ok(Frame::Incomplete),
                false => frame(unread, self.has_ended, &mut self.place.state),
            };
            match found.map_err(|why| self.error(why))? {
                Frame::Incomplete if self.has_ended && unread.is_empty() => break,
                Frame::Incomplete if self.has_ended => {
                    return Err(self.error("the file ends inside what starts here, so it is truncated"));
                }
                Frame::Incomplete if unread.len() <= self.record_limit + 2 => self.refill()?,
                Frame::Gap(length) => self.advance(length),
                Frame::Record { length, with_ending } if length <= self.record_limit => {
                    let (start, offset, line) = (self.start, self.place.offset, self.place.lines + 1);
                    self.advance(with_ending);
                    return Ok(Some(Record { bytes: &self.buffer[start..][..length], offset, line }));
                }
                Frame::Incomplete | Frame::Record { .. } => {
                    return Err(self.error(format_args!(
                        "the record is longer than the limit of {} bytes: look for a quote that is not closed, or \
                         raise `maxRecordBytes`",
                        self.record_limit
                    )));
                }
            }
        }
        Ok(None)
    }

    /// About what is unread.
    pub fn error(&self, message: impl std::fmt::Display) -> Error {
        self.error_in(self.place.lines + 1, message)
    }

    pub fn error_in(&self, line: u64, message: impl std::fmt::Display) -> Error {
        Error::fatal(format!("{} line {line}: {message}", self.path))
    }
}
