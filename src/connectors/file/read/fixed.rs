//! Lines whose fields are at fixed bytes.

use std::ops::Range;

use super::{
    columns::{Columns, Row},
    syntax::{self, Charset, Frame, Syntax},
};
use crate::{
    api::{Align, FileLayout},
    record::Value,
};

pub struct Fixed {
    charset: Charset,
    fields: Vec<Field>,
    width: usize,
}

struct Field {
    bytes: Range<usize>,
    align: Align,
    pad: char,
}

impl Fixed {
    pub fn new(layout: &FileLayout, columns: &Columns, charset: Charset) -> Result<Self, String> {
        let mut fields = Vec::new();
        for (column, style) in layout.columns.iter().zip(&columns.styles) {
            let (align, pad) = style.padding(column);
            fields.push(Field { bytes: column.bytes()?, align, pad: pad.into() });
        }
        Ok(Self { charset, width: fields.iter().map(|field| field.bytes.end).max().unwrap_or(0), fields })
    }
}

impl Syntax for Fixed {
    fn frame(&mut self, bytes: &[u8], is_end: bool, _: &mut u32) -> Result<Frame, String> {
        Ok(syntax::line(bytes, is_end))
    }

    fn decode(&mut self, record: &[u8], row: &mut Row<'_>) -> Result<(), String> {
        // In a line of another length the fields have moved, and may still look right.
        if record.get(self.width..).is_none_or(|rest| !rest.trim_ascii().is_empty()) {
            return Err(format!("the line has {} bytes, and the `columns` end at {}", record.len(), self.width));
        }
        for (column, field) in self.fields.iter().enumerate() {
            let text = match self.charset.decode(&record[field.bytes.clone()]) {
                Ok(text) => text,
                Err(why) => return Err(format!("{why}, and check that each `range` counts bytes")),
            };
            let value = match field.align {
                // Zeros change no number, and may belong to a text.
                _ if field.pad.is_ascii_digit() => &text,
                Align::Left => text.trim_end_matches(field.pad),
                Align::Right => text.trim_start_matches(field.pad),
            };
            if !value.trim_ascii().is_empty() {
                row.parse(column, value);
            }
        }
        Ok(())
    }

    fn states(&mut self, record: &[u8], values: &[Value]) -> bool {
        let expected: String = values.iter().filter(|value| !value.is_null()).map(Value::to_string).collect();
        self.charset.decode(record).is_ok_and(|text| text.trim_end() == expected.trim_end())
    }
}
