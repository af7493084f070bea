//! Dates, times of day and timestamps as plain counts, and their ISO text forms.
//!
//! The calendar is the proleptic Gregorian one. It is computed here because databases hold years that jiff does not,
//! and a copy must carry them unchanged.

use super::text::write_padded;
use super::{Type, ValueError};

pub const MICROS_PER_SECOND: i64 = 1_000_000;
pub const MICROS_PER_MINUTE: i64 = 60 * MICROS_PER_SECOND;
pub const MICROS_PER_HOUR: i64 = 60 * MICROS_PER_MINUTE;
pub const MICROS_PER_DAY: i64 = 24 * MICROS_PER_HOUR;

/// The calendar repeats every 400 years. Counting years from March puts the leap day last.
const DAYS_PER_ERA: i64 = 146_097;
const DAYS_FROM_MARCH_OF_YEAR_ZERO_TO_1970: i64 = 719_468;

/// Days since 1970-01-01.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Date(pub i32);

/// Microseconds since midnight, up to and including 24:00:00.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub i64);

/// Microseconds since 1970-01-01 00:00:00, on a wall clock or in UTC.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(pub i64);

impl Date {
    /// None if there is no such day. The year 0 is 1 BC.
    pub fn from_ymd(year: i32, month: u8, day: u8) -> Option<Self> {
        if !(1..=12).contains(&month) || day == 0 || day > Self::days_in_month(year, month) {
            return None;
        }
        let year = i64::from(year) - i64::from(month <= 2);
        let (era, year_of_era) = (year.div_euclid(400), year.rem_euclid(400));
        let day_of_year = (153 * ((i64::from(month) + 9) % 12) + 2) / 5 + i64::from(day) - 1;
        let day_of_era = year_of_era * 365 + year_of_era / 4 - year_of_era / 100 + day_of_year;
        (era * DAYS_PER_ERA + day_of_era - DAYS_FROM_MARCH_OF_YEAR_ZERO_TO_1970).try_into().ok().map(Self)
    }

    pub fn ymd(self) -> (i32, u8, u8) {
        let days = i64::from(self.0) + DAYS_FROM_MARCH_OF_YEAR_ZERO_TO_1970;
        let (era, day_of_era) = (days.div_euclid(DAYS_PER_ERA), days.rem_euclid(DAYS_PER_ERA));
        let year_of_era = (day_of_era - day_of_era / 1460 + day_of_era / 36_524 - day_of_era / 146_096) / 365;
        let day_of_year = day_of_era - (year_of_era * 365 + year_of_era / 4 - year_of_era / 100);
        let months_since_march = (5 * day_of_year + 2) / 153;
        let month = (months_since_march + 2) % 12 + 1;
        let day = day_of_year - (153 * months_since_march + 2) / 5 + 1;
        ((era * 400 + year_of_era + i64::from(month <= 2)) as i32, month as u8, day as u8)
    }

    pub fn days_in_month(year: i32, month: u8) -> u8 {
        match month {
            2 => 28 + u8::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        }
    }

    pub fn at(self, time: Time) -> Result<Timestamp, ValueError> {
        let micros = i64::from(self.0).checked_mul(MICROS_PER_DAY).and_then(|midnight| midnight.checked_add(time.0));
        micros.map(Timestamp).ok_or_else(|| ValueError::out_of_range(Type::Timestamp))
    }

    pub fn to_jiff(self) -> Result<jiff::civil::Date, ValueError> {
        let (year, month, day) = self.ymd();
        let date = year.try_into().ok().and_then(|year| jiff::civil::Date::new(year, month as i8, day as i8).ok());
        date.ok_or_else(|| ValueError::out_of_range(Type::Date))
    }

    /// Writes the date, then whatever `rest` adds, then the era if it is not ours.
    pub(super) fn write_text(self, out: &mut Vec<u8>, rest: impl FnOnce(&mut Vec<u8>)) {
        let (year, month, day) = self.ymd();
        match if year > 0 { year } else { 1 - year }.unsigned_abs() {
            year @ ..10_000 => out.extend([1000, 100, 10, 1].map(|unit| b'0' + (year / unit % 10) as u8)),
            year => write_padded(out, year.into(), 4),
        }
        out.extend_from_slice(&[b'-', b'0' + month / 10, b'0' + month % 10, b'-', b'0' + day / 10, b'0' + day % 10]);
        rest(out);
        if year <= 0 {
            out.extend_from_slice(b" BC");
        }
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        let (date, rest) = Scanner::date(text)?;
        rest.0.is_empty().then_some(date)
    }
}

impl Time {
    pub const MIDNIGHT: Self = Self(0);

    pub fn to_jiff(self) -> Result<jiff::civil::Time, ValueError> {
        let since_midnight = jiff::SignedDuration::from_micros(self.0);
        jiff::civil::Time::midnight().checked_add(since_midnight).map_err(|_| ValueError::out_of_range(Type::Time))
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        let mut scanner = Scanner(text.as_bytes());
        scanner.time().filter(|_| scanner.0.is_empty())
    }
}

impl Timestamp {
    #[inline]
    pub fn date(self) -> Date {
        Date(self.0.div_euclid(MICROS_PER_DAY) as i32)
    }

    #[inline]
    pub fn time(self) -> Time {
        Time(self.0.rem_euclid(MICROS_PER_DAY))
    }

    /// The instant, taking this to be in UTC.
    pub fn to_jiff(self) -> Result<jiff::Timestamp, ValueError> {
        jiff::Timestamp::from_microsecond(self.0).map_err(|_| ValueError::out_of_range(Type::Timestamp))
    }

    /// The reading of a wall clock.
    pub fn to_civil(self) -> Result<jiff::civil::DateTime, ValueError> {
        Ok(self.date().to_jiff()?.to_datetime(self.time().to_jiff()?))
    }

    pub(super) fn write_text(self, out: &mut Vec<u8>, separator: u8, offset: &[u8]) {
        self.date().write_text(out, |out| {
            out.push(separator);
            write_clock(out, self.time().0.unsigned_abs());
            out.extend_from_slice(offset);
        });
    }

    /// The wall clock's reading, and its offset from UTC in microseconds: zero if none is written.
    pub(super) fn parse(text: &str) -> Option<(Self, i64)> {
        let (date, mut rest) = Scanner::date(text)?;
        let (time, offset) = match rest.eat(b" ") || rest.eat(b"T") {
            true => (rest.time()?, rest.offset()?),
            false => (Time::MIDNIGHT, 0),
        };
        Some((date.at(time).ok()?, offset)).filter(|_| rest.0.is_empty())
    }
}

impl From<jiff::civil::Date> for Date {
    fn from(date: jiff::civil::Date) -> Self {
        Timestamp::from(date.to_datetime(jiff::civil::Time::midnight())).date()
    }
}

impl From<jiff::civil::Time> for Time {
    fn from(time: jiff::civil::Time) -> Self {
        Self(time.duration_since(jiff::civil::Time::midnight()).as_micros() as i64)
    }
}

impl From<jiff::civil::DateTime> for Timestamp {
    fn from(clock: jiff::civil::DateTime) -> Self {
        let since_1970 = clock.duration_since(jiff::civil::datetime(1970, 1, 1, 0, 0, 0, 0));
        Self(since_1970.as_nanos().div_euclid(1000) as i64)
    }
}

impl From<jiff::Timestamp> for Timestamp {
    fn from(instant: jiff::Timestamp) -> Self {
        Self(instant.as_microsecond())
    }
}

/// Writes `HH:MM:SS`, and a fraction without trailing zeros. An interval can have more than 24 hours.
pub(super) fn write_clock(out: &mut Vec<u8>, micros: u64) {
    let (seconds, fraction) = (micros / 1_000_000, micros % 1_000_000);
    let (minute, second) = ((seconds / 60 % 60) as u8, (seconds % 60) as u8);
    write_padded(out, seconds / 3600, 2);
    out.extend([b':', b'0' + minute / 10, b'0' + minute % 10, b':', b'0' + second / 10, b'0' + second % 10]);
    if fraction > 0 {
        out.push(b'.');
        write_padded(out, fraction, 6);
        while out.pop_if(|digit| *digit == b'0').is_some() {}
    }
}

/// Reads `H:MM[:SS[.F]]` with any number of hours, in microseconds.
pub(super) fn parse_clock(text: &str) -> Option<i128> {
    let mut scanner = Scanner(text.as_bytes());
    scanner.clock(12).filter(|_| scanner.0.is_empty())
}

/// The text that is still to be read.
struct Scanner<'a>(&'a [u8]);

impl<'a> Scanner<'a> {
    fn eat(&mut self, prefix: &[u8]) -> bool {
        self.0.strip_prefix(prefix).map(|rest| self.0 = rest).is_some()
    }

    fn count_digits(&self) -> usize {
        self.0.iter().take_while(|byte| byte.is_ascii_digit()).count()
    }

    fn number(&mut self, fewest_digits: usize, most_digits: usize) -> Option<i64> {
        let (digits, rest) = self.0.split_at(self.count_digits().min(most_digits));
        self.0 = rest;
        (digits.len() >= fewest_digits).then(|| digits.iter().fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0')))
    }

    fn field_after(&mut self, separator: &[u8]) -> Option<i64> {
        self.eat(separator).then(|| self.number(1, 2))?
    }

    /// Reads `YYYY-MM-DD` or `YYYYMMDD` from the start of a text, and the era from its end.
    fn date(text: &'a str) -> Option<(Date, Self)> {
        let before_christ = text.strip_suffix(" BC");
        let mut scanner = Self(before_christ.unwrap_or(text).as_bytes());
        let (year, month, day) = match scanner.count_digits() {
            8 => (scanner.number(4, 4)?, scanner.number(2, 2)?, scanner.number(2, 2)?),
            _ => (scanner.number(4, 7)?, scanner.field_after(b"-")?, scanner.field_after(b"-")?),
        };
        let astronomical_year = if before_christ.is_some() { 1 - year } else { year };
        let date = Date::from_ymd(astronomical_year as i32, month as u8, day as u8).filter(|_| year > 0)?;
        Some((date, scanner))
    }

    fn time(&mut self) -> Option<Time> {
        self.clock(2).filter(|&micros| micros <= i128::from(MICROS_PER_DAY)).map(|micros| Time(micros as i64))
    }

    fn clock(&mut self, most_hour_digits: usize) -> Option<i128> {
        let (hour, minute) = (self.number(1, most_hour_digits)?, self.field_after(b":")?);
        let (second, fraction) = if self.eat(b":") { (self.number(1, 2)?, self.fraction()?) } else { (0, 0) };
        let within_hour = minute * MICROS_PER_MINUTE + second * MICROS_PER_SECOND + fraction;
        (minute < 60 && second < 60).then(|| i128::from(hour) * i128::from(MICROS_PER_HOUR) + i128::from(within_hour))
    }

    fn fraction(&mut self) -> Option<i64> {
        if !self.eat(b".") {
            return Some(0);
        }
        let digits = self.count_digits() as u32;
        let fraction = self.number(1, 12)?;
        Some(match 6_u32.checked_sub(digits) {
            Some(missing) => fraction * 10_i64.pow(missing),
            // PostgreSQL rounds nanoseconds through a double.
            None => (fraction as f64 / 10_i64.checked_pow(digits)? as f64 * 1e6).round_ties_even() as i64,
        })
    }

    fn offset(&mut self) -> Option<i64> {
        self.eat(b" ");
        if self.0.is_empty() || self.eat(b"Z") || self.eat(b"UTC") {
            return Some(0);
        }
        let sign = if self.eat(b"-") { -1 } else { self.eat(b"+").then_some(1)? };
        let hours = if self.count_digits() == 1 { self.number(1, 1) } else { self.number(2, 2) };
        let mut offset = hours.filter(|&hours| hours < 16)? * MICROS_PER_HOUR;
        for unit in [MICROS_PER_MINUTE, MICROS_PER_SECOND] {
            if self.eat(b":") || (unit == MICROS_PER_MINUTE && !self.0.is_empty()) {
                offset += self.number(2, 2).filter(|&count| count < 60)? * unit;
            }
        }
        Some(sign * offset)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_calendar_agrees_with_jiff() {
        let epoch = jiff::civil::date(1970, 1, 1);
        for days in (-4_000_000..2_900_000).step_by(997).chain(10_900..11_400) {
            let expected = epoch + jiff::Span::new().days(days);
            let (year, month, day) = Date(days).ymd();
            assert_eq!(Date(days).to_jiff(), Ok(expected));
            assert_eq!((Date::from(expected), Date::from_ymd(year, month, day)), (Date(days), Some(Date(days))));
        }
    }
}
