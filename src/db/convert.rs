//! Conversions that lose nothing. A CAST may round, because the user asked for it; storing a value may not.

use super::DbError;
use crate::record::{Type, Value};

pub fn convert_exactly(value: &Value, to: Type) -> Result<Value, DbError> {
    let from = value.kind();
    if from == to || value.is_null() || to == Type::Null {
        return Ok(value.clone());
    }
    let refused = |error| DbError::data(format!("{error}"));
    let by_text = |value: &Value, to| Value::parse(&value.to_string(), to);
    let (converted, back) = match (value, to) {
        (Value::Binary(bytes), Type::String | Type::Json) => {
            let text = std::str::from_utf8(bytes).map_err(|_| DbError::data("the binary value is not UTF-8 text"))?;
            return Value::parse(text, to).map_err(refused);
        }
        (Value::Binary(bytes), Type::Uuid) => {
            return bytes[..].try_into().map(Value::Uuid).map_err(|_| DbError::data("a binary uuid has 16 bytes"));
        }
        (Value::Uuid(bytes), Type::Binary) => return Ok(Value::Binary(bytes.to_vec())),
        (Value::String(text) | Value::Json(text), Type::Binary) => {
            return Ok(Value::Binary(text.as_bytes().to_vec()));
        }
        (Value::Boolean(truth), Type::Long | Type::Decimal | Type::Double) => {
            return convert_exactly(&Value::Long(i64::from(*truth)), to);
        }
        (Value::Long(number @ (0 | 1)), Type::Boolean) => return Ok(Value::Boolean(*number == 1)),
        (Value::Long(number), Type::Decimal) => return Ok(Value::Decimal((*number).into())),
        (Value::String(text) | Value::Opaque(text), _) => return parse_exactly(text, to),
        // Text holds every digit of a double, where a cast to a decimal keeps fifteen.
        (Value::Double(_), Type::Decimal) | (_, Type::String | Type::Json | Type::Opaque) | (Value::Json(_), _) => {
            return by_text(value, to).map_err(refused);
        }
        (Value::Decimal(_), Type::Double) => {
            let converted = by_text(value, to).map_err(refused)?;
            let back = by_text(&converted, from);
            (converted, back)
        }
        _ => {
            let converted = value.cast(to).map_err(refused)?;
            let back = converted.cast(from);
            (converted, back)
        }
    };
    match back {
        Ok(back) if back.compare(value).is_some_and(|order| order.is_eq()) => Ok(converted),
        _ => Err(DbError::data(format!("{value} would become {converted} as a {to}"))),
    }
}

/// Parsing alone would round digits past the microsecond, and refuse midnight as a date.
pub fn parse_exactly(text: &str, to: Type) -> Result<Value, DbError> {
    if matches!(to, Type::Time | Type::Timestamp | Type::TimestampTz) {
        let fraction = text.split_once('.').map_or("", |(_, fraction)| fraction);
        if fraction.bytes().take_while(u8::is_ascii_digit).skip(6).any(|digit| digit != b'0') {
            return Err(DbError::data(format!("{text} is finer than a microsecond")));
        }
    }
    Value::parse(text, to).or_else(|error| match (to, Value::parse(text, Type::Timestamp)) {
        (Type::Date, Ok(timestamp)) => convert_exactly(&timestamp, to),
        _ => Err(DbError::data(error.to_string())),
    })
}

/// The double that prints as this float does: 0.1, not 0.10000000149011612.
pub fn widen_float(float: f32) -> f64 {
    float.to_string().parse().unwrap_or(f64::from(float))
}

pub fn narrow_to_float(double: f64) -> Result<f32, DbError> {
    let float = double as f32;
    if double.is_nan() || f64::from(float) == double || widen_float(float) == double {
        return Ok(float);
    }
    Err(DbError::data(format!("{double} would become {float} in a 4-byte float")))
}
