//! From a record to the bytes that are staged for it.

use std::borrow::Cow;

use serde_json::json;

use super::{parquet, text::Text};
use crate::{
    api::{FileColumn, FileFormat, FileLayout, FileWriter, digest, validate::unknown},
    connectors::{
        Error, Result,
        file::{style::Style, totals::Controls},
    },
    db::convert_exactly,
    record::{Column, Schema, Type, Value},
};

pub struct Encoder {
    pub format: FileFormat,
    /// The file's columns.
    pub schema: Schema,
    /// A digest of all that decides a record's bytes.
    pub layout: String,
    pub text: Text,
    sources: Vec<Source>,
}

/// Where one of the file's columns comes from.
struct Source {
    index: usize,
    /// The type that its values must be given.
    kind: Option<Type>,
}

impl Encoder {
    pub fn new(spec: &FileWriter, path: &str, records: &Schema) -> Result<Self> {
        Self::build(spec, path, records).map_err(|error| error.within(path))
    }

    fn build(spec: &FileWriter, path: &str, records: &Schema) -> Result<Self> {
        let layout = &spec.layout;
        let format = layout.format_of(path).map_err(Error::fatal)?;
        let is_typed = format == FileFormat::Parquet;
        let all = records.names().map(|name| FileColumn { name: name.to_owned(), ..FileColumn::default() });
        let columns = if layout.columns.is_empty() { all.collect() } else { layout.columns.clone() };
        let (mut schema, mut sources, mut styles) = (Schema::default(), Vec::new(), Vec::new());
        for column in &columns {
            // An input with no records may have no columns either.
            let index = records.find(&column.name).or(records.columns.is_empty().then_some(0));
            let index = index.ok_or_else(|| Error::fatal(unknown("column", &column.name, records.names())))?;
            if schema.names().any(|name| name == column.name) {
                return Err(Error::fatal(format!("the record has two columns named {:?}", column.name)));
            }
            let declared = column.kind.map(Type::from).or(column.implied_decimals.map(|_| Type::Decimal));
            let kind = declared.or(records.columns.get(index).map(|it| it.kind)).unwrap_or(Type::String);
            let kind = if is_typed { parquet::stored_type(kind) } else { kind };
            schema.columns.push(Column::new(&column.name, kind));
            sources.push(Source { index, kind: declared.or(is_typed.then_some(kind)) });
            styles.push(Style::new(layout, column, kind, None));
        }
        let settings = FileLayout { header: None, header_record: None, trailer_record: None, ..layout.clone() };
        let shape = if is_typed { json!(schema) } else { schema.names().collect() };
        let sums: Vec<_> = Controls::of(layout)?.sums().cloned().collect();
        let digest = digest(json!([format, settings, spec.line_ending, shape, sums]).to_string(), 16);
        let text = Text::new(spec, format, &columns, styles).map_err(Error::fatal)?;
        Ok(Self { format, schema, layout: digest, text, sources })
    }

    /// After an error, `out` has part of the record.
    #[inline]
    pub fn encode(&mut self, row: &[Value], out: &mut Vec<u8>) -> Result<(), String> {
        let start = out.len();
        for (column, source) in self.sources.iter().enumerate() {
            let encoded = source.value(row).and_then(|value| match self.format {
                FileFormat::Parquet => parquet::stage(&value, out),
                _ => self.text.field(column, &value, start, out),
            });
            encoded.map_err(|why| format!("column {}: {why}", self.schema.columns[column].name))?;
        }
        match self.format {
            FileFormat::Parquet => Ok(()),
            _ => self.text.end_record(start, out),
        }
    }

    /// A decimal has its own number of places, and a Parquet column has one for all.
    #[inline]
    pub fn note_scales(&self, row: &[Value], scales: &mut Vec<u8>) {
        if self.format == FileFormat::Parquet {
            scales.resize(self.sources.len(), 0);
            for (source, most) in self.sources.iter().zip(scales).filter(|(it, _)| it.kind == Some(Type::Decimal)) {
                if let Ok(Value::Decimal(number)) = source.value(row).as_deref() {
                    *most = number.scale().max(*most);
                }
            }
        }
    }
}

impl Source {
    #[inline]
    fn value<'a>(&self, row: &'a [Value]) -> Result<Cow<'a, Value>, String> {
        let value = &row[self.index];
        match self.kind.filter(|kind| *kind != value.kind()) {
            Some(kind) => convert_exactly(value, kind).map(Cow::Owned).map_err(|error| error.to_string()),
            None => Ok(Cow::Borrowed(value)),
        }
    }
}
