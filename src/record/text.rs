//! Values to and from text, in PostgreSQL's forms. Whatever is written parses back to an equal value.

use std::fmt;
use std::io::Write;

use jiff::fmt::strtime::BrokenDownTime;

use super::temporal::write_clock;
use super::{Date, Decimal, Interval, Time, Timestamp, Type, Value, ValueError};

impl Value {
    /// Reads a value of the given type. No text stands for NULL: that is for the file format to say.
    pub fn parse(text: &str, as_type: Type) -> Result<Self, ValueError> {
        let trimmed = text.trim_ascii();
        let parsed = match as_type {
            Type::String | Type::Null => Some(text.into()),
            Type::Opaque => Some(Self::Opaque(text.into())),
            Type::Boolean => parse_boolean(trimmed).map(Self::Boolean),
            Type::Long => trimmed.parse().ok().map(Self::Long),
            Type::Double => parse_double(trimmed).map(Self::Double),
            Type::Decimal => Some(Self::Decimal(trimmed.parse()?)),
            Type::Binary => match text.strip_prefix("\\x") {
                Some(digits) => hex::decode(digits).ok().map(Self::Binary),
                None => (!text.contains('\\')).then(|| Self::Binary(text.into())),
            },
            Type::Date => Date::parse(trimmed).map(Self::Date),
            Type::Time => Time::parse(trimmed).map(Self::Time),
            // Dropping an offset would silently move the instant.
            Type::Timestamp => {
                Timestamp::parse(trimmed).and_then(|(clock, offset)| (offset == 0).then_some(Self::Timestamp(clock)))
            }
            Type::TimestampTz => Timestamp::parse(trimmed)
                .and_then(|(clock, offset)| clock.0.checked_sub(offset))
                .map(|micros| Self::TimestampTz(Timestamp(micros))),
            Type::Interval => Interval::parse(trimmed).map(Self::Interval),
            Type::Json => serde_json::from_str::<serde::de::IgnoredAny>(text).ok().map(|_| Self::Json(text.into())),
            Type::Uuid => uuid::Uuid::try_parse(text).ok().map(|uuid| Self::Uuid(uuid.into_bytes())),
        };
        parsed.ok_or_else(|| ValueError::invalid(text, as_type))
    }

    /// Appends the value's text, unescaped, and allocates nothing of its own. NULL appends nothing.
    pub fn write_text(&self, out: &mut Vec<u8>) {
        match self {
            Self::Null => {}
            Self::Boolean(truth) => out.extend_from_slice(if *truth { b"true" } else { b"false" }),
            Self::Long(number) => out.extend_from_slice(itoa::Buffer::new().format(*number).as_bytes()),
            Self::Double(number) => write_double(out, *number),
            Self::Decimal(number) => number.write_text(out),
            Self::String(text) | Self::Json(text) | Self::Opaque(text) => out.extend_from_slice(text.as_bytes()),
            Self::Binary(bytes) => {
                out.extend_from_slice(b"\\x");
                let start = out.len();
                out.resize(start + 2 * bytes.len(), 0);
                hex::encode_to_slice(bytes, &mut out[start..]).expect("there is room for two digits a byte");
            }
            Self::Date(date) => date.write_text(out, |_| {}),
            Self::Time(time) => write_clock(out, time.0.unsigned_abs()),
            Self::Timestamp(timestamp) => timestamp.write_text(out, b' ', b""),
            Self::TimestampTz(timestamp) => timestamp.write_text(out, b' ', b"+00"),
            Self::Interval(interval) => interval.write_text(out),
            Self::Uuid(bytes) => {
                let uuid = uuid::Uuid::from_bytes(*bytes).hyphenated();
                out.extend_from_slice(uuid.encode_lower(&mut uuid::Uuid::encode_buffer()).as_bytes());
            }
        }
    }

    /// Writes a date, time or timestamp by a strftime pattern such as `%Y%m%d`.
    pub fn format(&self, strftime: &str) -> Result<String, ValueError> {
        let fields: BrokenDownTime = match self {
            Self::Date(date) => date.at(Time::MIDNIGHT)?.to_civil()?.into(),
            Self::Time(time) => time.to_jiff()?.into(),
            Self::Timestamp(timestamp) => timestamp.to_civil()?.into(),
            Self::TimestampTz(timestamp) => (&timestamp.to_jiff()?.to_zoned_datetime(jiff::tz::TimeZone::UTC)).into(),
            _ => {
                let kind = self.kind();
                return Err(ValueError::new(format!("the format {strftime:?} needs a date or a time, not a {kind}")));
            }
        };
        fields.to_string(strftime).map_err(|error| ValueError::new(format!("cannot format as {strftime:?}: {error}")))
    }
}

fn parse_boolean(text: &str) -> Option<bool> {
    let is_one_of = |words: [&str; 6]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    let truth = is_one_of(["t", "true", "1", "y", "yes", "on"]);
    (truth || is_one_of(["f", "false", "0", "n", "no", "off"])).then_some(truth)
}

/// Refuses digits that would turn into infinity or zero.
fn parse_double(text: &str) -> Option<f64> {
    let number: f64 = text.parse().ok()?;
    let significant = || text.bytes().take_while(|byte| !b"eE".contains(byte)).any(|byte| matches!(byte, b'1'..=b'9'));
    (!((number == 0.0 || number.is_infinite()) && significant())).then_some(number)
}

/// The fewest digits that read back exactly, with an exponent only for very large and very small numbers.
fn write_double(out: &mut Vec<u8>, number: f64) {
    const INFALLIBLE: &str = "writing to memory cannot fail";
    if number.is_infinite() {
        out.extend_from_slice(if number < 0.0 { b"-Infinity" } else { b"Infinity" });
    } else if number == 0.0 || number.is_nan() || (1e-4..1e15).contains(&number.abs()) {
        let start = out.len();
        write!(out, "{number}").expect(INFALLIBLE);
        if let Some(point) = out[start..].iter().position(|byte| *byte == b'.').filter(|_| may_tie(number)) {
            let even = format!("{number:.*}", out.len() - start - point - 1);
            if even.parse() == Ok(number) {
                out.splice(start.., even.bytes());
            }
        }
    } else {
        let mut text = format!("{number:e}");
        let mut digits = text.bytes().take_while(|byte| *byte != b'e').filter(u8::is_ascii_digit).count();
        if may_tie(number) {
            text = Some(format!("{number:.*e}", digits - 1)).filter(|even| even.parse() == Ok(number)).unwrap_or(text);
        }
        while is_between_two_doubles(&text) {
            text = format!("{number:.digits$e}");
            digits += 1;
        }
        out.extend_from_slice(text.as_bytes());
        let exponent_digits = out.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
        let exponent = out.len() - exponent_digits;
        if exponent_digits == 1 {
            out.insert(exponent, b'0');
        }
        if number.abs() > 1.0 {
            out.insert(exponent, b'+');
        }
    }
}

/// Whether two texts of the fewest digits can be equally near. PostgreSQL then takes the even one, as Rust does only
/// when it is given a precision.
fn may_tie(number: f64) -> bool {
    (number * f64::from(1 << 26)).fract() == 0.0
}

/// Such text reads back only by a tie-break, so PostgreSQL does not print it: 1e23 is 9.999999999999999e+22 there.
fn is_between_two_doubles(scientific: &str) -> bool {
    let odd_part = || {
        let (mantissa, exponent) = scientific.trim_start_matches('-').split_once('e')?;
        let digits = mantissa.replace('.', "");
        let zeros = exponent.parse::<u32>().ok()?.checked_sub(digits.len() as u32 - 1)?;
        let whole = digits.parse::<u128>().ok()?.checked_mul(5_u128.checked_pow(zeros)?)?;
        whole.checked_shr(whole.trailing_zeros())?.checked_ilog2()
    };
    odd_part() == Some(f64::MANTISSA_DIGITS)
}

pub(super) fn write_padded(out: &mut Vec<u8>, number: u64, width: usize) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number).as_bytes();
    out.resize(out.len() + width.saturating_sub(digits.len()), b'0');
    out.extend_from_slice(digits);
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.pad("NULL"),
            Self::String(text) | Self::Json(text) | Self::Opaque(text) => f.pad(text),
            _ => {
                let mut text = Vec::with_capacity(40);
                self.write_text(&mut text);
                f.pad(&String::from_utf8_lossy(&text))
            }
        }
    }
}

macro_rules! display_as_value {
    ($($name:ident),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                Value::$name(*self).fmt(f)
            }
        }
    )*};
}

display_as_value!(Decimal, Date, Time, Timestamp, Interval);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn canonical_text_survives_parsing_and_serializing() {
        let cases: [(Type, &[&str]); 13] = [
            (Type::Boolean, &["true", "false"]),
            (Type::Long, &["0", "-9223372036854775808"]),
            (Type::Double, &["-0", "0.1", "1e+15", "1.5e-05", "1e-300", "NaN", "-Infinity"]),
            (Type::Decimal, &["0.00", "-0.05", "1.50", "1234567890123456789012345678.9012345678"]),
            (Type::String, &["", " a\tb ", "NULL"]),
            (Type::Binary, &["\\x", "\\x00ff"]),
            (Type::Date, &["2024-02-29", "0044-03-15 BC", "12345-01-01"]),
            (Type::Time, &["00:00:00", "24:00:00", "10:20:30.0405"]),
            (Type::Timestamp, &["1969-12-31 23:59:59.999999", "0001-01-01 00:00:00 BC"]),
            (Type::TimestampTz, &["2026-01-31 10:00:00+00"]),
            (Type::Interval, &["00:00:00", "1 year 2 mons 3 days 04:05:06.7", "-1 days +100:00:00", "1 mon -1 days"]),
            (Type::Json, &["{\"a\": [1.10, null]}"]),
            (Type::Uuid, &["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"]),
        ];
        for (kind, texts) in cases {
            for text in texts {
                let stored = serde_json::to_string(&Value::parse(text, kind).unwrap()).unwrap();
                let value: Value = serde_json::from_str(&stored).unwrap();
                assert_eq!((value.kind(), value.to_string().as_str()), (kind, *text));
            }
        }
    }

    #[test]
    fn common_other_spellings_are_understood() {
        for (kind, text, canonical) in [
            (Type::Boolean, " Y ", "true"),
            (Type::Decimal, "+1.5e3", "1500"),
            (Type::Date, "20260131", "2026-01-31"),
            (Type::Timestamp, "2026-01-31T10:00Z", "2026-01-31 10:00:00"),
            (Type::TimestampTz, "2026-01-31T01:00:00.123456789+0930", "2026-01-30 15:30:00.123457+00"),
            (Type::Interval, "1.5 weeks 2h ago", "-10 days -14:00:00"),
            (Type::Interval, "P1Y2M3DT4M", "1 year 2 mons 3 days 00:04:00"),
        ] {
            assert_eq!(Value::parse(text, kind).unwrap().to_string(), canonical);
        }
    }

    #[test]
    fn text_that_would_change_silently_is_refused() {
        for (kind, text) in [
            (Type::Long, "1.5"),
            (Type::Long, ""),
            (Type::Double, "1e999"),
            (Type::Decimal, "1,5"),
            (Type::Date, "2026-02-30"),
            (Type::Date, "2026-01-31 10:00"),
            (Type::Timestamp, "2026-01-31 10:00+09"),
            (Type::Json, "{"),
        ] {
            assert_eq!(Value::parse(text, kind), Err(ValueError::invalid(text, kind)));
        }
    }
}
