//! Finding the fields of a CSV record.
//!
//! The csv crate would not do: it cannot tell `""` from no value, takes a quote that is never closed for a field,
//! and keeps no raw text for a dead letter.

use std::borrow::Cow;

use crate::connectors::file::read::syntax::{Frame, end_line};

pub struct Field {
    start: usize,
    end: usize,
    pub is_quoted: bool,
    has_doubled_quotes: bool,
}

impl Field {
    #[inline]
    pub fn text<'a>(&self, record: &'a str) -> Cow<'a, str> {
        let text = &record[self.start..self.end];
        if self.has_doubled_quotes { text.replace("\"\"", "\"").into() } else { text.into() }
    }
}

pub struct Scanner {
    pub delimiter: u8,
    knows_quotes: bool,
    /// The bytes that end a field outside quotes.
    ends_field: [bool; 256],
    /// Of the record that was scanned last.
    pub fields: Vec<Field>,
    pub has_text_after_quote: bool,
}

impl Scanner {
    pub fn new(delimiter: u8, knows_quotes: bool) -> Self {
        let ends_field = std::array::from_fn(|byte| [delimiter, b'\r', b'\n'].contains(&(byte as u8)));
        Self { delimiter, knows_quotes, ends_field, fields: Vec::new(), has_text_after_quote: false }
    }

    /// A line with nothing but delimiters and white space is blank, as a spreadsheet's empty rows are.
    #[inline]
    pub fn scan(&mut self, bytes: &[u8], is_end: bool) -> Result<Frame, String> {
        self.fields.clear();
        self.has_text_after_quote = false;
        let mut at = 0;
        loop {
            let start = at;
            let quoted = match self.opening_quote(bytes, start) {
                None => None,
                Some(quote) => match quoted_field(bytes, quote + 1) {
                    None if is_end => {
                        return Err("a quote in this record is never closed: the file is truncated, or its quotes \
                                    are plain text, which `quoted: false` says"
                            .to_owned());
                    }
                    None => return Ok(Frame::Incomplete),
                    field => field,
                },
            };
            at = quoted.as_ref().map_or(start, |field| field.end + 1);
            let plain = bytes[at..].iter().position(|byte| self.ends_field[usize::from(*byte)]);
            let end = plain.map_or(bytes.len(), |length| at + length);
            self.has_text_after_quote |= quoted.is_some() && !bytes[at..end].trim_ascii().is_empty();
            self.fields.push(quoted.unwrap_or(Field { start, end, is_quoted: false, has_doubled_quotes: false }));
            if bytes.get(end) != Some(&self.delimiter) {
                let is_blank = bytes[..end].iter().all(|byte| *byte == self.delimiter || byte.is_ascii_whitespace());
                return Ok(match end_line(bytes, end, is_end) {
                    Frame::Record { with_ending, .. } if is_blank => Frame::Gap(with_ending),
                    frame => frame,
                });
            }
            at = end + 1;
        }
    }

    /// Whether the record has delimiters, and a space after each.
    pub fn is_spaced(&mut self, record: &[u8]) -> bool {
        let has_space = |field: &Field| record.get(field.start - 2 * usize::from(field.is_quoted)) == Some(&b' ');
        self.scan(record, true).is_ok() && self.fields.len() > 1 && self.fields[1..].iter().all(has_space)
    }

    /// People put a space after the delimiter.
    #[inline]
    fn opening_quote(&self, bytes: &[u8], mut at: usize) -> Option<usize> {
        while bytes.get(at) == Some(&b' ') && self.delimiter != b' ' {
            at += 1;
        }
        (bytes.get(at) == Some(&b'"') && self.knows_quotes).then_some(at)
    }
}

fn quoted_field(bytes: &[u8], start: usize) -> Option<Field> {
    let mut at = start;
    loop {
        let end = at + memchr::memchr(b'"', &bytes[at..])?;
        if bytes.get(end + 1) != Some(&b'"') {
            return Some(Field { start, end, is_quoted: true, has_doubled_quotes: at > start });
        }
        at = end + 2;
    }
}
