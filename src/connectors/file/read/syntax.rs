//! What each text format knows: where a record ends, and what its fields are.

use std::borrow::Cow;

use encoding_rs::Encoding;

use super::columns::Row;
use crate::record::Value;

/// What some bytes start with.
pub enum Frame {
    /// Only more bytes can tell. With none at all at the end of the file, this says that it may end here.
    Incomplete,
    /// Bytes that belong to no record.
    Gap(usize),
    Record {
        length: usize,
        with_ending: usize,
    },
}

pub trait Syntax: Send {
    /// `state` carries what it must remember from one frame to the next, and starts as zero. An error is fatal.
    fn frame(&mut self, bytes: &[u8], is_end: bool, state: &mut u32) -> Result<Frame, String>;

    /// Gives `row` the fields of the record that was framed last. An error is that record's alone.
    fn decode(&mut self, record: &[u8], row: &mut Row<'_>) -> Result<(), String>;

    /// Whether the record that was framed last is this header or trailer record.
    fn states(&mut self, _record: &[u8], _values: &[Value]) -> bool {
        false
    }
}

#[derive(Clone, Copy)]
pub struct Charset {
    encoding: &'static Encoding,
    /// The file is UTF-16, and was made UTF-8 as it was read.
    is_transcoded: bool,
}

impl Charset {
    pub fn new(encoding: &'static Encoding) -> Self {
        Self { encoding: encoding.output_encoding(), is_transcoded: !encoding.is_ascii_compatible() }
    }

    pub fn unless_transcoded(self, encoding: &'static Encoding) -> Self {
        if self.is_transcoded { self } else { Self::new(encoding) }
    }

    #[inline]
    pub fn decode(self, bytes: &[u8]) -> Result<Cow<'_, str>, String> {
        match self.encoding.decode_without_bom_handling_and_without_replacement(bytes) {
            Some(text) if self.is_transcoded && text.contains(char::REPLACEMENT_CHARACTER) => {
                Err("the record is not valid UTF-16".to_owned())
            }
            Some(text) => Ok(text),
            None => Err(format!("the record is not valid {}: set the file's `encoding`", self.encoding.name())),
        }
    }

    pub fn decode_lossily(self, bytes: &[u8]) -> String {
        self.encoding.decode_without_bom_handling(bytes).0.into_owned()
    }
}

/// The record whose text ends at `length`, with the line break there: LF, CRLF, CR or the end of the file.
#[inline]
pub fn end_line(bytes: &[u8], length: usize, is_end: bool) -> Frame {
    let ending = match bytes[length..] {
        [b'\r', b'\n', ..] => 2,
        [] | [b'\r'] if !is_end || bytes.is_empty() => return Frame::Incomplete,
        [] => 0,
        _ => 1,
    };
    Frame::Record { length, with_ending: length + ending }
}

pub fn any_line(bytes: &[u8], is_end: bool) -> Frame {
    end_line(bytes, memchr::memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len()), is_end)
}

/// A line, unless it is blank.
pub fn line(bytes: &[u8], is_end: bool) -> Frame {
    match any_line(bytes, is_end) {
        Frame::Record { length, with_ending } if bytes[..length].trim_ascii().is_empty() => Frame::Gap(with_ending),
        frame => frame,
    }
}

/// White space between the records of a format that does not go by lines, if `bytes` start with any.
pub fn white_space(bytes: &[u8], is_end: bool) -> Option<Frame> {
    match bytes.len() - bytes.trim_ascii_start().len() {
        0 => None,
        // Half of a CRLF would count as a line of its own.
        1 if bytes == b"\r" && !is_end => Some(Frame::Incomplete),
        length if length == bytes.len() && length > 1 && bytes.ends_with(b"\r") => Some(Frame::Gap(length - 1)),
        length => Some(Frame::Gap(length)),
    }
}
