//! Keeps the values of the columns in `skip.redact` out of dead letters and messages.

use std::sync::Arc;

use crate::{
    api::ChunkStep,
    connectors::{Error, Result},
    protocol::REDACTED,
    record::{Chunk, Schema, Value},
};

/// Databases cut long values short in their messages, so this much of a value's start counts as the value.
const TELLING_PREFIX: usize = 12;
/// A shorter value is looked for only as a whole word, or it would riddle the message.
const SHORT_VALUE: usize = 4;

pub struct Redactor {
    names: Vec<String>,
}

impl Redactor {
    pub fn new(step: &ChunkStep) -> Self {
        Self { names: step.skip.iter().flat_map(|skip| &skip.redact).map(|name| name.to_lowercase()).collect() }
    }

    /// A misspelt name would leak what it was meant to hide.
    pub fn check(&self, schemas: &[Arc<Schema>]) -> Result<()> {
        let exists =
            |name: &String| schemas.iter().flat_map(|schema| schema.names()).any(|it| it.to_lowercase() == *name);
        match self.names.iter().find(|name| !exists(name)) {
            Some(name) => Err(Error::fatal(format!("skip.redact: the records have no column {name:?}"))),
            None => Ok(()),
        }
    }

    pub fn is_active(&self) -> bool {
        !self.names.is_empty()
    }

    pub fn hides(&self, column: &str) -> bool {
        self.is_active() && self.names.contains(&column.to_lowercase())
    }

    /// A file's header that names no hidden column may be a record, so a message must not list its names.
    pub fn scrub_header(&self, message: &mut String, header: &Schema) {
        if self.is_active() && !header.names().any(|name| self.hides(name)) {
            header.names().for_each(|name| scrub_text(message, name));
        }
    }

    /// Takes the hidden values of one row out of a message.
    pub fn scrub(&self, message: &mut String, rows: &Chunk, index: usize) {
        let hidden =
            rows.schema().names().zip(rows.row(index)).filter(|(name, value)| self.hides(name) && !value.is_null());
        hidden.for_each(|(_, value)| scrub_text(message, &Value::to_string(value)));
    }
}

fn scrub_text(message: &mut String, text: &str) {
    let quoted = format!("{text:?}");
    for form in [text, &quoted[1..quoted.len() - 1], text.trim()] {
        *message = without(message, form);
    }
}

fn without(message: &str, secret: &str) -> String {
    let start = &secret[..secret.ceil_char_boundary(TELLING_PREFIX)];
    let (mut clean, mut rest) = (String::new(), message);
    while let Some(at) = rest.find(start).filter(|_| !start.is_empty()) {
        let common = rest[at..].chars().zip(secret.chars()).take_while(|(found, wanted)| found == wanted);
        let end = at + common.map(|(letter, _)| letter.len_utf8()).sum::<usize>();
        clean.push_str(&rest[..at]);
        let is_in_a_word = clean.ends_with(char::is_alphanumeric) || rest[end..].starts_with(char::is_alphanumeric);
        clean.push_str(if secret.len() < SHORT_VALUE && is_in_a_word { &rest[at..end] } else { REDACTED });
        rest = &rest[end..];
    }
    clean + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_found_whole_or_cut_short() {
        let card = "4111-1111-1111-1111";
        assert_eq!(without("Key (card)=(4111-1111-1111-1111) exists", card), "Key (card)=([redacted]) exists");
        assert_eq!(without("Duplicate entry '4111-1111-1111...'", card), "Duplicate entry '[redacted]...'");
        assert_eq!(without("pin 12 in row 3125", "12"), "pin [redacted] in row 3125");
        assert_eq!(without("nothing to hide", ""), "nothing to hide");
    }
}
