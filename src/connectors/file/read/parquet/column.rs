//! One column of a Parquet row group, as values.

use parquet::{
    basic::{ConvertedType as Converted, LogicalType as Logical, TimeUnit, Type as Physical},
    column::reader::{ColumnReader, ColumnReaderImpl},
    data_type::DataType,
    errors::ParquetError,
    file::reader::RowGroupReader,
    schema::types::{self, ColumnDescPtr, ColumnDescriptor},
};

use crate::record::{Date, Decimal, MICROS_PER_DAY, Time, Timestamp, Type, Value};

type Field = Result<Value, String>;

/// None for what is nested, or has no type of ours.
pub fn kind_of(root: &types::Type, leaf: &ColumnDescriptor) -> Option<Type> {
    if root.is_group() || leaf.max_rep_level() > 0 {
        return None;
    }
    Some(match (leaf.logical_type_ref(), leaf.converted_type(), leaf.physical_type()) {
        (Some(Logical::Timestamp(timestamp)), ..) if !timestamp.is_adjusted_to_u_t_c => Type::Timestamp,
        (Some(Logical::Timestamp(_)), ..) | (_, Converted::TIMESTAMP_MILLIS | Converted::TIMESTAMP_MICROS, _) => {
            Type::TimestampTz
        }
        (Some(Logical::Time(_)), ..) | (_, Converted::TIME_MILLIS | Converted::TIME_MICROS, _) => Type::Time,
        (Some(Logical::Uuid), ..) => Type::Uuid,
        (Some(Logical::Float16), ..) | (_, Converted::INTERVAL, _) => return None,
        (_, Converted::DATE, _) => Type::Date,
        (_, Converted::DECIMAL | Converted::UINT_64, _) => Type::Decimal,
        (_, Converted::JSON, _) => Type::Json,
        (_, Converted::UTF8 | Converted::ENUM, _) | (Some(Logical::Unknown), ..) => Type::String,
        (.., Physical::BOOLEAN) => Type::Boolean,
        (.., Physical::INT32 | Physical::INT64) => Type::Long,
        (.., Physical::INT96) => Type::Timestamp,
        (.., Physical::FLOAT | Physical::DOUBLE) => Type::Double,
        (.., Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY) => Type::Binary,
    })
}

pub struct ColumnValues {
    reader: ColumnReader,
    meaning: Meaning,
}

struct Meaning {
    kind: Type,
    leaf: ColumnDescPtr,
}

impl ColumnValues {
    /// Opens the column after its first `passed` rows.
    pub fn open(group: &dyn RowGroupReader, leaf: usize, passed: usize) -> Result<Self, ParquetError> {
        let (mut reader, leaf) = (group.get_column_reader(leaf)?, group.metadata().schema_descr().column(leaf));
        match &mut reader {
            ColumnReader::BoolColumnReader(reader) => reader.skip_records(passed),
            ColumnReader::Int32ColumnReader(reader) => reader.skip_records(passed),
            ColumnReader::Int64ColumnReader(reader) => reader.skip_records(passed),
            ColumnReader::Int96ColumnReader(reader) => reader.skip_records(passed),
            ColumnReader::FloatColumnReader(reader) => reader.skip_records(passed),
            ColumnReader::DoubleColumnReader(reader) => reader.skip_records(passed),
            ColumnReader::ByteArrayColumnReader(reader) => reader.skip_records(passed),
            ColumnReader::FixedLenByteArrayColumnReader(reader) => reader.skip_records(passed),
        }?;
        let kind = kind_of(leaf.self_type(), &leaf).unwrap_or(Type::Binary);
        Ok(Self { reader, meaning: Meaning { kind, leaf } })
    }

    /// Exactly this many.
    pub fn read(&mut self, rows: usize) -> Result<Vec<Field>, ParquetError> {
        let it = &self.meaning;
        match &mut self.reader {
            ColumnReader::BoolColumnReader(reader) => read(reader, rows, |truth| Ok(truth.into())),
            ColumnReader::Int32ColumnReader(reader) => read(reader, rows, |number| match it.leaf.converted_type() {
                Converted::UINT_32 => Ok(number.cast_unsigned().into()),
                _ => it.of_number(number.into()),
            }),
            ColumnReader::Int64ColumnReader(reader) => read(reader, rows, |number| it.of_number(number)),
            ColumnReader::Int96ColumnReader(reader) => read(reader, rows, |stamp| match stamp.data() {
                [low, high, _] if (u64::from(*high) << 32 | u64::from(*low)) % 1000 != 0 => Err(too_fine()),
                _ => Ok(Value::Timestamp(Timestamp(stamp.to_micros()))),
            }),
            ColumnReader::FloatColumnReader(reader) => {
                read(reader, rows, |float| Ok(crate::db::widen_float(float).into()))
            }
            ColumnReader::DoubleColumnReader(reader) => read(reader, rows, |number| Ok(number.into())),
            ColumnReader::ByteArrayColumnReader(reader) => read(reader, rows, |bytes| it.of_bytes(bytes.data())),
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                read(reader, rows, |bytes| it.of_bytes(bytes.data()))
            }
        }
    }
}

fn read<T: DataType>(
    reader: &mut ColumnReaderImpl<T>,
    rows: usize,
    convert: impl Fn(T::T) -> Field,
) -> Result<Vec<Field>, ParquetError> {
    let (mut levels, mut present) = (Vec::with_capacity(rows), Vec::with_capacity(rows));
    let (found, ..) = reader.read_records(rows, Some(&mut levels), None, &mut present)?;
    // A column that is required has no levels.
    levels.resize(found, 1);
    let mut present = present.into_iter().map(convert);
    let fields: Vec<Field> =
        levels.iter().map_while(|level| if *level > 0 { present.next() } else { Some(Ok(Value::Null)) }).collect();
    (fields.len() == rows).then_some(fields).ok_or_else(|| ParquetError::EOF("a column ends early".to_owned()))
}

impl Meaning {
    fn of_number(&self, number: i64) -> Field {
        Ok(match self.kind {
            Type::Decimal if self.leaf.converted_type() == Converted::UINT_64 => {
                Decimal::new(number.cast_unsigned().into(), 0).into()
            }
            Type::Decimal => self.decimal(number.into())?,
            Type::Date => Date(number as i32).into(),
            Type::Time => match self.micros(number)? {
                micros @ 0..=MICROS_PER_DAY => Time(micros).into(),
                _ => return Err("the time is out of range".to_owned()),
            },
            Type::Timestamp => Value::Timestamp(Timestamp(self.micros(number)?)),
            Type::TimestampTz => Value::TimestampTz(Timestamp(self.micros(number)?)),
            _ => number.into(),
        })
    }

    fn micros(&self, count: i64) -> Result<i64, String> {
        let unit = match (self.leaf.logical_type_ref(), self.leaf.converted_type()) {
            (Some(Logical::Time(time) | Logical::Timestamp(time)), _) => &time.unit,
            (_, Converted::TIME_MILLIS | Converted::TIMESTAMP_MILLIS) => &TimeUnit::MILLIS,
            _ => &TimeUnit::MICROS,
        };
        match unit {
            TimeUnit::MILLIS => count.checked_mul(1000).ok_or_else(|| "the time is out of range".to_owned()),
            TimeUnit::MICROS => Ok(count),
            TimeUnit::NANOS => (count % 1000 == 0).then_some(count / 1000).ok_or_else(too_fine),
        }
    }

    fn of_bytes(&self, bytes: &[u8]) -> Field {
        match self.kind {
            Type::Decimal => {
                let start = i128::from(bytes.first().map_or(0, |first| first.cast_signed() >> 7));
                let append = |number: i128, byte: &u8| number.checked_mul(256).map(|high| high | i128::from(*byte));
                self.decimal(bytes.iter().try_fold(start, append).ok_or("the decimal has more than 38 digits")?)
            }
            kind => {
                let converted = match (kind, std::str::from_utf8(bytes)) {
                    (Type::String, Ok(text)) => Ok(text.into()),
                    _ => crate::db::convert_exactly(&bytes.to_vec().into(), kind),
                };
                converted.map_err(|error| error.to_string())
            }
        }
    }

    fn decimal(&self, mantissa: i128) -> Field {
        let scale = self.leaf.type_scale().unsigned_abs();
        Decimal::try_new(mantissa, scale).map(Value::from).map_err(|error| error.to_string())
    }
}

fn too_fine() -> String {
    "the time is finer than a microsecond".to_owned()
}
