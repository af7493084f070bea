//! Moving dates and times by intervals, and measuring between them.

use super::convert::check_year;
use crate::record::{Date, Interval, MICROS_PER_DAY, Time, Timestamp, Type, ValueError};

fn in_range<T>(result: Option<T>, kind: Type) -> Result<T, ValueError> {
    result.ok_or_else(|| ValueError::out_of_range(kind))
}

pub fn add_days(date: Date, days: i64) -> Result<Date, ValueError> {
    in_range(days.checked_add(date.0.into()).and_then(|days| days.try_into().ok()).map(Date), Type::Date)
}

/// A day that the new month lacks becomes its last.
fn add_months(date: Date, months: i32) -> Result<Date, ValueError> {
    let (year, month, day) = date.ymd();
    let months = i64::from(year) * 12 + i64::from(month) - 1 + i64::from(months);
    let (year, month) = (months.div_euclid(12) as i32, months.rem_euclid(12) as u8 + 1);
    let moved = in_range(Date::from_ymd(year, month, day.min(Date::days_in_month(year, month))), Type::Date)?;
    check_year(moved).and(Ok(moved))
}

pub fn shift(clock: Timestamp, by: Interval) -> Result<Timestamp, ValueError> {
    let date = if by.months == 0 { clock.date() } else { add_months(clock.date(), by.months)? };
    let clock = add_days(date, by.days.into())?.at(clock.time())?;
    in_range(clock.0.checked_add(by.micros).map(Timestamp), Type::Timestamp)
}

pub fn on_clock(time: Time, by: Interval) -> Time {
    Time((time.0 + by.micros % MICROS_PER_DAY).rem_euclid(MICROS_PER_DAY))
}

pub fn sum(left: Interval, right: Interval) -> Result<Interval, ValueError> {
    in_range(left.checked_add(right), Type::Interval)
}

pub fn negate(interval: Interval) -> Result<Interval, ValueError> {
    in_range(interval.checked_mul(-1), Type::Interval)
}

/// The time from `earlier` to `later`, in days and less than a day.
pub fn between(later: Timestamp, earlier: Timestamp) -> Result<Interval, ValueError> {
    let micros = in_range(later.0.checked_sub(earlier.0), Type::Interval)?;
    Ok(Interval { months: 0, days: (micros / MICROS_PER_DAY) as i32, micros: micros % MICROS_PER_DAY })
}

/// The time from `earlier` to `later`, in years, months and days.
pub fn age(later: Timestamp, earlier: Timestamp) -> Result<Interval, ValueError> {
    if later < earlier {
        return negate(age(earlier, later)?);
    }
    let ((year, month, day), (first_year, first_month, first_day)) = (later.date().ymd(), earlier.date().ymd());
    let micros = later.time().0 - earlier.time().0;
    let days = i32::from(day) - i32::from(first_day) - i32::from(micros < 0);
    Ok(Interval {
        months: (year - first_year) * 12 + i32::from(month) - i32::from(first_month) - i32::from(days < 0),
        days: if days < 0 { days + i32::from(Date::days_in_month(first_year, first_month)) } else { days },
        micros: micros.rem_euclid(MICROS_PER_DAY),
    })
}

/// Multiplies or divides each part. A fraction of a month becomes days, 30 to the month, and a fraction of a day
/// becomes time. The steps and their rounding to a millionth are those that give PostgreSQL's result.
pub fn scale(interval: Interval, apply: impl Fn(f64) -> f64) -> Result<Interval, ValueError> {
    const SECONDS_PER_DAY: f64 = 86_400.0;
    let to_millionths = |amount: f64| (amount * 1e6).round_ties_even() / 1e6;
    let (months, days) = (apply(interval.months.into()), apply(interval.days.into()));
    let spare_days = to_millionths(months.fract() * 30.0);
    let seconds = to_millionths((days.fract() + spare_days - spare_days.trunc()) * SECONDS_PER_DAY);
    let whole_days = days.trunc() + spare_days.trunc() + (seconds / SECONDS_PER_DAY).trunc();
    let micros = (apply(interval.micros as f64) + seconds % SECONDS_PER_DAY * 1e6).round_ties_even();
    let fits = months.abs() < i32::MAX.into() && whole_days.abs() < i32::MAX.into() && micros.abs() < i64::MAX as f64;
    let scaled = Interval { months: months as i32, days: whole_days as i32, micros: micros as i64 };
    in_range(fits.then_some(scaled), Type::Interval)
}
