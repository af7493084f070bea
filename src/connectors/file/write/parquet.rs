//! Parquet. Records are staged as rows of text, and become row groups only when the file is made.
//!
//! So a row group is as large as it should be however small the chunks were, and each decimal column has the scale
//! of its finest value.

use std::{
    io::{self, BufRead, Write},
    sync::Arc,
};

use parquet::{
    basic::{self, LogicalType, Repetition, TimeUnit, Type as Physical},
    column::writer::{ColumnWriter, ColumnWriterImpl},
    data_type::{ByteArray, DataType},
    errors::ParquetError,
    file::{properties::WriterProperties, writer::SerializedFileWriter},
    schema::types,
};

use super::staging::Staged;
use crate::{
    api::Compression,
    connectors::file::style::with_scale,
    record::{Column, Decimal, Type, Value},
};

/// The staged bytes that make a row group, all of which are in memory at once.
const GROUP_BYTES: usize = 16 << 20;
const BATCH_ROWS: usize = 1024;
/// In place of a staged field's length.
const NULL: u32 = u32::MAX;

/// What Parquet has no type for is text.
pub fn stored_type(kind: Type) -> Type {
    if matches!(kind, Type::Null | Type::Opaque | Type::Interval) { Type::String } else { kind }
}

/// Appends the length of the value's text, and the text.
pub fn stage(value: &Value, out: &mut Vec<u8>) -> Result<(), String> {
    let start = out.len();
    out.extend(NULL.to_le_bytes());
    if !value.is_null() {
        value.write_text(out);
        let length = i32::try_from(out.len() - start - 4).map_err(|_| "the value is too long for Parquet")?;
        out[start..start + 4].copy_from_slice(&length.to_le_bytes());
    }
    Ok(())
}

pub fn write(
    whole: &Staged,
    compression: Option<Compression>,
    records: &mut dyn BufRead,
    out: &mut (dyn Write + Send),
) -> io::Result<()> {
    let columns = &whole.schema.columns;
    let scale = |index: usize| whole.scales.get(index).copied().unwrap_or(0);
    let fields = columns.iter().enumerate().map(|(index, column)| field(column, scale(index)).map(Arc::new));
    let schema = types::Type::group_type_builder("record").with_fields(fields.collect::<Result<_, _>>()?).build()?;
    let properties = WriterProperties::builder().set_compression(match compression {
        None => basic::Compression::SNAPPY,
        Some(Compression::None) => basic::Compression::UNCOMPRESSED,
        Some(Compression::Gzip) => basic::Compression::GZIP(Default::default()),
        Some(Compression::Zstd) => basic::Compression::ZSTD(Default::default()),
    });
    let mut file = SerializedFileWriter::new(out, Arc::new(schema), Arc::new(properties.build()))?;
    let mut staged = vec![Vec::new(); columns.len()];
    while read_group(records, &mut staged)? {
        let mut group = file.next_row_group()?;
        for (index, (column, staged)) in columns.iter().zip(&staged).enumerate() {
            let mut writer = group.next_column()?.ok_or_else(|| io::Error::other("a column has no writer"))?;
            let mut rest = &staged[..];
            while !rest.is_empty() {
                let values = std::iter::from_fn(|| unstage(&mut rest, column.kind, scale(index))).take(BATCH_ROWS);
                let blame = |why| io::Error::other(format!("column {}: {why}", column.name));
                write_values(writer.untyped(), &values.collect::<Result<Vec<_>, _>>().map_err(blame)?)?;
            }
            writer.close()?;
        }
        group.close()?;
    }
    Ok(file.close().map(drop)?)
}

fn field(column: &Column, scale: u8) -> Result<types::Type, ParquetError> {
    let (scale, precision) = (scale.into(), Decimal::MAX_DIGITS.into());
    let (physical, logical) = match column.kind {
        Type::Boolean => (Physical::BOOLEAN, None),
        Type::Long => (Physical::INT64, None),
        Type::Double => (Physical::DOUBLE, None),
        Type::Decimal => (Physical::FIXED_LEN_BYTE_ARRAY, Some(LogicalType::decimal(scale, precision))),
        Type::Uuid => (Physical::FIXED_LEN_BYTE_ARRAY, Some(LogicalType::Uuid)),
        Type::Date => (Physical::INT32, Some(LogicalType::Date)),
        Type::Time => (Physical::INT64, Some(LogicalType::time(false, TimeUnit::MICROS))),
        Type::Timestamp => (Physical::INT64, Some(LogicalType::timestamp(false, TimeUnit::MICROS))),
        Type::TimestampTz => (Physical::INT64, Some(LogicalType::timestamp(true, TimeUnit::MICROS))),
        Type::Binary => (Physical::BYTE_ARRAY, None),
        Type::Json => (Physical::BYTE_ARRAY, Some(LogicalType::Json)),
        _ => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
    };
    let field = types::Type::primitive_type_builder(&column.name, physical);
    let field = field.with_repetition(Repetition::OPTIONAL).with_logical_type(logical);
    match column.kind {
        Type::Decimal => field.with_length(16).with_precision(precision).with_scale(scale).build(),
        Type::Uuid => field.with_length(16).build(),
        _ => field.build(),
    }
}

/// Deals the next rows' fields out to their columns, and says whether there were any.
fn read_group(records: &mut dyn BufRead, columns: &mut [Vec<u8>]) -> io::Result<bool> {
    columns.iter_mut().for_each(Vec::clear);
    let mut bytes = 0;
    while bytes < GROUP_BYTES && !records.fill_buf()?.is_empty() {
        for column in columns.iter_mut() {
            let mut prefix = [0; 4];
            records.read_exact(&mut prefix)?;
            column.extend(prefix);
            let length = Some(u32::from_le_bytes(prefix)).filter(|length| *length != NULL).unwrap_or(0) as usize;
            let start = column.len();
            column.resize(start + length, 0);
            records.read_exact(&mut column[start..])?;
            bytes += 4 + length;
        }
    }
    Ok(bytes > 0)
}

fn unstage(staged: &mut &[u8], kind: Type, scale: u8) -> Option<Result<Value, String>> {
    let text = match u32::from_le_bytes(staged.split_off(..4)?.try_into().ok()?) {
        NULL => return Some(Ok(Value::Null)),
        length => String::from_utf8_lossy(staged.split_off(..length as usize)?),
    };
    let value = Value::parse(&text, kind).map_err(|error| error.to_string());
    Some(if kind == Type::Decimal { value.and_then(|it| with_scale(&it, scale)).map(Value::from) } else { value })
}

fn write_values(writer: &mut ColumnWriter<'_>, values: &[Value]) -> Result<(), ParquetError> {
    let bytes = |value: &Value| {
        Some(ByteArray::from(match value {
            Value::Binary(bytes) => bytes.clone(),
            Value::Uuid(bytes) => bytes.to_vec(),
            Value::Decimal(number) => number.mantissa().to_be_bytes().to_vec(),
            other => other.as_str()?.into(),
        }))
    };
    match writer {
        ColumnWriter::BoolColumnWriter(writer) => write_batch(writer, values, Value::as_bool),
        ColumnWriter::Int32ColumnWriter(writer) => {
            write_batch(writer, values, |value| if let Value::Date(date) = value { Some(date.0) } else { None })
        }
        ColumnWriter::Int64ColumnWriter(writer) => write_batch(writer, values, |value| match value {
            Value::Time(time) => Some(time.0),
            Value::Timestamp(timestamp) | Value::TimestampTz(timestamp) => Some(timestamp.0),
            other => other.as_long(),
        }),
        ColumnWriter::DoubleColumnWriter(writer) => {
            write_batch(writer, values, |value| if let Value::Double(number) = value { Some(*number) } else { None })
        }
        ColumnWriter::ByteArrayColumnWriter(writer) => write_batch(writer, values, bytes),
        ColumnWriter::FixedLenByteArrayColumnWriter(writer) => {
            write_batch(writer, values, |value| bytes(value).map(Into::into))
        }
        _ => Err(ParquetError::General("no column has this type".to_owned())),
    }
}

fn write_batch<T: DataType>(
    writer: &mut ColumnWriterImpl<'_, T>,
    values: &[Value],
    physical: impl Fn(&Value) -> Option<T::T>,
) -> Result<(), ParquetError> {
    let levels: Vec<i16> = values.iter().map(|value| (!value.is_null()).into()).collect();
    writer.write_batch(&values.iter().filter_map(physical).collect::<Vec<_>>(), Some(&levels), None).map(drop)
}
