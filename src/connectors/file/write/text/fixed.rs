//! Lines whose fields are at fixed bytes. What no column covers is spaces.

use std::ops::Range;

use encoding_rs::Encoding;

use super::{excerpt, transcode};
use crate::{
    api::{Align, FileColumn},
    connectors::file::style::{Style, is_number},
    record::Value,
};

pub struct Fixed {
    fields: Vec<(Range<usize>, (Align, u8))>,
    width: usize,
    encoding: &'static Encoding,
}

impl Fixed {
    pub fn new(columns: &[FileColumn], styles: &[Style], encoding: &'static Encoding) -> Result<Self, String> {
        let fields = columns.iter().zip(styles).map(|(column, style)| Ok((column.bytes()?, style.padding(column))));
        let fields: Vec<_> = fields.collect::<Result<_, String>>()?;
        Ok(Self { width: fields.iter().map(|(bytes, _)| bytes.end).max().unwrap_or(0), fields, encoding })
    }

    /// The value is written behind the line that begins at `start`, and then moved to its place.
    pub fn field(
        &self,
        column: usize,
        value: &Value,
        style: &Style,
        start: usize,
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        let ((bytes, (align, pad)), end) = (&self.fields[column], start + self.width);
        out.resize(end, b' ');
        if value.is_null() {
            return Ok(());
        }
        style.write(value, out)?;
        refuse_line_breaks(&out[end..])?;
        transcode(self.encoding, end, out)?;
        let (length, field) = (out.len() - end, start + bytes.start..start + bytes.end);
        let is_number = is_number(value.kind());
        if length > field.len() {
            let shown = excerpt(value.to_string().as_bytes());
            return Err(format!("the value needs {length} bytes, and its field has {}: {shown}", field.len()));
        } else if is_number && length < field.len() && pad.is_ascii_digit() && (*align, *pad) != (Align::Right, b'0') {
            return Err(format!("padding with {} on this side would change the number", char::from(*pad)));
        }
        let at = if *align == Align::Left { field.start } else { field.end - length };
        out[field.clone()].fill(*pad);
        out.copy_within(end.., at);
        if is_number && *pad == b'0' && out[at] == b'-' {
            out.swap(field.start, at);
        }
        out.truncate(end);
        Ok(())
    }
}

pub fn refuse_line_breaks(text: &[u8]) -> Result<(), String> {
    match memchr::memchr2(b'\r', b'\n', text) {
        Some(_) => Err(format!("a fixed-width line cannot hold a line break: {}", excerpt(text))),
        None => Ok(()),
    }
}
