//! Conversion between types, as PostgreSQL's `CAST` does it.

use compact_str::ToCompactString;

use super::{Decimal, Interval, MICROS_PER_DAY, Time, Type, Value, ValueError};

impl Type {
    /// Whether [`Value::cast`] can succeed for some value of this type.
    pub fn casts_to(self, to: Self) -> bool {
        use Type::*;
        self == to
            || matches!(
                (self, to),
                (Null | String | Opaque, _)
                    | (_, Null | String | Opaque)
                    | (Long | Double | Decimal | Json, Long | Double | Decimal)
                    | (Long | Json, Boolean)
                    | (Boolean, Long)
                    | (Date | Timestamp | TimestampTz, Date | Timestamp | TimestampTz)
                    | (Timestamp | TimestampTz | Interval, Time)
                    | (Time, Interval)
            )
    }
}

impl Value {
    /// Like SQL's `CAST`, this may round a number or drop the time of day. NULL stays NULL, and a cast to
    /// [`Type::Null`], which says nothing about the type, changes nothing.
    pub fn cast(&self, to: Type) -> Result<Self, ValueError> {
        let out_of_range = || ValueError::out_of_range(to);
        Ok(match (self, to) {
            (Self::Null, _) | (_, Type::Null) => self.clone(),
            _ if self.kind() == to => self.clone(),
            (Self::String(text), Type::Date) => {
                Self::parse(text, to).or_else(|error| Self::parse(text, Type::Timestamp).or(Err(error))?.cast(to))?
            }
            (Self::String(text) | Self::Opaque(text), _) => Self::parse(text, to)?,
            (_, Type::String) => Self::String(self.to_compact_string()),
            (_, Type::Opaque) => Self::Opaque(self.to_compact_string()),
            (Self::Boolean(truth), Type::Long) => Self::Long((*truth).into()),
            (Self::Long(number), Type::Boolean) => Self::Boolean(*number != 0),
            (Self::Long(number), Type::Decimal) => Self::Decimal((*number).into()),
            (Self::Long(_) | Self::Decimal(_), Type::Double) => self.to_f64().into(),
            (Self::Decimal(number), Type::Long) => {
                Self::Long(number.round(0)?.mantissa().try_into().map_err(|_| out_of_range())?)
            }
            (Self::Double(number), Type::Long) => {
                let whole = number.round_ties_even();
                let range = i64::MIN as f64..-(i64::MIN as f64);
                Self::Long(range.contains(&whole).then_some(whole as i64).ok_or_else(out_of_range)?)
            }
            (Self::Double(number), Type::Decimal) => Self::Decimal(fifteen_digits(*number)?),
            (Self::Date(date), Type::Timestamp) => Self::Timestamp(date.at(Time::MIDNIGHT)?),
            (Self::Date(date), Type::TimestampTz) => Self::TimestampTz(date.at(Time::MIDNIGHT)?),
            (Self::Timestamp(timestamp) | Self::TimestampTz(timestamp), Type::Date) => Self::Date(timestamp.date()),
            (Self::Timestamp(timestamp) | Self::TimestampTz(timestamp), Type::Time) => Self::Time(timestamp.time()),
            (Self::Timestamp(timestamp), Type::TimestampTz) => Self::TimestampTz(*timestamp),
            (Self::TimestampTz(timestamp), Type::Timestamp) => Self::Timestamp(*timestamp),
            (Self::Time(time), Type::Interval) => Self::Interval(Interval::from_micros(time.0)),
            (Self::Interval(interval), Type::Time) => Self::Time(Time(interval.micros.rem_euclid(MICROS_PER_DAY))),
            (Self::Json(text), Type::Long | Type::Double | Type::Decimal) => {
                Self::parse(text, Type::Decimal)?.cast(to)?
            }
            (Self::Json(text), Type::Boolean) => {
                Self::Boolean(text.trim_ascii().parse().map_err(|_| ValueError::invalid(text, to))?)
            }
            _ => return Err(ValueError::new(format!("cannot cast {} to {to}", self.kind()))),
        })
    }
}

/// Fifteen digits are all that a double is sure to have kept of the decimal that it was made from.
fn fifteen_digits(number: f64) -> Result<Decimal, ValueError> {
    let text = format!("{number:.14e}");
    let (digits, exponent) = text.split_once('e').ok_or_else(|| ValueError::invalid(&text, Type::Decimal))?;
    format!("{}e{exponent}", digits.trim_end_matches('0')).parse()
}
