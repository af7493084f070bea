//! Functions that take a regular expression.

use std::ops::Range;

use super::convert::{Text, check_size};
use super::strings::{FROM, FROM_FOR};
use super::{Function, Pattern, function};
use crate::record::ValueError;

pub const FUNCTIONS: &[Function] = &[
    function(
        &["regexp_like"],
        &[
            overload!(Test(regex, flags: 2) |text: &str, _pattern: &str| -> bool { regex.is_match(text) }),
            overload!(Test(regex, flags: 2) |text: &str, _pattern: &str, _flags: &str| -> bool { regex.is_match(text) }),
        ],
    ),
    function(
        &["regexp_count"],
        &[overload!(Locate(regex, flags: 2) |text: &str, _pattern: &str| -> usize { regex.matches(text).count() })],
    ),
    function(
        &["regexp_substr"],
        &[overload!(Locate(regex, flags: 2) |text: &str, _pattern: &str| -> Option<&str> {
            regex.matches(text).next().map(|found| &text[found])
        })],
    ),
    function(
        &["substring"],
        &[
            FROM,
            FROM_FOR,
            overload!(Locate(regex, flags: 2) |text: &str, _pattern: &str| -> Option<&str> { extract(regex, text)? }),
            overload!(refuse(&str, &str, &str) "SIMILAR patterns are not supported"),
        ],
    ),
    function(
        &["regexp_replace"],
        &[
            overload!(Replace(regex, flags: 3) |text: &str, _pattern: &str, new: &str| -> Text {
                replace(regex, text, new)?
            }),
            overload!(Replace(regex, flags: 3) |text: &str, _pattern: &str, new: &str, _flags: &str| -> Text {
                replace(regex, text, new)?
            }),
        ],
    ),
];

fn group<'a>(
    regex: &Pattern,
    text: &'a str,
    found: &Range<usize>,
    index: usize,
) -> Result<Option<&'a str>, ValueError> {
    Ok(regex.groups(text, found)?.get_group(index).map(|span| &text[span.range()]))
}

/// What the first group took, or the whole match if there is no group.
fn extract<'a>(regex: &Pattern, text: &'a str) -> Result<Option<&'a str>, ValueError> {
    match regex.matches(text).next() {
        Some(found) if regex.has_groups() => group(regex, text, &found, 1),
        found => Ok(found.map(|found| &text[found])),
    }
}

/// In `new`, `\1` to `\9` stand for the groups, `\&` for the match and `\\` for a backslash.
fn replace(regex: &Pattern, text: &str, new: &str) -> Result<Text, ValueError> {
    let (mut replaced, mut copied) = (Text::default(), 0);
    for found in regex.matches(text).take(if regex.replaces_all { usize::MAX } else { 1 }) {
        replaced.push_str(&text[copied..found.start]);
        let mut rest = new;
        while let Some((literal, escaped)) = rest.split_once('\\') {
            let (stands_for, length) = match escaped.bytes().next() {
                Some(digit @ b'1'..=b'9') => (group(regex, text, &found, (digit - b'0').into())?.unwrap_or(""), 1),
                Some(b'&') => (&text[found.clone()], 1),
                Some(b'\\') => ("\\", 1),
                _ => ("\\", 0),
            };
            replaced.extend([literal, stands_for]);
            check_size(replaced.len())?;
            rest = &escaped[length..];
        }
        replaced.push_str(rest);
        check_size(replaced.len())?;
        copied = found.end;
    }
    Ok(replaced + &text[copied..])
}
