//! JSON arrays and JSON Lines. Numbers are taken from their text, so none passes through a float.

use serde_json::value::RawValue;

use super::{
    columns::Row,
    syntax::{self, Charset, Frame, Syntax},
    text::SelfDescribing,
};
use crate::record::{Column, Members, Text, Type, Value};

/// The states of an array.
const UNOPENED: u32 = 0;
const OPENED: u32 = 1;
const AFTER_RECORD: u32 = 2;
const AFTER_COMMA: u32 = 3;
const CLOSED: u32 = 4;

pub struct Json {
    charset: Charset,
    is_array: bool,
}

impl Json {
    pub fn new(charset: Charset, is_array: bool) -> Self {
        Self { charset, is_array }
    }
}

impl Syntax for Json {
    fn frame(&mut self, bytes: &[u8], is_end: bool, state: &mut u32) -> Result<Frame, String> {
        if !self.is_array {
            return Ok(syntax::line(bytes, is_end));
        } else if let Some(gap) = syntax::white_space(bytes, is_end) {
            return Ok(gap);
        }
        let (frame, next) = match (*state, bytes.first()) {
            (CLOSED, None) => return Ok(Frame::Incomplete),
            (_, None) => return Err("the file ends before its array does, so it is truncated".to_owned()),
            (UNOPENED, Some(b'[')) => (Frame::Gap(1), OPENED),
            (UNOPENED, _) => return Err("this is no JSON array; for one object a line, set `format: jsonl`".to_owned()),
            (OPENED | AFTER_RECORD, Some(b']')) => (Frame::Gap(1), CLOSED),
            (AFTER_RECORD, Some(b',')) => (Frame::Gap(1), AFTER_COMMA),
            (AFTER_RECORD, _) => return Err("a comma or the end of the array should be here".to_owned()),
            (CLOSED, _) => return Err("text follows the end of the array".to_owned()),
            _ => match element_length(bytes) {
                Some(0) => return Err("a record should be here".to_owned()),
                Some(length) => (Frame::Record { length, with_ending: length }, AFTER_RECORD),
                None => return Ok(Frame::Incomplete),
            },
        };
        *state = next;
        Ok(frame)
    }

    fn decode(&mut self, record: &[u8], row: &mut Row<'_>) -> Result<(), String> {
        let text = self.charset.decode(record)?;
        for (index, (Text(name), value)) in members(&text)?.into_iter().enumerate() {
            let (Some(column), json) = (row.column_named(&name, index)?, value.get()) else { continue };
            let style = &row.columns.styles[column];
            match kind_of(json) {
                Type::Null => {}
                _ if style.kind == Type::Json => row.set(column, Ok(Value::Json(json.into()))),
                Type::String => row.parse(column, &serde_json::from_str::<Text<'_>>(json).map_err(cause)?.0),
                // It may be a date such as 20260131, or have implied decimals.
                Type::Long => row.parse(column, json),
                _ => row.set(column, style.parse_standard(json)),
            }
        }
        Ok(())
    }
}

impl SelfDescribing for Json {
    fn describe(&mut self, record: &[u8]) -> Result<Vec<Column>, String> {
        let text = self.charset.decode(record)?;
        Ok(members(&text)?.into_iter().map(|(Text(name), value)| Column::new(name, kind_of(value.get()))).collect())
    }
}

/// The length of the array's element that `bytes` start with, if all of it is there.
fn element_length(bytes: &[u8]) -> Option<usize> {
    let (mut at, mut depth) = (0, 0);
    loop {
        match bytes.get(at)? {
            b',' | b']' | b'}' if depth == 0 => return Some(at),
            b'}' | b']' if depth == 1 => return Some(at + 1),
            b'}' | b']' => depth -= 1,
            b'{' | b'[' => depth += 1,
            b'"' => loop {
                at += 1 + memchr::memchr2(b'"', b'\\', bytes.get(at + 1..)?)?;
                if bytes[at] == b'"' {
                    break;
                }
                at += 1;
            },
            _ => {}
        }
        at += 1;
    }
}

fn kind_of(json: &str) -> Type {
    match json.as_bytes().first() {
        Some(b'n') => Type::Null,
        Some(b'"') => Type::String,
        Some(b't' | b'f') => Type::Boolean,
        Some(b'{' | b'[') => Type::Json,
        _ if json.parse::<i64>().is_ok() => Type::Long,
        _ => Type::Decimal,
    }
}

fn members(record: &str) -> Result<Vec<(Text<'_>, &RawValue)>, String> {
    serde_json::from_str(record).map(|Members(members)| members).map_err(cause)
}

/// Its own line number counts from the record's start, and would mislead.
fn cause(error: serde_json::Error) -> String {
    let message = error.to_string();
    format!("the record is not a JSON object: {}", message.rsplit_once(" at line ").map_or(&*message, |(why, _)| why))
}
