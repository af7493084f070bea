//! `to_char` for numbers, with formats such as `FM999,990.00`.
//!
//! `9` is a digit that is left blank before the number, and `0` one that is always written. `FM` drops the blanks,
//! and the zeros at the end that fall on a `9`.

use compact_str::ToCompactString;

use super::convert::{Argument, Text};
use crate::record::{Decimal, Type, Value, ValueError};

pub struct NumberFormat<'a> {
    whole: &'a str,
    fraction: &'a str,
    padded: bool,
}

impl<'a> Argument<'a> for NumberFormat<'a> {
    const KIND: Type = Type::String;

    fn read(value: &'a Value) -> Result<Self, ValueError> {
        let source = <&str>::read(value)?;
        let digits = source.strip_prefix("FM").or(source.strip_prefix("fm")).unwrap_or(source);
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let is_digits = |group: &str| !group.is_empty() && group.bytes().all(|symbol| b"09".contains(&symbol));
        if whole.split(',').all(is_digits) && (whole == digits || is_digits(fraction)) && digits.len() <= 100 {
            return Ok(Self { whole, fraction, padded: digits == source });
        }
        let source = ValueError::excerpt(source);
        Err(ValueError::new(format!(
            "the format {source} is not like FM999,990.00: it takes FM, 9, 0, commas and a point"
        )))
    }
}

impl NumberFormat<'_> {
    pub fn write(&self, number: Decimal) -> Result<Text, ValueError> {
        let rounded = number.round(self.fraction.len() as i32)?;
        let text = rounded.abs().to_compact_string();
        let (mut whole, mut fraction) = text.split_once('.').unwrap_or((&text, ""));
        if !self.padded {
            let required = self.fraction.rfind('0').map_or(0, |last| last + 1);
            fraction = &fraction[..fraction.trim_end_matches('0').len().max(required)];
        }
        if whole == "0" && !fraction.is_empty() {
            whole = "";
        }

        // Filled from the right, for as long as there is a digit left or a `0` further on.
        let mut digits = whole.chars().rev().peekable();
        let mut reversed = Text::default();
        for (position, symbol) in self.whole.char_indices().rev() {
            if digits.peek().is_none() && !self.whole[..=position].contains('0') {
                break;
            }
            reversed.push(if symbol == ',' { ',' } else { digits.next().unwrap_or('0') });
        }
        if digits.peek().is_some() {
            return Err(ValueError::new(format!("{number} has more digits than the format {:?}", self.whole)));
        }
        reversed.extend((rounded.mantissa() < 0).then_some('-'));
        let blanks = if self.padded { self.whole.len() + 1 - reversed.len() } else { 0 };
        let point = if self.fraction.is_empty() { "" } else { "." };
        Ok(std::iter::repeat_n(' ', blanks).chain(reversed.chars().rev()).collect::<Text>() + point + fraction)
    }
}
