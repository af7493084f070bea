//! `LIKE` and `ILIKE`. Patterns are matched as they stand, so one that differs for each row costs no more.

use super::convert::Argument;
use super::strings::lower;
use super::{Function, function};
use crate::record::{Type, Value, ValueError};

pub const FUNCTIONS: &[Function] = &[
    function(
        &["LIKE"],
        &[
            overload!(|text: &str, pattern: &str| -> bool { like(text, pattern, BACKSLASH, |letter| letter)? }),
            overload!(|text: &str, pattern: &str, escape: Escape| -> bool { like(text, pattern, escape, |it| it)? }),
        ],
    ),
    function(
        &["ILIKE"],
        &[
            overload!(|text: &str, pattern: &str| -> bool { like(text, pattern, BACKSLASH, lower)? }),
            overload!(|text: &str, pattern: &str, escape: Escape| -> bool { like(text, pattern, escape, lower)? }),
        ],
    ),
];

#[derive(Clone, Copy)]
struct Escape(Option<char>);

const BACKSLASH: Escape = Escape(Some('\\'));

impl Argument<'_> for Escape {
    const KIND: Type = Type::String;

    fn read(value: &Value) -> Result<Self, ValueError> {
        let mut letters = <&str>::read(value)?.chars();
        let escape = Self(letters.next());
        letters.next().map_or(Ok(escape), |_| Err(ValueError::new("ESCAPE takes one character, or none")))
    }
}

fn like(text: &str, pattern: &str, Escape(escape): Escape, fold: impl Fn(char) -> char) -> Result<bool, ValueError> {
    let (mut text, mut pattern) = (text.chars(), pattern.chars());
    // On a mismatch, the latest `%` takes one more character. Earlier ones never need to.
    let mut after_percent = None;
    loop {
        let is_match = match pattern.next() {
            symbol @ Some(_) if symbol == escape => {
                let escaped =
                    pattern.next().ok_or_else(|| ValueError::new("a LIKE pattern ends in its escape character"))?;
                text.next().map(&fold) == Some(fold(escaped))
            }
            Some('%') if pattern.as_str().is_empty() => return Ok(true),
            Some('%') => {
                after_percent = Some((text.clone(), pattern.clone()));
                true
            }
            Some('_') => text.next().is_some(),
            Some(symbol) => text.next().map(&fold) == Some(fold(symbol)),
            None if text.as_str().is_empty() => return Ok(true),
            None => false,
        };
        if !is_match {
            let Some((retry_text, retry_pattern)) = &mut after_percent else { return Ok(false) };
            if retry_text.next().is_none() {
                return Ok(false);
            }
            (text, pattern) = (retry_text.clone(), retry_pattern.clone());
        }
    }
}
