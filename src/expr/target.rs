//! What a cast converts to: a type, and the limits that its SQL name adds.

use sqlparser::ast::{CharacterLength, DataType, ExactNumberInfo, TimezoneInfo};

use super::ExprError;
use super::functions::{normalize_json, prefix};
use crate::record::{Decimal, Type, Value, ValueError};

#[derive(Debug, Clone, Copy)]
pub struct Target {
    pub kind: Type,
    limit: Option<Limit>,
}

#[derive(Debug, Clone, Copy)]
enum Limit {
    Bits(u32),
    Digits {
        precision: u32,
        scale: i32,
    },
    Characters(usize),
    /// The one way in which `jsonb` writes a document.
    NormalJson,
}

impl From<Type> for Target {
    fn from(kind: Type) -> Self {
        Self { kind, limit: None }
    }
}

impl Target {
    pub fn of(name: &DataType) -> Result<Self, ExprError> {
        use DataType::*;
        let limited = |kind, limit| Ok(Self { kind, limit: Some(limit) });
        let kind = match name {
            Bool | Boolean => Type::Boolean,
            SmallInt(None) | Int2(None) => return limited(Type::Long, Limit::Bits(16)),
            Int(None) | Integer(None) | Int4(None) => return limited(Type::Long, Limit::Bits(32)),
            BigInt(None) | Int8(None) => Type::Long,
            Float8 | DoublePrecision | Float(ExactNumberInfo::None) | Double(ExactNumberInfo::None) => Type::Double,
            Numeric(digits) | Decimal(digits) | Dec(digits) => match *digits {
                ExactNumberInfo::None => Type::Decimal,
                ExactNumberInfo::Precision(precision) => return limited(Type::Decimal, Limit::digits(precision, 0)?),
                ExactNumberInfo::PrecisionAndScale(precision, scale) => {
                    return limited(Type::Decimal, Limit::digits(precision, scale)?);
                }
            },
            Text | String(None) | Varchar(None) | CharacterVarying(None) => Type::String,
            Varchar(Some(CharacterLength::IntegerLength { length: length @ 1.., unit: None }))
            | CharacterVarying(Some(CharacterLength::IntegerLength { length: length @ 1.., unit: None })) => {
                return limited(Type::String, Limit::Characters(*length as usize));
            }
            Bytea | Binary(None) => Type::Binary,
            Date => Type::Date,
            Time(None, TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) => Type::Time,
            Timestamp(None, TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) => Type::Timestamp,
            Timestamp(None, TimezoneInfo::Tz | TimezoneInfo::WithTimeZone) => Type::TimestampTz,
            Interval { fields: None, precision: None } => Type::Interval,
            JSON => Type::Json,
            JSONB => return limited(Type::Json, Limit::NormalJson),
            Uuid => Type::Uuid,
            _ if name.to_string().eq_ignore_ascii_case("long") => Type::Long,
            _ => {
                let known = "boolean int bigint double numeric text varchar bytea date time timestamp timestamptz \
                             interval json jsonb uuid";
                return Err(ExprError::unknown("type", &name.to_string().to_lowercase(), known.split(' ')));
            }
        };
        Ok(kind.into())
    }

    #[inline]
    pub fn cast(self, value: &Value) -> Result<Value, ValueError> {
        match self.limit {
            None => value.cast(self.kind),
            Some(limit) => limit.impose(value.cast(self.kind)?),
        }
    }
}

impl Limit {
    fn impose(self, value: Value) -> Result<Value, ValueError> {
        match (self, &value) {
            (Limit::Bits(bits), Value::Long(number)) if !matches!(number >> (bits - 1), 0 | -1) => {
                Err(ValueError::new(format!("{number} does not fit an integer of {bits} bits")))
            }
            (Limit::Digits { precision, scale }, Value::Decimal(number)) => match number.round(scale)? {
                rounded if rounded.digits() <= precision => Ok(rounded.into()),
                _ => Err(ValueError::new(format!("{number} does not fit numeric({precision}, {scale})"))),
            },
            (Limit::Characters(length), Value::String(text)) => Ok(prefix(text, length).into()),
            (Limit::NormalJson, Value::Json(text)) => Ok(Value::Json(normalize_json(text)?)),
            _ => Ok(value),
        }
    }

    fn digits(precision: u64, scale: i64) -> Result<Self, ExprError> {
        if (1..=u64::from(Decimal::MAX_DIGITS)).contains(&precision) && (0..=precision as i64).contains(&scale) {
            return Ok(Self::Digits { precision: precision as u32, scale: scale as i32 });
        }
        Err(ExprError::new(format!("numeric({precision}, {scale}) needs 0 <= scale <= precision <= 38")))
    }
}
