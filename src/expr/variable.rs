//! Variables, and where a variable's name ends.

use std::collections::BTreeMap;

use crate::record::Value;

/// Values by their whole name, such as `day`, `partition.name` or `steps.load-rows.read`.
pub type Variables = BTreeMap<String, Value>;

/// The length in bytes of the name at the start of `text`, which is what follows a colon; zero if there is none.
///
/// A name is words joined by dots. Only a step's name may hold hyphens, so that `:week-7` is a subtraction.
pub(super) fn name_length(text: &str) -> usize {
    let mut end = step_prefix_length(text).unwrap_or(0);
    end += word_length(&text[end..]);
    while let Some(next @ 1..) = text[end..].strip_prefix('.').filter(|_| end > 0).map(word_length) {
        end += 1 + next;
    }
    end
}

/// The length of `steps.NAME.`, if a word follows it.
fn step_prefix_length(text: &str) -> Option<usize> {
    let step = text.strip_prefix("steps.")?;
    let field = step.trim_start_matches(|letter| is_word_part(letter) || letter == '-').strip_prefix('.')?;
    (word_length(field) > 0).then_some(text.len() - field.len())
}

fn word_length(text: &str) -> usize {
    if text.starts_with(char::is_numeric) { 0 } else { text.len() - text.trim_start_matches(is_word_part).len() }
}

fn is_word_part(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_step_name_holds_hyphens() {
        for (text, name) in [
            ("week-7", "week"),
            ("previous.context.high_water-a.b", "previous.context.high_water"),
            ("steps.not-empty.exit_code='X'", "steps.not-empty.exit_code"),
            ("steps.2nd--load.read-1", "steps.2nd--load.read"),
            ("steps.a-1.5", "steps.a"),
            ("day.", "day"),
            (".day", ""),
            ("30", ""),
        ] {
            assert_eq!(&text[..name_length(text)], name);
        }
    }
}
