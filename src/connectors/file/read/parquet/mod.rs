//! Parquet files of flat records, read a page of each column at a time.

mod column;

use std::{
    io::BufReader,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use bytes::Bytes;
use parquet::{
    errors::ParquetError,
    file::{
        metadata::ParquetMetaData,
        reader::{ChunkReader, FileReader, Length, SerializedFileReader},
    },
};

use self::column::{ColumnValues, kind_of};
use super::{
    Draft, Place, Records, Settings,
    columns::{Columns, Row},
};
use crate::{
    connectors::{
        Error, Malformed, Result,
        file::store::{Entry, Source, Tail},
    },
    db::convert_exactly,
    record::{Schema, Type, Value},
};

/// How many rows are decoded at once. Their size is known only afterwards.
const BATCH_ROWS: usize = 256;

pub struct ParquetFile {
    path: String,
    reader: SerializedFileReader<Ranges>,
    columns: Arc<Columns>,
    /// The file's leaf for each column.
    leaves: Vec<usize>,
    /// The number of rows up to the end of each row group.
    group_ends: Vec<u64>,
    row: u64,
    /// The end of the row group that `row` is in, and its columns from that row on.
    group: Option<(u64, Vec<ColumnValues>)>,
}

impl ParquetFile {
    pub fn open(settings: &Settings, file: &Entry, known: Option<Arc<Columns>>) -> Result<Self> {
        let (path, source) = (file.path.clone(), settings.store.open(file)?);
        let reader = guarded(&path, || SerializedFileReader::new(Ranges(source)))?;
        let layout = reader.metadata().file_metadata().schema_descr();
        let leaves = (0..layout.num_columns()).map(|leaf| (layout.get_column_root(leaf), layout.column(leaf)));
        let leaves: Vec<_> = leaves.map(|(root, leaf)| (root.name(), kind_of(root, &leaf))).collect();
        let arrange = || {
            let is_unread = |name| settings.spec.layout.columns.iter().all(|it| !it.name.eq_ignore_ascii_case(name));
            let mut found = Schema::default();
            for (name, kind) in &leaves {
                match kind {
                    Some(kind) => found.columns.push(crate::record::Column::new(*name, *kind)),
                    None if !settings.spec.layout.columns.is_empty() && is_unread(name) => {}
                    None => {
                        return Err(format!(
                            "column {name:?} is nested or of an unknown type: list others in `columns`"
                        ));
                    }
                }
            }
            let columns = known.map_or_else(|| Columns::new(settings, &found), Ok)?;
            let places =
                columns.arrange(settings, leaves.iter().map(|(name, kind)| if kind.is_some() { name } else { "" }))?;
            let leaf_of = |column| places.iter().position(|place| *place == Some(column));
            Ok(((0..columns.len()).filter_map(leaf_of).collect(), columns))
        };
        let (leaves, columns) = arrange().map_err(|why: String| Error::fatal(why).within(&path))?;
        Ok(Self { group_ends: group_ends(reader.metadata()), path, reader, columns, leaves, row: 0, group: None })
    }

    fn rows(&self) -> u64 {
        self.group_ends.last().copied().filter(|_| !self.leaves.is_empty()).unwrap_or(0)
    }

    /// The next rows, `most` at most, as a list of values for each column.
    fn batch(&mut self, most: usize) -> Result<Vec<Vec<Result<Value, String>>>, ParquetError> {
        let (end, mut columns) = match self.group.take().filter(|(end, _)| self.row < *end) {
            Some(group) => group,
            None => {
                let index = self.group_ends.partition_point(|end| *end <= self.row);
                let passed = self.row - index.checked_sub(1).map_or(0, |before| self.group_ends[before]);
                let group = self.reader.get_row_group(index)?;
                let open = |leaf: &usize| ColumnValues::open(&*group, *leaf, passed as usize);
                (self.group_ends[index], self.leaves.iter().map(open).collect::<Result<_, _>>()?)
            }
        };
        let rows = (end - self.row).min(most as u64) as usize;
        let batch = columns.iter_mut().map(|column: &mut ColumnValues| column.read(rows)).collect();
        self.group = Some((end, columns));
        batch
    }

    fn push(&self, page: &mut Draft, fields: &[Result<Value, String>]) {
        let pushed = page.rows.push_with(page.numbers.len() as u32, |values| {
            let start = values.len();
            values.resize_with(start + fields.len(), Value::default);
            let mut row = Row::new(&self.columns, &mut values[start..]);
            for ((column, field), style) in fields.iter().enumerate().zip(&self.columns.styles) {
                match field {
                    Ok(Value::String(text)) if style.kind != Type::Binary => row.parse(column, text),
                    Ok(value) => row.set(column, convert_exactly(value, style.kind).map_err(|error| error.to_string())),
                    Err(why) => row.set(column, Err(why.clone())),
                }
            }
            row.finish()
        });
        page.bytes += fields.iter().flatten().map(Value::byte_size).sum::<usize>();
        match pushed {
            Ok(()) => page.numbers.push(self.row),
            Err(message) => {
                let raw = fields.iter().map(|field| field.as_ref().map_or_else(|_| "?".into(), Value::to_json));
                let (source, raw) = (format!("{} row {}", self.path, self.row), raw.collect::<serde_json::Value>());
                page.malformed.push(Malformed { source, raw: raw.to_string(), message });
            }
        }
    }
}

fn group_ends(metadata: &ParquetMetaData) -> Vec<u64> {
    let add = |end: &mut u64, rows: i64| {
        *end = end.saturating_add(rows.try_into().unwrap_or(0));
        Some(*end)
    };
    metadata.row_groups().iter().map(|group| group.num_rows()).scan(0, add).collect()
}

/// The parquet crate panics on some damage.
fn guarded<T>(path: &str, read: impl FnOnce() -> Result<T, ParquetError>) -> Result<T> {
    let damaged =
        |why: &dyn std::fmt::Display| Error::fatal(format!("{path} is truncated, damaged or not Parquet: {why}"));
    catch_unwind(AssertUnwindSafe(read)).map_err(|_| damaged(&"it cannot be decoded"))?.map_err(|error| {
        let ParquetError::External(cause) = &error else { return damaged(&error) };
        let inner = cause.downcast_ref::<std::io::Error>().and_then(|it| it.get_ref()).unwrap_or(&**cause);
        inner.downcast_ref::<Error>().cloned().unwrap_or_else(|| damaged(&error))
    })
}

impl Records for ParquetFile {
    fn columns(&self) -> Option<Arc<Columns>> {
        Some(self.columns.clone()).filter(|columns| columns.len() > 0)
    }

    fn unit(&self) -> &'static str {
        "row"
    }

    fn place(&mut self) -> Place {
        Place { offset: self.row, ..Place::default() }
    }

    fn seek(&mut self, place: Place) -> Result<()> {
        (self.row, self.group) = (place.offset, None);
        Ok(())
    }

    /// Another Parquet file has other bytes throughout, so nothing shows that its first rows are the same.
    fn retrace(&mut self, _: Place) -> Result<bool> {
        Ok(false)
    }

    fn verify(&mut self) -> Result<Option<u64>> {
        Ok(None)
    }

    fn cuts(&mut self, parts: u64, _: Option<u64>) -> Result<Vec<Place>> {
        let (rows, parts) = (u128::from(self.rows()), parts.min(self.rows()));
        let cut = |part| Place { offset: (rows * u128::from(part) / u128::from(parts)) as u64, ..Place::default() };
        Ok((1..parts).map(cut).collect())
    }

    fn fill(&mut self, page: &mut Draft, end: Option<u64>) -> Result<bool> {
        let (end, path, mut fields) = (end.unwrap_or(self.rows()), self.path.clone(), Vec::new());
        while self.row < end && page.room() > 0 {
            let most = (end - self.row).min(page.room().min(BATCH_ROWS) as u64) as usize;
            let mut batch: Vec<_> = guarded(&path, || self.batch(most))?.into_iter().map(Vec::into_iter).collect();
            loop {
                fields.clear();
                fields.extend(batch.iter_mut().filter_map(Iterator::next));
                if fields.is_empty() {
                    break;
                }
                self.row += 1;
                self.push(page, &fields);
            }
        }
        Ok(self.row >= end)
    }
}

struct Ranges(Arc<dyn Source>);

impl Length for Ranges {
    fn len(&self) -> u64 {
        self.0.size()
    }
}

impl ChunkReader for Ranges {
    type T = BufReader<Tail>;

    fn get_read(&self, offset: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::new(Tail { source: self.0.clone(), offset }))
    }

    fn get_bytes(&self, offset: u64, length: usize) -> Result<Bytes, ParquetError> {
        if offset.saturating_add(length as u64) > self.len() {
            return Err(ParquetError::EOF("a page lies past the end".to_owned()));
        }
        let mut bytes = vec![0; length];
        if length > 0 {
            self.0.read_at(offset, &mut bytes).map_err(|error| ParquetError::External(error.into()))?;
        }
        Ok(bytes.into())
    }
}
