//! One field of a row.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use compact_str::CompactString;

use super::{Date, Decimal, Interval, Time, Timestamp, Type};

/// Two values are equal if they are of one type and would be one key in a table; NULL equals NULL.
// A tag of a whole word lets a value be copied by words.
#[derive(Debug, Clone, Default)]
#[repr(u64)]
pub enum Value {
    #[default]
    Null,
    Boolean(bool),
    Long(i64),
    Double(f64),
    Decimal(Decimal),
    String(CompactString),
    Binary(Vec<u8>),
    Date(Date),
    Time(Time),
    Timestamp(Timestamp),
    TimestampTz(Timestamp),
    Interval(Interval),
    /// Valid JSON, as it was written.
    Json(CompactString),
    Uuid([u8; 16]),
    /// The source's own text for what is carried but not computed with: arrays, ranges, numerics of more than
    /// 38 digits, infinite dates. It can turn up in a column of another type.
    Opaque(CompactString),
}

const _: () = assert!(size_of::<Value>() <= 32);

impl Value {
    #[inline]
    pub fn kind(&self) -> Type {
        match self {
            Self::Null => Type::Null,
            Self::Boolean(_) => Type::Boolean,
            Self::Long(_) => Type::Long,
            Self::Double(_) => Type::Double,
            Self::Decimal(_) => Type::Decimal,
            Self::String(_) => Type::String,
            Self::Binary(_) => Type::Binary,
            Self::Date(_) => Type::Date,
            Self::Time(_) => Type::Time,
            Self::Timestamp(_) => Type::Timestamp,
            Self::TimestampTz(_) => Type::TimestampTz,
            Self::Interval(_) => Type::Interval,
            Self::Json(_) => Type::Json,
            Self::Uuid(_) => Type::Uuid,
            Self::Opaque(_) => Type::Opaque,
        }
    }

    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Replaces a NULL. With nothing to drop first, the new value is built in place, which a row's loops depend on.
    #[inline(always)]
    pub(crate) fn fill(&mut self, value: Self) {
        debug_assert!(self.is_null());
        std::mem::forget(std::mem::replace(self, value));
    }

    /// As [`Value::fill`], with a string.
    #[inline(always)]
    pub(crate) fn fill_text(&mut self, text: &str) {
        self.fill(Self::String(CompactString::default()));
        if let Self::String(own) = self {
            own.push_str(text);
        }
    }

    /// As [`Value::fill`], with a copy. The commonest kinds are spared the call to `clone`.
    #[inline(always)]
    pub(crate) fn fill_from(&mut self, value: &Self) {
        match value {
            Self::Long(number) => self.fill(Self::Long(*number)),
            Self::Decimal(number) => self.fill(Self::Decimal(*number)),
            _ => self.fill(value.clone()),
        }
    }

    /// The text of a value that is held as text: a string, JSON or an opaque value.
    #[inline]
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) | Self::Json(text) | Self::Opaque(text) => Some(text),
            _ => None,
        }
    }

    #[inline]
    pub fn as_long(&self) -> Option<i64> {
        if let Self::Long(number) = self { Some(*number) } else { None }
    }

    #[inline]
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Boolean(truth) = self { Some(*truth) } else { None }
    }

    /// Roughly the memory that the value takes.
    #[inline]
    pub fn byte_size(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::String(text) | Self::Json(text) | Self::Opaque(text) if text.is_heap_allocated() => text.len(),
                Self::Binary(bytes) => bytes.len(),
                _ => 0,
            }
    }

    /// None if either is NULL or their types have no common order. Numbers of any type compare, as do dates with
    /// timestamps. Text goes by its bytes, whatever a database's collation would say; NaN is the largest double.
    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        Some(match (self, other) {
            (Self::Long(left), Self::Long(right)) => left.cmp(right),
            (Self::Decimal(left), Self::Decimal(right)) => left.cmp(right),
            (Self::Decimal(left), Self::Long(right)) => left.cmp(&Decimal::from(*right)),
            (Self::Long(left), Self::Decimal(right)) => Decimal::from(*left).cmp(right),
            (Self::String(left), Self::String(right))
            | (Self::Json(left), Self::Json(right))
            | (Self::Opaque(left), Self::Opaque(right)) => left.cmp(right),
            (Self::Boolean(left), Self::Boolean(right)) => left.cmp(right),
            (Self::Binary(left), Self::Binary(right)) => left.cmp(right),
            (Self::Time(left), Self::Time(right)) => left.cmp(right),
            (Self::Interval(left), Self::Interval(right)) => left.cmp(right),
            (Self::Uuid(left), Self::Uuid(right)) => left.cmp(right),
            (Self::Double(_), _) | (_, Self::Double(_)) => {
                let (left, right) = (self.to_f64()?, other.to_f64()?);
                left.partial_cmp(&right).unwrap_or_else(|| left.is_nan().cmp(&right.is_nan()))
            }
            _ => self.micros_since_1970()?.cmp(&other.micros_since_1970()?),
        })
    }

    pub(super) fn to_f64(&self) -> Option<f64> {
        match self {
            Self::Long(number) => Some(*number as f64),
            Self::Double(number) => Some(*number),
            Self::Decimal(number) => Some(number.to_f64()),
            _ => None,
        }
    }

    fn micros_since_1970(&self) -> Option<i128> {
        match self {
            Self::Date(date) => Some(i128::from(date.0) * i128::from(super::MICROS_PER_DAY)),
            Self::Timestamp(timestamp) | Self::TimestampTz(timestamp) => Some(timestamp.0.into()),
            _ => None,
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.kind() == other.kind() && self.compare(other).is_none_or(Ordering::is_eq)
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Null => state.write_u8(0),
            Self::Boolean(truth) => truth.hash(state),
            Self::Long(number) => number.hash(state),
            Self::Double(number) if number.is_nan() || *number == 0.0 => state.write_u8(0),
            Self::Double(number) => number.to_bits().hash(state),
            Self::Decimal(number) => number.hash(state),
            Self::String(text) | Self::Json(text) | Self::Opaque(text) => text.hash(state),
            Self::Binary(bytes) => bytes.hash(state),
            Self::Date(date) => date.hash(state),
            Self::Time(time) => time.hash(state),
            Self::Timestamp(timestamp) | Self::TimestampTz(timestamp) => timestamp.hash(state),
            Self::Interval(interval) => interval.hash(state),
            Self::Uuid(bytes) => bytes.hash(state),
        }
    }
}

macro_rules! values_from {
    ($($source:ty => $variant:ident),* $(,)?) => {$(
        impl From<$source> for Value {
            #[inline]
            fn from(source: $source) -> Self {
                Self::$variant(source.into())
            }
        }
    )*};
}

values_from! {
    bool => Boolean,
    i32 => Long,
    u32 => Long,
    i64 => Long,
    f64 => Double,
    Decimal => Decimal,
    &str => String,
    &String => String,
    String => String,
    CompactString => String,
    Vec<u8> => Binary,
    Date => Date,
    jiff::civil::Date => Date,
    Time => Time,
    jiff::civil::Time => Time,
    jiff::civil::DateTime => Timestamp,
    jiff::Timestamp => TimestampTz,
    Interval => Interval,
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(source: Option<T>) -> Self {
        source.map_or(Self::Null, Into::into)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn values_that_are_one_key_are_equal_and_hash_alike() {
        let decimals = [Decimal::new(15, 1), Decimal::new(150, 2)].map(Value::from);
        let doubles = [0.0, -0.0, f64::NAN, -f64::NAN].map(Value::from);
        let keys: HashSet<_> =
            decimals.into_iter().chain(doubles).chain([Value::Null, Value::Null, 0.into()]).collect();
        assert_eq!(keys.len(), 5);
    }

    #[test]
    fn only_related_types_have_an_order() {
        assert_eq!(Value::from(2).compare(&Decimal::new(15, 1).into()), Some(Ordering::Greater));
        assert_eq!(Value::from(Date(1)).compare(&Value::Timestamp(Timestamp(1))), Some(Ordering::Greater));
        assert_eq!(Value::from(2).compare(&"2".into()), None);
        assert_eq!(Value::Null.compare(&Value::Null), None);
    }
}
