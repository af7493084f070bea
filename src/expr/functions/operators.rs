//! Arithmetic on numbers and times, and the other operators that are not about patterns or JSON.

use compact_str::format_compact;

use super::convert::{Instant, Json, Text};
use super::numbers::{divisor, finite, long};
use super::shift::{add_days, between, negate, on_clock, scale, shift, sum};
use super::{Function, function};
use crate::record::{Date, Decimal, Interval, Time, Timestamp, Value};

pub const FUNCTIONS: &[Function] = &[
    function(&["NOT"], &[overload!(|truth: bool| -> bool { !truth })]),
    function(
        &["+"],
        &[
            overload!(|a: i64| -> i64 { a }),
            overload!(|a: Decimal| -> Decimal { a }),
            overload!(|a: f64| -> f64 { a }),
            overload!(|a: i64, b: i64| -> i64 { long(a.checked_add(b))? }),
            overload!(|a: Decimal, b: Decimal| -> Decimal { a.checked_add(b)? }),
            overload!(|a: f64, b: f64| -> f64 { finite(a + b, [a, b], true)? }),
            overload!(|date: Date, days: i64| -> Date { add_days(date, days)? }),
            overload!(|days: i64, date: Date| -> Date { add_days(date, days)? }),
            overload!(|date: Date, time: Time| -> Timestamp { date.at(time)? }),
            overload!(|time: Time, date: Date| -> Timestamp { date.at(time)? }),
            overload!(|date: Date, by: Interval| -> Timestamp { shift(date.at(Time::MIDNIGHT)?, by)? }),
            overload!(|by: Interval, date: Date| -> Timestamp { shift(date.at(Time::MIDNIGHT)?, by)? }),
            overload!(|clock: Timestamp, by: Interval| -> Timestamp { shift(clock, by)? }),
            overload!(|by: Interval, clock: Timestamp| -> Timestamp { shift(clock, by)? }),
            overload!(|at: Instant, by: Interval| -> Instant { Instant(shift(at.0, by)?) }),
            overload!(|by: Interval, at: Instant| -> Instant { Instant(shift(at.0, by)?) }),
            overload!(|time: Time, by: Interval| -> Time { on_clock(time, by) }),
            overload!(|by: Interval, time: Time| -> Time { on_clock(time, by) }),
            overload!(|a: Interval, b: Interval| -> Interval { sum(a, b)? }),
        ],
    ),
    function(
        &["-"],
        &[
            overload!(|a: i64| -> i64 { long(a.checked_neg())? }),
            overload!(|a: Decimal| -> Decimal { -a }),
            overload!(|a: f64| -> f64 { -a }),
            overload!(|a: Interval| -> Interval { negate(a)? }),
            overload!(|a: i64, b: i64| -> i64 { long(a.checked_sub(b))? }),
            overload!(|a: Decimal, b: Decimal| -> Decimal { a.checked_sub(b)? }),
            overload!(|a: f64, b: f64| -> f64 { finite(a - b, [a, b], true)? }),
            overload!(|date: Date, days: i64| -> Date { add_days(date, days.saturating_neg())? }),
            overload!(|a: Date, b: Date| -> i64 { i64::from(a.0) - i64::from(b.0) }),
            overload!(|date: Date, by: Interval| -> Timestamp { shift(date.at(Time::MIDNIGHT)?, negate(by)?)? }),
            overload!(|clock: Timestamp, by: Interval| -> Timestamp { shift(clock, negate(by)?)? }),
            overload!(|at: Instant, by: Interval| -> Instant { Instant(shift(at.0, negate(by)?)?) }),
            overload!(|a: Timestamp, b: Timestamp| -> Interval { between(a, b)? }),
            overload!(|a: Instant, b: Instant| -> Interval { between(a.0, b.0)? }),
            overload!(|time: Time, by: Interval| -> Time { on_clock(time, negate(by)?) }),
            overload!(|a: Time, b: Time| -> Interval { Interval::from_micros(a.0 - b.0) }),
            overload!(|a: Interval, b: Interval| -> Interval { sum(a, negate(b)?)? }),
        ],
    ),
    function(
        &["*"],
        &[
            overload!(|a: i64, b: i64| -> i64 { long(a.checked_mul(b))? }),
            overload!(|a: Decimal, b: Decimal| -> Decimal { a.checked_mul(b)? }),
            overload!(|a: f64, b: f64| -> f64 { finite(a * b, [a, b], a == 0.0 || b == 0.0)? }),
            overload!(|interval: Interval, factor: f64| -> Interval { scale(interval, |part| part * factor)? }),
            overload!(|factor: f64, interval: Interval| -> Interval { scale(interval, |part| part * factor)? }),
        ],
    ),
    function(
        &["/"],
        &[
            overload!(|a: i64, b: i64| -> i64 { long(a.checked_div(divisor(b)?))? }),
            overload!(|a: Decimal, b: Decimal| -> Decimal { a.checked_div(b)? }),
            overload!(|a: f64, b: f64| -> f64 { finite(a / divisor(b)?, [a, b], a == 0.0)? }),
            overload!(|interval: Interval, by: f64| -> Interval {
                divisor(by).and_then(|by| scale(interval, |part| part / by))?
            }),
        ],
    ),
    function(&["&"], &[overload!(|a: i64, b: i64| -> i64 { a & b })]),
    function(&["|"], &[overload!(|a: i64, b: i64| -> i64 { a | b })]),
    function(
        &["||"],
        &[
            overload!(|a: &str, b: &str| -> Text { Text::from(a) + b }),
            overload!(|a: &str, b: &Value| -> Text { format_compact!("{a}{b}") }),
            overload!(|a: &Value, b: &str| -> Text { format_compact!("{a}{b}") }),
            overload!(|a: &[u8], b: &[u8]| -> Vec<u8> { [a, b].concat() }),
            overload!(refuse(Json<&str>, Json<&str>) "JSON cannot be merged; to join it as text, cast it"),
        ],
    ),
];
