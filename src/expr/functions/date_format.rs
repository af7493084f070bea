//! `to_char`, `to_date` and `to_timestamp`, with the common part of PostgreSQL's format language.
//!
//! Reading is stricter than PostgreSQL's: the text must follow the format to its end.

use std::fmt::Write;

use super::calendar::{Unit, make_date, make_time};
use super::convert::{Argument, Instant, Text};
use super::number_format::NumberFormat;
use super::{Function, function};
use crate::record::{
    Date, Decimal, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, Time, Timestamp, Type, Value, ValueError,
};

pub const FUNCTIONS: &[Function] = &[
    function(
        &["to_char"],
        &[
            overload!(|at: Instant, format: DateFormat| -> Option<Text> {
                (!format.source.is_empty()).then(|| format.write(at.0)).transpose()?
            }),
            overload!(|number: Decimal, format: NumberFormat| -> Text { format.write(number)? }),
        ],
    ),
    function(&["to_date"], &[overload!(|text: &str, format: DateFormat| -> Date { format.parse(text)?.date() })]),
    function(
        &["to_timestamp"],
        &[
            overload!(|text: &str, format: DateFormat| -> Instant { Instant(format.parse(text)?) }),
            overload!(|seconds: f64| -> Instant { from_epoch(seconds)? }),
        ],
    ),
];

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const WEEKDAYS: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

/// PostgreSQL rounds to microseconds since its own epoch, the year 2000.
fn from_epoch(seconds: f64) -> Result<Instant, ValueError> {
    const YEAR_2000: i64 = 946_684_800;
    let micros = ((seconds - YEAR_2000 as f64) * 1e6).round_ties_even();
    let at = (micros.abs() < 1e18).then(|| Instant(Timestamp(micros as i64 + YEAR_2000 * MICROS_PER_SECOND)));
    at.ok_or_else(|| ValueError::out_of_range(Type::TimestampTz))
}

#[derive(Clone, Copy, PartialEq)]
enum Field {
    /// A unit of the calendar, and its number of digits.
    Number(Unit, usize),
    ShortYear,
    Hour24,
    Hour12,
    Minute,
    Second,
    /// The fraction of a second, and its number of digits.
    Fraction(usize),
    Meridiem,
    /// The name of the month or the weekday, and whether it is written in full.
    Name(Unit, bool),
}

/// Where one keyword begins another, the longer comes first. Those with no field are PostgreSQL's, but not supported.
const KEYWORDS: [(&str, Option<Field>); 25] = [
    ("YYYY", Some(Field::Number(Unit::Year, 4))),
    ("YYY", None),
    ("YY", Some(Field::ShortYear)),
    ("IYYY", Some(Field::Number(Unit::IsoYear, 4))),
    ("IW", Some(Field::Number(Unit::Week, 2))),
    ("IDDD", None),
    ("ID", Some(Field::Number(Unit::IsoDayOfWeek, 1))),
    ("Q", Some(Field::Number(Unit::Quarter, 1))),
    ("MM", Some(Field::Number(Unit::Month, 2))),
    ("Month", Some(Field::Name(Unit::Month, true))),
    ("Mon", Some(Field::Name(Unit::Month, false))),
    ("DDD", Some(Field::Number(Unit::DayOfYear, 3))),
    ("DD", Some(Field::Number(Unit::Day, 2))),
    ("Day", Some(Field::Name(Unit::DayOfWeek, true))),
    ("Dy", Some(Field::Name(Unit::DayOfWeek, false))),
    ("HH24", Some(Field::Hour24)),
    ("HH12", Some(Field::Hour12)),
    ("HH", Some(Field::Hour12)),
    ("MI", Some(Field::Minute)),
    ("SSSS", None),
    ("SS", Some(Field::Second)),
    ("MS", Some(Field::Fraction(3))),
    ("US", Some(Field::Fraction(6))),
    ("AM", Some(Field::Meridiem)),
    ("PM", Some(Field::Meridiem)),
];

enum Piece<'a> {
    Literal(&'a str),
    /// `spelling` is the keyword as it was written, whose case a name follows.
    Field {
        field: Field,
        spelling: &'a str,
        padded: bool,
    },
}

struct DateFormat<'a> {
    source: &'a str,
    pieces: Vec<Piece<'a>>,
}

impl<'a> Argument<'a> for DateFormat<'a> {
    const KIND: Type = Type::String;

    fn read(value: &'a Value) -> Result<Self, ValueError> {
        let source = <&str>::read(value)?;
        let (mut pieces, mut rest) = (Vec::with_capacity(16), source);
        while !rest.is_empty() {
            let (piece, after) = Piece::first_of(rest).ok_or_else(|| {
                let (source, rest) = (ValueError::excerpt(source), ValueError::excerpt(rest));
                ValueError::new(format!("the format {source} is not understood at {rest}; put literal letters in \"\""))
            })?;
            pieces.push(piece);
            rest = after;
        }
        Ok(Self { source, pieces })
    }
}

impl<'a> Piece<'a> {
    fn first_of(format: &'a str) -> Option<(Self, &'a str)> {
        if let Some(quoted) = format.strip_prefix('"') {
            let (literal, rest) = quoted.split_once('"').filter(|(literal, _)| !literal.contains('\\'))?;
            return Some((Self::Literal(literal), rest));
        }
        let special = |letter: char| letter.is_ascii_alphabetic() || "\"\\".contains(letter);
        if let (literal, rest) = format.split_at(format.find(special).unwrap_or(format.len()))
            && !literal.is_empty()
        {
            return Some((Self::Literal(literal), rest));
        }
        let unpadded = format.strip_prefix("FM").or(format.strip_prefix("fm"));
        let format = unpadded.unwrap_or(format);
        let (field, (spelling, rest)) = KEYWORDS.iter().find_map(|(keyword, field)| {
            let (spelling, rest) = format.split_at_checked(keyword.len())?;
            let has_one_case = !spelling.contains(char::is_lowercase) || !spelling.contains(char::is_uppercase);
            let is_keyword = spelling == *keyword || (has_one_case && spelling.eq_ignore_ascii_case(keyword));
            is_keyword.then_some((*field, (spelling, rest)))
        })?;
        Some((Self::Field { field: field?, spelling, padded: unpadded.is_none() }, rest))
    }
}

impl Field {
    fn digits(self) -> usize {
        match self {
            Self::Number(_, digits) | Self::Fraction(digits) => digits,
            _ => 2,
        }
    }

    fn number(self, clock: Timestamp) -> Result<i64, ValueError> {
        let micros = clock.time().0;
        Ok(match self {
            Self::Number(unit, _) | Self::Name(unit, _) => unit.of_date(clock.date())?,
            Self::ShortYear => Unit::Year.of_date(clock.date())? % 100,
            Self::Hour24 => micros / MICROS_PER_HOUR,
            Self::Hour12 => (micros / MICROS_PER_HOUR + 11) % 12 + 1,
            Self::Minute => micros / MICROS_PER_MINUTE % 60,
            Self::Second => micros / MICROS_PER_SECOND % 60,
            Self::Fraction(digits) => micros % MICROS_PER_SECOND / 10_i64.pow(6 - digits as u32),
            Self::Meridiem => micros / MICROS_PER_HOUR / 12,
        })
    }

    /// The words of a field that is not written in digits, each with its number.
    fn words(self) -> impl Iterator<Item = (i64, &'static str)> {
        let (first, words, in_full): (_, &[&str], _) = match self {
            Self::Name(Unit::Month, in_full) => (1, &MONTHS, in_full),
            Self::Name(_, in_full) => (0, &WEEKDAYS, in_full),
            Self::Meridiem => (0, &["AM", "PM"], true),
            _ => (0, &[], true),
        };
        (first..).zip(words.iter().map(move |word| if in_full { *word } else { &word[..3] }))
    }

    /// Reads the field from the start of `text`. With `exact`, another field follows and no digit may be left out.
    fn scan(self, text: &str, exact: bool) -> Option<(i64, &str)> {
        if matches!(self, Self::Name(..) | Self::Meridiem) {
            return self.words().find_map(|(number, word)| {
                let (start, rest) = text.split_at_checked(word.len())?;
                start.eq_ignore_ascii_case(word).then_some((number, rest))
            });
        }
        let length = text.bytes().take(self.digits()).take_while(u8::is_ascii_digit).count();
        let (number, rest) = (text[..length].parse::<i64>().ok()?, &text[length..]);
        let is_year = matches!(self, Self::Number(Unit::Year, _) | Self::ShortYear);
        let scale = if matches!(self, Self::Fraction(_)) { 10_i64.pow(6 - length as u32) } else { 1 };
        (length == self.digits() || !(exact || is_year)).then_some((number * scale, rest))
    }
}

impl DateFormat<'_> {
    fn write(&self, clock: Timestamp) -> Result<Text, ValueError> {
        let mut out = Text::default();
        for piece in &self.pieces {
            let (field, spelling, padded) = match *piece {
                Piece::Literal(literal) => {
                    out.push_str(literal);
                    continue;
                }
                Piece::Field { field, spelling, padded } => (field, spelling, padded),
            };
            let number = field.number(clock)?;
            let written = match field.words().find(|(candidate, _)| *candidate == number) {
                Some((_, word)) => {
                    let width = if padded && matches!(field, Field::Name(_, true)) { 9 } else { 0 };
                    write!(out, "{:width$}", in_case_of(spelling, word))
                }
                None if padded || matches!(field, Field::Fraction(_)) => {
                    write!(out, "{number:0width$}", width = field.digits())
                }
                None => write!(out, "{number}"),
            };
            written.expect("writing to memory cannot fail");
        }
        Ok(out)
    }

    fn parse(&self, text: &str) -> Result<Timestamp, ValueError> {
        let mismatch = || {
            let (text, format) = (ValueError::excerpt(text), ValueError::excerpt(self.source));
            ValueError::new(format!("{text} cannot be read with the format {format}"))
        };
        let [year, month, day, hour, hour12, meridiem, minute, second, micros] =
            self.scan(text).ok_or_else(mismatch)?;
        let hour = match (hour, hour12, meridiem) {
            (hour, None, None) => hour.unwrap_or(0),
            (None, Some(hour @ 1..=12), meridiem) => hour % 12 + 12 * meridiem.unwrap_or(0),
            _ => return Err(mismatch()),
        };
        let date =
            make_date(year.filter(|year| *year > 0).ok_or_else(mismatch)?, month.unwrap_or(1), day.unwrap_or(1))?;
        let time = make_time(hour, minute.unwrap_or(0), second.unwrap_or(0) as f64)?;
        date.at(Time(time.0 + micros.unwrap_or(0)))
    }

    /// The numbers in the text, in the order in which `parse` names them.
    fn scan(&self, mut text: &str) -> Option<[Option<i64>; 9]> {
        let mut numbers = [None; 9];
        for (index, piece) in self.pieces.iter().enumerate() {
            let field = match *piece {
                Piece::Literal(literal) => {
                    text = text.strip_prefix(literal).filter(|_| !literal.contains(char::is_numeric))?;
                    continue;
                }
                Piece::Field { field, .. } => field,
            };
            let number;
            (number, text) = field.scan(text, matches!(self.pieces.get(index + 1), Some(Piece::Field { .. })))?;
            let (slot, number) = match field {
                Field::Number(Unit::Year, _) => (0, number),
                Field::ShortYear => (0, number + if number < 70 { 2000 } else { 1900 }),
                Field::Number(Unit::Month, _) | Field::Name(Unit::Month, _) => (1, number),
                Field::Number(Unit::Day, _) => (2, number),
                Field::Hour24 => (3, number),
                Field::Hour12 => (4, number),
                Field::Meridiem => (5, number),
                Field::Minute => (6, number),
                Field::Second => (7, number),
                Field::Fraction(_) => (8, number),
                Field::Number(..) | Field::Name(..) => return None,
            };
            if numbers[slot].replace(number).is_some() {
                return None;
            }
        }
        text.trim_ascii().is_empty().then_some(numbers)
    }
}

fn in_case_of(spelling: &str, word: &str) -> Text {
    match (spelling.contains(char::is_uppercase), spelling.contains(char::is_lowercase)) {
        (true, true) => word.into(),
        (true, false) => Text::from_str_to_uppercase(word),
        (false, _) => Text::from_str_to_lowercase(word),
    }
}
