//! Functions of text. Positions count characters, from one.

use std::fmt::Write;

use super::convert::{Argument, Text, check_size};
use super::{Function, Overload, function};
use crate::record::{Value, ValueError};

pub const FROM: Overload = overload!(|text: &str, start: i64| -> &str { skip(text, count(start.saturating_sub(1))) });
pub const FROM_FOR: Overload = overload!(|text: &str, start: i64, length: i64| -> &str { slice(text, start, length)? });

pub const FUNCTIONS: &[Function] = &[
    function(
        &["length", "char_length", "character_length"],
        &[
            overload!(|text: &str| -> usize { text.chars().count() }),
            overload!(|bytes: &[u8]| -> usize { bytes.len() }),
        ],
    ),
    function(
        &["octet_length"],
        &[overload!(|text: &str| -> usize { text.len() }), overload!(|bytes: &[u8]| -> usize { bytes.len() })],
    ),
    function(&["upper"], &[overload!(|text: &str| -> Text { text.chars().map(upper).collect() })]),
    function(&["lower"], &[overload!(|text: &str| -> Text { text.chars().map(lower).collect() })]),
    function(&["initcap"], &[overload!(|text: &str| -> Text { capitalize(text) })]),
    function(
        &["btrim"],
        &[
            overload!(|text: &str| -> &str { text.trim_matches(' ') }),
            overload!(|text: &str, set: &str| -> &str { text.trim_matches(|letter| set.contains(letter)) }),
        ],
    ),
    function(
        &["ltrim"],
        &[
            overload!(|text: &str| -> &str { text.trim_start_matches(' ') }),
            overload!(|text: &str, set: &str| -> &str { text.trim_start_matches(|letter| set.contains(letter)) }),
        ],
    ),
    function(
        &["rtrim"],
        &[
            overload!(|text: &str| -> &str { text.trim_end_matches(' ') }),
            overload!(|text: &str, set: &str| -> &str { text.trim_end_matches(|letter| set.contains(letter)) }),
        ],
    ),
    function(&["substr"], &[FROM, FROM_FOR]),
    function(&["left"], &[overload!(|text: &str, length: i64| -> &str { prefix(text, kept(text, length)) })]),
    function(
        &["right"],
        &[overload!(|text: &str, length: i64| -> &str {
            skip(text, text.chars().count().saturating_sub(kept(text, length)))
        })],
    ),
    function(
        &["lpad"],
        &[
            overload!(|text: &str, length: i64| -> Text { padding(text, length, " ")? + prefix(text, count(length)) }),
            overload!(|text: &str, length: i64, fill: &str| -> Text {
                padding(text, length, fill)? + prefix(text, count(length))
            }),
        ],
    ),
    function(
        &["rpad"],
        &[
            overload!(|text: &str, length: i64| -> Text { pad_right(text, length, " ")? }),
            overload!(|text: &str, length: i64, fill: &str| -> Text { pad_right(text, length, fill)? }),
        ],
    ),
    function(
        &["repeat"],
        &[overload!(|text: &str, times: i64| -> Text {
            check_size(text.len().saturating_mul(count(times)))?;
            text.repeat(count(times)).into()
        })],
    ),
    function(&["replace"], &[overload!(|text: &str, from: &str, to: &str| -> Text { replace(text, from, to)? })]),
    function(
        &["translate"],
        &[overload!(|text: &str, from: &str, to: &str| -> Text {
            let translate =
                |letter| from.chars().position(|it| it == letter).map_or(Some(letter), |at| to.chars().nth(at));
            text.chars().filter_map(translate).collect()
        })],
    ),
    function(
        &["overlay"],
        &[
            overload!(|text: &str, new: &str, start: i64| -> Text {
                overlay(text, new, start, new.chars().count() as i64)?
            }),
            overload!(|text: &str, new: &str, start: i64, length: i64| -> Text { overlay(text, new, start, length)? }),
        ],
    ),
    function(&["reverse"], &[overload!(|text: &str| -> Text { text.chars().rev().collect() })]),
    function(
        &["strpos"],
        &[overload!(|text: &str, part: &str| -> usize {
            text.find(part).map_or(0, |at| text[..at].chars().count() + 1)
        })],
    ),
    function(&["starts_with"], &[overload!(|text: &str, start: &str| -> bool { text.starts_with(start) })]),
    function(
        &["split_part"],
        &[overload!(|text: &str, delimiter: &str, field: i64| -> &str { split_part(text, delimiter, field)? })],
    ),
    function(&["concat"], &[overload!(variadic(&Value, &Value) |values| -> Text { join("", values)? })]),
    function(
        &["concat_ws"],
        &[overload!(variadic(&str, &Value, &Value) |values| -> Option<Text> {
            (!values[0].is_null()).then(|| join(Argument::read(values[0])?, &values[1..])).transpose()?
        })],
    ),
    function(
        &["ascii"],
        &[overload!(|text: &str| -> i64 { text.chars().next().map_or(0, |it| u32::from(it).into()) })],
    ),
    function(
        &["chr"],
        &[overload!(|code: i64| -> Text {
            let letter = code.try_into().ok().and_then(char::from_u32).filter(|letter| *letter != '\0');
            [letter.ok_or_else(|| ValueError::new(format!("there is no character with the code {code}")))?]
                .iter()
                .collect()
        })],
    ),
];

/// One letter for one, as in PostgreSQL: ß has no capital.
fn upper(letter: char) -> char {
    let mut capitals = letter.to_uppercase();
    capitals.next().filter(|_| capitals.len() == 0).unwrap_or(letter)
}

pub fn lower(letter: char) -> char {
    letter.to_lowercase().next().unwrap_or(letter)
}

fn capitalize(text: &str) -> Text {
    let mut in_word = false;
    let convert = |letter: char| {
        let is_word_part = letter.is_alphabetic() || letter.is_ascii_digit();
        if std::mem::replace(&mut in_word, is_word_part) { lower(letter) } else { upper(letter) }
    };
    text.chars().map(convert).collect()
}

/// A negative count is none.
fn count(number: i64) -> usize {
    number.try_into().unwrap_or(0)
}

/// How many characters `left` and `right` keep: a negative length says how many to drop.
fn kept(text: &str, length: i64) -> usize {
    count(if length < 0 { text.chars().count() as i64 + length } else { length })
}

pub fn prefix(text: &str, characters: usize) -> &str {
    text.char_indices().nth(characters).map_or(text, |(end, _)| &text[..end])
}

fn skip(text: &str, characters: usize) -> &str {
    &text[prefix(text, characters).len()..]
}

fn slice(text: &str, start: i64, length: i64) -> Result<&str, ValueError> {
    if length < 0 {
        return Err(ValueError::new("a substring cannot have a negative length"));
    }
    let before = start.saturating_sub(1);
    Ok(skip(prefix(text, count(before.saturating_add(length))), count(before)))
}

fn overlay(text: &str, new: &str, start: i64, length: i64) -> Result<Text, ValueError> {
    let before = start.saturating_sub(1);
    Ok(Text::from(slice(text, 1, before)?) + new + skip(text, count(before.saturating_add(length))))
}

fn padding(text: &str, length: i64, fill: &str) -> Result<Text, ValueError> {
    check_size(count(length))?;
    Ok(fill.chars().cycle().take(count(length).saturating_sub(text.chars().count())).collect())
}

fn pad_right(text: &str, length: i64, fill: &str) -> Result<Text, ValueError> {
    Ok(Text::from(prefix(text, count(length))) + &padding(text, length, fill)?)
}

fn replace(text: &str, from: &str, to: &str) -> Result<Text, ValueError> {
    if from.is_empty() {
        return Ok(text.into());
    }
    let mut replaced = Text::default();
    for (index, part) in text.split(from).enumerate() {
        replaced.extend([if index > 0 { to } else { "" }, part]);
        check_size(replaced.len())?;
    }
    Ok(replaced)
}

/// A negative field counts from the end.
fn split_part<'a>(text: &'a str, delimiter: &str, field: i64) -> Result<&'a str, ValueError> {
    let index = match field {
        0 => return Err(ValueError::new("split_part counts fields from 1, or back from -1")),
        _ if delimiter.is_empty() => return Ok(if matches!(field, 1 | -1) { text } else { "" }),
        1.. => field - 1,
        _ => text.split(delimiter).count() as i64 + field,
    };
    Ok(index.try_into().ok().and_then(|index| text.split(delimiter).nth(index)).unwrap_or(""))
}

fn join(separator: &str, values: &[&Value]) -> Result<Text, ValueError> {
    let mut joined = Text::default();
    for (index, value) in values.iter().filter(|value| !value.is_null()).enumerate() {
        joined.push_str(if index > 0 { separator } else { "" });
        match value {
            // Unlike a cast, PostgreSQL's concat abbreviates these.
            Value::Boolean(truth) => joined.push(if *truth { 't' } else { 'f' }),
            _ => write!(joined, "{value}").expect("writing to memory cannot fail"),
        }
        check_size(joined.len())?;
    }
    Ok(joined)
}
