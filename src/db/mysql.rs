//! The MySQL and MariaDB driver, on the binary protocol of prepared statements.

use sqlx::encode::IsNull;
use sqlx::error::BoxDynError;
use sqlx::mysql::{MySqlArguments, MySqlColumn, MySqlConnectOptions, MySqlQueryResult, MySqlTypeInfo, MySqlValueRef};
use sqlx::{Arguments, AssertSqlSafe, Column, ConnectOptions, Decode, Encode, Executor, MySql, MySqlConnection};
use sqlx::{Row, SqlSafeStr, Statement, TypeInfo};

use super::convert::widen_float;
use super::rows::{Decoder, Stream};
use super::{DbError, Dialect, Query, ResultColumn};
use crate::record::{Date, Decimal, MICROS_PER_DAY, Time, Timestamp, Type, Value};

/// Without strict mode the server cuts and clamps values to fit. A cursor is read only as fast as its rows are
/// written, which the default `net_write_timeout` of a minute would end. By default only the first 256 characters of a
/// text are sorted, while all are compared, which loses rows between pages.
const SETUP: &str = "SET sql_mode = CONCAT(@@sql_mode, ',STRICT_ALL_TABLES'), autocommit = 1, \
                     net_write_timeout = 86400, max_sort_length = 16384, \
                     sort_buffer_size = CAST(GREATEST(@@sort_buffer_size, 2097152) AS UNSIGNED)";

/// The driver has no public names for these types, so they are taken from an answer.
const PROBE: &str = "SELECT VERSION(), CAST(CONNECTION_ID() AS SIGNED), 0.0, CURRENT_DATE, CURRENT_TIME(6), \
                     CAST('2000-01-01' AS DATETIME(6))";

pub(super) struct Session {
    pub(super) raw: MySqlConnection,
    pub(super) dialect: Dialect,
    types: ArgumentTypes,
}

struct ArgumentTypes {
    decimal: MySqlTypeInfo,
    date: MySqlTypeInfo,
    time: MySqlTypeInfo,
    datetime: MySqlTypeInfo,
}

impl Session {
    /// Also gives the server's id for the session.
    pub(super) async fn open(options: &MySqlConnectOptions, read_only: bool) -> Result<(Session, i64), DbError> {
        let mut raw = options.clone().pipes_as_concat(false).connect().await?;
        raw.execute(SETUP).await?;
        if read_only {
            raw.execute("SET SESSION TRANSACTION READ ONLY").await?;
        }
        let row = raw.fetch_one(PROBE).await?;
        let dialect = if row.try_get::<&str, _>(0)?.contains("MariaDB") { Dialect::MariaDb } else { Dialect::MySql };
        let [decimal, date, time, datetime] = [2, 3, 4, 5].map(|index| row.column(index).type_info().clone());
        Ok((Session { raw, dialect, types: ArgumentTypes { decimal, date, time, datetime } }, row.try_get(1)?))
    }

    pub(super) async fn describe(&mut self, query: &Query) -> Result<Vec<ResultColumn>, DbError> {
        let statement = self.raw.prepare(render(query).into_sql_str()).await?;
        let describe = |column: &MySqlColumn| ResultColumn {
            name: column.name().to_owned(),
            kind: MySqlType::resolve(column).kind(),
            compares_as_sorted: !has_flag(column, "ENUM") && !has_flag(column, "SET"),
            declared: String::new(),
        };
        Ok(statement.columns().iter().map(describe).collect())
    }

    pub(super) fn stream(&mut self, query: &Query) -> Result<Stream<'_, MySqlType>, DbError> {
        let mut arguments = MySqlArguments::default();
        arguments.reserve(query.arguments.len(), query.arguments.len() * size_of::<i64>());
        for value in query.values_in_order() {
            arguments.add(Parameter { value: value?, types: &self.types }).map_err(sqlx::Error::Encode)?;
        }
        Ok(Stream::new(self.raw.fetch_many(sqlx::query_with(render(query), arguments)), Vec::new()))
    }
}

fn render(query: &Query) -> AssertSqlSafe<String> {
    AssertSqlSafe(query.render(|sql, _| sql.push('?')))
}

/// The driver shows a column's flags only in its debug form.
fn has_flag(column: &MySqlColumn, flag: &str) -> bool {
    format!("{:?}", column.type_info()).split(['(', ')', ' ']).any(|word| word == flag)
}

#[derive(Clone, Copy)]
pub(super) enum MySqlType {
    Null,
    Signed,
    Unsigned,
    /// BIGINT UNSIGNED, whose upper half no long can hold.
    WideUnsigned,
    Bit,
    Float,
    Double,
    Decimal,
    Text,
    Json,
    Binary,
    Date,
    Time,
    DateTime,
    Timestamp,
}

impl MySqlType {
    fn kind(self) -> Type {
        match self {
            MySqlType::Null => Type::Null,
            MySqlType::Signed | MySqlType::Unsigned | MySqlType::Bit => Type::Long,
            MySqlType::WideUnsigned | MySqlType::Decimal => Type::Decimal,
            MySqlType::Float | MySqlType::Double => Type::Double,
            MySqlType::Text => Type::String,
            MySqlType::Json => Type::Json,
            MySqlType::Binary => Type::Binary,
            MySqlType::Date => Type::Date,
            MySqlType::Time => Type::Time,
            MySqlType::DateTime => Type::Timestamp,
            MySqlType::Timestamp => Type::TimestampTz,
        }
    }

    fn decode_bytes(self, bytes: &[u8]) -> Option<Value> {
        let text = || std::str::from_utf8(bytes).ok();
        let unsigned = || bytes.iter().rev().fold(0_u64, |sum, byte| sum << 8 | u64::from(*byte));
        Some(match self {
            MySqlType::Null => Value::Null,
            MySqlType::Signed => {
                let spare = 64_usize.checked_sub(8 * bytes.len())? % 64;
                Value::Long((unsigned() << spare).cast_signed() >> spare)
            }
            MySqlType::Unsigned => Value::Long(unsigned().cast_signed()),
            MySqlType::WideUnsigned => Value::Decimal(Decimal::new(unsigned().into(), 0)),
            MySqlType::Bit => {
                let bits = bytes.iter().fold(0_u64, |sum, byte| sum << 8 | u64::from(*byte));
                i64::try_from(bits).map_or_else(|_| Value::Opaque(bits.to_string().into()), Value::Long)
            }
            MySqlType::Float => Value::Double(widen_float(f32::from_le_bytes(*bytes.first_chunk()?))),
            MySqlType::Double => Value::Double(f64::from_le_bytes(*bytes.first_chunk()?)),
            MySqlType::Decimal => {
                let text = text()?;
                Value::parse(text, Type::Decimal).unwrap_or_else(|_| Value::Opaque(text.into()))
            }
            MySqlType::Text => Value::String(text()?.into()),
            MySqlType::Json => Value::Json(text()?.into()),
            MySqlType::Binary => Value::Binary(bytes.to_vec()),
            MySqlType::Time => decode_time(padded(bytes)?),
            MySqlType::Date | MySqlType::DateTime | MySqlType::Timestamp => self.decode_datetime(padded(bytes)?),
        })
    }

    fn decode_datetime(self, [_, y0, y1, month, day, hour, minute, second, u0, u1, u2, u3, _]: [u8; 13]) -> Value {
        let year = i16::from_le_bytes([y0, y1]);
        let micros = micros_of_day(hour.into(), minute, second, u32::from_le_bytes([u0, u1, u2, u3]));
        let Some(date) = Date::from_ymd(year.into(), month, day) else {
            // 0000-00-00 and the like, which are neither dates nor NULL.
            let time =
                if matches!(self, MySqlType::Date) { String::new() } else { format!(" {}", Value::Time(Time(micros))) };
            return Value::Opaque(format!("{year:04}-{month:02}-{day:02}{time}").into());
        };
        let timestamp = Timestamp(i64::from(date.0) * MICROS_PER_DAY + micros);
        match self {
            MySqlType::Date => Value::Date(date),
            MySqlType::DateTime => Value::Timestamp(timestamp),
            _ => Value::TimestampTz(timestamp),
        }
    }
}

/// Dates and times leave out the fields at their end that are zero.
fn padded(bytes: &[u8]) -> Option<[u8; 13]> {
    let mut fields = [0; 13];
    fields.get_mut(..bytes.len())?.copy_from_slice(bytes);
    Some(fields)
}

fn micros_of_day(hours: u32, minute: u8, second: u8, micros: u32) -> i64 {
    ((i64::from(hours) * 60 + i64::from(minute)) * 60 + i64::from(second)) * 1_000_000 + i64::from(micros)
}

/// A TIME may also be a duration, of up to 838 hours either way.
fn decode_time([_, negative, d0, d1, d2, d3, hour, minute, second, u0, u1, u2, u3]: [u8; 13]) -> Value {
    let hours = u32::from_le_bytes([d0, d1, d2, d3]) * 24 + u32::from(hour);
    let micros = u32::from_le_bytes([u0, u1, u2, u3]);
    if negative == 0 && hours < 24 {
        return Value::Time(Time(micros_of_day(hours, minute, second, micros)));
    }
    let sign = if negative == 0 { "" } else { "-" };
    let fraction = if micros == 0 { String::new() } else { format!(".{micros:06}") };
    Value::Opaque(format!("{sign}{hours:02}:{minute:02}:{second:02}{fraction}").into())
}

impl Decoder for MySqlType {
    type Database = MySql;

    fn resolve(column: &MySqlColumn) -> MySqlType {
        match column.type_info().name() {
            "NULL" => MySqlType::Null,
            "BOOLEAN" if has_flag(column, "UNSIGNED") => MySqlType::Unsigned,
            "BOOLEAN" | "TINYINT" | "SMALLINT" | "MEDIUMINT" | "INT" | "BIGINT" => MySqlType::Signed,
            "BIGINT UNSIGNED" => MySqlType::WideUnsigned,
            name if name.ends_with("UNSIGNED") || name == "YEAR" => MySqlType::Unsigned,
            "BIT" => MySqlType::Bit,
            "FLOAT" => MySqlType::Float,
            "DOUBLE" => MySqlType::Double,
            "DECIMAL" => MySqlType::Decimal,
            "JSON" => MySqlType::Json,
            "DATE" => MySqlType::Date,
            "TIME" => MySqlType::Time,
            "DATETIME" => MySqlType::DateTime,
            "TIMESTAMP" => MySqlType::Timestamp,
            "SET" => MySqlType::Text,
            _ if <str as sqlx::Type<MySql>>::compatible(column.type_info()) => MySqlType::Text,
            _ => MySqlType::Binary,
        }
    }

    fn decode(&self, raw: MySqlValueRef<'_>, slot: &mut Value) -> Result<(), DbError> {
        // The driver's own test for NULL also takes the zero date for one.
        let Ok(bytes) = <&[u8] as Decode<MySql>>::decode(raw) else { return Ok(()) };
        let malformed = || DbError::data(format!("the server sent a malformed {}", self.kind()));
        slot.fill(self.decode_bytes(bytes).ok_or_else(malformed)?);
        Ok(())
    }

    fn rows_matched(result: &MySqlQueryResult) -> u64 {
        result.rows_affected()
    }
}

struct Parameter<'a> {
    value: &'a Value,
    types: &'a ArgumentTypes,
}

impl sqlx::Type<MySql> for Parameter<'_> {
    fn type_info() -> MySqlTypeInfo {
        <str as sqlx::Type<MySql>>::type_info()
    }
}

impl Encode<'_, MySql> for Parameter<'_> {
    fn encode_by_ref(&self, out: &mut Vec<u8>) -> Result<IsNull, BoxDynError> {
        match self.value {
            Value::Null => return Ok(IsNull::Yes),
            Value::Boolean(truth) => out.extend(i64::from(*truth).to_le_bytes()),
            Value::Long(number) => out.extend(number.to_le_bytes()),
            Value::Double(number) if !number.is_finite() => {
                return Err(format!("MySQL cannot hold {}", self.value).into());
            }
            Value::Double(number) => out.extend(number.to_le_bytes()),
            Value::Binary(bytes) => return Encode::<MySql>::encode(&bytes[..], out),
            Value::String(text) | Value::Json(text) | Value::Opaque(text) => {
                return Encode::<MySql>::encode(text.as_str(), out);
            }
            Value::Date(date) => put_date(out, 4, *date)?,
            Value::Time(time) => {
                out.extend([12, 0, 0, 0, 0, 0]);
                put_time(out, time.0);
            }
            Value::Timestamp(time) | Value::TimestampTz(time) => {
                put_date(out, 11, time.date())?;
                put_time(out, time.time().0);
            }
            Value::Decimal(_) | Value::Interval(_) | Value::Uuid(_) => {
                // Their text is short enough for its length to take one byte.
                let length_at = out.len();
                out.push(0);
                self.value.write_text(out);
                out[length_at] = (out.len() - length_at - 1) as u8;
            }
        }
        Ok(IsNull::No)
    }

    fn produces(&self) -> Option<MySqlTypeInfo> {
        Some(match self.value {
            Value::Boolean(_) | Value::Long(_) => <i64 as sqlx::Type<MySql>>::type_info(),
            Value::Double(_) => <f64 as sqlx::Type<MySql>>::type_info(),
            Value::Binary(_) => <[u8] as sqlx::Type<MySql>>::type_info(),
            Value::Decimal(_) => self.types.decimal.clone(),
            Value::Date(_) => self.types.date.clone(),
            Value::Time(_) => self.types.time.clone(),
            Value::Timestamp(_) | Value::TimestampTz(_) => self.types.datetime.clone(),
            _ => return None,
        })
    }
}

fn put_date(out: &mut Vec<u8>, length: u8, date: Date) -> Result<(), BoxDynError> {
    let (year @ 0..=9999, month, day) = date.ymd() else {
        return Err(format!("MySQL cannot hold the date {date}").into());
    };
    out.push(length);
    out.extend((year as u16).to_le_bytes());
    out.extend([month, day]);
    Ok(())
}

fn put_time(out: &mut Vec<u8>, micros: i64) {
    let seconds = micros / 1_000_000;
    out.extend([seconds / 3600, seconds / 60 % 60, seconds % 60].map(|field| field as u8));
    out.extend(((micros % 1_000_000) as u32).to_le_bytes());
}
