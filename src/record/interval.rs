//! A length of time in months, days and microseconds. They are kept apart, because months differ in length.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use super::temporal::{parse_clock, write_clock};
use super::{MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND};

/// Equality, order and hash take a month as 30 days and a day as 24 hours.
#[derive(Debug, Clone, Copy, Default)]
pub struct Interval {
    pub months: i32,
    pub days: i32,
    pub micros: i64,
}

const fn months(months: i32) -> Interval {
    Interval { months, days: 0, micros: 0 }
}

const fn days(days: i32) -> Interval {
    Interval { months: 0, days, micros: 0 }
}

const UNITS: [(&[&str], Interval); 9] = [
    (&["y", "yr", "yrs", "year", "years"], months(12)),
    (&["mon", "mons", "month", "months"], months(1)),
    (&["w", "week", "weeks"], days(7)),
    (&["d", "day", "days"], days(1)),
    (&["h", "hr", "hrs", "hour", "hours"], Interval::from_micros(MICROS_PER_HOUR)),
    (&["m", "min", "mins", "minute", "minutes"], Interval::from_micros(MICROS_PER_MINUTE)),
    (&["s", "sec", "secs", "second", "seconds"], Interval::from_micros(MICROS_PER_SECOND)),
    (&["ms", "millisecond", "milliseconds"], Interval::from_micros(1000)),
    (&["us", "microsecond", "microseconds"], Interval::from_micros(1)),
];

impl Interval {
    pub const fn from_micros(micros: i64) -> Self {
        Self { months: 0, days: 0, micros }
    }

    pub fn checked_add(self, other: Self) -> Option<Self> {
        Some(Self {
            months: self.months.checked_add(other.months)?,
            days: self.days.checked_add(other.days)?,
            micros: self.micros.checked_add(other.micros)?,
        })
    }

    pub fn checked_mul(self, factor: i64) -> Option<Self> {
        Some(Self {
            months: factor.checked_mul(self.months.into())?.try_into().ok()?,
            days: factor.checked_mul(self.days.into())?.try_into().ok()?,
            micros: factor.checked_mul(self.micros)?,
        })
    }

    fn nominal_micros(self) -> i128 {
        (i128::from(self.months) * 30 + i128::from(self.days)) * i128::from(MICROS_PER_DAY) + i128::from(self.micros)
    }

    pub(super) fn write_text(self, out: &mut Vec<u8>) {
        let start = out.len();
        let mut after_negative = false;
        let mut begin_part = |out: &mut Vec<u8>, negative: bool| {
            if out.len() > start {
                out.push(b' ');
            }
            if negative || after_negative {
                out.push(if negative { b'-' } else { b'+' });
            }
            after_negative = negative;
        };
        for (count, unit) in [(self.months / 12, " year"), (self.months % 12, " mon"), (self.days, " day")] {
            if count != 0 {
                begin_part(out, count < 0);
                out.extend_from_slice(itoa::Buffer::new().format(count.unsigned_abs()).as_bytes());
                out.extend_from_slice(unit.as_bytes());
                out.extend((count != 1).then_some(b's'));
            }
        }
        if self.micros != 0 || out.len() == start {
            begin_part(out, self.micros < 0);
            write_clock(out, self.micros.unsigned_abs());
        }
    }

    /// Reads `1 year 2 mons -3 days 04:05:06`, `90 minutes ago` or ISO 8601's `P1Y2M3DT4H5M6S`.
    pub(super) fn parse(text: &str) -> Option<Self> {
        if let Some(designators) = text.strip_prefix('P') {
            return Self::parse_iso(designators);
        }
        if let Some(forward) = text.strip_suffix(" ago") {
            return Self::parse_words(forward)?.checked_mul(-1);
        }
        Self::parse_words(text)
    }

    fn parse_words(text: &str) -> Option<Self> {
        let mut total = None;
        let mut words = text.split_ascii_whitespace();
        while let Some(word) = words.next() {
            let part = if word.contains(':') {
                let micros = parse_clock(word.strip_prefix(['-', '+']).unwrap_or(word))?;
                Self::from_micros(if word.starts_with('-') { -micros } else { micros }.try_into().ok()?)
            } else {
                match word.find(|letter: char| letter.is_ascii_alphabetic()) {
                    Some(unit) => Self::quantity(&word[..unit], &word[unit..])?,
                    None => Self::quantity(word, words.next().unwrap_or("seconds"))?,
                }
            };
            total = Some(part.checked_add(total.unwrap_or_default())?);
        }
        total
    }

    fn parse_iso(text: &str) -> Option<Self> {
        let (calendar, clock) = text.split_once('T').unwrap_or((text, ""));
        let mut total = None;
        for (fields, designators) in [(calendar, "YMWD"), (clock, "HMS")] {
            for field in fields.split_inclusive(|letter| designators.contains(letter)) {
                let count = field.strip_suffix(|letter| designators.contains(letter))?;
                let unit = if field.ends_with('M') && designators == "YMWD" { "month" } else { &field[count.len()..] };
                total = Some(Self::quantity(count, unit)?.checked_add(total.unwrap_or_default())?);
            }
        }
        total
    }

    /// So many of a unit. A fraction of a month or a year has no exact length, and is refused.
    fn quantity(count: &str, unit: &str) -> Option<Self> {
        let (_, unit) = UNITS.iter().find(|(names, _)| names.iter().any(|name| name.eq_ignore_ascii_case(unit)))?;
        let Some((whole, decimals)) = count.split_once('.') else { return unit.checked_mul(count.parse().ok()?) };
        if unit.months != 0 || !decimals.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let fraction = count[whole.len()..].parse::<f64>().ok()? * if count.starts_with('-') { -1.0 } else { 1.0 };
        let days = fraction * f64::from(unit.days);
        let micros = days.fract() * MICROS_PER_DAY as f64 + fraction * unit.micros as f64;
        let micros = micros as i64 + micros.fract().round_ties_even() as i64;
        unit.checked_mul(whole.parse().ok()?)?.checked_add(Self { months: 0, days: days as i32, micros })
    }
}

impl Ord for Interval {
    fn cmp(&self, other: &Self) -> Ordering {
        self.nominal_micros().cmp(&other.nominal_micros())
    }
}

impl PartialOrd for Interval {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Interval {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Interval {}

impl Hash for Interval {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.nominal_micros().hash(state);
    }
}
