//! What a table's column can hold.
//!
//! Databases refuse some values that do not fit, and round, pad or cut others without a word. Those are caught here.

use crate::db::{DbError, Dialect, PgType, SqliteType, convert_exactly, fits_sqlite_number, narrow_to_float};
use crate::record::{Type, Value, ValueError};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Limit {
    None,
    DecimalPlaces(i32),
    /// Decimal places of a second.
    SecondPlaces(u32),
    Characters(usize),
    ExactBytes(usize),
    Float,
    Year,
}

#[derive(Clone, Debug)]
pub struct TableColumn {
    pub name: String,
    pub quoted: String,
    pub kind: Type,
    limit: Limit,
    /// SQLite turns text in this column into a number where it can.
    coerces_text: bool,
    /// SQLite keeps this column's decimals as text, in which 1.5 and 1.50 would be two keys.
    padded_to: Option<u8>,
    /// The database may take values for equal that differ, by their case for instance.
    pub collated: bool,
    pub postgres: PostgresColumn,
}

#[derive(Clone, Debug, Default)]
pub struct PostgresColumn {
    /// None if its values must be sent as text.
    pub wire: Option<PgType>,
    /// Whether arrays of the type can be sent in binary too.
    pub built_in: bool,
    pub type_name: String,
    pub collation: Option<String>,
}

impl TableColumn {
    fn new(dialect: Dialect, name: &str, kind: Type, limit: Limit) -> TableColumn {
        TableColumn {
            name: name.to_owned(),
            quoted: dialect.quote(name),
            kind,
            limit,
            coerces_text: false,
            padded_to: None,
            collated: matches!(kind, Type::String | Type::Opaque | Type::Json | Type::Null),
            postgres: PostgresColumn::default(),
        }
    }

    /// `modifier` is the column's `atttypmod`.
    pub fn postgres(name: &str, postgres: PostgresColumn, modifier: i32) -> TableColumn {
        const HEADER: i32 = 4;
        let limit = match postgres.wire {
            Some(PgType::Float4) => Limit::Float,
            _ if modifier < 0 => Limit::None,
            // The scale is the lowest 11 bits, and has a sign.
            Some(PgType::Numeric) => Limit::DecimalPlaces((modifier - HEADER) << 21 >> 21),
            Some(PgType::Text) if postgres.type_name != "bpchar" => Limit::Characters((modifier - HEADER) as usize),
            Some(PgType::Time | PgType::Timestamp | PgType::TimestampTz | PgType::Interval) => {
                Limit::SecondPlaces((modifier & 0xffff).min(6).cast_unsigned())
            }
            _ => Limit::None,
        };
        let mut column =
            TableColumn::new(Dialect::Postgres, name, postgres.wire.map_or(Type::Opaque, PgType::kind), limit);
        column.collated &=
            postgres.collation.is_some() || !matches!(&*postgres.type_name, "text" | "character varying");
        TableColumn { postgres, ..column }
    }

    /// `declared` is as in `decimal(12,2) unsigned`.
    pub fn mysql(name: &str, declared: &str) -> TableColumn {
        let mut parts = declared.split(['(', ',', ')', ' ']);
        let base = parts.next().unwrap_or_default();
        let [size, places] = [(); 2].map(|()| parts.next().and_then(|number| number.parse::<u16>().ok()));
        let seconds = Limit::SecondPlaces(size.unwrap_or(0).into());
        let (kind, limit) = match (base, places) {
            ("bigint", _) if declared.contains("unsigned") => (Type::Decimal, Limit::DecimalPlaces(0)),
            ("bit", _) if size == Some(64) => (Type::Decimal, Limit::DecimalPlaces(0)),
            ("tinyint" | "smallint" | "mediumint" | "int" | "bigint" | "bit", _) => (Type::Long, Limit::None),
            ("year", _) => (Type::Long, Limit::Year),
            ("decimal" | "float" | "double", Some(places)) => (Type::Decimal, Limit::DecimalPlaces(places.into())),
            ("float", _) => (Type::Double, Limit::Float),
            ("double", _) => (Type::Double, Limit::None),
            ("date", _) => (Type::Date, Limit::None),
            ("time", _) => (Type::Time, seconds),
            ("datetime", _) => (Type::Timestamp, seconds),
            ("timestamp", _) => (Type::TimestampTz, seconds),
            ("json", _) => (Type::Json, Limit::None),
            ("uuid", _) => (Type::Uuid, Limit::None),
            ("varchar", _) => (Type::String, size.map_or(Limit::None, |size| Limit::Characters(size.into()))),
            ("binary", _) => (Type::Binary, size.map_or(Limit::None, |size| Limit::ExactBytes(size.into()))),
            ("char" | "enum" | "set" | "inet4" | "inet6", _) => (Type::String, Limit::None),
            _ if base.ends_with("text") => (Type::String, Limit::None),
            _ => (Type::Binary, Limit::None),
        };
        TableColumn::new(Dialect::MySql, name, kind, limit)
    }

    pub fn sqlite(name: &str, declared: &str) -> TableColumn {
        let SqliteType { kind, scale, keeps_text } = SqliteType::declared(declared);
        let limit = scale.map_or(Limit::None, |scale| Limit::DecimalPlaces(scale.into()));
        let padded_to = scale.filter(|_| keeps_text);
        TableColumn { coerces_text: !keeps_text, padded_to, ..TableColumn::new(Dialect::Sqlite, name, kind, limit) }
    }

    /// The value as this column must be given it, if that is not as it is.
    #[inline]
    pub fn fit(&self, value: &Value) -> Result<Option<Value>, DbError> {
        if value.kind() == self.kind || value.is_null() {
            return self.check(value).map(|()| self.padded(value));
        }
        let converted = match (convert_exactly(value, self.kind), value) {
            (Ok(converted), _) => converted,
            // What no value of ours can hold, the column still may: the database judges its text.
            (Err(_), Value::Opaque(_)) if self.takes_opaque_text() => value.clone(),
            (Err(_), Value::String(text)) if self.kind == Type::Decimal && decimal_places(text).is_some() => {
                Value::Opaque(text.clone())
            }
            (Err(error), _) => return Err(error),
        };
        self.check(&converted).map(|()| self.padded(&converted).or(Some(converted)))
    }

    #[inline]
    fn padded(&self, value: &Value) -> Option<Value> {
        let (Some(scale), Value::Decimal(decimal)) = (self.padded_to, value) else { return None };
        decimal.round(scale.into()).ok().map(Value::Decimal)
    }

    fn takes_opaque_text(&self) -> bool {
        matches!(self.kind, Type::Decimal | Type::Date | Type::Time | Type::Timestamp | Type::TimestampTz)
    }

    #[inline]
    fn check(&self, value: &Value) -> Result<(), DbError> {
        let fits = match (self.limit, value) {
            (Limit::DecimalPlaces(places), Value::Decimal(decimal)) => {
                i32::from(decimal.scale()) <= places || decimal.round(places).is_ok_and(|rounded| rounded == *decimal)
            }
            (Limit::DecimalPlaces(places), Value::Opaque(text)) => {
                decimal_places(text).is_none_or(|used| used <= places)
            }
            (Limit::SecondPlaces(places), _) => {
                let micros = match value {
                    Value::Time(time) => time.0,
                    Value::Timestamp(time) | Value::TimestampTz(time) => time.0,
                    Value::Interval(interval) => interval.micros,
                    Value::Opaque(text) => {
                        text.split_once('.').and_then(|(_, micros)| micros.parse().ok()).unwrap_or(0)
                    }
                    _ => 0,
                };
                micros % 10_i64.pow(6 - places) == 0
            }
            (Limit::Characters(most), Value::String(text)) => text.len() <= most || text.chars().count() <= most,
            (Limit::ExactBytes(length), Value::Binary(bytes)) => bytes.len() == length,
            (Limit::Float, Value::Double(number)) => narrow_to_float(*number).map(|_| true)?,
            (Limit::Year, Value::Long(year)) => !(1..100).contains(year),
            _ => true,
        };
        if fits && !(self.coerces_text && sqlite_would_change(value)) { Ok(()) } else { Err(self.misfit(value, fits)) }
    }

    #[cold]
    fn misfit(&self, value: &Value, within_limit: bool) -> DbError {
        let shown = ValueError::excerpt(&value.to_string());
        DbError::data(match self.limit {
            Limit::DecimalPlaces(places) if !within_limit => {
                format!("{shown} has more than {places} decimal places: round it in a `select`")
            }
            Limit::SecondPlaces(places) if !within_limit => {
                format!(
                    "{shown} has more than {places} decimal places of a second: cut them with date_trunc in a `select`"
                )
            }
            Limit::Characters(most) => format!("{shown} is too long: the column holds {most} characters"),
            Limit::ExactBytes(length) => format!("{shown} does not have exactly {length} bytes"),
            Limit::Year => format!("{shown} is not a year of four digits"),
            _ => format!("SQLite would change {shown} by storing it as a number: add TEXT to the column's type"),
        })
    }
}

/// For plain digits with or without a point, how many places after it matter.
fn decimal_places(text: &str) -> Option<i32> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let plain = !whole.is_empty() && whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
    plain.then(|| fraction.trim_end_matches('0').len() as i32)
}

fn sqlite_would_change(value: &Value) -> bool {
    match (value, value.as_str()) {
        (Value::Decimal(decimal), _) => !fits_sqlite_number(*decimal),
        (_, Some(text)) => {
            text.trim().parse::<f64>().is_ok_and(|number| number.is_finite() && number.to_string() != text)
        }
        _ => false,
    }
}
