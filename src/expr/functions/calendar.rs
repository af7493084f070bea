//! Taking dates and times apart, putting them together, and moving them between time zones.

use jiff::tz::TimeZone;

use super::convert::{Argument, Instant, check_year};
use super::shift::age;
use super::{Function, function};
use crate::expr::ExprError;
use crate::record::{
    Date, Decimal, Interval, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, Time, Timestamp,
    Type, Value, ValueError,
};

pub const FUNCTIONS: &[Function] = &[
    function(
        &["extract"],
        &[
            overload!(|unit: Unit, date: Date| -> Decimal { unit.of_date(date)?.into() }),
            overload!(|unit: Unit, time: Time| -> Decimal { unit.of_time(time.0)? }),
            overload!(|unit: Unit, clock: Timestamp| -> Decimal { unit.of_timestamp(clock)? }),
            overload!(|unit: Unit, at: Instant| -> Decimal { unit.of_timestamp(at.0)? }),
            overload!(|unit: Unit, interval: Interval| -> Decimal { unit.of_interval(interval)? }),
        ],
    ),
    function(
        &["date_part"],
        &[
            overload!(|unit: Unit, at: Instant| -> f64 { unit.as_double(unit.of_timestamp(at.0)?) }),
            overload!(|unit: Unit, time: Time| -> f64 { unit.as_double(unit.of_time(time.0)?) }),
            overload!(|unit: Unit, interval: Interval| -> f64 { unit.double_of_interval(interval)? }),
        ],
    ),
    function(
        &["date_trunc"],
        &[
            overload!(|unit: Unit, clock: Timestamp| -> Timestamp { unit.truncate(clock)? }),
            overload!(|unit: Unit, at: Instant| -> Instant { Instant(unit.truncate(at.0)?) }),
        ],
    ),
    function(
        &["age"],
        &[
            overload!(|later: Timestamp, earlier: Timestamp| -> Interval { age(later, earlier)? }),
            overload!(|later: Instant, earlier: Instant| -> Interval { age(later.0, earlier.0)? }),
        ],
    ),
    function(&["make_date"], &[overload!(|year: i64, month: i64, day: i64| -> Date { make_date(year, month, day)? })]),
    function(
        &["make_time"],
        &[overload!(|hour: i64, minute: i64, second: f64| -> Time { make_time(hour, minute, second)? })],
    ),
    function(
        &["make_timestamp"],
        &[overload!(|year: i64, month: i64, day: i64, hour: i64, minute: i64, second: f64| -> Timestamp {
            make_date(year, month, day)?.at(make_time(hour, minute, second)?)?
        })],
    ),
    function(
        &["timezone"],
        &[
            overload!(|zone: TimeZone, at: Instant| -> Timestamp { zone.to_datetime(at.0.to_jiff()?).into() }),
            overload!(|zone: TimeZone, clock: Timestamp| -> Instant {
                // For a time that is skipped or repeated, PostgreSQL also takes the later instant.
                let instant = zone.to_ambiguous_timestamp(clock.to_civil()?).later();
                Instant(instant.map_err(|_| ValueError::out_of_range(Type::TimestampTz))?.into())
            }),
        ],
    ),
];

impl Argument<'_> for TimeZone {
    const KIND: Type = Type::String;

    /// PostgreSQL reads names such as `CET` as fixed offsets, and `+09` as west of Greenwich, so neither is taken.
    fn read(value: &Value) -> Result<Self, ValueError> {
        let name = <&str>::read(value)?;
        let zone = (name.contains('/') || name.eq_ignore_ascii_case("UTC")).then(|| Self::get(name).ok()).flatten();
        zone.ok_or_else(|| {
            ValueError::new(format!(
                "unknown time zone {}; write UTC or a name like Asia/Seoul",
                ValueError::excerpt(name)
            ))
        })
    }
}

pub fn make_date(year: i64, month: i64, day: i64) -> Result<Date, ValueError> {
    let date = || Date::from_ymd(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?);
    date().ok_or_else(|| ValueError::invalid(&format!("{year}-{month:02}-{day:02}"), Type::Date))
}

pub fn make_time(hour: i64, minute: i64, second: f64) -> Result<Time, ValueError> {
    if !((0..24).contains(&hour) && (0..60).contains(&minute) && (0.0..60.0).contains(&second)) {
        return Err(ValueError::invalid(&format!("{hour}:{minute:02}:{second:02}"), Type::Time));
    }
    Ok(Time(hour * MICROS_PER_HOUR + minute * MICROS_PER_MINUTE + (second * 1e6).round_ties_even() as i64))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Year,
    IsoYear,
    Quarter,
    Month,
    Week,
    Day,
    DayOfWeek,
    IsoDayOfWeek,
    DayOfYear,
    Hour,
    Minute,
    Second,
    Millisecond,
    Microsecond,
    Epoch,
}

const UNITS: [(&str, Unit); 15] = [
    ("year", Unit::Year),
    ("isoyear", Unit::IsoYear),
    ("quarter", Unit::Quarter),
    ("month", Unit::Month),
    ("week", Unit::Week),
    ("day", Unit::Day),
    ("dow", Unit::DayOfWeek),
    ("isodow", Unit::IsoDayOfWeek),
    ("doy", Unit::DayOfYear),
    ("hour", Unit::Hour),
    ("minute", Unit::Minute),
    ("second", Unit::Second),
    ("millisecond", Unit::Millisecond),
    ("microsecond", Unit::Microsecond),
    ("epoch", Unit::Epoch),
];

impl Argument<'_> for Unit {
    const KIND: Type = Type::String;

    fn read(value: &Value) -> Result<Self, ValueError> {
        let name = <&str>::read(value)?;
        let singular = name.strip_suffix(['s', 'S']).unwrap_or(name);
        let unit = UNITS.iter().find(|(known, _)| known.eq_ignore_ascii_case(singular));
        let unknown = || ExprError::unknown("unit", super::prefix(name, 60), UNITS.map(|(name, _)| name));
        unit.map(|(_, unit)| *unit).ok_or_else(|| ValueError::new(unknown().to_string()))
    }
}

impl Unit {
    fn misapplied(self, action: &str) -> ValueError {
        let name = UNITS.iter().find(|(_, unit)| *unit == self).map_or("", |(name, _)| name);
        ValueError::new(format!("the unit {name} cannot be used {action}"))
    }

    pub fn of_date(self, date: Date) -> Result<i64, ValueError> {
        check_year(date)?;
        let (year, month, day) = date.ymd();
        Ok(match self {
            Self::Year => year.into(),
            Self::IsoYear => date.to_jiff()?.iso_week_date().year().into(),
            Self::Quarter => month.div_ceil(3).into(),
            Self::Month => month.into(),
            Self::Week => date.to_jiff()?.iso_week_date().week().into(),
            Self::Day => day.into(),
            // 1970 began on a Thursday.
            Self::DayOfWeek => (date.0 + 4).rem_euclid(7).into(),
            Self::IsoDayOfWeek => ((date.0 + 3).rem_euclid(7) + 1).into(),
            Self::DayOfYear => date.to_jiff()?.day_of_year().into(),
            Self::Epoch => i64::from(date.0) * 86_400,
            _ => return Err(self.misapplied("with a date")),
        })
    }

    /// Of a time of day, or of the time in an interval, which can be negative or longer than a day.
    fn of_time(self, micros: i64) -> Result<Decimal, ValueError> {
        let within_minute = (micros % MICROS_PER_MINUTE).into();
        Ok(match self {
            Self::Hour => (micros / MICROS_PER_HOUR).into(),
            Self::Minute => (micros / MICROS_PER_MINUTE % 60).into(),
            Self::Second => Decimal::new(within_minute, 6),
            Self::Millisecond => Decimal::new(within_minute, 3),
            Self::Microsecond => Decimal::new(within_minute, 0),
            Self::Epoch => Decimal::new(micros.into(), 6),
            _ => return Err(self.misapplied("with a time or an interval")),
        })
    }

    fn of_timestamp(self, clock: Timestamp) -> Result<Decimal, ValueError> {
        match self {
            Self::Epoch => self.of_time(clock.0),
            _ if self.fixed_micros().is_some() => self.of_time(clock.time().0),
            _ => self.of_date(clock.date()).map(Decimal::from),
        }
    }

    fn of_interval(self, interval: Interval) -> Result<Decimal, ValueError> {
        match self {
            Self::Year => Ok(i64::from(interval.months / 12).into()),
            Self::Month => Ok(i64::from(interval.months % 12).into()),
            Self::Day => Ok(i64::from(interval.days).into()),
            Self::Epoch => {
                self.of_time(interval.micros)?.checked_add(calendar_seconds(interval).iter().sum::<i64>().into())
            }
            _ => self.of_time(interval.micros),
        }
    }

    /// `date_part` adds up doubles, which can differ from the nearest double in the last digit.
    fn as_double(self, part: Decimal) -> f64 {
        let (mantissa, divisor) = (part.mantissa(), 10_f64.powi(part.scale().into()));
        let fraction = if self == Self::Epoch { mantissa } else { mantissa % i128::from(MICROS_PER_SECOND) };
        (mantissa - fraction) as f64 / divisor + fraction as f64 / divisor
    }

    fn double_of_interval(self, interval: Interval) -> Result<f64, ValueError> {
        match self {
            Self::Epoch => {
                Ok(calendar_seconds(interval).iter().fold(interval.micros as f64 / 1e6, |sum, part| sum + *part as f64))
            }
            _ => Ok(self.as_double(self.of_interval(interval)?)),
        }
    }

    /// The length of a unit of the clock.
    fn fixed_micros(self) -> Option<i64> {
        match self {
            Self::Hour => Some(MICROS_PER_HOUR),
            Self::Minute => Some(MICROS_PER_MINUTE),
            Self::Second => Some(MICROS_PER_SECOND),
            Self::Millisecond => Some(1000),
            Self::Microsecond => Some(1),
            _ => None,
        }
    }

    fn truncate(self, clock: Timestamp) -> Result<Timestamp, ValueError> {
        let date = clock.date();
        check_year(date)?;
        if let Some(length) = self.fixed_micros().or((self == Self::Day).then_some(MICROS_PER_DAY)) {
            return Ok(Timestamp(clock.0 - clock.0.rem_euclid(length)));
        }
        let (year, month, _) = date.ymd();
        let first_of = |month: u8| make_date(year.into(), month.into(), 1);
        let first_day = match self {
            Self::Year => first_of(1)?,
            Self::Quarter => first_of(month - (month - 1) % 3)?,
            Self::Month => first_of(month)?,
            Self::Week => Date(date.0 + 1 - Self::IsoDayOfWeek.of_date(date)? as i32),
            _ => return Err(self.misapplied("to truncate")),
        };
        first_day.at(Time::MIDNIGHT)
    }
}

/// The seconds in an interval's years of 365.25 days, its months of 30 days, and its days.
fn calendar_seconds(interval: Interval) -> [i64; 3] {
    let (months, days) = (i64::from(interval.months), i64::from(interval.days));
    [months / 12 * 31_557_600, months % 12 * 30 * 86_400, days * 86_400]
}
