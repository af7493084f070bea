//! The binary forms of PostgreSQL's common types, as results, arguments, array elements and COPY fields.

use compact_str::CompactString;
use sqlx::postgres::{PgColumn, PgQueryResult, PgTypeInfo, PgTypeKind, PgValueRef};
use sqlx::{Column, Postgres, TypeInfo, ValueRef};

use super::numeric;
use crate::db::convert::widen_float;
use crate::db::rows::Decoder;
use crate::db::{DbError, convert_exactly, narrow_to_float};
use crate::record::{Date, Interval, MICROS_PER_DAY, Time, Timestamp, Type, Value};

/// PostgreSQL counts from the year 2000.
const EPOCH_DAYS: i32 = 10_957;
const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * MICROS_PER_DAY;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PgType {
    Bool,
    Int2,
    Int4,
    Int8,
    Oid,
    Float4,
    Float8,
    Numeric,
    /// Any type whose binary form is its text: the character types, enums and citext.
    Text,
    Bytea,
    Date,
    Time,
    Timestamp,
    TimestampTz,
    Interval,
    Json,
    Jsonb,
    Uuid,
    Void,
}

impl PgType {
    pub fn from_oid(oid: u32) -> Option<PgType> {
        Some(match oid {
            16 => PgType::Bool,
            17 => PgType::Bytea,
            19 | 25 | 1042 | 1043 => PgType::Text,
            20 => PgType::Int8,
            21 => PgType::Int2,
            23 => PgType::Int4,
            26 => PgType::Oid,
            114 => PgType::Json,
            700 => PgType::Float4,
            701 => PgType::Float8,
            1082 => PgType::Date,
            1083 => PgType::Time,
            1114 => PgType::Timestamp,
            1184 => PgType::TimestampTz,
            1186 => PgType::Interval,
            1700 => PgType::Numeric,
            2278 => PgType::Void,
            2950 => PgType::Uuid,
            3802 => PgType::Jsonb,
            _ => return None,
        })
    }

    pub(super) fn of(type_info: &PgTypeInfo) -> Option<PgType> {
        type_info.oid().and_then(|oid| PgType::from_oid(oid.0)).or_else(|| match type_info.kind() {
            PgTypeKind::Enum(_) => Some(PgType::Text),
            PgTypeKind::Domain(base) => PgType::of(base),
            _ => (type_info.name().rsplit('.').next() == Some("citext")).then_some(PgType::Text),
        })
    }

    pub fn kind(self) -> Type {
        match self {
            PgType::Bool => Type::Boolean,
            PgType::Int2 | PgType::Int4 | PgType::Int8 | PgType::Oid => Type::Long,
            PgType::Float4 | PgType::Float8 => Type::Double,
            PgType::Numeric => Type::Decimal,
            PgType::Text => Type::String,
            PgType::Bytea => Type::Binary,
            PgType::Date => Type::Date,
            PgType::Time => Type::Time,
            PgType::Timestamp => Type::Timestamp,
            PgType::TimestampTz => Type::TimestampTz,
            PgType::Interval => Type::Interval,
            PgType::Json | PgType::Jsonb => Type::Json,
            PgType::Uuid => Type::Uuid,
            PgType::Void => Type::Null,
        }
    }

    /// The name of the type that holds every value of this kind.
    pub fn name_for(kind: Type) -> &'static str {
        match kind {
            Type::Boolean => "bool",
            Type::Long => "int8",
            Type::Double => "float8",
            Type::Decimal => "numeric",
            Type::Binary => "bytea",
            Type::Date => "date",
            Type::Time => "time",
            Type::Timestamp => "timestamp",
            Type::TimestampTz => "timestamptz",
            Type::Interval => "interval",
            Type::Json => "jsonb",
            Type::Uuid => "uuid",
            Type::String | Type::Opaque | Type::Null => "text",
        }
    }

    /// Appends a value that is not NULL.
    pub(super) fn encode(self, value: &Value, out: &mut Vec<u8>) -> Result<(), DbError> {
        let out_of_range = |name: &str| DbError::data(format!("{value} is out of range for type {name}"));
        match (self, value) {
            (PgType::Bool, Value::Boolean(truth)) => out.push(u8::from(*truth)),
            (PgType::Int2, &Value::Long(n)) => {
                out.extend(i16::try_from(n).map_err(|_| out_of_range("smallint"))?.to_be_bytes());
            }
            (PgType::Int4, &Value::Long(n)) => {
                out.extend(i32::try_from(n).map_err(|_| out_of_range("integer"))?.to_be_bytes());
            }
            (PgType::Oid, &Value::Long(n)) => {
                out.extend(u32::try_from(n).map_err(|_| out_of_range("oid"))?.to_be_bytes())
            }
            (PgType::Int8, Value::Long(n)) => out.extend(n.to_be_bytes()),
            (PgType::Float4, Value::Double(x)) => out.extend(narrow_to_float(*x)?.to_be_bytes()),
            (PgType::Float8, Value::Double(x)) => out.extend(x.to_be_bytes()),
            (PgType::Numeric, Value::Decimal(decimal)) => numeric::encode(*decimal, out),
            (PgType::Numeric, Value::Opaque(text)) => numeric::encode_text(text, out)?,
            (PgType::Text, Value::String(text) | Value::Opaque(text)) | (PgType::Json, Value::Json(text)) => {
                out.extend_from_slice(text.as_bytes());
            }
            (PgType::Jsonb, Value::Json(text)) => {
                out.push(1);
                out.extend_from_slice(text.as_bytes());
            }
            (PgType::Bytea, Value::Binary(bytes)) => out.extend_from_slice(bytes),
            (PgType::Date, Value::Date(date)) => out.extend((date.0 - EPOCH_DAYS).to_be_bytes()),
            (PgType::Time, Value::Time(time)) => out.extend(time.0.to_be_bytes()),
            (PgType::Timestamp, Value::Timestamp(time)) | (PgType::TimestampTz, Value::TimestampTz(time)) => {
                out.extend((time.0 - EPOCH_MICROS).to_be_bytes());
            }
            (PgType::Date, Value::Opaque(text)) if text.ends_with("infinity") => {
                out.extend(if text.starts_with('-') { i32::MIN } else { i32::MAX }.to_be_bytes());
            }
            (PgType::Timestamp | PgType::TimestampTz, Value::Opaque(text)) if text.ends_with("infinity") => {
                out.extend(if text.starts_with('-') { i64::MIN } else { i64::MAX }.to_be_bytes());
            }
            (PgType::Interval, Value::Interval(interval)) => {
                out.extend(interval.micros.to_be_bytes());
                out.extend(interval.days.to_be_bytes());
                out.extend(interval.months.to_be_bytes());
            }
            (PgType::Uuid, Value::Uuid(bytes)) => out.extend_from_slice(bytes),
            _ => match convert_exactly(value, self.kind())? {
                converted if converted.kind() != value.kind() => self.encode(&converted, out)?,
                _ => return Err(out_of_range(PgType::name_for(self.kind()))),
            },
        }
        Ok(())
    }

    /// Appends a value with its length before it, as arrays and COPY have it.
    fn encode_field(self, value: &Value, out: &mut Vec<u8>) -> Result<(), DbError> {
        let start = out.len();
        out.extend((-1_i32).to_be_bytes());
        if !value.is_null() {
            self.encode(value, out)?;
            let length = i32::try_from(out.len() - start - 4).map_err(|_| DbError::data("a value is over 2 GB"))?;
            out[start..start + 4].copy_from_slice(&length.to_be_bytes());
        }
        Ok(())
    }

    /// Each kind is stored where it is made: a value that passes through a variable is written and read back.
    #[inline]
    fn decode(self, bytes: &[u8], slot: &mut Value) -> Option<()> {
        let int4 = |at: usize| Some(i32::from_be_bytes(*bytes.get(at..)?.first_chunk()?));
        let int8 = || Some(i64::from_be_bytes(*bytes.first_chunk()?));
        let infinity = |negative| Value::Opaque(if negative { "-infinity" } else { "infinity" }.into());
        match self {
            PgType::Bool => slot.fill(Value::Boolean(*bytes.first()? != 0)),
            PgType::Int2 => slot.fill(Value::Long(i16::from_be_bytes(*bytes.first_chunk()?).into())),
            PgType::Int4 => slot.fill(Value::Long(int4(0)?.into())),
            PgType::Oid => slot.fill(Value::Long(int4(0)?.cast_unsigned().into())),
            PgType::Int8 => slot.fill(Value::Long(int8()?)),
            PgType::Float4 => slot.fill(Value::Double(widen_float(f32::from_be_bytes(*bytes.first_chunk()?)))),
            PgType::Float8 => slot.fill(Value::Double(f64::from_be_bytes(*bytes.first_chunk()?))),
            PgType::Numeric => numeric::decode(bytes, slot)?,
            PgType::Text => slot.fill_text(std::str::from_utf8(bytes).ok()?),
            PgType::Bytea => slot.fill(Value::Binary(bytes.to_vec())),
            PgType::Date => match int4(0)? {
                days @ (i32::MIN | i32::MAX) => slot.fill(infinity(days < 0)),
                days => slot.fill(Value::Date(Date(days.checked_add(EPOCH_DAYS)?))),
            },
            PgType::Time => slot.fill(Value::Time(Time(int8()?))),
            PgType::Timestamp | PgType::TimestampTz => match int8()? {
                micros @ (i64::MIN | i64::MAX) => slot.fill(infinity(micros < 0)),
                micros => {
                    let time = Timestamp(micros.checked_add(EPOCH_MICROS)?);
                    slot.fill(if self == PgType::Timestamp {
                        Value::Timestamp(time)
                    } else {
                        Value::TimestampTz(time)
                    });
                }
            },
            PgType::Interval => slot.fill(Interval { micros: int8()?, days: int4(8)?, months: int4(12)? }.into()),
            PgType::Json => slot.fill(Value::Json(text(bytes)?)),
            PgType::Jsonb => slot.fill(Value::Json(text(bytes.get(1..)?)?)),
            PgType::Uuid => slot.fill(Value::Uuid(*bytes.first_chunk()?)),
            PgType::Void => {}
        }
        Some(())
    }
}

#[inline]
fn text(bytes: &[u8]) -> Option<CompactString> {
    CompactString::from_utf8(bytes).ok()
}

/// A column's type, or nothing for one that the statement was rewritten to give as text.
pub(in crate::db) struct PgDecoder(pub(super) Option<PgType>);

impl Decoder for PgDecoder {
    type Database = Postgres;

    fn resolve(column: &PgColumn) -> PgDecoder {
        PgDecoder(PgType::of(column.type_info()).filter(|_| column.name() != OPAQUE_COLUMN))
    }

    #[inline]
    fn decode(&self, raw: PgValueRef<'_>, slot: &mut Value) -> Result<(), DbError> {
        if raw.is_null() {
            return Ok(());
        }
        let decoded = raw.as_bytes().ok().and_then(|bytes| match self.0 {
            Some(pg_type) => pg_type.decode(bytes, slot),
            None => text(bytes).map(|text| slot.fill(Value::Opaque(text))),
        });
        decoded.ok_or_else(|| DbError::data(format!("a value of type {} is out of range", raw.type_info().name())))
    }

    fn rows_matched(result: &PgQueryResult) -> u64 {
        result.rows_affected()
    }
}

/// The name of a result column that holds the text of a type with no [`PgType`].
pub(super) const OPAQUE_COLUMN: &str = "tranche_opaque";

pub(super) fn put_array(out: &mut Vec<u8>, element: PgType, oid: u32, values: &[Value]) -> Result<(), DbError> {
    let (dimensions, flags, lower_bound) = (1, 0, 1);
    out.extend([dimensions, flags, oid, values.len() as u32, lower_bound].map(u32::to_be_bytes).as_flattened());
    values.iter().try_for_each(|value| element.encode_field(value, out))
}

pub(super) const COPY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
pub(super) const COPY_TRAILER: [u8; 2] = (-1_i16).to_be_bytes();

pub(super) fn put_copy_row(out: &mut Vec<u8>, types: &[PgType], row: &[Value]) -> Result<(), DbError> {
    out.extend((types.len() as i16).to_be_bytes());
    types.iter().zip(row).try_for_each(|(pg_type, value)| pg_type.encode_field(value, out))
}
