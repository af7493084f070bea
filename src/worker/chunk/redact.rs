//! Keeps the values of the columns in `skip.redact` out of dead letters and messages.

use std::{cmp::Reverse, sync::Arc};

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
const COLUMN_LISTS: [&str; 2] = ["; the choices are ", "; the record's columns are "];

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

    /// Takes the hidden values of one row out of a message.
    pub fn scrub(&self, message: &mut String, rows: &Chunk, index: usize) {
        let hidden =
            rows.schema().names().zip(rows.row(index)).filter(|(name, value)| self.hides(name) && !value.is_null());
        let mut texts: Vec<_> = hidden.map(|(_, value)| Value::to_string(value)).collect();
        // One that is part of another would break that up, and the pieces would stay.
        texts.sort_by_key(|text| Reverse(text.len()));
        for text in texts {
            let quoted = format!("{text:?}");
            for form in [text.as_str(), &quoted[1..quoted.len() - 1], text.trim()] {
                *message = without(message, form);
            }
        }
    }

    /// Cuts off the list of columns with which a message may end. Taken from a file with no header, it is a record.
    pub fn drop_column_list(&self, message: &mut String) {
        let start = COLUMN_LISTS.iter().filter_map(|opening| message.find(opening)).min();
        message.truncate(start.filter(|_| self.is_active()).unwrap_or(message.len()));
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
    use crate::record::Type;

    #[test]
    fn a_value_is_found_whole_or_cut_short() {
        let card = "4111-1111-1111-1111";
        assert_eq!(without("Key (card)=(4111-1111-1111-1111) exists", card), "Key (card)=([redacted]) exists");
        assert_eq!(without("Duplicate entry '4111-1111-1111...'", card), "Duplicate entry '[redacted]...'");
        assert_eq!(without("pin 12 in row 3125", "12"), "pin [redacted] in row 3125");
        assert_eq!(without("nothing to hide", ""), "nothing to hide");
    }

    #[test]
    fn a_value_that_holds_another_is_hidden_whole() {
        let schema = Schema::from_iter([("pin", Type::String), ("card", Type::String)]);
        let row = Chunk::from_values(Arc::new(schema), vec!["1234".into(), "4111123499998888".into()]);
        let mut message = "row (1234, 4111123499998888)".to_owned();
        Redactor { names: vec!["pin".into(), "card".into()] }.scrub(&mut message, &row, 0);
        assert_eq!(message, "row ([redacted], [redacted])");
    }
}
