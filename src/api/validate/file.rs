//! Checks file readers and writers.

use super::{
    Path,
    checker::{Checker, Scope},
};
use crate::{
    api::{
        Compression, FileColumn, FileFormat, FileFormat::*, FileLayout, FileLocation, FileReader, FileWriter, Formulas,
    },
    expr::Summary,
    record::{Timestamp, Type, Value},
};

const DELIMITED: &[FileFormat] = &[Csv, Tsv];
const LINES: &[FileFormat] = &[Csv, Tsv, Fixed];
const UNTYPED: &[FileFormat] = &[Csv, Tsv, Fixed, Xml];
const ENCODED: &[FileFormat] = &[Csv, Tsv, Fixed, Xml, Jsonl];
const TEXT: &[FileFormat] = &[Csv, Tsv, Fixed, Xml, Jsonl, Json];

/// A field, whether it is given, and the formats that have it.
type Setting = (&'static str, bool, &'static [FileFormat]);

impl Checker<'_> {
    /// Gives the variables that the path names.
    pub(super) fn file_location(&mut self, path: &Path, location: &FileLocation, scope: &Scope) -> Vec<String> {
        let is_s3 = location.path.starts_with("s3://");
        if !is_s3 && location.path.contains("://") {
            self.refuse(&path.field("path"), "must be a path in the pod, or start with s3://");
        }
        if let Some(connection) = location.connection.as_ref().and_then(|name| self.connection(path, name)) {
            if connection.url.as_ref().is_some_and(|url| !url.starts_with("s3:")) {
                self.refuse(&path.field("connection"), "must be an s3: connection");
            } else if !is_s3 && !location.path.starts_with("${") {
                self.refuse(&path.field("connection"), "is only for a path that starts with s3://");
            }
        }
        self.template(&path.field("path"), &location.path, scope)
    }

    /// Gives the variables that the path names.
    pub(super) fn file_reader(&mut self, path: &Path, reader: &FileReader, scope: &Scope) -> Vec<String> {
        let layout = &reader.layout;
        let settings = [
            ("skipLines", reader.skip_lines > 0, TEXT),
            ("quoted", !reader.quoted, DELIMITED),
            ("maxRecordBytes", reader.max_record_bytes.is_some(), TEXT),
        ];
        let format = self.file_layout(path, &reader.location, layout, &settings, scope);
        if format.is_some_and(|it| DELIMITED.contains(&it)) && layout.header == Some(false) && layout.columns.is_empty()
        {
            self.refuse(&path.field("header"), "with no header, `columns` must name the fields");
        }
        match reader.thousands_separator.as_deref() {
            Some(mark) if mark == layout.decimal_separator.as_deref().unwrap_or(".") => {
                self.refuse(&path.field("thousandsSeparator"), "must differ from `decimalSeparator`");
            }
            None | Some("," | "." | " " | "'" | "\u{a0}" | "\u{202f}") => {}
            Some(_) => self.refuse(&path.field("thousandsSeparator"), "must be a comma, a point, a space or a '"),
        }
        self.file_location(path, &reader.location, scope)
    }

    pub(super) fn file_writer(&mut self, path: &Path, writer: &FileWriter, scope: &Scope) {
        let FileWriter { location, layout, .. } = writer;
        self.file_location(path, location, scope);
        if let Some(name) = location.connection.as_ref().filter(|name| self.spec.connection(name).is_some()) {
            self.writable_connection(path, name);
        }
        if location.path.ends_with('/') {
            self.refuse(&path.field("path"), "must name a file, not a folder");
        }
        let has_patterns = layout.columns.iter().any(|it| it.format.is_some() || it.implied_decimals.is_some());
        let settings = [
            ("lineEnding", writer.line_ending.is_some(), TEXT),
            ("byteOrderMark", writer.byte_order_mark, UNTYPED),
            ("rootElement", writer.root_element.is_some(), &[Xml]),
            ("formulas", writer.formulas != Formulas::Fail, DELIMITED),
            ("decimalSeparator", layout.decimal_separator.is_some(), UNTYPED),
            ("dateFormat", layout.date_format.is_some(), TEXT),
        ];
        if self.file_layout(path, location, layout, &settings, scope) == Some(Parquet) {
            if Compression::of(&location.path).0 != Compression::None {
                self.refuse(&path.field("path"), "Parquet is compressed inside the file: set `compression`");
            }
            if has_patterns {
                self.refuse(&path.field("columns"), "Parquet keeps types, so it takes no format or impliedDecimals");
            }
        }
        match layout.charset() {
            Ok(Some(encoding)) if encoding.output_encoding() != encoding => {
                self.refuse(&path.field("encoding"), format!("{} can be read, but not written", encoding.name()));
            }
            Ok(Some(encoding)) if writer.byte_order_mark && encoding != encoding_rs::UTF_8 => {
                self.refuse(&path.field("byteOrderMark"), "is only for UTF-8");
            }
            _ => {}
        }
    }

    /// Gives the format, where that is known before the run.
    fn file_layout(
        &mut self,
        path: &Path,
        location: &FileLocation,
        layout: &FileLayout,
        own_settings: &[Setting],
        scope: &Scope,
    ) -> Option<FileFormat> {
        let format = match layout.format_of(&location.path) {
            Err(_) if Compression::of(&location.path).1.ends_with(['}', '*', '?', ']']) => None,
            known => self.accept(&path.field("path"), known),
        };
        let settings = [
            ("header", layout.header == Some(true), DELIMITED),
            ("delimiter", layout.delimiter.is_some(), DELIMITED),
            ("nullValue", layout.null_value.is_some(), DELIMITED),
            ("encoding", layout.charset().is_ok_and(|it| it.is_some_and(|it| it != encoding_rs::UTF_8)), ENCODED),
            ("headerRecord", layout.header_record.is_some(), LINES),
            ("trailerRecord", layout.trailer_record.is_some(), LINES),
            ("recordElement", layout.record_element.is_some(), &[Xml]),
        ];
        self.settings_fit(path, format, &[&settings, own_settings].concat());
        self.accept(&path.field("encoding"), layout.charset());
        self.accept(&path.field("delimiter"), layout.delimiter_byte());
        self.strftime(&path.field("dateFormat"), layout.date_format.as_deref());
        if !matches!(layout.decimal_separator.as_deref(), None | Some("." | ",")) {
            self.refuse(&path.field("decimalSeparator"), "must be a point or a comma");
        }
        for (field, text) in [("headerRecord", &layout.header_record), ("trailerRecord", &layout.trailer_record)] {
            if let Some(text) = text {
                self.summary(&path.field(field), text, scope);
            }
        }
        self.unique(&path.field("columns"), &layout.columns, |column| column.name.clone());
        for (path, column) in path.each("columns", &layout.columns) {
            self.file_column(&path, column, format);
        }
        if format == Some(Fixed) {
            self.ranges(path, &layout.columns);
        }
        format
    }

    fn settings_fit(&mut self, path: &Path, format: Option<FileFormat>, settings: &[Setting]) {
        let Some(format) = format else { return };
        for (field, ..) in settings.iter().filter(|(_, is_given, formats)| *is_given && !formats.contains(&format)) {
            self.refuse(&path.field(field), format!("does not apply to the format {format}"));
        }
    }

    fn file_column(&mut self, path: &Path, column: &FileColumn, format: Option<FileFormat>) {
        let given =
            [("range", column.range.is_some()), ("align", column.align.is_some()), ("pad", column.pad.is_some())];
        self.settings_fit(path, format, &given.map(|(field, is_given)| (field, is_given, &[Fixed][..])));
        if column.pad.as_ref().is_some_and(|pad| pad.len() != 1 || pad.contains(['\r', '\n'])) {
            self.refuse(&path.field("pad"), "must be one ASCII character");
        }
        let kind = column.kind.map(Type::from);
        self.strftime(&path.field("format"), column.format.as_deref());
        if column.format.is_some() && !matches!(kind, None | Some(Type::Date | Type::Timestamp | Type::TimestampTz)) {
            self.refuse(&path.field("format"), "is for dates and timestamps; for numbers, see `decimalSeparator`");
        }
        if column.implied_decimals.is_some() && !matches!(kind, None | Some(Type::Decimal)) {
            self.refuse(&path.field("impliedDecimals"), "is for the type decimal");
        }
    }

    fn ranges(&mut self, parent: &Path, columns: &[FileColumn]) {
        if columns.is_empty() {
            self.refuse(parent, "a fixed-width file needs `columns`, each with its `range`");
        }
        let mut taken: Vec<(std::ops::Range<usize>, &str)> = Vec::new();
        for (path, column) in parent.each("columns", columns) {
            let Some(range) = self.accept(&path.field("range"), column.bytes()) else { continue };
            if let Some((_, other)) = taken.iter().find(|(other, _)| other.start < range.end && range.start < other.end)
            {
                self.refuse(&path.field("range"), format!("overlaps that of {other:?}"));
            }
            taken.push((range, &column.name));
        }
    }

    fn strftime(&mut self, path: &Path, pattern: Option<&str>) {
        match pattern {
            Some(pattern) if !pattern.contains('%') => self.refuse(path, "must be a strftime pattern such as %d/%m/%Y"),
            Some(pattern) => drop(self.accept(path, Value::TimestampTz(Timestamp(0)).format(pattern))),
            None => {}
        }
    }

    fn summary(&mut self, path: &Path, text: &str, scope: &Scope) {
        let Some(summary) = self.accept(path, Summary::parse(text)) else { return };
        let mut with_totals = scope.clone();
        summary.total_variables().for_each(|(name, kind)| with_totals.add(name, Some(kind)));
        for field in &summary.fields {
            self.expression(path, field, &with_totals);
        }
        for summed in &summary.sums {
            self.expression(path, summed, &scope.with_columns());
        }
    }
}
