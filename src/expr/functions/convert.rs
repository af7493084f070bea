//! Between values and the Rust types that functions are written in. Reading an argument also widens it.

use compact_str::CompactString;

use crate::record::{Date, Decimal, Interval, Time, Timestamp, Type, Value, ValueError};

/// The most that one function may return.
const MAX_RESULT_BYTES: usize = 16 << 20;

pub type Text = CompactString;

/// A `timestamptz`.
#[derive(Clone, Copy)]
pub struct Instant(pub Timestamp);

pub struct Json<T>(pub T);

pub trait Argument<'a>: Sized {
    const KIND: Type;

    fn read(value: &'a Value) -> Result<Self, ValueError>;
}

pub trait Output {
    const KIND: Type;

    fn store(self, slot: &mut Value) -> Result<(), ValueError>;
}

/// For a value that is not of its column's type, such as NaN among decimals.
#[cold]
pub fn unusable(value: &Value, needed: Type) -> ValueError {
    let (kind, text) = (value.kind(), ValueError::excerpt(&value.to_string()));
    ValueError::new(format!("cannot use the {kind} value {text} as a {needed}"))
}

/// Asked before a long result is built.
pub fn check_size(bytes: usize) -> Result<(), ValueError> {
    if bytes > MAX_RESULT_BYTES {
        return Err(ValueError::new(format!("the result would be longer than {} MiB", MAX_RESULT_BYTES >> 20)));
    }
    Ok(())
}

macro_rules! arguments {
    ($($rust:ty: $kind:ident { $($pattern:pat => $read:expr),* })*) => {$(
        impl<'a> Argument<'a> for $rust {
            const KIND: Type = Type::$kind;

            #[inline]
            fn read(value: &'a Value) -> Result<Self, ValueError> {
                match value {
                    $($pattern => Ok($read),)*
                    _ => Err(unusable(value, Type::$kind)),
                }
            }
        }
    )*};
}

arguments! {
    bool: Boolean { Value::Boolean(truth) => *truth }
    i64: Long { Value::Long(number) => *number }
    Decimal: Decimal { Value::Decimal(number) => *number, Value::Long(number) => (*number).into() }
    f64: Double {
        Value::Double(number) => *number,
        Value::Decimal(number) => number.to_f64(),
        Value::Long(number) => *number as f64
    }
    &'a str: String { Value::String(text) => text.as_str() }
    &'a [u8]: Binary { Value::Binary(bytes) => bytes.as_slice() }
    Date: Date { Value::Date(date) => *date }
    Time: Time { Value::Time(time) => *time }
    Timestamp: Timestamp { Value::Timestamp(clock) => *clock, Value::Date(date) => date.at(Time::MIDNIGHT)? }
    Instant: TimestampTz {
        Value::TimestampTz(clock) | Value::Timestamp(clock) => Instant(*clock),
        Value::Date(date) => Instant(date.at(Time::MIDNIGHT)?)
    }
    Interval: Interval { Value::Interval(interval) => *interval }
    Json<&'a str>: Json { Value::Json(text) => Json(text.as_str()) }
}

impl<'a> Argument<'a> for &'a Value {
    const KIND: Type = Type::Null;

    fn read(value: &'a Value) -> Result<Self, ValueError> {
        Ok(value)
    }
}

/// Dates are computed from the year 1 to the year 9999.
pub fn check_year(date: Date) -> Result<(), ValueError> {
    if (-719_162..=2_932_896).contains(&date.0) { Ok(()) } else { Err(ValueError::out_of_range(Type::Date)) }
}

macro_rules! outputs {
    ($($rust:ty: $kind:ident |$result:pat_param| $inner:expr $(, if $check:expr)?;)*) => {$(
        impl Output for $rust {
            const KIND: Type = Type::$kind;

            #[inline]
            fn store(self, slot: &mut Value) -> Result<(), ValueError> {
                let $result = self;
                $($check?;)?
                slot.fill(Value::$kind($inner));
                Ok(())
            }
        }
    )*};
}

outputs! {
    bool: Boolean |truth| truth;
    i64: Long |number| number;
    usize: Long |count| count as i64;
    Decimal: Decimal |number| number;
    f64: Double |number| number;
    &str: String |text| text.into(), if check_size(text.len());
    Text: String |text| text, if check_size(text.len());
    Vec<u8>: Binary |bytes| bytes, if check_size(bytes.len());
    Date: Date |date| date, if check_year(date);
    Time: Time |time| time;
    Timestamp: Timestamp |clock| clock, if check_year(clock.date());
    Instant: TimestampTz |Instant(clock)| clock, if check_year(clock.date());
    Interval: Interval |interval| interval;
    Json<Text>: Json |Json(text)| text, if check_size(text.len());
    uuid::Uuid: Uuid |uuid| uuid.into_bytes();
}

impl<T: Output> Output for Option<T> {
    const KIND: Type = T::KIND;

    fn store(self, slot: &mut Value) -> Result<(), ValueError> {
        self.map_or(Ok(()), |result| result.store(slot))
    }
}
